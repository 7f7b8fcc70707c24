"""The operations that change nothing: plan, check, history and doctor."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..compiler.engine.plan import Plan
from ..compiler.report.document import REPORT_VERSION, describe, describe_diagnostics, describe_history
from ..compiler.report.shapes import BudgetReport, Report
from ..compiler.workspace.host import Options, own_folders, real, this_machine
from ..compiler.workspace.workspace import open_history
from ..schema.diagnostics import Diagnostic, refuse_on_errors

if TYPE_CHECKING:
    from ..compiler.commands.doctor.examination import Check


def plan(
    options: Options,
    *,
    force: bool,
    diff: bool,
    overwrite: Sequence[str] = (),
    keep: Sequence[str] = (),
    out: Path | None = None,
) -> tuple[Plan, Report]:
    from ..compiler.commands.planner import plan_apply

    planned = plan_apply(options, force=force, overwrite=overwrite, keep=keep)
    refuse_on_errors(planned.diagnostics)
    planned = audited(planned)
    if out is not None:
        from ..compiler.apply.outputs import save_plan
        from ..compiler.commands.saved_plans import dump_plan

        save_plan(out, dump_plan(planned, options))
    context = budget = None
    if planned.lock.servers and any(planned.summary().values()):
        from .context.cost import plan_context

        context = plan_context(planned)
        planned, budget = _with_budget(planned, "warning")
    return planned, {**describe(planned, diff=diff), "context": context, "budget": budget}


def audited(planned: Plan) -> Plan:
    if not (planned.lock.pins or planned.lock.servers) or not any(planned.summary().values()):
        return planned
    from .upkeep.audit import with_findings

    return with_findings(planned)


def check(options: Options, *, repo: bool, base: str | None, diff: bool) -> tuple[Plan, Report]:
    from ..compiler.commands.checking.checker import plan_check

    planned, budget = _with_budget(plan_check(options, repo=repo, base=base), "error")
    return planned, {**describe(planned, diff=diff, lines=True), "budget": budget}


def status(options: Options) -> tuple[dict[str, Any], Sequence[Diagnostic]]:
    from ..compiler.commands.holdings import holdings
    from ..compiler.commands.planner import plan_with_context
    from ..compiler.kinds.registry import KINDS

    context, planned = plan_with_context(options)
    cells: dict[tuple[str, str], dict[str, Any]] = {}
    for each in holdings(context, planned):
        cells.setdefault((each.kind, each.name), {})[each.agent] = {"state": each.state, "route": each.route or None}
    order = [*KINDS, "policies"]
    rows = [{"kind": kind, "name": name, "agents": cells[kind, name]} for kind, name in cells]
    counts = planned.summary()
    in_sync = not any(counts[action] for action in ("create", "update", "delete", "conflict"))
    resources = sorted(rows, key=lambda row: order.index(str(row["kind"])))
    return {"agents": list(context.agents), "in_sync": in_sync, "resources": resources}, planned.diagnostics


def history(options: Options) -> tuple[dict[str, Any], list[Diagnostic]]:
    workspace = open_history(options)
    return describe_history(workspace), workspace.notices()


def doctor(options: Options) -> "tuple[dict[str, Any], Sequence[Check]]":
    from ..compiler.commands.doctor.examination import examine

    checks = examine(options)
    folders = {name: str(real(path)) for name, path in own_folders(this_machine(options.home)).items()}
    severities = [each.severity for check in checks for each in check.diagnostics]
    rows = [
        {"name": it.name, "state": it.state, "skipped": it.skipped, "diagnostics": describe_diagnostics(it.diagnostics)}
        for it in checks
    ]
    summary = {"errors": severities.count("error"), "warnings": severities.count("warning")}
    return {"version": REPORT_VERSION, "checks": rows, "folders": folders, "summary": summary}, checks


def _with_budget(plan: Plan, severity: Literal["error", "warning"]) -> tuple[Plan, BudgetReport | None]:
    budget = plan.setups[0].source.manifest.budget
    if budget is None or budget.tokens is None:
        return plan, None
    from .context.cost import judge_budget

    verdict, diagnostics = judge_budget(plan, budget.tokens, severity)
    return replace(plan, diagnostics=(*plan.diagnostics, *diagnostics)), verdict
