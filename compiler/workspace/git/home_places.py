"""The places in a home that agents read, under names that are the same on every system."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....targets.declared import agents_of
from ....targets.skill_views import DERIVED_SKILLS, derived_folder
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine, OperatingSystem

Finder = Callable[[Machine], list[Path]]
SYSTEMS: tuple[OperatingSystem, ...] = get_args(OperatingSystem)


@frozen
class Place:
    key: str
    """Its row in the lock: where it is on Linux when no variable moves it."""
    path: Path
    """On this machine."""
    names: tuple[Path, ...]
    """Below the home, on each system."""
    is_folder: bool


def home_places(
    source: ManifestSource, machine: Machine, files: Iterable[Path], folders: Iterable[Finder]
) -> list[Place]:
    """The usual places of the manifest's agents, and these."""
    places = agent_places(agents_of(source).values(), machine)
    derived = source.manifest.skills.derived if source.manifest.skills else ()
    for finder in (*folders, *(_derived(agent) for agent in derived if agent in DERIVED_SKILLS)):
        places += [new for new in _places(finder, machine, True) if all(new.path != each.path for each in places)]
    for file in files:  # An agent's `path`, or a file of rules beside its config.
        if all(place.path != file for place in places):
            places += _beside(places, file) or _places(lambda _, path=file: [path], machine, False)
    # What the manifest names from its own folder is found without help, and its key would differ between clones.
    given = {name for each in source.manifest.agents.values() for name in (each.path, each.skills, each.instructions)}
    folder = source.path.parent
    own = {Path(os.path.normpath(folder / name.replace("${path.manifest}", "."))) for name in given if name}
    return list({place.key: place for place in places if place.path not in own}.values())


def agent_places(agents: Iterable[Agent], machine: Machine) -> list[Place]:
    return [
        place
        for agent in agents
        for finder in (agent.mcp and agent.mcp.user_files, agent.instructions.user, agent.user_skills)
        if finder
        for place in _places(finder, machine, finder is agent.user_skills)
    ]


def _derived(agent: str) -> Finder:
    return lambda machine: [derived_folder(agent, machine, None)]


def _places(finder: Finder, machine: Machine, is_folder: bool) -> Iterator[Place]:
    here, usual = finder(machine), [finder(Machine(system, machine.home, {})) for system in SYSTEMS]
    for index, path in enumerate(here):
        paths = [_counterpart(path, index, here, there) for there in usual if there]
        names = [each.relative_to(machine.home) for each in paths if each.is_relative_to(machine.home)]
        if names:
            yield Place(f"~/{names[0].as_posix()}", path, tuple(dict.fromkeys(names)), is_folder)


def _counterpart(path: Path, index: int, here: Sequence[Path], there: Sequence[Path]) -> Path:
    """A system or a variable may add candidates to an agent's list, or take some away."""
    if path in there:
        return path
    return there[index] if len(there) == len(here) else next((p for p in there if p.name == path.name), there[0])


def _beside(places: Sequence[Place], file: Path) -> list[Place]:
    """A variable that moves an agent's folder moves this file too."""
    for place in places:
        if place.path.parent == file.parent and place.names[0].parent.parts and place.is_folder:
            names = tuple(name.with_name(file.name) for name in place.names)
            return [Place(f"~/{names[0].as_posix()}", file, names, False)]
    return []
