"""A plan as a versioned JSON document with secrets masked. Every view of a plan is built from this."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...schema.diagnostics import Diagnostic
from ...schema.stored.format import Stored
from ...schema.stored.lock import PinnedTools
from ...schema.values import ABSENT, Value, dotted, element_of, flatten, is_list, is_map, lookup, same
from ..engine.plan import EntryChange, FieldChange, FileChange, Plan
from ..engine.unmanaged import Unmanaged
from ..workspace.workspace import Workspace
from .masking import masked

REPORT_VERSION = 1

_UNDELIVERED = frozenset(
    {
        *("no-instruction-file", "would-shadow", "instructions-unread", "unresolved-import"),
        *("skill-skipped", "no-skill-folder", "view-is-source", "foreign-view", "tracked-view", "defeated"),
        *("no-skills", "linked-skill-file", "skill-incomplete", "dotfiles-pending"),
        *("plugin-mcp-disabled", "plugin-skills-disabled", "plugin-server-skipped", "plugin-skill-skipped"),
    }
)
"""Warnings that an agent does not get something that the manifest asks for."""

Report = dict[str, Any]


def describe(plan: Plan, *, diff: bool = False, lines: bool = False) -> Report:
    """`lines` adds where each entry is, which costs another pass over its file."""
    skipped = _skipped(plan)
    return {
        "version": REPORT_VERSION,
        "command": plan.command,
        "manifest": str(plan.workspace.manifest_path),
        "name": plan.record.name,
        "scope": plan.record.scope,
        "profile": plan.record.profile,
        **({"system": plan.system} if plan.system else {}),
        "undoes": plan.undoes,
        "has_changes": plan.has_changes,
        "summary": plan.summary(),
        "files": [_file(file, diff, lines) for file in plan.files],
        "folders": _folders(plan),
        "routes": [
            {"server": each.server.name, "agent": each.agent.id, "route": each.route, "reason": each.reason}
            for each in plan.routes
        ],
        "bundle": [_entry(entry) for entry in plan.served],
        "renews_launcher": plan.renews_launcher,
        "lock": [
            {"table": table, "name": key, **_lock_change(before, after)}
            for table, key, before, after in plan.workspace.lock_section.differences(plan.lock)
        ],
        "skipped": skipped,
        "compared": len(plan.files),
        "compared_skills": _compared_skills(plan),
        "unmanaged": [_unmanaged(each, lines) for each in plan.unmanaged],
        "unmanaged_policy": _policy(plan),
        "verdict": _verdict(plan, skipped),
        "diagnostics": describe_diagnostics(plan.diagnostics),
    }


def _skipped(plan: Plan) -> list[Report]:
    rows = [{"path": path, "reason": reason, "code": "not-compared"} for path, reason in plan.skipped]
    manifest = plan.workspace.manifest_path
    places = replace(plan.workspace.places, project=manifest.parent)
    for each in plan.diagnostics:
        if each.code in _UNDELIVERED:
            path = Path(each.location.file) if each.location else manifest
            rows.append({"path": places.name(path), "reason": each.message, "code": each.code})
    return rows


def _compared_skills(plan: Plan) -> int:
    return sum(view.node is not None for view in plan.record.owns.views)


def _policy(plan: Plan) -> str:
    return plan.setups[0].source.manifest.unmanaged if plan.setups else "note"


def _verdict(plan: Plan, skipped: list[Report]) -> str:
    if plan.has_changes or any(each.code == "interrupted" for each in plan.diagnostics):
        return "out-of-sync"
    if plan.unmanaged and _policy(plan) == "fail":
        return "unmanaged"
    if not (plan.files or _compared_skills(plan)):
        return "nothing-compared"
    return "partial" if skipped else "in-sync"


def _unmanaged(found: Unmanaged, lines: bool) -> Report:
    position = found.entry[0].document.position(found.entry[1]) if lines and found.entry else None
    where = {"path": str(found.path), "shown": found.shown, "line": position and position[0]}
    return {"kind": found.kind, "name": found.name, "agents": list(found.agents), **where}


def describe_history(workspace: Workspace) -> Report:
    generations = workspace.store.generations(workspace.owner)
    undone = {generation.undoes for generation in generations}
    return {
        "version": REPORT_VERSION,
        "generations": [
            {
                **each.model_dump(include={"number", "at", "command", "profile", "undoes", "summary"}),
                "current": each.number == workspace.record.head,
                "rolled_back": each.number in undone,
                "folder": str(workspace.store.generation_folder(workspace.owner, each.number)),
                "files": [
                    {
                        "path": write.path,
                        "entries": list(
                            dict.fromkeys(dotted(s.path[s.depth - 1 : s.depth]).strip('"') for s in write.steps)
                        ),
                    }
                    for write in each.writes
                    if write.steps
                ],
                "views": [swap.shown for swap in each.swaps],
            }
            for each in generations
        ],
    }


def describe_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[Report]:
    return [
        {
            "severity": each.severity,
            "code": each.code,
            "message": each.message,
            "remedy": each.remedy,
            "file": each.location and each.location.file,
            "line": each.location and each.location.line,
            "column": each.location and each.location.column,
        }
        for each in diagnostics
    ]


def _lock_change(before: Stored | None, after: Stored | None) -> Report:
    change: Report = {"before": _lock_row(before), "after": _lock_row(after)}
    if isinstance(before, PinnedTools) and isinstance(after, PinnedTools):
        old, new = before.tools, after.tools
        change["tools"] = {
            "added": sorted(new.keys() - old.keys()),
            "removed": sorted(old.keys() - new.keys()),
            "changed": sorted(name for name in old.keys() & new.keys() if old[name] != new[name]),
        }
    return change


def _lock_row(row: Stored | None) -> Report | None:
    if isinstance(row, PinnedTools):
        return {"tools": len(row.tools)}
    return row and row.model_dump(exclude={"files"}, exclude_none=True)


def _folders(plan: Plan) -> list[Report]:
    places = plan.workspace.places
    folders: dict[Path, Report] = {}
    for node in plan.nodes:
        empty: Report = {"shown": node.shown.rpartition("/")[0] or ".", "agents": [], "changes": []}
        folder = folders.setdefault(node.path.parent, {"path": str(node.path.parent), **empty})
        folder["agents"] = folder["agents"] or list(node.agents)
        folder["changes"].append(
            {
                "name": node.path.name,
                "action": node.action,
                "cause": node.cause,
                "before": node.before and node.before.model_dump(),
                "after": node.after and node.after.model_dump(),
                "source": node.source and places.name(node.source),
                "differing": list(node.differing),
                "moves_to": node.leaves_to and places.name(node.leaves_to),
                "moves_from": node.arrives_from and places.name(node.arrives_from),
            }
        )
    made: list[Report] = [
        {"path": str(p), "shown": places.name(p), "agents": [], "changes": []} for p in plan.data_folders
    ]
    return [*folders.values(), *made]


def _file(file: FileChange, diff: bool, lines: bool) -> Report:
    action = "create" if file.before.data is None else "delete" if file.after is None else "update"
    report: Report = {
        "path": str(file.path),
        "shown": file.shown,
        "agents": list(file.agents),
        "action": action if file.writes else "none",
        "changes": [_entry(entry) for entry in file.entries],
    }
    if lines:
        for described, entry in zip(report["changes"], file.entries, strict=True):
            described["line"] = _line(file, entry)
    if diff and file.writes:
        from .textdiff import unified_diff

        report["diff"] = unified_diff(file)
    return report


def _line(file: FileChange, entry: EntryChange) -> int | None:
    """The entry's line, or that of the map from which it is missing."""
    positions = (file.before.document.position(entry.path[:depth]) for depth in range(len(entry.path), 0, -1))
    return next((position[0] for position in positions if position), None)


