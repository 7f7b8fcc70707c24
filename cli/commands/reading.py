"""The commands that change nothing: plan, check and history."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ...compiler.workspace.host import Options
from ...schema.diagnostics import refuse_on_errors
from ..options import (
    ChangesFound,
    DiffOption,
    ForceOption,
    HomeOption,
    JsonOption,
    KeepOption,
    ManifestOption,
    OverwriteOption,
    ProfileOption,
    VerboseOption,
    examples,
    reporting,
)
from ..views.context import some_names
from ..views.plan.layout import print_plan
from ..views.plan.rows import Report, print_no_changes, profile_note, summary
from ..views.plan.verdict import fails, unmanaged_rows, verdicts
from ..views.terminal import line, note, print_diagnostics, print_json
from .report_output import report_output

if TYPE_CHECKING:
    from ...compiler.engine.plan import Plan

commands = typer.Typer()


@commands.command(
    epilog=examples("plan", "plan --diff --profile work", "plan --out next.plan", "plan --format markdown")
)
def plan(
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
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Show the edits that apply would make."""
    from ...compiler.commands.planner import plan_apply
    from ...compiler.report.document import describe

    options = Options(manifest, profile, home)
    with report_output("plan", format, as_json=as_json, verbose=verbose) as output:
        planned = plan_apply(options, force=force, overwrite=overwrite or (), keep=keep or ())
        refuse_on_errors(planned.diagnostics)
        if out is not None:
            from ...compiler.apply.outputs import save_plan
            from ...compiler.commands.saved_plans import dump_plan

            save_plan(out, dump_plan(planned, options))
        context = budget = None
        if planned.lock.servers and any(planned.summary().values()):
            from ...api.context.cost import plan_context

            context = plan_context(planned)
            planned, budget = _with_budget(planned, "warning")
        output.report = report = describe(planned, diff=diff)
        report.update(context=context, budget=budget)
        print_diagnostics(planned.diagnostics)
        if output.is_text:
            print_plan(report, verbose=verbose)
            if any(report["summary"].values()):
                line((f"Plan{profile_note(report)}:", "bold"), f" {summary(report)}.")
            else:
                print_no_changes(report, owns=bool(planned.record.owns))
        if out is not None:
            note(f"Saved. To make exactly these edits: agentform apply {out}")
    if detailed_exitcode and planned.has_changes:
        raise ChangesFound


@commands.command(epilog=examples("check", "check --repo", "check --format github"))
def check(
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
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Exit 2 if the agents' files differ from the manifest, or its budget is exceeded."""
    from ...compiler.commands.checking.checker import plan_check
    from ...compiler.report.document import describe

    with report_output("check", format, as_json=as_json, verbose=verbose) as output:
        planned = plan_check(Options(manifest, profile, home), repo=repo, base=base)
        planned, budget = _with_budget(planned, "error")
        output.report = report = describe(planned, diff=diff, lines=True)
        report.update(budget=budget)
        print_diagnostics(planned.diagnostics)
        if output.is_text:
            print_plan(report, verbose=verbose)
            for row in unmanaged_rows(report, verbose=verbose):
                line(*row)
            for title, colour, text in verdicts(report):
                line((title, colour), f" {text}")
    if fails(report):
        raise ChangesFound


def _with_budget(plan: "Plan", severity: Literal["error", "warning"]) -> "tuple[Plan, Report | None]":
    budget = plan.setups[0].source.manifest.budget
    if budget is None or budget.tokens is None:
        return plan, None
    from ...api.context.cost import judge_budget

    verdict, diagnostics = judge_budget(plan, budget.tokens, severity)
    return replace(plan, diagnostics=(*plan.diagnostics, *diagnostics)), verdict


@commands.command(epilog=examples("history", "history --json"))
def history(
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """List what was applied on this machine, newest first."""
    from ...compiler.report.document import describe_history
    from ...compiler.workspace.workspace import open_history

    with reporting(as_json):
        workspace = open_history(Options(manifest, profile, home))
        report = describe_history(workspace)
    print_diagnostics(workspace.notices())
    if as_json:
        print_json(report)
        return
    if not report["generations"]:
        line("Nothing has been applied from this manifest on this machine.")
    for each in report["generations"]:
        what = f"rollback of {each['undoes']}" if each["undoes"] else each["command"] + profile_note(each)
        state = "  (rolled back)" if each["rolled_back"] else "  <- rollback undoes this" if each["current"] else ""
        when = each["at"].replace("T", " ").replace("+00:00", " UTC")
        line((f"{each['number']:>3}", "bold"), f"  {when}  {what}: {summary(each, done=True)}", (state, "cyan"))
        for file in each["files"]:
            line((f"       {file['path']}: {', '.join(file['entries'])}", "dim"))
        for folder, views in groupby(each["views"], key=lambda view: view.rpartition("/")[0]):
            line((f"       {folder}/: {some_names(view.rpartition('/')[2] for view in views)}", "dim"))
