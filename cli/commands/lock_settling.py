"""`lock --keep`: choose a side where both sides of a merge changed the same row."""

from collections.abc import Sequence

from ...compiler.apply.session import writing
from ...compiler.apply.transaction import execute
from ...compiler.engine.bookkeeping import plan_settlement
from ...compiler.report.document import REPORT_VERSION
from ...compiler.workspace.git.lock_merge import Side
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ...schema.stored.lock import LOCK_NAME
from ..views.terminal import note, print_json
from .writing import report_recovery


def settle(options: Options, given: Sequence[str], as_json: bool) -> None:
    choices: dict[str, Side] = {}
    for each in given:
        name, _, side = each.rpartition("=")
        if side not in ("ours", "theirs"):
            raise Refusal(
                error("usage", "--keep takes ours or theirs", "Write `--keep ours`, or `--keep NAME=theirs`.")
            )
        choices[name] = side
    with writing(options, lambda: plan_settlement(options, choices), report_recovery) as plan:
        generation = execute(plan)
    if as_json:
        print_json({"version": REPORT_VERSION, "generation": generation.number, "diagnostics": []})
    else:
        note(("Merged", "green"), f" {LOCK_NAME}. Run `agentform apply`, and then `git add` the lock.")
