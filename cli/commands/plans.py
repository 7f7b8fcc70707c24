"""The commands that show a plan, or carry one out: plan, check, history, apply, rollback and destroy."""

from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

from ... import api
from ...compiler.report.wording import profile_note, some_names
from ...compiler.workspace.host import Options
from ..options import ChangesFound, Commands, JsonOption, argument, flag, option
from ..views.plan.output import reported
from ..views.plan.review import Review
from ..views.plan.verdict import fails, summary
from ..views.terminal import line, note, print_diagnostics, print_json

commands = Commands()

DiffOption = Annotated[bool, flag("--diff", "Also show the exact text, with secrets masked.")]
VerboseOption = Annotated[bool, flag("--verbose", "List every field in every file, ungrouped.", "-v")]
YesOption = Annotated[bool, flag("--yes", "Do not ask.", "-y")]
ForceOption = Annotated[bool, flag("--force", "Overwrite others' values, and pass the version gate.")]
OverwriteOption = Annotated[
    list[str] | None, option("RESOURCE", "--force for one resource: NAME or KIND/NAME. Repeatable.")
]
KeepOption = Annotated[
    list[str] | None, option("AGENT", "An agent that has left the manifest keeps what it has. Repeatable.")
]


@commands.define("plan", "plan --diff --profile work", "plan --out next.plan", "plan --format markdown")
def plan(
    options: Options,
    out: Annotated[Path | None, option("FILE", "Save the plan, for `apply FILE`.")] = None,
    detailed_exitcode: Annotated[bool, flag("--detailed-exitcode", "Exit 2 if there are changes.")] = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    force: ForceOption = False,
    overwrite: OverwriteOption = None,
    keep: KeepOption = None,
    format: Annotated[
        Literal["text", "json", "markdown"] | None, option(None, "markdown is a pull-request comment.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the edits that apply would make."""
    with reported("plan", format, as_json, verbose) as show:
        planned, report = api.reading.plan(
            options, force=force, diff=diff, overwrite=overwrite or (), keep=keep or (), out=out
        )
        show(planned, report)
        if out is not None:
            note(f"Saved. To make exactly these edits: agentform apply {out}")
    if detailed_exitcode and planned.has_changes:
        raise ChangesFound


@commands.define("check", "check --repo", "check --format github")
def check(
    options: Options,
    repo: Annotated[
        bool, flag("--repo", "Compare the files that git tracks, in any layout; never the home's own.")
    ] = False,
    base: Annotated[
        str | None, option("REF", "Also hold skills to the version gate of the lock at this commit.")
    ] = None,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    format: Annotated[
        Literal["text", "json", "markdown", "github"] | None,
        option(None, "markdown is a pull-request comment; github is text with annotations."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Exit 2 if the agents' files differ from the manifest, or its budget is exceeded."""
    with reported("check", format, as_json, verbose) as show:
        planned, report = api.reading.check(options, repo=repo, base=base, diff=diff)
        show(planned, report)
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
        done = summary(each["summary"], done=True)
        line((f"{each['number']:>3}", "bold"), f"  {when}  {what}: {done}", (state, "cyan"))
        for file in each["files"]:
            line((f"       {file['path']}: {', '.join(file['entries'])}", "dim"))
        for folder, views in groupby(each["views"], key=lambda view: view.rpartition("/")[0]):
            line((f"       {folder}/: {some_names(view.rpartition('/')[2] for view in views)}", "dim"))


@commands.define("apply", "apply --yes --profile work", "apply --overwrite github", "apply next.plan")
def apply(
    options: Options,
    saved: Annotated[Path | None, argument("FILE", "A plan saved by `plan --out`.")] = None,
    yes: YesOption = False,
    force: ForceOption = False,
    overwrite: OverwriteOption = None,
    keep: KeepOption = None,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Plan, ask, and make all of the edits or none."""
    with Review(yes or saved is not None, diff, verbose, as_json).shown() as review:
        api.writing.apply(options, review, saved, force=force, overwrite=overwrite or (), keep=keep or ())


@commands.define("rollback", "rollback --yes")
def rollback(
    options: Options,
    yes: YesOption = False,
    force: ForceOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Undo the last apply, destroy, import or lock.

    What others wrote since stays. Repeat it to go further back.
    """
    with Review(yes, diff, verbose, as_json).shown() as review:
        api.writing.rollback(options, review, force=force)


@commands.define("destroy", "destroy --yes -f ~/old-dotfiles/agentform.yaml")
def destroy(
    options: Options,
    yes: YesOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Remove all that this manifest wrote.

    What it adopted or overwrote is put back.
    """
    with Review(yes, diff, verbose, as_json).shown() as review:
        api.writing.destroy(options, review)
