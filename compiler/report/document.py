"""A plan as a versioned JSON document with secrets masked. Every view of a plan is built from this."""

import json
import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ...schema.diagnostics import Diagnostic
from ...schema.secrets import mask_value
from ...schema.stored.format import Stored
from ...schema.stored.lock import PinnedTools
from ...schema.stored.state import Write
from ...schema.values import (
    ABSENT,
    Value,
    element,
    element_of,
    flatten,
    is_element,
    is_map,
    lookup,
    mapped,
    same,
)
from ...targets.formats.markdown import BLOCKS, TEXT
from ..engine.clashes import shown_key
from ..engine.plan import EntryChange, FieldChange, FileChange, Plan, Unmanaged
from ..workspace.workspace import Workspace
from .masking import masked_in
from .shapes import (
    DiagnosticReport,
    EntryReport,
    FieldReport,
    FileReport,
    FolderReport,
    LockReport,
    Report,
    RouteReport,
    SkippedReport,
    UnmanagedReport,
)

REPORT_VERSION = 1


def describe(plan: Plan, *, diff: bool = False, lines: bool = False) -> Report:
    """`lines` adds where each entry is, which costs another pass over its file."""
    skipped = _skipped(plan)
    report: Report = {
        "version": REPORT_VERSION,
        "command": plan.command,
        "manifest": str(plan.workspace.manifest_path),
        "name": plan.record.name,
        "scope": plan.record.scope,
        "profile": plan.record.profile,
        "undoes": plan.undoes,
        "has_changes": plan.has_changes,
        "summary": plan.summary(),
        "files": [_file(file, diff, lines) for file in plan.files],
        "folders": _folders(plan, diff),
        "routes": [cast(RouteReport, each) for each in plan.routes],
        "bundle": [_entry(entry) for entry in plan.served],
        "renews_launcher": plan.renews_launcher,
        "lock": [_lock_change(*each) for each in plan.workspace.lock_section.differences(plan.lock)],
        "skipped": skipped,
        "compared": _compared(plan),
        "compared_skills": _compared_skills(plan),
        "unmanaged": [_unmanaged(each, lines) for each in plan.unmanaged],
        "unmanaged_policy": _policy(plan),
        "verdict": _verdict(plan, skipped),
        "diagnostics": describe_diagnostics(plan.diagnostics),
    }
    if plan.system:
        report["system"] = plan.system
    return report


def _skipped(plan: Plan) -> list[SkippedReport]:
    rows: list[SkippedReport] = [
        {"path": path, "reason": reason, "code": "not-compared"} for path, reason in plan.skipped
    ]
    manifest = plan.workspace.manifest_path
    places = replace(plan.workspace.places, project=manifest.parent)
    for each in plan.diagnostics:
        if each.code in plan.undelivered:
            path = Path(each.location.file) if each.location else manifest
            rows.append({"path": places.name(path), "reason": each.message, "code": each.code})
    return rows


def _compared(plan: Plan) -> int:
    """Files, whether shared with others or generated."""
    return len(plan.files) + sum(view.node is not None for view in plan.record.owns.views) - _compared_skills(plan)


def _compared_skills(plan: Plan) -> int:
    return sum(view.node is not None and view.of_kind == "skills" for view in plan.record.owns.views)


def _policy(plan: Plan) -> str:
    return plan.setups[0].source.manifest.unmanaged if plan.setups else "note"


def _verdict(plan: Plan, skipped: list[SkippedReport]) -> str:
    if plan.has_changes or any(each.code == "interrupted" for each in plan.diagnostics):
        return "out-of-sync"
    if plan.unmanaged and _policy(plan) == "fail":
        return "unmanaged"
    if not (_compared(plan) or _compared_skills(plan)):
        return "nothing-compared"
    return "partial" if skipped else "in-sync"


def _unmanaged(found: Unmanaged, lines: bool) -> UnmanagedReport:
    position = found.entry[0].document.position(found.entry[1]) if lines and found.entry else None
    return {
        "kind": found.kind,
        "name": found.name,
        "agents": list(found.agents),
        "path": str(found.path),
        "shown": found.shown,
        "line": position and position[0],
    }


def describe_history(workspace: Workspace) -> dict[str, Any]:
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
                "files": [{"path": write.path, "entries": _entry_names(write)} for write in each.writes if write.steps],
                "views": [swap.shown for swap in each.swaps],
            }
            for each in generations
        ],
    }


def _entry_names(write: Write) -> list[str]:
    keys = (step.path[step.depth - 1 : step.depth] for step in write.steps)
    return list(dict.fromkeys(shown_key(key).strip('"') for key in keys))


