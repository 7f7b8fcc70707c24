"""A plan for people, file by file and field by field, built from its JSON report."""

import json
from collections.abc import Iterator
from typing import Any

from ..context import context_rows, some_names
from ..terminal import Span, count, line

Report = dict[str, Any]
Row = tuple[Span, ...]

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
_FILE_NOTES = {"create": "; new file", "delete": "; the file goes, as agentform made it"}
_LOCK_ROWS = {"skills": "baseline of", "pins": "pin of", "tombstones": "tombstone of", "servers": "tools of"}
BUNDLE_HEADING = "The runtime's bundle", "what the gateway and the wrappers serve"
_WIDE = 100
_MOST_LINES = 12


def row_text(row: Row) -> str:
    return "".join(span if isinstance(span, str) else span[0] for span in row)


def plan_rows(report: Report) -> Iterator[Row]:
    routes = {(each["agent"], each["server"]): each for each in report["routes"]}
    # Where all is direct, saying so for every entry would only be noise.
    explains = any(each["route"] != "direct" for each in report["routes"])
    for file in report["files"]:
        if not file["changes"]:
            continue
        yield (file["shown"], "bold"), (f"  ({file_about(file)})", "dim")
        for entry in file["changes"]:
            route = routes.get((file["agents"][0], entry["name"])) if explains and file["agents"] else None
            yield from entry_rows(entry, route if entry["key"][0] != "instructions" else None)
        if "diff" in file:
            yield ()
            for text in file["diff"].removesuffix("\n").split("\n"):
                yield ((text, _DIFF_STYLES.get(text[:1], "")),)
        yield ()
    for folder in report["folders"]:
        about = folder_about(folder)
        yield ((f"{folder['shown']}/", "bold"), (f"  ({about})" if about else "", "dim"))
        width = max((len(node["name"]) for node in folder["changes"]), default=0)
        for node in folder["changes"]:
            yield from node_rows(node, width)
        yield ()
    if report["bundle"]:
        yield (BUNDLE_HEADING[0], "bold"), (f"  ({BUNDLE_HEADING[1]})", "dim")
        behind = {each["server"]: each for each in report["routes"] if each["route"] == "gateway"}
        for entry in report["bundle"]:
            yield from entry_rows(entry, behind.get(entry["name"]))
        yield ()
    if lock := lock_changes(report):
        yield (("agentform.lock", "bold"),)
        for row in lock:
            yield from lock_rows(row)
        yield ()
    yield from closing_rows(report)


def file_about(file: Report) -> str:
    return ", ".join(file["agents"]) + _FILE_NOTES.get(file["action"], "")


def folder_about(folder: Report) -> str:
    return ", ".join(folder["agents"]) if folder["changes"] else "new folder, for a plugin's data"


def closing_rows(report: Report) -> Iterator[Row]:
    if report.get("context"):
        yield from context_rows(report["context"])
    if tracked := sum(row["table"] == "tracked" for row in report["lock"]):
        yield ((f"agentform.lock: {count(tracked, 'change')} to its record of where git keeps the files.", "dim"),)
    paths: dict[str, list[str]] = {}
    for skipped in _not_compared(report):
        paths.setdefault(skipped["reason"], []).append(skipped["path"])
    for reason, some in paths.items():
        yield ((f"Skipped {some_names(some)}: {reason}.", "dim"),)


def lock_changes(report: Report) -> list[Report]:
    """Without the record of tracked paths, which is no change to what the agents have."""
    return [row for row in report["lock"] if row["table"] != "tracked"]


def _not_compared(report: Report) -> list[Report]:
    """The rest of what was skipped has been said as warnings."""
    warned = {each["message"] for each in report["diagnostics"]}
    return [each for each in report["skipped"] if each["reason"] not in warned]


def shortfall(report: Report) -> str:
    """What a verdict must own up to, if anything."""
    paths = len(_not_compared(report))
    warnings = len(report["skipped"]) - paths
    parts = {
        f"{count(paths, 'path')} not compared": paths,
        f"{count(warnings, 'warning')} of what an agent does not get": warnings,
    }
    return "; ".join(text for text, number in parts.items() if number)


def summary(report: Report, *, done: bool = False) -> str:
    numbers = report["summary"]
    words = ("added", "changed", "removed") if done else ("to add", "to change", "to remove")
    counts = [f"{numbers[action]} {word}" for action, word in zip(("create", "update", "delete"), words, strict=True)]
    places = [count(numbers[f"{kind}s"], kind) for kind in ("file", "folder", "bundle") if numbers[f"{kind}s"]]
    *others, last = places or ["0 files"]
    text = f"{', '.join(counts)}, in {' and '.join(filter(None, (', '.join(others), last)))}"
    extras = {
        "adopt": "adopted" if done else "to adopt",
        "release": "released" if done else "to release",
        "drift": "had drifted" if done else "drifted",
        "conflict": "in conflict",
        "lock": "in the lock",
    }
    return "; ".join([text, *(f"{numbers[key]} {word}" for key, word in extras.items() if numbers[key])])


