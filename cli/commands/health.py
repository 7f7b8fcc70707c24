"""`health`: start every server once, and say how each one did."""

import math
from typing import Annotated

import typer

from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import print_json

commands = typer.Typer()


@commands.command(epilog=examples("health", "health files github --timeout 10", "health --json"))
def health(
    servers: Annotated[list[str] | None, typer.Argument(metavar="SERVER", help="Default: all.")] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="For each server. Default: its `start_timeout`.")
    ] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Start the manifest's servers in parallel, and exit 2 if any fails."""
    from ...api.health import check_servers, print_health
    from ...compiler.commands.declared import declared_servers

    with reporting(as_json):
        if timeout is not None and not 0 < timeout < math.inf:
            raise Refusal(error("usage", "--timeout is not above zero", "Give the seconds that one server may take."))
        report = check_servers(declared_servers(Options(manifest, profile, home)), servers or [], timeout)
    if as_json:
        print_json(report)
    else:
        print_health(report)
    if report["summary"]["failed"]:
        raise ChangesFound
