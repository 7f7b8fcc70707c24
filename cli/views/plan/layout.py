"""The plan as it is shown by default: each thing once. `plan_view` has every field of every file."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..terminal import line
from .folding import Change, Place, folded_rows
from .rows import (
    BUNDLE_HEADING,
    ENTRY_MARKS,
    Report,
    Row,
    closing_rows,
    entry_note,
    field_rows,
    file_about,
    folder_about,
    lock_changes,
    lock_parts,
    node_parts,
    plan_rows,
)

_ROUTE_WORDS = {"gateway": "behind the gateway", "wrap": "wrapped", None: "no longer"}
_FEWEST_UNVERSIONED = 10


def print_plan(report: Report, *, verbose: bool = False) -> None:
    for row in shown_rows(report, verbose=verbose):
        line(*row)


def shown_rows(report: Report, *, verbose: bool) -> Iterator[Row]:
    """A diff belongs under its file, so it needs the long form."""
    if verbose or any("diff" in file for file in report["files"]):
        yield from plan_rows(report)
        return
    routes = {(each["agent"], each["server"]): each for each in report["routes"]}
    files = [
        Place(file["shown"], file_about(file), file["agents"], [_entry(each, file, routes) for each in file["changes"]])
        for file in report["files"]
        if file["changes"]
    ]
    folders = [
        Place(f"{folder['shown']}/", folder_about(folder), folder["agents"], [*map(_node, folder["changes"])])
        for folder in report["folders"]
    ]
    bundle = Place(*BUNDLE_HEADING, (), [_served(entry, report) for entry in report["bundle"]])
    lock = Place("agentform.lock", "", (), _locked(lock_changes(report)))
    for places in (files, folders, *([each] for each in (bundle, lock) if each.changes)):
        yield from folded_rows(places)
    yield from closing_rows(report)


def _entry(entry: Report, file: Report, routes: dict[tuple[str, str], Report]) -> Change:
    action, agent = entry["action"], next(iter(file["agents"]), "")
    route = routes.get((agent, entry["name"]), {}) if entry["key"][0] != "instructions" else {}
    note, fields = entry_note(entry), entry["fields"]
    if action == "delete":
        # What the manifest wrote needs no repeating; what others added to the entry goes with it, and does.
        fields = [each for each in fields if "theirs" not in entry or each["field"] in entry["theirs"]]
        note = note or (("  # now behind the gateway", "dim") if route.get("route") == "gateway" else "")
    if route.get("route") == "wrap" and not note:
        note = f"  # route wrap: {route['reason'].removeprefix(agent + ' ')}", "dim"
    details = tuple(field_rows({**entry, "fields": fields}))
    change = Change(ENTRY_MARKS[action], entry["name"], "", note, details, is_routine=action in ("adopt", "release"))
    if action == "create":
        change = _new_server(change, entry, agent, is_wrapped=route.get("route") == "wrap")
    # Entries that start the runtime differ in the id that they pass it.
    for_any = partial(re.compile(rf'(--agent(?:", "| )){re.escape(agent)}(?=[" ])').sub, r"\1<its id>")
    common = tuple(
        tuple(for_any(span) if isinstance(span, str) else span for span in row) for row in change.shared_details
    )
    return replace(change, common=common, likeness=change.likeness and for_any(str(change.likeness)))


def _new_server(change: Change, entry: Report, agent_id: str, *, is_wrapped: bool) -> Change:
    from ....targets.agents import AGENTS
    from .common_words import LAUNCH, in_common_words

    if (agent := AGENTS.get(agent_id)) is None or tuple(entry["key"][:-1]) != agent.key:
        return change
    fields = in_common_words(agent, entry)
    launch = [each for each in fields if ".".join(each["field"]) in LAUNCH]
    if is_wrapped:  # The bundle says what will run.
        fields = [each for each in fields if each not in launch]
        change = replace(change, details=tuple(field_rows({**entry, "fields": fields})))
    common = tuple(row for each in fields for row in field_rows({**entry, "fields": [each]}))
    return replace(change, common=common, likeness=json.dumps([is_wrapped or [each["after"] for each in launch]]))


def _node(node: Report) -> Change:
    what, note, details = node_parts(node)
    is_routine = node["cause"] in ("manifest", "undo") and not (node["moves_to"] or node["differing"])
    return Change(ENTRY_MARKS[node["action"]], node["name"], what, note, details, is_routine=is_routine)


def _served(entry: Report, report: Report) -> Change:
    """The routes of a server become a few words beside its name."""
    is_skill = entry["name"].startswith("(skill ")
    agents: dict[str | None, list[str]] = {}
    fields: list[Report] = []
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
    details = list(field_rows({**entry, "fields": fields}))
    # What follows the reason for a route is advice about this server.
    reasons = (each["reason"] for each in report["routes"] if each["server"] == entry["name"])
    if "gateway" in agents and (advice := next((each.partition("; ")[2] for each in reasons), "")):
        details.append(("      ", (f"# {advice}", "dim")))
    mark = ENTRY_MARKS[entry["action"]]
    return Change(mark, entry["name"], what, entry_note(entry), tuple(details), is_routine=is_skill)


def _locked(rows: list[Report]) -> list[Change]:
    changes = [Change(mark, name, what, "", details) for mark, name, what, details in map(lock_parts, rows)]
    # The first baselines of many skills are one event, whatever their versions.
    first = [
        index for index, row in enumerate(rows) if row["table"] == "skills" and None in (row["before"], row["after"])
    ]
    for index in first if len(first) >= _FEWEST_UNVERSIONED else ():
        changes[index] = replace(changes[index], name=rows[index]["name"], what="(baselines)", is_routine=True)
    return changes
