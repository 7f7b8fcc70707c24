"""Each agent's settings file, and the leaves by which its keys are owned."""

import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ....schema.values import KeyPath, Value, element, flatten, is_list, is_map
from ....targets.spec.agent import Agent, SettingsFile
from ....targets.spec.machine import Machine
from ...engine.claims import Doc
from ..kind import Context


def settings_doc(context: Context, agent: Agent) -> Doc | None:
    own, project = agent.settings, context.workspace.places.project
    if own is None or not (paths := candidates(agent, context.machine, project)):
        return None
    # An agent's `path` moves the file with its servers.
    moved = context.source.manifest.agents[agent.id].path if agent.id in context.source.manifest.agents else None
    if moved and own.user is None:
        from ..filling import Filler

        filler = Filler.here(context.source, context.machine, context.profile)
        paths = [filler.local_path(moved, ("agents", agent.id, "path")) or paths[0]]
    path = next(filter(os.path.lexists, paths), paths[0])
    return Doc(path, own.format or (agent.mcp.format if agent.mcp else "json"), agent.id)


def candidates(agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
    own, mcp = agent.settings or SettingsFile(), agent.mcp
    if project is None:
        return own.user(machine) if own.user else mcp.user_files(machine) if mcp else []
    names = own.project if own.project is not None else mcp.project_files if mcp else ()
    return [project / name for name in names]


def is_under(path: KeyPath, globs: Sequence[str]) -> bool:
    """Whether a glob matches the key or one above it."""
    keys = (".".join(path[:depth]) for depth in range(1, len(path) + 1))
    return any(fnmatchcase(key, glob) for key in keys for glob in globs)


def leaves(settings: Mapping[str, Value], own: SettingsFile, doc: Doc) -> Iterator[tuple[KeyPath, Value]]:
    """A list is owned element by element, unless that would lose part of its meaning."""
    for path, value in flatten(settings).items():
        keys = list(map(element, value)) if is_list(value) else []
        is_tables = doc.format.startswith("toml") and bool(keys) and any(map(is_map, value))
        if keys and len(set(keys)) == len(keys) and not is_tables and not is_under(path, own.whole_lists):
            yield from (((*path, key), True) for key in keys)
        else:
            yield path, value
