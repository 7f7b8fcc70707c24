"""What `health` and `doctor` found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .progress import status_line
from .terminal import Json, count, line, print_diagnostics

if TYPE_CHECKING:
    from ...api.health import Finding
    from ...compiler.commands.doctor.examination import Check

_COLOURS = {"ok": "green", "skipped": "dim", "failed": "red", "timeout": "red", "login": "yellow"}
_CHECK_COLOURS = {"ok": "green", "skipped": "dim", "partial": "dim", "warning": "yellow", "error": "red"}


def show_waiting(names: Sequence[str], findings: "Sequence[Finding]") -> None:
    waiting = [name for name in names if all(each.server != name for each in findings)]
    status_line(f"Waiting for {len(waiting)} of {len(names)}: {', '.join(waiting)}" if waiting else "")


def print_health(report: Json) -> None:
    rows: list[Json] = report["servers"]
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


def print_checks(report: Json, checks: "Sequence[Check]") -> None:
    for check in checks:
        reason = f": {check.skipped}" if check.skipped and not check.diagnostics else ""
        line((f"{check.state:<9}", _CHECK_COLOURS[check.state]), (check.name, "bold"), reason)
        print_diagnostics(check.diagnostics, as_data=True)
    line()
    for name, path in report["folders"].items():
        line((f"{name:<9}", "dim"), path)
    line()
    errors, warnings = report["summary"]["errors"], report["summary"]["warnings"]
    if errors or warnings:
        line((f"{count(errors, 'error')}, {count(warnings, 'warning')}.", "red" if errors else "yellow"))
    else:
        line(("No problem found.", "green"), " `agentform health` starts the servers.")