def describe_diagnostics(diagnostics: Iterable[Diagnostic]) -> list[DiagnosticReport]:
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


def _lock_change(table: str, name: str, before: Stored | None, after: Stored | None) -> LockReport:
    change: LockReport = {"table": table, "name": name, "before": _lock_row(before), "after": _lock_row(after)}
    if isinstance(before, PinnedTools) and isinstance(after, PinnedTools):
        old, new = before.tools, after.tools
        change["tools"] = {
            "added": sorted(new.keys() - old.keys()),
            "removed": sorted(old.keys() - new.keys()),
            "changed": sorted(name for name in old.keys() & new.keys() if old[name] != new[name]),
        }
    return change


def _lock_row(row: Stored | None) -> dict[str, Any] | None:
    if isinstance(row, PinnedTools):
        return {"tools": len(row.tools)}
    return row and row.model_dump(exclude={"files"}, exclude_none=True)


def _folders(plan: Plan, diff: bool) -> list[FolderReport]:
    places = plan.workspace.places
    folders: dict[Path, FolderReport] = {}

    def folder_at(path: Path, shown: str) -> FolderReport:
        return folders.setdefault(path, {"path": str(path), "shown": shown, "agents": [], "changes": []})

    for node in plan.nodes:
        folder = folder_at(node.path.parent, node.shown.rpartition("/")[0] or ".")
        folder["agents"] = folder["agents"] or list(node.agents)
        folder["changes"].append(
            {
                "name": node.path.name,
                "kind": node.terms.noun if node.terms else "skill",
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
        if node.texts:
            folder["changes"][-1]["generated"] = True
        if diff and node.texts:
            from .textdiff import generated_diff

            folder["changes"][-1]["diff"] = generated_diff(node, *node.texts)
    for path in plan.data_folders:
        folder_at(path, places.name(path))
    return list(folders.values())


def _file(file: FileChange, diff: bool, lines: bool) -> FileReport:
    action = "create" if file.before.data is None else "delete" if file.after is None else "update"
    report: FileReport = {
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


def _entry(entry: EntryChange) -> EntryReport:
    if is_element(entry.path):
        rule = _plain(mask_value(element_of(entry.path)))
        name = rule if isinstance(rule, str) else json.dumps(rule, ensure_ascii=False)
        fields = tuple(replace(each, field=(*entry.path[:-1], element(rule))) for each in entry.fields)
        entry = replace(entry, path=(*entry.path[:-1], name), fields=fields)
    leaves = [leaf for field in entry.fields for leaf in _leaves(field)]
    described: EntryReport = {
        "name": entry.path[-1],
        "key": list(entry.path),
        "kind": entry.terms.noun if entry.terms else "resource",
        "action": entry.action,
        "cause": entry.cause,
        "fields": [_field(leaf, entry) for leaf in leaves],
    }
    if entry.action == "delete":  # The entry goes whole, and with it what others wrote there.
        ours = () if entry.is_leaf else entry.ours  # A single value is always shown.
        described["theirs"] = [
            list(leaf.field) for leaf in leaves if not any(same(leaf.before, lookup(v, leaf.field)) for v in ours)
        ]
    return described


def _leaves(change: FieldChange) -> list[FieldChange]:
    """A map that comes or goes whole is listed key by key, so that nothing leaves unseen."""
    side = "after" if change.before is ABSENT else "before" if change.after is ABSENT else None
    if side is None or not (is_map(whole := getattr(change, side)) and whole):
        return [change]
    return [replace(change, field=field, **{side: value}) for field, value in flatten(whole, change.field).items()]


def _field(change: FieldChange, entry: EntryChange) -> FieldReport:
    action = "add" if change.before is ABSENT else "remove" if change.after is ABSENT else "change"
    report: FieldReport = {"field": list(change.field), "action": action, "cause": change.cause}
    if is_element(change.field):
        report["field"].pop()
        report["after" if action == "add" else "before"] = _plain(mask_value(element_of(change.field)))
        report["element"] = True
        return report
    if change.before is not ABSENT:
        report["before"] = _plain(masked_in(entry, change.before, change.field))
    if change.after is not ABSENT:
        report["after"] = _plain(masked_in(entry, change.after, change.field))
    if change.field == (TEXT,) and entry.path[0] == BLOCKS:
        report["text"] = True
    return report


def _plain(value: Value) -> Value:
    """TOML and YAML have dates and infinities, and JSON does not."""
    return mapped(value, lambda item: item if _is_json(item) else str(item))


def _is_json(item: Value) -> bool:
    return item is None or isinstance(item, str | int) or (isinstance(item, float) and math.isfinite(item))
