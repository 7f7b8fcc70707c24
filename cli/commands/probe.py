"""`probe`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import ChangesFound, Commands, JsonOption, argument, flag, option
from ..views.terminal import note, reporting

commands = Commands()


@commands.define(
    "probe notes",
    "probe --all --output probe.xml --output probe.json",
    """probe notes --tool search --args '{"query": "plan"}' --compare probe.json""",
    "probe --format markdown -- python server.py",
    "probe http://127.0.0.1:8000/mcp",
)
def probe(
    options: Options,
    targets: Annotated[
        list[str] | None, argument("SERVER | URL | -- CMD", "What to probe.", show_default=False)
    ] = None,
    every: Annotated[bool, flag("--all", "Every active server of the manifest, in turn.")] = False,
    tool: Annotated[list[str] | None, option("NAME", "Call this tool. Default: those that only read.")] = None,
    args: Annotated[str | None, option("JSON", "The arguments for one --tool.")] = None,
    allow_mutating: Annotated[bool, flag("--allow-mutating", "Let --tool name a tool that may change data.")] = False,
    yes: Annotated[bool, flag("--yes", "Let --tool name a tool that a policy asks about.", "-y")] = False,
    seed: Annotated[int | None, option("N", "For arguments and order. Default: that of --compare, or 1.")] = None,
    compare: Annotated[Path | None, option("PATH", "An earlier JSON report.")] = None,
    format: Annotated[str | None, option("NAME", "text, json, junit or markdown.")] = None,
    output: Annotated[
        list[Path] | None, option("PATH", "Also write a .json, .xml or .md file.", "--output", "-o")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a server's reliability from 0 to 100.

    It times read-only tools, sends them bad arguments, and injects faults.
    Exits 0 on a pass, 2 on a failure, and 1 if the result is inconclusive.
    """
    from ..views.probe import check_outputs, print_report, write_outputs
    from ..views.questions import parse_object

    if as_json and format not in (None, "json"):
        raise Refusal(error("usage", f"--json and --format {format} exclude each other", "Give one."))
    format = "json" if as_json else format or "text"
    check_outputs(format, output or [])
    earlier = api.probe.read_earlier(compare) if compare else None
    # The parser drops `--`, which alone tells a command from a server's name.
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    words = targets or []
    request = api.probe.ProbeRequest(
        names=words[: len(words) - len(command)],
        command=command,
        every=every,
        tools=tool or [],
        arguments=None if args is None else parse_object(args, "--args"),
        allow_mutating=allow_mutating,
        consents=yes,
        seed=seed if seed is not None else earlier.seed if earlier else 1,
    )
    report = api.probe.run_probes(request, options, lambda name: note((f"Probing {name} ...", "dim")))
    if earlier:
        report = api.probe.compared(report, earlier)
    print_report(report, format)
    with reporting():
        write_outputs(report, output or [])
    if report["verdict"] == "fail":
        raise ChangesFound
    if report["verdict"] == "inconclusive":
        raise typer.Exit(1)
