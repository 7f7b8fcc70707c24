"""A plan or a check as a pull-request comment, built from its JSON report.

Users' text goes only into fenced blocks, where GitHub reads no markup, mention or reference.
"""

import re
from collections.abc import Iterable, Iterator

from ....compiler.report.shapes import Refused, Report
from ....compiler.report.wording import profile_note
from ..context import context_rows
from ..runner_log import inert_line
from ..terminal import Row, count
from .github import in_checkout
from .layout import shown_rows
from .rows import row_text
from .verdict import summary, unmanaged_rows, verdicts

# GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for a workflow's own words.
MOST_BYTES = 60_000
_WIDEST = 1_000
_FRAME_BYTES = 200


def markdown(command: str, report: Report | Refused, *, verbose: bool = False) -> str:
    text = f"### agentform {command}\n\n{_verdict(command, report)}\n"
    changes: list[str] = []
    if "summary" in report:
        changes = [f"#{note}"] if (note := profile_note(report)) else []
        changes += map(_with_mark_first, shown_rows({**report, "context": None}, verbose=verbose))
        changes += map(row_text, unmanaged_rows(report, verbose=verbose) if command == "check" else ())
    # It comes first here, so that a long list of changes cannot push it out.
    if "summary" in report and (context := report.get("context")):
        text += fenced("text", map(row_text, context_rows(context)), MOST_BYTES // 8)
    # However many warnings there are, they leave room for the changes.
    text += fenced("text", _diagnostic_lines(report), MOST_BYTES // 4 if changes else MOST_BYTES - _size(text))
    return text + fenced("diff", changes, MOST_BYTES - _size(text))


def _verdict(command: str, report: Report | Refused) -> str:
    if "summary" not in report:
        errors = sum(each["severity"] == "error" for each in report["diagnostics"])
        return f"**Failed** with {count(errors, 'error')}."
    if command == "plan":
        return f"**Plan:** {summary(report['summary'])}." if any(report["summary"].values()) else "**No changes.**"
    # The profile's name is the user's text, so it stands in the fenced block.
    lines = verdicts({**report, "profile": None, "system": ""})
    return "\n\n".join(f"**{title}** {text}" for title, _, text in lines)


def _diagnostic_lines(report: Report | Refused) -> Iterator[str]:
    for each in sorted(report["diagnostics"], key=lambda each: each["severity"] != "error"):
        file = each["file"] and (in_checkout(each["file"]) or each["file"])
        place = ":".join(str(part) for part in (file, each["line"], each["column"]) if part)
        yield ": ".join(filter(None, (each["severity"], place, each["message"])))
        yield from (f"  {text}" for text in each["remedy"].splitlines())


def _with_mark_first(row: Row) -> str:
    """GitHub colours a line by its first character."""
    match row:
        case (str(indent), (str(marked), _), *rest) if marked[:1] in ("+", "-", "~", "!"):
            return f"{marked[0]}{indent[1:]}{marked[1:]}{row_text(tuple(rest))}"
        case _:
            return row_text(row)


def fenced(language: str, lines: Iterable[str], room: int) -> str:
    texts = list(lines)
    while texts and not texts[-1]:
        texts.pop()
    kept: list[str] = []
    fence, used = 3, _FRAME_BYTES
    for text in texts:
        shown = inert_line(text if len(text) <= _WIDEST else f"{text[:_WIDEST]}... (cut)")
        needed = max([fence, *(len(run) + 1 for run in re.findall("`+", shown))])
        used += _size(shown) + 1
        if used + 2 * needed > room:
            break
        kept.append(shown)
        fence = needed
    block = "\n".join(["", "`" * fence + language, *kept, "`" * fence, ""]) if kept else ""
    if left := len(texts) - len(kept):
        block += f"\n{count(left, 'more line')} did not fit. Run the command without `--format` to see all.\n"
    return block


def _size(text: str) -> int:
    return len(text.encode())
