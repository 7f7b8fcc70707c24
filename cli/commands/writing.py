"""The commands that change the agents' files: apply, rollback and destroy."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...compiler.workspace.host import Options
from ..options import (
    DiffOption,
    ForceOption,
    HomeOption,
    JsonOption,
    KeepOption,
    ManifestOption,
    OverwriteOption,
    ProfileOption,
    VerboseOption,
    YesOption,
    examples,
    reporting,
)
from ..views.plan.layout import print_plan
from ..views.plan.rows import print_no_changes, profile_note, summary
from ..views.progress import showing_progress
from ..views.terminal import confirm, line, note, print_diagnostics, print_json

if TYPE_CHECKING:
    from ...compiler.engine.plan import Plan

commands = typer.Typer()

_DONE = {"apply": "Applied", "rollback": "Rolled back", "destroy": "Destroyed"}


@commands.command(epilog=examples("apply", "apply --yes --profile work", "apply --overwrite github", "apply next.plan"))
def apply(
    saved: Annotated[Path | None, typer.Argument(metavar="FILE", help="A plan saved by `plan --out`.")] = None,
    yes: YesOption = False,
    force: ForceOption = False,
    overwrite: OverwriteOption = None,
    keep: KeepOption = None,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Plan, ask, and make all of the edits or none."""
    from ...compiler.commands.planner import plan_apply
    from ...compiler.commands.saved_plans import Replay

    options = Options(manifest, profile, home)
    with reporting(as_json):
        if saved is None:
            make_plan = partial(plan_apply, options, force=force, overwrite=overwrite or (), keep=keep or ())
        else:
            replay = Replay.open(saved, options, force=force, overwrite=overwrite or (), keep=keep or ())
            options, make_plan, yes = replay.options, replay.plan, True
        carry_out(options, make_plan, yes=yes, diff=diff, as_json=as_json, verbose=verbose)


@commands.command(epilog=examples("rollback", "rollback --yes"))
def rollback(
    yes: YesOption = False,
    force: ForceOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Undo the last apply, destroy, import or lock.

    What others wrote since stays. Repeat it to go further back.
    """
    from ...compiler.commands.rollback import plan_rollback

    options = Options(manifest, profile, home)
    with reporting(as_json):
        carry_out(
            options, lambda: plan_rollback(options, force=force), yes=yes, diff=diff, as_json=as_json, verbose=verbose
        )


@commands.command(epilog=examples("destroy", "destroy --yes -f ~/old-dotfiles/agentform.yaml"))
def destroy(
    yes: YesOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Remove all that this manifest wrote.

    What it adopted or overwrote is put back.
    """
    from ...compiler.commands.planner import plan_destroy

    options = Options(manifest, profile, home)
    with reporting(as_json):
        carry_out(options, lambda: plan_destroy(options), yes=yes, diff=diff, as_json=as_json, verbose=verbose)


def carry_out(
    options: Options, make_plan: Callable[[], "Plan"], *, yes: bool, diff: bool, as_json: bool, verbose: bool = False
) -> "Plan":
    from ...compiler.apply.session import writing
    from ...compiler.apply.transaction import execute
    from ...compiler.report.document import describe

    with showing_progress(), writing(options, make_plan, report_recovery) as plan:
        report = describe(plan, diff=diff)
        print_diagnostics(plan.diagnostics)
        if not as_json:
            print_plan(report, verbose=verbose)
        # Bookkeeping alone, such as a manifest's new place, needs nobody's consent.
        if not yes and (any(report["summary"].values()) or plan.undoes):
            title = f"Rollback of generation {plan.undoes}" if plan.undoes else f"Plan{profile_note(report)}"
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                if as_json:  # Nobody should have to confirm edits unseen.
                    print_plan(report, verbose=verbose)
                line((f"{title}:", "bold"), f" {summary(report)}.")
            instead = "Pass --yes" + (", or apply a plan saved with `plan --out`." if plan.command == "apply" else ".")
            confirm("Make these changes?", instead=instead)
        generation = execute(plan) if plan.has_work else None
    if as_json:
        print_json({**report, "generation": generation and generation.number})
    elif generation is not None and (any(report["summary"].values()) or plan.undoes):
        title = _DONE.get(plan.command, "Done") + (
            f" generation {plan.undoes}" if plan.undoes else profile_note(report)
        )
        line((f"{title}:", "green"), f" {summary(report, done=True)}.")
        if plan.undoes and plan.undone_command == "apply":
            note("The manifest is unchanged, so the next apply would redo this.")
        elif plan.has_changes and plan.command in ("apply", "destroy"):
            note("Restart running agents to pick this up. To undo it: agentform rollback")
    elif plan.command in _DONE:
        print_no_changes(report, owns=bool(plan.record.owns), done=True)
    return plan


def report_recovery(notice: str) -> None:
    note(("Recovered:", "yellow"), f" {notice}.")
