"""`status` shows where things stand, and `verify` asks the agents themselves."""

import math
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, Commands, JsonOption, argument, flag, option
from ..views.progress import status_line
from ..views.status import print_status, print_verification
from ..views.terminal import note, print_document

commands = Commands()

VerboseOption = Annotated[bool, flag("--verbose", "Give each resource a line of its own.", "-v")]


@commands.define("status", "status --verbose", "status --json")
def status(options: Options, verbose: VerboseOption = False, as_json: JsonOption = False) -> None:
    """Show which agent has what, and what has drifted. It starts and changes nothing."""
    report, diagnostics = api.reading.status(options)
    if as_json:
        print_document(diagnostics, **report)
    else:
        print_status(report, len(diagnostics), verbose=verbose)


@commands.define("verify", "verify claude-code codex", "verify --json")
def verify(
    options: Options,
    agents: Annotated[
        list[str] | None, argument("AGENT", "Default: all of the manifest's that are installed.", "agent")
    ] = None,
    timeout: Annotated[float, option("SECONDS", "For each agent.")] = 120,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Start each agent, and compare what it loads with the manifest. Exit 2 if something is missing.

    The agents talk to a stand-in model on this machine, so it needs no account and spends no tokens.
    """
    from ...api.verifying.verify import Verification

    if not 0 < timeout < math.inf:
        raise Refusal(error("usage", "--timeout is not above zero", "Give the seconds that one agent may take."))
    verification = Verification(options, agents or ())
    if not verification.programs:
        message = f"none of these can be asked here: {', '.join(agent.id for agent in verification.agents)}"
        raise Refusal(
            error("no-agent", message, "Put one on PATH. docs/reference/verify.md lists those that can be asked.")
        )
    note(f"Starting {', '.join(verification.programs)}. Their servers and start hooks will run; no tool is called.")
    if keeping := [
        a.id for a in verification.agents if a.id in verification.programs and a.asking and a.asking.keeps_conversation
    ]:
        note((f"A short conversation will stay in the history of {', '.join(keeping)}.", "dim"))
    try:
        report = verification.run(timeout, lambda names: status_line(f"Waiting for {', '.join(names)}" * bool(names)))
    finally:
        status_line("")
    if as_json:
        print_document(**report)
    else:
        print_verification(report, verbose=verbose)
    if report["summary"]["missing"] or report["summary"]["failed"]:
        raise ChangesFound
