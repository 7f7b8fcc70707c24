"""Each change of a plan as rows for people, built from its JSON report."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ....compiler.report.shapes import EntryReport, FieldReport, FileReport, LockReport, NodeReport, RouteReport
from ....compiler.report.wording import first_few, some_names
from ....schema.values import is_list
from ..terminal import Row, Span, count
from .folding import Change

ENTRY_MARKS = {
    "create": ("+", "green"),
    "update": ("~", "yellow"),
    "delete": ("-", "red"),
    "adopt": ("=", "cyan"),
    "release": ("=", "cyan"),
    "conflict": ("!", "red"),
}
_FIELD_MARKS = {"add": ("+", "green"), "change": ("~", "yellow"), "remove": ("-", "red")}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_LOCK_ROWS = {"skills": "baseline of", "pins": "pin of", "tombstones": "tombstone of", "servers": "tools of"}
_WIDE = 100
_MOST_LINES = 12


def row_text(row: Row) -> str:
    return "".join(span if isinstance(span, str) else span[0] for span in row)


def diff_rows(change: FileReport | NodeReport) -> Iterator[Row]:
    if "diff" in change:
        yield ()
        for text in change["diff"].removesuffix("\n").split("\n"):
            yield ((text, _DIFF_STYLES.get(text[:1], "")),)


def is_one_value(entry: EntryReport) -> bool:
    """Such as a permission rule, which says little without the key that it stands under."""
    own = (field for field in entry["fields"] if "element" in field or not field["field"])
    return entry["kind"] == "setting" or any(not field.get("text") for field in own)


def entry_change(entry: EntryReport, route: RouteReport | None = None) -> Change:
    if is_one_value(entry):
        fields = entry["fields"]
        values = [_value(field.get(side)) for field in fields for side in ("before", "after") if side in field]
        if len(fields) < 2 and len(shown := " -> ".join(values)) <= _WIDE:
            name = ".".join(entry["key"][:-1]) + "[]" if fields and "element" in fields[0] else ".".join(entry["key"])
            return Change(
                ENTRY_MARKS[entry["action"]], name, shown and f"= {shown}", entry_note(entry), is_routine=not fields
            )
    reason: list[Row] = [("      ", (f"# route {route['route']}: {route['reason']}", "dim"))] if route else []
    # A map in a list is named by its JSON, which the rows below show already.
    is_nameless = entry["name"].startswith("{") and any("element" in field for field in entry["fields"])
    return Change(
        ENTRY_MARKS[entry["action"]],
        f"{entry['kind']} ({entry['key'][-2]})" if is_nameless else entry["name"],
        "",
        entry_note(entry),
        (*reason, *field_rows(entry, entry["fields"])),
    )


def field_rows(entry: EntryReport, fields: Sequence[FieldReport]) -> Iterator[Row]:
    names = [(".".join(field["field"]) or "(value)") + "[]" * ("element" in field) for field in fields]
    width = max(map(len, names), default=0)
    for name, field in zip(names, fields, strict=True):
        mark, colour = _FIELD_MARKS[field["action"]]
        if field.get("text"):
            yield from _text_change_rows(field)
            continue
        values = " -> ".join(_value(field.get(side)) for side in ("before", "after") if side in field)
        is_mixed = entry["cause"] == "both" and field["cause"] != "manifest" and entry["action"] == "update"
        drift: Span = ("  # drift" if is_mixed else "", "magenta")
        elements = _changed_elements(field) if len(values) > _WIDE else []
        yield ("      ", (mark, colour), f" {name}:" if elements else f" {name:<{width}} = {values}", drift)
        for element in elements:
            yield ("          ", *element)


def _text_change_rows(field: FieldReport) -> Iterator[Row]:
    from difflib import unified_diff

    old, new = (str(field.get(side, "")).splitlines() for side in ("before", "after"))
    changed = [text for text in list(unified_diff(old, new, n=0, lineterm=""))[2:] if text[0] != "@"]
    for text in changed[:_MOST_LINES]:
        yield ("      ", (text[0], _DIFF_STYLES[text[0]]), f" {text[1:]}".rstrip())
    if len(changed) > _MOST_LINES:
        yield ("      ", (f"... and {count(len(changed) - _MOST_LINES, 'more line')}; --diff shows them", "dim"))


def node_change(node: NodeReport) -> Change:
    before, after = node["before"], node["after"]
    if node["moves_from"]:
        what = f"comes back from {node['moves_from']}"
    elif node.get("generated") and not (after and after["kind"] == "link"):
        what = "generated"
    elif after:
        what = f"{'link to' if after['kind'] == 'link' else 'copy of'} {node['source'] or after['content']}"
    else:
        what = before["kind"] if before else ""
    remark: Span = "" if node["cause"] == "unowned" else entry_note(node)
    details: list[Row] = []
    if names := node["differing"]:
        details.append(("      ", (f"differs in {first_few(names, _MOST_LINES)}", "dim")))
    if node["moves_to"] and before:
        details.append(("      ", (f"the {before['kind']} that is there moves to {node['moves_to']}", "magenta")))
    is_routine = node["cause"] in ("manifest", "undo") and not (node["moves_to"] or node["differing"])
    return Change(
        ENTRY_MARKS[node["action"]], node["name"], what, remark, (*details, *diff_rows(node)), is_routine=is_routine
    )


def lock_change(row: LockReport) -> Change:
    sides = [side for side in (row["before"], row["after"]) if side is not None]
    mark = _FIELD_MARKS["change" if len(sides) == 2 else "add" if row["before"] is None else "remove"]
    values = [side.get("commit", "")[:12] or side.get("version", "") for side in sides]
    if row["table"] == "servers":
        values = list(dict.fromkeys(count(side["tools"], "tool") for side in sides))
    elif len(set(values)) < len(values):
        values = [f"{values[0]} (new content)".strip()]
    tools = row.get("tools", {}).items()
    details = tuple(("      ", (f"{what}: {some_names(names)}", "dim")) for what, names in tools if names)
    return Change(
        mark, f"{_LOCK_ROWS.get(row['table'], row['table'])} {row['name']}", " -> ".join(values).strip(), "", details
    )


def entry_note(entry: EntryReport | NodeReport) -> Span:
    action, cause = entry["action"], entry["cause"]
    if action == "adopt":
        return "  # already as the manifest says; agentform manages it from now on", "dim"
    if action == "release":
        return "  # stays as it is; this manifest no longer manages it", "dim"
    if cause == "unowned":
        tail = "differs from the manifest" if action == "conflict" else "is overwritten as you asked"
        return f"  # was not written by agentform, and {tail}", "magenta"
    if cause in ("drift", "both"):
        what = "removed" if action == "create" else "changed"
        return f"  # drift: {what} outside agentform" + (", and the manifest changed" * (cause == "both")), "magenta"
    return ""


def _changed_elements(field: FieldReport) -> list[tuple[Span, str]]:
    """For a long list, only the elements that differ."""
    before, after = field.get("before"), field.get("after")
    if not (is_list(before) and is_list(after)):
        return []
    from deepdiff import DeepDiff

    old, new = ([_value(item) for item in side] for side in (before, after))
    tree: Any = DeepDiff(old, new, view="tree", ignore_private_variables=False, threshold_to_diff_deeper=0)
    kinds = {"iterable_item_removed": "remove", "values_changed": "change", "iterable_item_added": "add"}
    rows: list[tuple[int, Span, str]] = []
    for kind, action in kinds.items():
        for level in tree.get(kind, ()):
            index = level.path(output_format="list")[0]
            values = " -> ".join(side for side in (level.t1, level.t2) if isinstance(side, str))
            rows.append((index, _FIELD_MARKS[action], f" [{index}] = {values}"))
    return [(mark, text) for _, mark, text in sorted(rows, key=lambda row: row[0])]


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace('"(hidden)"', "(hidden)")
