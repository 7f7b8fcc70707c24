"""Keeping what comes from others current, and reading it first. None of these changes an agent's files."""

from typing import Annotated, Literal

import typer

from ...compiler.workspace.host import Options
from ..options import ChangesFound, Commands, JsonOption, argument, flag, option, refuse_together
from ..views.editing import APPLY_NEXT
from ..views.terminal import Notices, confirm, count, line, note, print_diagnostics, print_document
from ..views.upkeep import pins as views

commands = Commands()

DryRunOption = Annotated[bool, flag("--dry-run", "Show it, and change nothing.")]


@commands.define("outdated", "outdated --json")
def outdated(options: Options, as_json: JsonOption = False) -> None:
    """Exit 2 if a package, a registry server or a git source has a newer version than its pin."""
    from ...api.upkeep.outdated import outdated as ask

    standings = ask(options)
    if as_json:
        print_document(pins=list(map(views.described_standing, standings)))
    else:
        views.print_standings(standings)
    if any(each.state == "failed" for each in standings):
        raise typer.Exit(1)
    if any(each.state == "behind" for each in standings):
        raise ChangesFound


@commands.define("upgrade", "upgrade github skills/review-pr", "upgrade --yes --format markdown")
def upgrade(
    options: Options,
    resources: Annotated[
        list[str] | None, argument("RESOURCE", "NAME, KIND/NAME or a git URL. Default: all.", "server", "skill")
    ] = None,
    yes: Annotated[bool, flag("--yes", "Do not ask.", "-y")] = False,
    dry_run: DryRunOption = False,
    format: Annotated[
        Literal["text", "json", "markdown"] | None, option(None, "markdown is the text of a pull request.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what newer versions change for the model, ask, and move the pins.

    It starts the new version of each server, to read its tools.
    """
    from ...api.upkeep.upgrade import Upgrade
    from ..views.lock import print_progress

    refuse_together("--json and --format", as_json, format not in (None, "json"))
    run, as_json = Upgrade(options, resources or ()), as_json or format == "json"
    if run.servers:
        note(f"The new versions of {', '.join(run.servers)} will run once, to list their tools.")
    run.examine(print_progress)
    if format == "markdown":
        print(views.markdown(run.moves, run.diagnostics), end="")
    elif not as_json:
        views.print_moves(run.moves)
    if not as_json:
        print_diagnostics(run.diagnostics)
    if writes := bool(run.moves) and not dry_run:
        if not yes:
            confirm(f"Move {count(len(run.moves), 'pin')}?", instead="Pass --yes, or --dry-run.")
        run.write(Notices())
        note(("Moved", "green"), f" {count(len(run.moves), 'pin')}. {APPLY_NEXT} To undo it: agentform rollback")
    elif not (run.moves or run.diagnostics):
        note(("Up to date.", "green"))
    if as_json:
        print_document(run.diagnostics, written=writes, moves=list(map(views.described_move, run.moves)))
    if any(each.severity == "error" for each in run.diagnostics):
        raise typer.Exit(1)


@commands.define("audit", "audit --local", "audit --accept skills/deploy")
def audit(
    options: Options,
    accept: Annotated[
        list[str] | None, option("RESOURCE", "Record in the lock that you have read its findings. Repeatable.")
    ] = None,
    local: Annotated[bool, flag("--local", "Also read what comes from local folders.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Exit 2 if third-party skills, plugins or tools hold something that a person should read first."""
    from ...api.upkeep import audit as auditing

    findings, read = auditing.audit(options, local=local)
    if accept:
        from ...api.upkeep import adding

        findings = adding.accept(options, Notices(), findings, accept)
    accepted = sum(each.accepted for each in findings)
    if as_json:
        print_document(read=read, findings=list(map(views.described_finding, findings)))
    else:
        for row in views.finding_rows(findings):
            line(*row)
        known = f", and {accepted} accepted" * bool(accepted)
        advice = " Once you have read one: agentform audit --accept KIND/NAME" * (accepted < len(findings))
        note(f"{count(len(findings) - accepted, 'finding')}{known}, in {count(read, 'resource')}.{advice}")
    if accepted < len(findings):
        raise ChangesFound


@commands.define("prune", "prune --dry-run")
def prune(options: Options, dry_run: DryRunOption = False, as_json: JsonOption = False) -> None:
    """Remove the stored commits of git sources that no manifest uses, and no rollback would."""
    from ...api.upkeep import adding

    sizes = adding.prune(options, Notices(), dry_run=dry_run)
    if as_json:
        print_document(removed=not dry_run, commits=[{"commit": name, "bytes": size} for name, size in sizes.items()])
    elif sizes:
        line(
            f"{'Would remove' if dry_run else 'Removed'} {count(len(sizes), 'commit')}, {sum(sizes.values()):,} bytes."
        )
    else:
        line("Every stored commit is in use.")
