"""The report of `health`, and its view in a terminal."""

import asyncio
from collections.abc import Sequence

from ..cli.views.progress import status_line
from ..cli.views.terminal import count, line
from ..compiler.commands.declared import Declared
from ..compiler.report.document import REPORT_VERSION, Report
from ..gateway.bundle import ServerSpec
from ..gateway.upstream.survey import Finding, survey
from ..schema.secrets import mask_text

_COLOURS = {"ok": "green", "skipped": "dim", "failed": "red", "timeout": "red", "login": "yellow"}


def check_servers(declared: Declared, names: Sequence[str], timeout: float | None) -> Report:
    inactive = declared.inactive
    wanted = list(dict.fromkeys(names or [*declared.source.manifest.servers, *(s.name for s in declared.select([]))]))
    active = [name for name in wanted if name not in inactive]
    findings = {each.server: each for each in _survey(declared, declared.select(active) if active else [], timeout)}
    rows = [_row(findings[name]) if name in findings else _skipped(name, inactive[name]) for name in wanted]
    ok = sum(row["state"] == "ok" for row in rows)
    summary = {"ok": ok, "failed": len(findings) - ok, "skipped": len(rows) - len(findings)}
    return {"version": REPORT_VERSION, "profile": declared.profile, "servers": rows, "summary": summary}


def _survey(declared: Declared, specs: list[ServerSpec], timeout: float | None) -> list[Finding]:
    waiting = [spec.name for spec in specs]

    def progress(found: Finding | None) -> None:
        if found:
            waiting.remove(found.server)
        status_line(f"Waiting for {len(waiting)} of {len(specs)}: {', '.join(waiting)}" if waiting else "")

    progress(None)
    try:
        return asyncio.run(survey(declared.bundle, specs, declared.cache, timeout=timeout, on_finding=progress))
    finally:
        status_line("")


def _row(found: Finding) -> Report:
    failure = "login" if found.needs_login else "timeout" if found.timed_out else "failed"
    cause = found.problem and _without_name(found.problem, found.server)
    return {
        "name": found.server,
        "state": "ok" if cause is None else failure,
        "era": found.era,
        "tools": len(found.tools) if cause is None else None,
        "start_seconds": found.start_seconds and round(found.start_seconds, 3),
        # A server may also print a secret that it did not get from us.
        "cause": cause and mask_text(cause),
        "stray_output": mask_text(found.stray_output) or None,
    }


def _without_name(problem: str, server: str) -> str:
    text = problem.removeprefix(f"Server '{server}' could not start: ")
    return text[0].upper() + text[1:] if text.startswith(("it ", "the ")) else text


def _skipped(name: str, reason: str) -> Report:
    return _row(Finding(name, reason)) | {"state": "skipped", "cause": reason}


def print_health(report: Report) -> None:
    rows: list[Report] = report["servers"]
    if not rows:
        line("The manifest has no servers. Add one with `agentform server add`.")
        return
    width = max(len("SERVER"), *(len(row["name"]) for row in rows))
    line((f"{'SERVER':<{width}}  STATE    ERA     TOOLS    START", "bold"))
    for row in rows:
        name, state = f"{row['name']:<{width}}  ", row["state"]
        if state == "skipped":
            line((f"{name}{state}  {row['cause']}", _COLOURS[state]))
            continue
        tools = "-" if row["tools"] is None else row["tools"]
        start = "-" if row["start_seconds"] is None else f"{row['start_seconds']:.2f} s"
        line(name, (f"{state:<9}", _COLOURS[state]), f"{row['era'] or '-':<8}{tools:>5}{start:>9}")
        _print_detail(row["cause"])
        if stray := row["stray_output"]:
            _print_detail(f"It wrote text that is not MCP to stdout, which some agents do not tolerate:\n{stray}")
    summary = report["summary"]
    counts = ", ".join(f"{number} {state}" for state, number in summary.items() if number)
    line()
    line((f"{count(len(rows), 'server')}:", "red" if summary["failed"] else "green"), f" {counts}.")


def _print_detail(text: str | None) -> None:
    """The lines after the first are the server's own, and are set off so that none can pass for a row."""
    for number, part in enumerate((text or "").splitlines()):
        line(("  | ", "dim") if number else "  ", part)
