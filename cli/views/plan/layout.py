"""A whole plan for people: by default each thing once, and with --verbose every field of every file."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ....compiler.report.shapes import (
    EntryReport,
    FieldReport,
    FileReport,
    FolderReport,
    LockReport,
    Report,
    RouteReport,
)
from ....compiler.report.wording import first_few, some_names
from ..context import context_rows
from ..terminal import Row, count, line
from .folding import Change, Place, folded_rows
from .rows import ENTRY_MARKS, diff_rows, entry_change, entry_note, field_rows, is_one_value, lock_change, node_change
from .verdict import not_compared

_FILE_NOTES = {"create": "; new file", "delete": "; the file goes, as agentform made it"}
_ROUTE_WORDS = {"gateway": "behind the gateway", "wrap": "wrapped", None: "no longer"}
_FEWEST_UNVERSIONED = 10
_MOST_KEYS = 6


def print_plan(report: Report, *, verbose: bool = False) -> None:
    for row in shown_rows(report, verbose=verbose):
        line(*row)


def shown_rows(report: Report, *, verbose: bool) -> Iterator[Row]:
    nodes = (node for folder in report["folders"] for node in folder["changes"])
    # A diff belongs under its file, so it needs the long form.
    is_long = verbose or any("diff" in each for each in (*report["files"], *nodes))
    routes = {(each["agent"], each["server"]): each for each in report["routes"]}
    behind = {each["server"]: each for each in report["routes"] if each["route"] == "gateway"}
    # Where all is direct, saying so for every entry would only be noise.
    explains = any(each["route"] != "direct" for each in report["routes"])

    def in_file(entry: EntryReport, agent: str) -> Change:
        route = routes.get((agent, entry["name"])) if explains and entry["kind"] == "server" else None
        return entry_change(entry, route) if is_long or is_one_value(entry) else _briefly(entry, agent, route)

    files: dict[Place, FileReport] = {}
    for file in report["files"]:
        counted = {} if is_long else _untouched_settings(file)
        listed = (e for e in file["changes"] if e["kind"] != "setting" or e["action"] not in counted)
        changes = [*(in_file(e, next(iter(file["agents"]), "")) for e in listed), *counted.values()]
        if changes:
            about = ", ".join(file["agents"]) + _FILE_NOTES.get(file["action"], "")
            files[Place(file["shown"], about, file["agents"], changes)] = file
    folders = [*map(_folder, report["folders"])]
    served = [entry_change(e, behind.get(e["name"])) if is_long else _served(e, report) for e in report["bundle"]]
    bundle = [Place("The gateway's settings", "also those of wrappers and hooks", (), served)] if served else []
    # The record of tracked paths is no change to what the agents have.
    rows = [row for row in report["lock"] if row["table"] != "tracked"]
    lock = [Place("agentform.lock", "", (), [*map(lock_change, rows)] if is_long else _locked(rows))] if rows else []
    for places in ([*files], folders, bundle, lock):
        if not is_long:
            yield from folded_rows(places)
            continue
        for place in places:
            yield place.heading
            width = max((len(change.name) for change in place.changes), default=0) if places is folders else 0
            yield from (row for change in place.changes for row in change.rows(width))
            yield from diff_rows(files[place]) if place in files else ()
            yield ()
    yield from _closing_rows(report, tracked=len(report["lock"]) - len(rows))


def _untouched_settings(file: FileReport) -> dict[str, Change]:
    """By action, one row for those that only change their owner, since an import brings every rule and hook."""
    rows: dict[str, Change] = {}
    for action in ("adopt", "release"):
        entries = [entry for entry in file["changes"] if (entry["kind"], entry["action"]) == ("setting", action)]
        if len(entries) > 1:
            keys = first_few([*dict.fromkeys(entry["key"][0] for entry in entries)], _MOST_KEYS)
            rows[action] = Change(ENTRY_MARKS[action], f"{len(entries)} settings: {keys}", note=entry_note(entries[0]))
    return rows


def _folder(folder: FolderReport) -> Place:
    about = ", ".join(folder["agents"]) if folder["changes"] else "new folder, for a plugin's data"
    return Place(f"{folder['shown']}/", about, folder["agents"], [*map(node_change, folder["changes"])])


def _closing_rows(report: Report, tracked: int) -> Iterator[Row]:
    if context := report.get("context"):
        yield from context_rows(context)
    if tracked:
        yield ((f"agentform.lock: {count(tracked, 'change')} to its record of where git keeps the files.", "dim"),)
    paths: dict[str, list[str]] = {}
    for skipped in not_compared(report):
        paths.setdefault(skipped["reason"], []).append(skipped["path"])
    for reason, some in paths.items():
        yield ((f"Skipped {some_names(some)}: {reason}.", "dim"),)


def _briefly(entry: EntryReport, agent: str, route: RouteReport | None) -> Change:
    action, way = entry["action"], route and route["route"]
    note, fields = entry_note(entry), entry["fields"]
    if action == "delete":
        # What the manifest wrote needs no repeating; what others added to the entry goes with it, and does.
        fields = [each for each in fields if "theirs" not in entry or each["field"] in entry["theirs"]]
        note = note or (("  # now behind the gateway", "dim") if way == "gateway" else "")
    if route and way == "wrap" and not note:
        note = f"  # route wrap: {route['reason'].removeprefix(agent + ' ')}", "dim"
    details = tuple(field_rows(entry, fields))
    change = Change(ENTRY_MARKS[action], entry["name"], "", note, details, is_routine=action in ("adopt", "release"))
    if action == "create" and entry["kind"] == "server":
        change = _new_server(change, entry, agent, is_wrapped=way == "wrap")
    # Entries that start the runtime differ in the id that they pass it.
    for_any = partial(re.compile(rf'(--agent(?:", "| )){re.escape(agent)}(?=[" ])').sub, r"\1<its id>")
    common = tuple(
        tuple(for_any(span) if isinstance(span, str) else span for span in row) for row in change.shared_details
    )
    return replace(change, common=common, likeness=change.likeness and for_any(str(change.likeness)))


def _new_server(change: Change, entry: EntryReport, agent_id: str, *, is_wrapped: bool) -> Change:
    from ....targets.agents import AGENTS
    from ....targets.spec.agent import has_mcp
    from .common_words import LAUNCH, in_common_words

    if (agent := AGENTS.get(agent_id)) is None or not has_mcp(agent) or tuple(entry["key"][:-1]) != agent.mcp.key:
        return change
    fields = in_common_words(agent, entry)
    launch = [each for each in fields if ".".join(each["field"]) in LAUNCH]
    if is_wrapped:  # The bundle says what will run.
        fields = [each for each in fields if each not in launch]
        change = replace(change, details=tuple(field_rows(entry, fields)))
    common = tuple(row for each in fields for row in field_rows(entry, [each]))
    return replace(change, common=common, likeness=json.dumps([is_wrapped or [each.get("after") for each in launch]]))


def _served(entry: EntryReport, report: Report) -> Change:
    """The routes of a server become a few words beside its name."""
    is_skill = entry["kind"] == "skill"
    agents: dict[str | None, list[str]] = {}
    fields: list[FieldReport] = []
    for field in entry["fields"]:
        if field["field"][:-1] == ["routes"] and field.get("after") in _ROUTE_WORDS:
            agents.setdefault(field.get("after"), []).append(field["field"][-1])
        elif entry["cause"] == "drift" or not (
            entry["action"] == "delete" or (is_skill and field["field"] == ["text"])
        ):
            fields.append(field)
    everyone = {each["agent"] for each in report["routes"]}
    what = "; ".join(
        f"{_ROUTE_WORDS[route]} for {'every agent' if len(ids) > 2 and set(ids) == everyone else ', '.join(ids)}"
        for route, ids in agents.items()
        if entry["action"] != "delete"
    )
    details = list(field_rows(entry, fields))
    # What follows the reason for a route is advice about this server.
    reasons = (each["reason"] for each in report["routes"] if each["server"] == entry["name"])
    if "gateway" in agents and (advice := next((each.partition("; ")[2] for each in reasons), "")):
        details.append(("      ", (f"# {advice}", "dim")))
    mark = ENTRY_MARKS[entry["action"]]
    return Change(mark, entry["name"], what, entry_note(entry), tuple(details), is_routine=is_skill)


def _locked(rows: list[LockReport]) -> list[Change]:
    changes = [*map(lock_change, rows)]
    # The first baselines of many skills are one event, whatever their versions.
    first = [
        index for index, row in enumerate(rows) if row["table"] == "skills" and None in (row["before"], row["after"])
    ]
    for index in first if len(first) >= _FEWEST_UNVERSIONED else ():
        changes[index] = replace(changes[index], name=rows[index]["name"], what="(baselines)", is_routine=True)
    return changes