def _entry(entry: EntryChange) -> Report:
    if (rule := element_of(entry.path)) is not None:
        fields = tuple(replace(each, field=entry.path) for each in entry.fields)
        entry = replace(entry, path=(*entry.path[:-1], rule), fields=fields)
    leaves = [leaf for field in entry.fields for leaf in _leaves(field)]
    described: Report = {
        "name": entry.path[-1],
        "key": list(entry.path),
        "action": entry.action,
        "cause": entry.cause,
        "fields": [_field(leaf, entry) for leaf in leaves],
    }
    if entry.action == "delete":  # The entry goes whole, and with it what others wrote there.
        described["theirs"] = [
            list(leaf.field) for leaf in leaves if not any(same(leaf.before, lookup(v, leaf.field)) for v in entry.ours)
        ]
    return described


def _leaves(change: FieldChange) -> list[FieldChange]:
    """A map that comes or goes whole is listed key by key, so that nothing leaves unseen."""
    if change.before is ABSENT and is_map(change.after) and change.after:
        return [FieldChange(f, ABSENT, value, change.cause) for f, value in flatten(change.after, change.field).items()]
    if change.after is ABSENT and is_map(change.before) and change.before:
        return [
            FieldChange(f, value, ABSENT, change.cause) for f, value in flatten(change.before, change.field).items()
        ]
    return [change]


def _field(change: FieldChange, entry: EntryChange) -> Report:
    action = "add" if change.before is ABSENT else "remove" if change.after is ABSENT else "change"
    if (text := element_of(change.field)) is not None:
        side = "after" if action == "add" else "before"
        return {"field": list(change.field[:-1]), "action": action, "cause": change.cause, side: text, "element": True}
    sides = {"before": change.before, "after": change.after}
    shown = {side: _plain(masked(v, change.field, entry.ours)) for side, v in sides.items() if v is not ABSENT}
    return {"field": list(change.field), "action": action, "cause": change.cause, **shown}


def _plain(value: Value) -> Value:
    """TOML and YAML have dates and infinities, and JSON does not."""
    if is_map(value):
        return {key: _plain(item) for key, item in value.items()}
    if is_list(value):
        return [_plain(item) for item in value]
    is_json = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else str(value)
