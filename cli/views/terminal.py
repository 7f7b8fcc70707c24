"""Writing to the terminal. Data goes to stdout, all else to stderr, and users' text is never taken as markup."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import typer

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refusing_system_errors

MAX_STDIN_BYTES = 64 * 1024 * 1024

# Control characters could drive the terminal, and direction marks could make a line read as another.
_SHOWN_OF_A_RUN = 3
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Span = str | tuple[str, str]
"""Text, or text and its style: a colour, `bold` or `dim`."""
Row = tuple[Span, ...]
Json = dict[str, Any]


def line(*spans: Span, stream: TextIO | None = None) -> None:
    out: TextIO = sys.stdout if stream is None else stream
    colour = wants_colour(out)
    text = "".join(_styled(span, colour) for span in spans)
    if colour:
        typer.echo(text, file=out, color=True)
    else:
        out.write(text + "\n")


def note(*spans: Span) -> None:
    sys.stdout.flush()
    line(*spans, stream=sys.stderr)


class Notices:
    """Listens to an operation that writes, and says only that a killed command was undone."""

    generation: int | None = None

    def recovered(self, notice: str) -> None:
        note(("Recovered:", "yellow"), f" {notice}.")

    def planned(self, plan: Any) -> None:
        pass

    def written(self, generation: int) -> None:
        self.generation = generation


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_document(diagnostics: Iterable[Diagnostic] = (), /, **fields: object) -> None:
    from ...compiler.report.document import REPORT_VERSION, describe_diagnostics

    print_json({"version": REPORT_VERSION, **fields, "diagnostics": describe_diagnostics(diagnostics)})


def aligned(rows: Sequence[Sequence[str]], *, numbers: bool = False) -> list[list[str]]:
    """Each cell padded to its column. With `numbers`, all columns but the first are set to the right.

    rich measures the cells. Its `Table` would take seconds over a few thousand skills.
    """
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        room = " " * (widths[column] - cell_len(cell))
        return room + cell if numbers and column else cell + room

    return [[padded(*each) for each in enumerate(row)] for row in rows]


def print_table(rows: Sequence[Sequence[str]], *, numbers: bool = False, remarks: Sequence[str] = ()) -> None:
    """A table of text has bold names. One of numbers has bold headings, at the top and after each empty row."""
    is_heading, notes = True, iter(remarks)
    for name, *cells in aligned(rows, numbers=numbers):
        text = "  ".join([name, *cells]).rstrip()
        if not numbers:
            line((name, "bold"), "  ", "  ".join(cells).rstrip())
        elif is_heading:
            line((text, "bold"))
        else:
            line(text, (f"  {remark}" if (remark := next(notes, "")) else "", "dim"))
        is_heading = not text


def clipped(text: str, length: int) -> str:
    """On one line."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 3]}..."


def has_terminal() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def print_diagnostics(diagnostics: Iterable[Diagnostic], *, as_data: bool = False, verbose: bool = True) -> None:
    """`as_data` is for a report that consists of them: they go to stdout, indented under its headings."""
    write = partial(line, "  ") if as_data else note
    ordered = sorted(diagnostics, key=_reading_order)
    totals, seen = Counter((each.code, each.remedy) for each in ordered), Counter[tuple[str, str]]()
    for each in ordered:
        seen[alike := (each.code, each.remedy)] += 1
        is_long_run = not verbose and each.severity != "error" and totals[alike] > 2 * _SHOWN_OF_A_RUN
        if is_long_run and seen[alike] > _SHOWN_OF_A_RUN:
            continue
        place = f"{_short(each.location)}: " if each.location else ""
        write((f"{each.severity}: ", "red" if each.severity == "error" else "yellow"), (place, "bold"), each.message)
        # Only a list that the user is to paste runs over several lines.
        for text in re.split(r"\n(?=- \{)", each.remedy):
            write("  ", text)
        if is_long_run and seen[alike] == _SHOWN_OF_A_RUN:
            write((f"  There are {totals[alike] - _SHOWN_OF_A_RUN} more; `agentform plan -v` lists them.", "dim"))


@contextmanager
def reporting(as_json: bool = False) -> Generator[None]:
    """Turn a refusal into its messages and exit code 1."""
    try:
        with refusing_system_errors():
            yield
    except Refusal as refusal:
        print_diagnostics(refusal.diagnostics)
        if as_json:
            print_document(refusal.diagnostics)
        raise typer.Exit(1) from None


def confirm(question: str, *, instead: str) -> None:
    if not has_terminal():
        raise Refusal(error("unconfirmed", "there is no terminal to confirm on; nothing was changed", instead))
    sys.stdout.flush()
    print(f"\n{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refusal(error("unconfirmed", "cancelled; nothing was changed", "Answer `y` to go ahead."))


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def wants_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def _styled(span: Span, colour: bool) -> str:
    text, style = (span, "") if isinstance(span, str) else span
    text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    if not (colour and style and text):
        return text
    if style in ("bold", "dim"):
        return typer.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return typer.style(text, fg=style)


def _reading_order(each: Diagnostic) -> tuple[bool, str, int, int]:
    """Errors last, where the eye ends up."""
    place = each.location or Location("")
    return each.severity == "error", place.file, place.line or 0, place.column or 0


def _short(location: Location) -> str:
    try:
        return str(Location(str(Path(location.file).relative_to(Path.cwd())), location.line, location.column))
    except (ValueError, OSError):
        return str(location)


def read_stdin() -> bytes:
    data = sys.stdin.buffer.read(MAX_STDIN_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_STDIN_BYTES:
        message = f"stdin holds more than the limit of {MAX_STDIN_BYTES >> 20} MiB"
        raise Refusal(error("too-large", message, "Check what is piped into this command."))
    return data
