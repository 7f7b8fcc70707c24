"""`lock`: pin the servers' tools, and see what has changed since."""

from typing import Annotated, Literal

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, Commands, JsonOption, argument, flag, option, refuse_together
from ..views.terminal import Notices, note, print_diagnostics, print_document

commands = Commands()


@commands.define("lock", "lock --check", "lock --update github", "lock --keep theirs")
def lock(
    options: Options,
    servers: Annotated[list[str] | None, argument("SERVER", "Only these. Default: all.", "server")] = None,
    check: Annotated[bool, flag("--check", "Write nothing, and exit 2 if a tool has changed.")] = False,
    update: Annotated[bool, flag("--update", "Accept the changes to servers that are pinned.")] = False,
    keep: Annotated[
        list[str] | None, option("[NAME=]SIDE", "Settle a merge's clashes for ours or theirs. Starts no server.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Pin each server's tools in agentform.lock.

    It starts the servers. Changes to those that are pinned already are shown, and accepted only by --update.
    """
    if keep:
        if check or update or servers:
            raise Refusal(error("usage", "--keep takes no server, --check or --update", "Run it on its own."))
        api.lock.settle(options, notices := Notices(), dict(map(_choice, keep)))
        if as_json:
            print_document(generation=notices.generation)
        else:
            note(("Merged", "green"), " agentform.lock. Run `agentform apply`, and then `git add` the lock.")
        return
    from ..views.lock import print_as_json, print_outcome, print_progress

    refuse_together("--check and --update", check, update)
    outcome = api.lock.pin(options, Notices(), print_progress, servers or [], check=check, update=update)
    if as_json:
        print_as_json(outcome)
    else:
        print_outcome(outcome)
    print_diagnostics(outcome.failures)
    if outcome.failures:
        raise typer.Exit(1)
    if check and outcome.pending:
        raise ChangesFound


def _choice(given: str) -> tuple[str, Literal["ours", "theirs"]]:
    name, _, side = given.rpartition("=")
    if side not in ("ours", "theirs"):
        raise Refusal(error("usage", "--keep takes ours or theirs", "Write `--keep ours`, or `--keep NAME=theirs`."))
    return name, side
