"""`stats`, `resume` and `dashboard`: what the gateways have done, and are doing."""

import os
import sys
from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, JsonOption, flag
from ..views.stats import gateway_name, pause_name, print_usage
from ..views.terminal import count, has_terminal, line, note, print_document

commands = Commands()

_ONLY = "Only this manifest's gateways. Default: all."


@commands.define("stats", "stats --context", "stats -f agentform.yaml --json", "stats --reset", file_help=_ONLY)
def stats(
    options: Options,
    reset: Annotated[bool, flag("--reset", "Forget the counts.")] = False,
    context: Annotated[
        bool, flag("--context", "Instead, compare the tokens that each way of listing your tools takes.")
    ] = False,
    download: Annotated[
        bool, flag("--download", "With --context: get tiktoken's vocabulary (4 MB), for exact counts.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show calls, errors, latency, trips and tokens saved.

    By server, by tool and by way of calling. A running gateway adds its counts within 5 seconds.
    """
    if context or download:
        from ...api.context.listings import context_report
        from ..views.context import print_context

        if reset or not context:
            message = "--download needs --context, and neither goes with --reset"
            raise Refusal(error("usage", message, "Run `agentform stats --context [--download]`."))
        report = context_report(options, download=download)
        if as_json:
            print_document(**report)
        else:
            print_context(report)
        return
    _note_profile(options)
    if reset:
        forgotten = api.stats.reset(options)
        if as_json:
            print_document(forgotten_calls=forgotten)
        else:
            line(f"Forgot the counts of {count(forgotten, 'call')}.")
        return
    report = api.stats.usage(options)
    if as_json:
        print_document(**report)
    elif report["total"]["calls"]:
        print_usage(report)
    else:
        note("No calls are counted yet. Those through the gateway, a wrapper or `agentform tool call` will be.")


@commands.define("resume", "resume -f agentform.yaml --json", file_help=_ONLY)
def resume(options: Options, as_json: JsonOption = False) -> None:
    """Let gateways go on that a breaker has paused."""
    import asyncio

    _note_profile(options)
    running, resumed, silent = asyncio.run(api.stats.resume(options))
    if as_json:
        print_document(running=running, resumed=resumed, not_answering=silent)
    else:
        for each in resumed:
            pauses = ", ".join(map(pause_name, each["pauses"]))
            line(
                ("Resumed: ", "green"),
                gateway_name(each["label"], each["pid"]) if each["pid"] else each["label"],
                f": {pauses}" if pauses else "",
            )
        if not resumed and not silent:
            line(f"Nothing is paused: {count(running, 'gateway is', 'gateways are')} running.")
    if silent:
        note(("error: ", "red"), f"{count(silent, 'gateway')} did not answer")
        note("  If an agent is suspended, bring it back and try again.")
        raise typer.Exit(1)


@commands.define("dashboard", "dashboard -f agentform.yaml", file_help=_ONLY)
def dashboard(options: Options) -> None:
    """Watch the running gateways: servers, calls, latency and breakers.

    Keys: r resumes what is paused, q quits.
    """
    _note_profile(options)
    cache, only = api.stats.scope(options)
    if not (has_terminal() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        remedy = "Run it in one. For scripts there are `agentform stats --json` and `agentform resume`."
        raise Refusal(error("no-terminal", "the dashboard needs a terminal", remedy))
    from ..views.dashboard import Dashboard

    app = Dashboard(cache, only)
    app.run()
    raise typer.Exit(app.return_code or 0)


def _note_profile(options: Options) -> None:
    if options.profile is not None:
        note("--profile changes nothing here: gateways and their counts belong to a manifest, whatever its profile.")
