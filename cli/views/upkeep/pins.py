"""What `outdated`, `upgrade` and `audit` found. Strangers' text is shown with nothing invisible in it."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ....compiler.sources.remote import COMMIT
from ....schema.diagnostics import Diagnostic
from ....schema.stored.lock import visible
from ..terminal import Span, count, line, note, print_table

if TYPE_CHECKING:
    from ....api.upkeep.audit import Finding
    from ....api.upkeep.outdated import Standing
    from ....api.upkeep.upgrade import Move

_COLOURS = {"+": "green", "-": "red", "@": "dim"}


def described_standing(each: "Standing") -> dict[str, Any]:
    return {key: getattr(each, key) for key in ("resource", "kind", "name", "state", "current", "latest", "problem")}


def described_finding(each: "Finding") -> dict[str, Any]:
    return {key: getattr(each, key) for key in ("resource", "file", "line", "what", "excerpt", "accepted")}


def described_move(move: "Move") -> dict[str, Any]:
    from ..lock import described_changes

    return described_standing(move.standing) | {
        "tools": described_changes(move.tools),
        "tokens": move.tokens and dict(zip(("before", "after"), move.tokens, strict=True)),
        "files": [{"path": each.path, "change": each.change, "diff": list(each.diff)} for each in move.files],
        "findings": list(map(described_finding, move.findings)),
    }


def print_standings(standings: Sequence["Standing"]) -> None:
    shown = [each for each in standings if each.state in ("behind", "unpinned")]
    print_table([[each.resource, each.kind, f"{_short(each.current)} -> {_short(each.latest)}"] for each in shown])
    for each in (each for each in standings if each.problem):
        note(("Not checked: ", "red"), f"{each.resource}: {each.problem}")
    states = [each.state for each in standings]
    if not standings:
        note("The manifest has no npx, uvx or registry server, and no git source.")
    elif "behind" in states:
        note(
            f"{states.count('behind')} of {count(len(states), 'pin')} can move. `agentform upgrade` shows what changes."
        )
    elif "current" in states:
        note(("Up to date:", "green"), f" {count(states.count('current'), 'pin')}.")
    if any(each.state == "unpinned" and each.package for each in standings):
        note("A server with no pin may change at any start. `agentform upgrade NAME` pins it.")


def finding_rows(findings: Sequence["Finding"]) -> Iterator[list[Span]]:
    for each in (each for each in findings if not each.accepted):
        yield [(visible(each.key + (f":{each.line}" if each.line else "")), "bold"), (f"  {each.what}", "yellow")]
        yield [f"  {each.excerpt}"]


def print_moves(moves: Sequence["Move"]) -> None:
    for move in moves:
        for spans in (*_summary_rows(move), *_detail_rows(move), ()):
            line(*spans)


def markdown(moves: Sequence["Move"], diagnostics: Sequence[Diagnostic]) -> str:
    """Strangers' text goes only into fenced blocks, and what needs reading comes before the long diffs."""
    from ..plan.markdown import MOST_BYTES, fenced

    verdict = f"**{count(len(moves), 'pin')} can move.**" if moves else "**No pin can move.**"
    head = [_plain(row) for move in moves for row in _summary_rows(move)]
    head += [f"{each.severity}: {each.message}" for each in diagnostics]
    text = f"### agentform upgrade\n\n{verdict}\n" + fenced("text", head, MOST_BYTES // 3)
    details = [_as_diff_line(row) for move in moves for row in ([f"# {move.standing.resource}"], *_detail_rows(move))]
    return text + fenced("diff", details, MOST_BYTES - len(text.encode()))


def _summary_rows(move: "Move") -> Iterator[list[Span]]:
    each = move.standing
    yield [(each.resource, "bold"), visible(f"  {_short(each.current)} -> {_short(each.latest)}")]
    changes = [change.change for change in (*move.tools, *move.files)]
    kinds = ", ".join(f"{changes.count(kind)} {kind}" for kind in dict.fromkeys(changes)) or "no change"
    yield [f"  {'Tools' if move.tokens else 'Files'}: {kinds}"]
    if move.tokens:
        before, after = move.tokens
        old = "unknown, as the old version does not start" if before is None else f"{before:,}"
        yield [f"  Tokens: {old} -> {after:,}" + ("" if before is None else f" ({after - before:+,})")]
    for text in move.texts.values() if each.kind == "registry" else ():
        yield [f"  Writes {visible(text)}"]
    yield from (["  ", *row] for row in finding_rows(move.findings))


def _detail_rows(move: "Move") -> Iterator[list[Span]]:
    from ..lock import change_rows

    yield from change_rows(move.tools)
    for file in move.files:
        yield ["  ", (visible(file.path), "bold"), (f"  {file.change}", "dim")]
        yield from (["    ", (visible(text).expandtabs(4), _COLOURS.get(text[:1], ""))] for text in file.diff)


def _as_diff_line(row: Sequence[Span]) -> str:
    """With its mark first. An unchanged line may start with a dash too, but has no colour."""
    is_marked = any(span[1] in ("green", "red") for span in row if not isinstance(span, str))
    return re.sub(r"^( +)([-+])", r"\2\1", _plain(row)) if is_marked else _plain(row)


def _plain(row: Sequence[Span]) -> str:
    return "".join(span if isinstance(span, str) else span[0] for span in row)


def _short(version: str | None) -> str:
    return "no pin" if version is None else version[:12] if re.fullmatch(COMMIT, version) else version
