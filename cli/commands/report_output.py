"""Where the report of `plan` or `check` goes, in each format, when it succeeds and when it is refused."""

import sys
from collections.abc import Generator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from ...compiler.report.shapes import Refused, Report
from ...schema.diagnostics import Refusal, error, refusing_system_errors
from ..options import reporting
from ..views.progress import showing_progress
from ..views.runner_log import defusing, on_runner
from ..views.terminal import print_json


@dataclass
class ReportOutput:
    command: str
    format: str
    verbose: bool
    report: Report | Refused | None = None

    @property
    def is_text(self) -> bool:
        return self.format in ("text", "github")


@contextmanager
def report_output(command: str, format: str | None, *, as_json: bool, verbose: bool = False) -> Generator[ReportOutput]:
    """The body sets `report`, and prints the text form itself. Every other form is printed on the way out."""
    output = ReportOutput(command, "json" if as_json else format or "text", verbose)
    try:
        with defusing() if on_runner() or format == "github" else nullcontext(), reporting(output.format == "json"):
            try:
                if format not in (None, output.format):
                    raise Refusal(error("usage", f"--json and --format {format} exclude each other", "Give one."))
                with refusing_system_errors(), showing_progress():
                    yield output
            except Refusal as refusal:
                from ...compiler.report.document import describe_diagnostics

                output.report = {"diagnostics": describe_diagnostics(refusal.diagnostics)}
                raise
            if output.format == "json":
                print_json(output.report)
    finally:
        if output.report is not None:
            _print_for_github(output, output.report)


def _print_for_github(output: ReportOutput, report: Report | Refused) -> None:
    if output.format == "markdown":
        from ..views.plan.markdown import markdown

        # A comment is UTF-8, whatever the code page of the machine that makes it.
        sys.stdout.flush()
        sys.stdout.buffer.write(markdown(output.command, report, verbose=output.verbose).encode())
    if output.format == "github" or (output.command == "check" and on_runner()):
        from ..views.plan.github import annotations

        # A runner reads both streams, so annotations that nobody asked for stay out of the data.
        sys.stdout.flush()
        stream = sys.stdout if output.format == "github" else sys.stderr
        stream.writelines(f"{each}\n" for each in annotations(report))
