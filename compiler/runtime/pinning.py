"""What servers offer now, set against the tools that the lock pins."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any, Literal

from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.stored.lock import LockSection, PinnedTools
from ...schema.values import Value, is_map, lookup
from ...targets.runtime.bundling import Bundle, fingerprint
from ..engine.bookkeeping import plan_bookkeeping
from ..engine.plan import Plan
from ..workspace.host import Options
from ..workspace.workspace import Workspace, open_manifest


@frozen
class FieldDifference:
    path: tuple[str, ...]
    before: Value
    after: Value


@frozen
class ToolChange:
    tool: str
    change: Literal["added", "removed", "reworded"]
    fields: tuple[FieldDifference, ...]


def with_pins(bundle: Bundle, source: ManifestSource, workspace: Workspace) -> Bundle:
    """A server that the lock does not know gets no fingerprints, so that all of its tools count as new."""
    pins, private = workspace.lock_section.servers, local_servers(source)
    servers = [
        spec if spec.name in private else replace(spec, pinned=_fingerprints(pins.get(spec.name, PinnedTools())))
        for spec in bundle.servers
    ]
    return replace(bundle, servers=servers, home=str(workspace.machine.home))


def local_servers(source: ManifestSource) -> set[str]:
    """Those that only this machine's local file declares. They have no place in a lock that all machines share."""
    return set(source.manifest.servers) - _shared_servers(source)


def gone_servers(source: ManifestSource, bundle: Bundle, lock: LockSection) -> list[str]:
    """Pinned, and no longer declared for any machine or profile. The bundle adds the plugins' servers."""
    known = {*_shared_servers(source), *(spec.name for spec in bundle.servers)}
    return sorted(lock.servers.keys() - known)


def pin_tools(definitions: Collection[Mapping[str, Value]]) -> PinnedTools:
    tools = {each["name"]: {key: item for key, item in each.items() if key != "name"} for each in definitions}
    return PinnedTools(tools=dict(sorted(tools.items())))


def tool_changes(pinned: PinnedTools, offered: PinnedTools) -> list[ToolChange]:
    changes: list[ToolChange] = []
    for name in sorted({*pinned.tools, *offered.tools}):
        old, new = pinned.tools.get(name), offered.tools.get(name)
        # As JSON, like a fingerprint: to Python, `true` equals 1.
        if json.dumps(old, sort_keys=True) != json.dumps(new, sort_keys=True):
            change = "added" if old is None else "removed" if new is None else "reworded"
            changes.append(ToolChange(name, change, _differences(old or {}, new or {})))
    return changes


def plan_pins(options: Options, accepted: Mapping[str, PinnedTools], dropped: Collection[str]) -> Plan:
    """The lock is read again, since it may have changed while the servers were starting."""
    _, workspace = open_manifest(options)
    lock = workspace.lock_section
    kept = {name: pins for name, pins in lock.servers.items() if name not in dropped}
    return plan_bookkeeping(workspace, "lock", lock.replacing(servers={**kept, **accepted}))


def plan_moved_pins(options: Options, name: str, new_name: str) -> Plan:
    """Pins that a former server left under the new name go, or this one would inherit them."""
    _, workspace = open_manifest(options)
    lock = workspace.lock_section
    moved = {new_name if key == name else key: pins for key, pins in lock.servers.items() if key != new_name}
    return plan_bookkeeping(workspace, "server rename", lock.replacing(servers=moved))


def _shared_servers(source: ManifestSource) -> set[str]:
    tables = (layer.data.get("servers") for layer in source.layers if layer.role != "local")
    return {name for table in tables if is_map(table) for name in table}


def _fingerprints(pins: PinnedTools) -> dict[str, str]:
    return {name: fingerprint({**definition, "name": name}) for name, definition in pins.tools.items()}


def _differences(old: Value, new: Value) -> tuple[FieldDifference, ...]:
    """A list counts as one value."""
    from deepdiff import DeepDiff

    tree: Any = DeepDiff(
        old, new, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0, zip_ordered_iterables=True
    )
    found: list[list[Any]] = [level.path(output_format="list") for levels in tree.values() for level in levels]
    paths = {tuple(takewhile(lambda key: isinstance(key, str), path)) for path in found}
    return tuple(FieldDifference(path, lookup(old, path), lookup(new, path)) for path in sorted(paths))
