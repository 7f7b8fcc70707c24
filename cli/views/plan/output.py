"""Where the report of `plan` or `check` goes, in each format, when it succeeds and when it is refused."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from ....compiler.report.shapes import Refused, Report
from ....compiler.report.wording import profile_note
from ....schema.diagnostics import Refusal, error, refusing_system_errors
from ..progress import showing_progress
from ..runner_log import defusing, on_runner
from ..terminal import line, print_diagnostics, print_json, reporting
from .layout import print_plan
from .verdict import print_no_changes, summary, unmanaged_rows, verdicts

if TYPE_CHECKING:
    from ....compiler.engine.plan import Plan


@contextmanager
def reported(
    command: str, asked: str | None, as_json: bool, verbose: bool
) -> "Generator[Callable[[Plan, Report], None]]":
    """The block calls what this gives, which prints the text form. Every other form is printed on the way out."""
    format, outcome = "json" if as_json else asked or "text", list[Report | Refused]()

    def show(plan: "Plan", report: Report) -> None:
        outcome.append(report)
        print_diagnostics(plan.diagnostics, verbose=verbose)
        if format in ("text", "github"):
            _print_text(command, report, is_bare=plan.is_bare, verbose=verbose)

    try:
        with defusing() if on_runner() or format == "github" else nullcontext(), reporting(format == "json"):
            try:
                if asked not in (None, format):
                    raise Refusal(error("usage", f"--json and --format {asked} exclude each other", "Give one."))
                with refusing_system_errors(), showing_progress():
                    yield show
            except Refusal as refusal:
                from ....compiler.report.document import describe_diagnostics

                outcome.append({"diagnostics": describe_diagnostics(refusal.diagnostics)})
                raise
            if format == "json":
                print_json(outcome[-1])
    finally:
        if outcome:
            _print_for_github(command, format, outcome[-1], verbose)


def _print_text(command: str, report: Report, *, is_bare: bool, verbose: bool) -> None:
    print_plan(report, verbose=verbose)
    if command == "check":
        for row in unmanaged_rows(report, verbose=verbose):
            line(*row)
        for title, colour, text in verdicts(report):
            line((title, colour), f" {text}")
    elif any(report["summary"].values()):
        line((f"Plan{profile_note(report)}:", "bold"), f" {summary(report['summary'])}.")
    else:
        print_no_changes(report, is_bare=is_bare)


def _print_for_github(command: str, format: str, report: Report | Refused, verbose: bool) -> None:
    if format == "markdown":
        from .markdown import markdown

        # A comment is UTF-8, whatever the code page of the machine that makes it.
        sys.stdout.flush()
        sys.stdout.buffer.write(markdown(command, report, verbose=verbose).encode())
    if format == "github" or (command == "check" and on_runner()):
        from .github import annotations

        # A runner reads both streams, so annotations that nobody asked for stay out of the data.
        sys.stdout.flush()
        stream = sys.stdout if format == "github" else sys.stderr
        stream.writelines(f"{each}\n" for each in annotations(report))
