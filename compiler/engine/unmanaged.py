"""Servers and skills that the agents have, and that no manifest owns. Only names and places leave this module."""

import filecmp
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.secrets import mask_text
from ...schema.values import KeyPath, Value, is_map, lookup
from ...targets.declared import agents_of
from ...targets.servers.respelling import unnested
from ...targets.skill_views import read_folders
from ...targets.spec.agent import Agent
from ..kinds.servers.claims import Target
from ..kinds.skills.skill import Skill
from ..kinds.skills.views import View
from ..workspace.host import real
from ..workspace.links import is_link_at
from ..workspace.workspace import Workspace
from .items import held_by_neighbours
from .observe import Snapshot
from .sites import Site

_BUILT_IN_TYPES = (None, "builtin", "platform", "frontend")


@frozen
class Unmanaged:
    kind: Literal["server", "skill"]
    name: str
    agents: tuple[str, ...]
    path: Path
    shown: str
    entry: tuple[Snapshot, KeyPath] | None = None
    """From which a server's line is found, if it is asked for."""


def find_unmanaged(
    source: ManifestSource,
    workspace: Workspace,
    targets: Sequence[Target],
    observed: Iterable[tuple[Site, Snapshot]],
    skills: Sequence[Skill],
    views: Sequence[View],
    only: Callable[[Path], bool] = lambda _: True,
) -> tuple[Unmanaged, ...]:
    if source.manifest.unmanaged == "ignore":
        return ()
    servers = (each for site, before in observed for each in _servers(site, before, _readers(site, targets)))
    return (*servers, *_skills(source, workspace, skills, views, only))


def _readers(site: Site, targets: Sequence[Target]) -> list[Agent]:
    """Those that take their servers from this file, and not just rules or instructions."""
    here = (each for each in targets if each.agent.id in site.agents and real(each.path) == site.path)
    configs = {each.agent.id: each.path.name for each in reversed(targets)}
    return list({each.agent.id: each.agent for each in here if each.path.name == configs[each.agent.id]}.values())


def _servers(site: Site, before: Snapshot, agents: Sequence[Agent]) -> Iterator[Unmanaged]:
    known = {*site.claims, *site.held, *(path for path, entry in site.owned.items() if entry.value is not None)}
    readers: dict[KeyPath, list[str]] = {}
    for agent in agents:
        for key in _server_maps(agent, before.document.value):
            for name, entry in found.items() if is_map(found := lookup(before.document.value, key)) else ():
                if (*key, name) not in known and is_map(entry) and not _is_built_in(agent, entry):
                    readers.setdefault((*key, name), []).append(agent.id)
    for path, ids in readers.items():
        yield Unmanaged("server", mask_text(str(path[-1])), tuple(ids), site.path, site.names[0], (before, path))


def _server_maps(agent: Agent, document: Value) -> list[KeyPath]:
    """By default `claude mcp add` files a server under the folder in which it ran."""
    projects = lookup(document, ("projects",)) if agent.id == "claude-code" else None
    return [agent.key, *(("projects", folder, *agent.key) for folder in (projects if is_map(projects) else ()))]


def _is_built_in(agent: Agent, entry: dict[str, Value]) -> bool:
    """It only holds the settings of something that the agent, or one of its extensions, brings along."""
    dialect, flat = agent.dialect, unnested(agent, entry)
    starts_something = any(flat.get(key) for key in (dialect.command, dialect.url, *dialect.other_urls))
    return not starts_something and flat.get("type") in _BUILT_IN_TYPES


def _skills(
    source: ManifestSource,
    workspace: Workspace,
    skills: Sequence[Skill],
    views: Sequence[View],
    only: Callable[[Path], bool],
) -> Iterator[Unmanaged]:
    places = workspace.places
    folders: dict[Path, tuple[str, dict[str, None]]] = {}
    for agent in agents_of(source).values():
        for folder in read_folders(agent, workspace.machine, places.project):
            folders.setdefault(real(folder), (places.name(folder), {}))[1][agent.id] = None
    ours = {*(view.path for view in views), *held_by_neighbours(workspace)}
    owned = {view.path for view in workspace.owns.views if view.node is not None}
    by_name = {skill.name: skill for skill in skills}
    sources = cache(lambda: {real(skill.folder) for skill in skills})
    for folder, (shown, agents) in folders.items():
        for name in _visible_names(folder):
            path = folder / name
            if path in ours or f"{shown}/{name}" in owned or not only(path):
                continue
            # A committed link may lead nowhere on this machine.
            is_skill = not os.path.isfile(path) if is_link_at(path) else os.path.lexists(path / "SKILL.md")
            if is_skill and real(path) not in sources() and not _is_twin(path, by_name.get(name)):
                yield Unmanaged("skill", mask_text(name), tuple(agents), path, f"{shown}/{name}")


def _is_twin(path: Path, skill: Skill | None) -> bool:
    """The manifest's own skill, as stow or chezmoi has put it here."""
    if skill is None:
        return False
    theirs, ours = path / "SKILL.md", skill.folder / "SKILL.md"
    if is_link_at(path) or is_link_at(theirs):
        return real(theirs).parts[-3:] == real(ours).parts[-3:]  # It may lead into another clone.
    return not ours.is_file() or (theirs.is_file() and filecmp.cmp(theirs, ours, shallow=False))


def _visible_names(folder: Path) -> list[str]:
    """Agents keep their own skills in hidden folders, as Codex does in `.system`."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except OSError:
        return []
