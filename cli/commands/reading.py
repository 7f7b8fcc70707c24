"""The commands that change nothing: plan, check and history."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

from ... import api
from ...compiler.report.wording import profile_note, some_names
from ...compiler.workspace.host import Options
from ..options import (
    ChangesFound,
    Commands,
    DiffOption,
    ForceOption,
    JsonOption,
    KeepOption,
    OverwriteOption,
    VerboseOption,
)
from ..views.plan.layout import print_plan
from ..views.plan.verdict import fails, print_no_changes, summary, unmanaged_rows, verdicts
from ..views.terminal import line, note, print_diagnostics, print_json
from .report_output import report_output

commands = Commands()


@commands.define("plan", "plan --diff --profile work", "plan --out next.plan", "plan --format markdown")
def plan(
    options: Options,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the plan, for `apply FILE`.")] = None,
    detailed_exitcode: Annotated[
        bool, typer.Option("--detailed-exitcode", help="Exit 2 if there are changes.")
    ] = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    force: ForceOption = False,
    overwrite: OverwriteOption = None,
    keep: KeepOption = None,
    format: Annotated[
        Literal["text", "json", "markdown"] | None, typer.Option(help="markdown is a pull-request comment.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the edits that apply would make."""
    with report_output("plan", format, as_json=as_json, verbose=verbose) as output:
        planned, report = api.reading.plan(
            options, force=force, diff=diff, overwrite=overwrite or (), keep=keep or (), out=out
        )
        output.report = report
        print_diagnostics(planned.diagnostics)
        if output.is_text:
            print_plan(report, verbose=verbose)
            if any(report["summary"].values()):
                line((f"Plan{profile_note(report)}:", "bold"), f" {summary(report['summary'])}.")
            else:
                print_no_changes(report, owns=bool(planned.record.owns))
        if out is not None:
            note(f"Saved. To make exactly these edits: agentform apply {out}")
    if detailed_exitcode and planned.has_changes:
        raise ChangesFound


@commands.define("check", "check --repo", "check --format github")
def check(
    options: Options,
    repo: Annotated[
        bool, typer.Option("--repo", help="Compare the files that git tracks, in any layout; never the home's own.")
    ] = False,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Also hold skills to the version gate of the lock at this commit.")
    ] = None,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    format: Annotated[
        Literal["text", "json", "markdown", "github"] | None,
        typer.Option(help="markdown is a pull-request comment; github is text with annotations."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Exit 2 if the agents' files differ from the manifest, or its budget is exceeded."""
    with report_output("check", format, as_json=as_json, verbose=verbose) as output:
        planned, report = api.reading.check(options, repo=repo, base=base, diff=diff)
        output.report = report
        print_diagnostics(planned.diagnostics)
        if output.is_text:
            print_plan(report, verbose=verbose)
            for row in unmanaged_rows(report, verbose=verbose):
                line(*row)
            for title, colour, text in verdicts(report):
                line((title, colour), f" {text}")
    if fails(report):
        raise ChangesFound


@commands.define("history", "history --json")
def history(options: Options, as_json: JsonOption = False) -> None:
    """List what was applied on this machine, newest first."""
    report, notices = api.reading.history(options)
    print_diagnostics(notices)
    if as_json:
        print_json(report)
        return
    if not report["generations"]:
        line("Nothing has been applied from this manifest on this machine.")
    for each in report["generations"]:
        what = f"rollback of {each['undoes']}" if each["undoes"] else each["command"] + profile_note(each)
        state = "  (rolled back)" if each["rolled_back"] else "  <- rollback undoes this" if each["current"] else ""
        when = each["at"].replace("T", " ").replace("+00:00", " UTC")
        line(
            (f"{each['number']:>3}", "bold"),
            f"  {when}  {what}: {summary(each['summary'], done=True)}",
            (state, "cyan"),
        )
        for file in each["files"]:
            line((f"       {file['path']}: {', '.join(file['entries'])}", "dim"))
        for folder, views in groupby(each["views"], key=lambda view: view.rpartition("/")[0]):
            line((f"       {folder}/: {some_names(view.rpartition('/')[2] for view in views)}", "dim"))
