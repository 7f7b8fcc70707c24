"""`health` starts every server once, and `doctor` looks at all else."""

import math
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, Commands, JsonOption, argument, option
from ..views.health import print_checks, print_health, show_waiting
from ..views.progress import status_line
from ..views.terminal import print_json

commands = Commands()


@commands.define("health", "health files github --timeout 10", "health --json")
def health(
    options: Options,
    servers: Annotated[list[str] | None, argument("SERVER", "Default: all.", "server")] = None,
    timeout: Annotated[float | None, option("SECONDS", "For each server. Default: its `start_timeout`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Start the manifest's servers in parallel, and exit 2 if any fails."""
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


@commands.define("doctor", "doctor --json")
def doctor(options: Options, as_json: JsonOption = False) -> None:
    """Check the manifest, state, launchers and files, and exit 2 on an error. Starts no server."""
    report, checks = api.reading.doctor(options)
    if as_json:
        print_json(report)
    else:
        print_checks(report, checks)
    if report["summary"]["errors"]:
        raise ChangesFound
