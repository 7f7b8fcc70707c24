"""The places in a home that agents read, under names that are the same on every system."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, get_args

from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....targets.declared import agents_of
from ....targets.skill_views import derived_folder
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine, OperatingSystem
from ...kinds.servers.claims import Target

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


def home_places(source: ManifestSource, machine: Machine, targets: Iterable[Target]) -> list[Place]:
    """Every config, instruction file and skill folder that the manifest's agents may have."""
    places = agent_places(agents_of(source).values(), machine)
    for kind in source.manifest.skills.derived if source.manifest.skills else ():
        places += _places(partial(_derived, kind), machine, True)
    for target in targets:  # An agent's `path`, or a file of rules beside its config.
        if all(place.path != target.path for place in places):
            places += _beside(places, target) or _places(lambda _, path=target.path: [path], machine, False)
    # What the manifest names from its own folder is found without help, and its key would differ between clones.
    given = {name for each in source.manifest.agents.values() for name in (each.path, each.skills, each.instructions)}
    folder = source.path.parent
    own = {Path(os.path.normpath(folder / name.replace("${path.manifest}", "."))) for name in given if name}
    return list({place.key: place for place in places if place.path not in own}.values())


def agent_places(agents: Iterable[Agent], machine: Machine) -> list[Place]:
    return [
        place
        for agent in agents
        for finder in (agent.mcp.user_files, agent.instructions.user, agent.user_skills)
        for place in _places(finder, machine, finder is agent.user_skills)
    ]


def _derived(kind: Literal["roo", "opencode"], machine: Machine) -> list[Path]:
    return [derived_folder(kind, machine, None)]


def _places(finder: Callable[[Machine], list[Path]], machine: Machine, is_folder: bool) -> Iterator[Place]:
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


def _beside(places: Sequence[Place], target: Target) -> list[Place]:
    """A variable that moves an agent's folder moves this file too."""
    for place in places:
        if place.path.parent == target.path.parent and place.names[0].parent.parts and place.is_folder:
            names = tuple(name.with_name(target.path.name) for name in place.names)
            return [Place(f"~/{names[0].as_posix()}", target.path, names, False)]
    return []
