"""What `lock` found, for the terminal and as JSON. A server's text is shown whole, with nothing invisible in it."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from ...api.health import Finding
from ...api.lock import LockRun, ServerPins
from ...compiler.runtime.pinning import FieldDifference, ToolChange
from ...schema.stored.lock import LOCK_NAME, visible
from ...schema.values import ABSENT, Value
from .terminal import Span, count, line, note, print_document

_MARKS = {"added": ("+", "green"), "removed": ("-", "red"), "reworded": ("~", "yellow")}
_MOST_WORDS = 2000
"""Matching words takes quadratic time."""


def print_progress(names: Sequence[str], findings: Sequence[Finding]) -> None:
    if findings:
        result = count(len(findings[-1].tools), "tool") if findings[-1].problem is None else "failed"
        note((f"[{len(findings)}/{len(names)}] {findings[-1].server}: {result}", "dim"))
    elif names:
        note((f"Starting {count(len(names), 'server')}...", "dim"))


def print_as_json(outcome: LockRun) -> None:
    servers = [
        {
            "name": each.server,
            "state": each.state,
            "accepted": each.accepted,
            "tools": None if each.pins is None else len(each.pins.tools),
            "changes": described_changes(each.changes),
        }
        for each in outcome.verdicts
    ]
    print_document(outcome.failures, written=bool(outcome.accepted), pending=bool(outcome.pending), servers=servers)


def print_outcome(outcome: LockRun) -> None:
    for each in outcome.verdicts:
        if heading := _heading(each):
            line((each.server, "bold"), f": {heading}")
        for spans in change_rows(each.changes if each.state == "changed" else ()):
            line(*spans)
    _print_next_steps(outcome)


def change_rows(changes: Sequence[ToolChange]) -> Iterator[list[Span]]:
    for change in changes:
        mark, colour = _MARKS[change.change]
        yield ["  ", (f"{mark} {visible(change.tool)}", colour), (f"  {change.change}", "dim")]
        for field in change.fields if change.change != "removed" else ():
            yield from (["      ", *spans] for spans in _field_lines(field))


def described_changes(changes: Sequence[ToolChange]) -> list[dict[str, Value]]:
    return [{"tool": e.tool, "change": e.change, "fields": list(map(_described, e.fields))} for e in changes]


def _described(field: FieldDifference) -> dict[str, Value]:
    sides = {"before": field.before, "after": field.after}
    return {"path": field.path, **{side: value for side, value in sides.items() if value is not ABSENT}}


def _heading(verdict: ServerPins) -> str | None:
    tools = count(len(verdict.pins.tools) if verdict.pins else 0, "tool")
    kinds = [change.change for change in verdict.changes]
    changes = ", ".join(f"{kinds.count(kind)} {kind}" for kind in _MARKS if kind in kinds)
    return {
        "new": f"pinned {tools}" if verdict.accepted else f"not pinned yet ({tools})",
        "changed": f"accepted {changes}" if verdict.accepted else changes,
        "gone": f"no longer in the manifest; {'dropped its pins' if verdict.accepted else 'the lock still pins it'}",
        "inactive": "not active here; its pins are kept",
        "local": "only in the local file, so it is not pinned",
    }.get(verdict.state)


def _print_next_steps(outcome: LockRun) -> None:
    if outcome.accepted:
        apply = " Run `agentform apply` to serve these tools." * outcome.needs_apply
        note(("Wrote", "green"), f" {LOCK_NAME}. Review it, and commit it.{apply}")
    if changed := [each.server for each in outcome.pending if each.state == "changed"]:
        note(("Not accepted.", "yellow"), f" To accept: agentform lock --update {shlex.join(changed)}")
    if len(changed) < len(outcome.pending):
        note((f"{LOCK_NAME} is behind the manifest.", "yellow"), " Run `agentform lock`.")
    if not (outcome.accepted or outcome.pending or outcome.failures):
        same = [each.pins for each in outcome.verdicts if each.state == "unchanged" and each.pins]
        tools = f"{count(sum(len(each.tools) for each in same), 'tool')} of {count(len(same), 'server')}"
        line(("No changes.", "green"), f" {tools} as pinned." if same else " No server here can be pinned.")


def _field_lines(field: FieldDifference) -> Iterator[list[Span]]:
    yield [(visible(".".join(field.path)), "dim")]
    old, new = _lines(field.before), _lines(field.after)
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        gone, come = old[old_start:old_end], new[new_start:new_end]
        if tag == "equal":
            continue
        is_reworded = len(gone) == len(come) == 1
        for text in gone:
            yield [("  - ", "red"), *_stressed(text, come[0] if is_reworded else "", "red")]
        for text in come:
            yield [("  + ", "green"), *_stressed(text, gone[0] if is_reworded else "", "green")]
    if old == new:
        yield [f"  {visible(json.dumps(field.before))} -> {visible(json.dumps(field.after))}"]


def _lines(value: Value) -> list[str]:
    if value is ABSENT:
        return []
    return visible(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split("\n")


def _stressed(text: str, other: str, colour: str) -> Iterator[Span]:
    """Only the words that `other` lacks are coloured."""
    words, others = re.split(r"(\s+)", text), re.split(r"(\s+)", other)
    if max(len(words), len(others)) > _MOST_WORDS:
        others = []
    for tag, start, end, _, _ in SequenceMatcher(None, words, others).get_opcodes():
        yield "".join(words[start:end]), "" if tag == "equal" else colour
