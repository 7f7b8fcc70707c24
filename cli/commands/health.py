"""`health`: start every server once, and say how each one did."""

import math
from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, Commands, JsonOption
from ..views.terminal import print_json

commands = Commands()


@commands.define("health", "health files github --timeout 10", "health --json")
def health(
    options: Options,
    servers: Annotated[list[str] | None, typer.Argument(metavar="SERVER", help="Default: all.")] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For each server. Default: its `start_timeout`.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Start the manifest's servers in parallel, and exit 2 if any fails."""
    from ..views.health import print_health, show_waiting
    from ..views.progress import status_line

    if timeout is not None and not 0 < timeout < math.inf:
        raise Refusal(error("usage", "--timeout is not above zero", "Give the seconds that one server may take."))
    try:
        report = api.health.check_servers(options, servers or [], show_waiting, timeout)
    finally:
        status_line("")
    if as_json:
        print_json(report)
    else:
        print_health(report)
    if report["summary"]["failed"]:
        raise ChangesFound