def print_no_changes(report: Report, *, owns: bool, done: bool = False) -> None:
    reason = "The agents' files match the manifest" if owns else "The manifest gives the agents nothing"
    if report["command"] == "destroy":
        reason = "This manifest owns nothing"
    reason += profile_note(report) + (f"; {missed}" if (missed := shortfall(report)) else "")
    if not report["renews_launcher"]:
        line(("No changes.", "green"), f" {reason}.")
    elif done:
        line(("Rewrote the launcher:", "green"), " the agents' entries now start this installation of agentform.")
    else:
        line(f"{reason}. Apply would only rewrite the launcher, so that it starts this installation of agentform.")


def profile_note(report: Report) -> str:
    named = [f"{key} {report[key]}" for key in ("profile", "system") if report.get(key)]
    return f" ({', '.join(named)})" if named else ""


def entry_rows(entry: Report, route: Report | None) -> Iterator[Row]:
    mark, colour = ENTRY_MARKS[entry["action"]]
    yield ("  ", (f"{mark} {entry['name']}", colour), entry_note(entry))
    if route is not None:
        yield ("      ", (f"# route {route['route']}: {route['reason']}", "dim"))
    yield from field_rows(entry)


def field_rows(entry: Report) -> Iterator[Row]:
    names = [(".".join(field["field"]) or "(value)") + "[]" * ("element" in field) for field in entry["fields"]]
    width = max(map(len, names), default=0)
    for name, field in zip(names, entry["fields"], strict=True):
        mark, colour = _FIELD_MARKS[field["action"]]
        if entry["key"][0] == "instructions":
            yield from _text_change_rows(field)
            continue
        values = " -> ".join(_value(field[side]) for side in ("before", "after") if side in field)
        is_mixed = entry["cause"] == "both" and field["cause"] != "manifest" and entry["action"] == "update"
        drift: Span = ("  # drift" if is_mixed else "", "magenta")
        elements = _changed_elements(field) if len(values) > _WIDE else []
        yield ("      ", (mark, colour), f" {name}:" if elements else f" {name:<{width}} = {values}", drift)
        for element in elements:
            yield ("          ", *element)


def _text_change_rows(field: Report) -> Iterator[Row]:
    from difflib import unified_diff

    old, new = (str(field.get(side, "")).splitlines() for side in ("before", "after"))
    changed = [text for text in list(unified_diff(old, new, n=0, lineterm=""))[2:] if text[0] != "@"]
    for text in changed[:_MOST_LINES]:
        yield ("      ", (text[0], _DIFF_STYLES[text[0]]), f" {text[1:]}".rstrip())
    if len(changed) > _MOST_LINES:
        yield ("      ", (f"... and {count(len(changed) - _MOST_LINES, 'more line')}; --diff shows them", "dim"))


def node_rows(node: Report, width: int) -> Iterator[Row]:
    mark, colour = ENTRY_MARKS[node["action"]]
    what, remark, details = node_parts(node)
    yield ("  ", (f"{mark} {node['name']:<{width}}", colour), f"  {what}" if what else "", remark)
    yield from details


def node_parts(node: Report) -> tuple[str, Span, tuple[Row, ...]]:
    """What it becomes, a remark on why, and the rows below."""
    before, after = node["before"], node["after"]
    if node["moves_from"]:
        what = f"comes back from {node['moves_from']}"
    elif after:
        what = f"{'link to' if after['kind'] == 'link' else 'copy of'} {node['source'] or after['content']}"
    else:
        what = before["kind"] if before else ""
    remark: Span = "" if node["cause"] == "unowned" else entry_note(node)
    details: list[Row] = []
    if names := node["differing"]:
        more = f" and {len(names) - _MOST_LINES} more" if len(names) > _MOST_LINES else ""
        details.append(("      ", (f"differs in {', '.join(names[:_MOST_LINES])}{more}", "dim")))
    if node["moves_to"]:
        details.append(("      ", (f"the {before['kind']} that is there moves to {node['moves_to']}", "magenta")))
    return what, remark, tuple(details)


def lock_rows(row: Report) -> Iterator[Row]:
    (mark, colour), name, what, details = lock_parts(row)
    yield ("  ", (f"{mark} {name}", colour), f"  {what}".rstrip())
    yield from details


def lock_parts(row: Report) -> tuple[tuple[str, str], str, str, tuple[Row, ...]]:
    """Its mark, its name, its values, and the rows below."""
    sides = [row[side] for side in ("before", "after") if row[side] is not None]
    mark = _FIELD_MARKS["change" if len(sides) == 2 else "add" if row["before"] is None else "remove"]
    values = [side.get("commit", "")[:12] or side.get("version", "") for side in sides]
    if row["table"] == "servers":
        values = list(dict.fromkeys(count(side["tools"], "tool") for side in sides))
    elif len(set(values)) < len(values):
        values = [f"{values[0]} (new content)".strip()]
    tools = row.get("tools", {}).items()
    details = tuple(("      ", (f"{what}: {some_names(names)}", "dim")) for what, names in tools if names)
    return mark, f"{_LOCK_ROWS.get(row['table'], row['table'])} {row['name']}", " -> ".join(values).strip(), details


def entry_note(entry: Report) -> Span:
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


def _changed_elements(field: Report) -> list[tuple[Span, str]]:
    """For a long list, only the elements that differ."""
    before, after = field.get("before"), field.get("after")
    if not (isinstance(before, list) and isinstance(after, list)):
        return []
    from deepdiff import DeepDiff

    old, new = ([_value(item) for item in field[side]] for side in ("before", "after"))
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
