"""`lock`: pin the servers' tools, and see what has changed since."""

from typing import Annotated

import typer

from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import print_diagnostics, print_json

commands = typer.Typer()


@commands.command(epilog=examples("lock", "lock --check", "lock --update github", "lock --keep theirs"))
def lock(
    servers: Annotated[list[str] | None, typer.Argument(metavar="SERVER", help="Only these. Default: all.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and exit 2 if a tool has changed.")] = False,
    update: Annotated[bool, typer.Option("--update", help="Accept the changes to servers that are pinned.")] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]SIDE", help="Settle a merge's clashes for ours or theirs. Starts no server."),
    ] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Pin each server's tools in agentform.lock.

    It starts the servers. Changes to those that are pinned already are shown, and accepted only by --update.
    """
    if keep:
        from .lock_settling import settle

        with reporting(as_json):
            if check or update or servers:
                raise Refusal(error("usage", "--keep takes no server, --check or --update", "Run it on its own."))
            settle(Options(manifest, profile, home), keep, as_json)
        return
    from ...api.lock import run_lock
    from ..views.lock import describe, print_outcome

    with reporting(as_json):
        if check and update:
            raise Refusal(error("usage", "--check and --update exclude each other", "Give one of them."))
        outcome = run_lock(Options(manifest, profile, home), servers or [], check=check, update=update)
    if as_json:
        print_json(describe(outcome))
    else:
        print_outcome(outcome)
    print_diagnostics(outcome.failures)
    if outcome.failures:
        raise typer.Exit(1)
    if check and outcome.pending:
        raise ChangesFound
