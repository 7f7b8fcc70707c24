"""`stats`, `resume` and `dashboard`: what the gateways have done, and are doing."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...compiler.workspace.host import Options, cache_folder, find_manifest, this_machine
from ...schema.diagnostics import Refusal, error
from ..options import HomeOption, JsonOption, ProfileOption, examples, reporting
from ..views.stats import gateway_name, milliseconds, pause_name, tool_name
from ..views.terminal import count, line, note, print_json

if TYPE_CHECKING:
    from ...gateway.core.service import Json

commands = typer.Typer()

OnlyManifestOption = Annotated[
    Path | None,
    typer.Option(
        "-f", "--file", metavar="PATH", help="Only this manifest's gateways. Default: all.", rich_help_panel="Where"
    ),
]

_HEADINGS = ("CALLS", "ERRORS", "REFUSED", "TRIPS", "MEAN", "P95<=", "~TOKENS SAVED")


@commands.command(epilog=examples("stats", "stats --context", "stats -f agentform.yaml --json", "stats --reset"))
def stats(
    reset: Annotated[bool, typer.Option("--reset", help="Forget the counts.")] = False,
    context: Annotated[
        bool, typer.Option("--context", help="Instead, compare the tokens that each way of listing your tools takes.")
    ] = False,
    download: Annotated[
        bool, typer.Option("--download", help="With --context: get tiktoken's vocabulary (4 MB), for exact counts.")
    ] = False,
    as_json: JsonOption = False,
    manifest: OnlyManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Show calls, errors, latency, trips and tokens saved.

    By server, by tool and by way of calling. A running gateway adds its counts within 5 seconds.
    """
    if context or download:
        _show_context(Options(manifest, profile, home), context and not reset, download=download, as_json=as_json)
        return
    from ...gateway.monitoring.usage import read_usage, reset_usage
    from ...gateway.monitoring.usage_report import usage_report

    with reporting(as_json):
        cache, only = _scope(manifest, profile, home)
        forgotten = reset_usage(cache, only) if reset else None
    if forgotten is not None:
        if as_json:
            _print_document(forgotten_calls=forgotten)
        else:
            line(f"Forgot the counts of {count(forgotten, 'call')}.")
        return
    report = usage_report(read_usage(cache, only), histograms=True)
    if as_json:
        _print_document(manifest=only, **report)
    elif report["total"]["calls"]:
        _print_report(report)
    else:
        note("No calls are counted yet. Those through the gateway, a wrapper or `agentform tool call` will be.")


@commands.command(epilog=examples("resume", "resume -f agentform.yaml --json"))
def resume(
    as_json: JsonOption = False,
    manifest: OnlyManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Let gateways go on that a breaker has paused."""
    import asyncio

    with reporting(as_json):
        running, resumed, silent = asyncio.run(_resume_all(*_scope(manifest, profile, home)))
    if as_json:
        _print_document(running=running, resumed=resumed, not_answering=silent)
    else:
        for each in resumed:
            pauses = ", ".join(map(pause_name, each["pauses"]))
            line(("Resumed: ", "green"), gateway_name(each["label"], each["pid"]), f": {pauses}" if pauses else "")
        if not resumed and not silent:
            line(f"Nothing is paused: {count(running, 'gateway is', 'gateways are')} running.")
    if silent:
        note(("error: ", "red"), f"{count(silent, 'gateway')} did not answer")
        note("  If an agent is suspended, bring it back and try again.")
        raise typer.Exit(1)


@commands.command(epilog=examples("dashboard", "dashboard -f agentform.yaml"))
def dashboard(manifest: OnlyManifestOption = None, profile: ProfileOption = None, home: HomeOption = None) -> None:
    """Watch the running gateways: servers, calls, latency and breakers.

    Keys: r resumes what is paused, q quits.
    """
    with reporting():
        cache, only = _scope(manifest, profile, home)
        if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
            remedy = "Run it in one. For scripts there are `agentform stats --json` and `agentform resume`."
            raise Refusal(error("no-terminal", "the dashboard needs a terminal", remedy))
    from ..views.dashboard import Dashboard

    app = Dashboard(cache, only)
    app.run()
    raise typer.Exit(app.return_code or 0)


def _show_context(options: Options, is_valid: bool, *, download: bool, as_json: bool) -> None:
    from ...api.context.listings import context_report, print_context

    with reporting(as_json):
        if not is_valid:
            message = "--download needs --context, and neither goes with --reset"
            raise Refusal(error("usage", message, "Run `agentform stats --context [--download]`."))
        report = context_report(options, download=download)
    if as_json:
        _print_document(**report)
    else:
        print_context(report)


def _scope(manifest: Path | None, profile: str | None, home: Path | None) -> tuple[Path, str | None]:
    machine = this_machine(home)
    if profile is not None:
        note("--profile changes nothing here: gateways and their counts belong to a manifest, whatever its profile.")
    return cache_folder(machine), None if manifest is None else str(find_manifest(manifest, machine))


async def _resume_all(cache: Path, manifest: str | None) -> "tuple[int, list[Json], int]":
    """How many gateways run, those that were resumed, and how many did not answer."""
    from ...gateway.monitoring.control_client import ask, survey

    gateways = await survey(cache, manifest)
    answers = [status and await ask(card, "resume") for card, status in gateways.items()]
    resumed = [
        {"label": each["label"], "pid": each["pid"], "pauses": each["status"].get("pauses", [])}
        for each in answers
        if each and each["resumed"]
    ]
    return len(gateways), resumed, answers.count(None)


def _print_document(**fields: object) -> None:
    from ...compiler.report.document import REPORT_VERSION

    print_json({"version": REPORT_VERSION, **fields, "diagnostics": []})


def _print_report(report: "Json") -> None:
    sections = {
        "SERVER": [_cells(each["server"] or "(no server)", each) for each in report["servers"]],
        "TOOL": [_cells(tool_name(each), each) for each in report["tools"]],
        "WAY": [*(_cells(each["way"], each) for each in report["ways"]), _cells("(all)", report["total"])],
    }
    tables = [[(title, *_HEADINGS), *rows] for title, rows in sections.items()]
    widths = [max(map(len, column)) for column in zip(*(row for table in tables for row in table), strict=True)]
    for table in tables:
        for index, (name, *numbers) in enumerate(table):
            text = "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
            line((text, "" if index else "bold"))
        line()
    line((report["estimate"], "dim"))


def _cells(name: str, row: "Json") -> tuple[str, ...]:
    counted = (f"{row[key]:,}" for key in ("calls", "errors", "refused", "trips"))
    times = (milliseconds(row[key]) for key in ("mean_ms", "p95_ms_at_most"))
    return name, *counted, *times, f"{row['estimated_tokens_saved']:,}"
