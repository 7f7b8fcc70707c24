"""`doctor`: what is wrong with this installation, and how to mend it."""

from typing import TYPE_CHECKING

from ...compiler.workspace.host import Options, own_folders, real, this_machine
from ..options import ChangesFound, Commands, JsonOption
from ..views.terminal import count, line, print_diagnostics, print_json

if TYPE_CHECKING:
    from ...compiler.commands.doctor.examination import Check

commands = Commands()

_COLOURS = {"ok": "green", "skipped": "dim", "partial": "dim", "warning": "yellow", "error": "red"}


@commands.define("doctor", "doctor --json")
def doctor(options: Options, as_json: JsonOption = False) -> None:
    """Check the manifest, state, launchers and files, and exit 2 on an error. Starts no server."""
    from ...compiler.commands.doctor.examination import examine
    from ...compiler.report.document import REPORT_VERSION, describe_diagnostics

    checks = examine(options)
    folders = {name: str(real(path)) for name, path in own_folders(this_machine(options.home)).items()}
    severities = [each.severity for check in checks for each in check.diagnostics]
    errors, warnings = severities.count("error"), severities.count("warning")
    if as_json:
        rows = [
            {
                "name": each.name,
                "state": each.state,
                "skipped": each.skipped,
                "diagnostics": describe_diagnostics(each.diagnostics),
            }
            for each in checks
        ]
        summary = {"errors": errors, "warnings": warnings}
        print_json({"version": REPORT_VERSION, "checks": rows, "folders": folders, "summary": summary})
    else:
        for check in checks:
            _print_check(check)
        line()
        for name, path in folders.items():
            line((f"{name:<9}", "dim"), path)
        line()
        if severities:
            line((f"{count(errors, 'error')}, {count(warnings, 'warning')}.", "red" if errors else "yellow"))
        else:
            line(("No problem found.", "green"), " `agentform health` starts the servers.")
    if errors:
        raise ChangesFound


def _print_check(check: "Check") -> None:
    reason = f": {check.skipped}" if check.skipped and not check.diagnostics else ""
    line((f"{check.state:<9}", _COLOURS[check.state]), (check.name, "bold"), reason)
    print_diagnostics(check.diagnostics, as_data=True)
