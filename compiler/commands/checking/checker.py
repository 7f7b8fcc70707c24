"""`check`: a plan that is only looked at, so what would merely stop `apply` is no error here."""

from dataclasses import replace

from ....schema.diagnostics import refuse_on_errors
from ...engine.plan import Plan
from ...runtime.gateway_files import is_served_by_main_checkout
from ...workspace.git.tracking import in_main_checkout
from ...workspace.host import Options
from ..planner import plan_apply

_ONLY_FOR_WRITING = frozenset({"conflict", "unwritable", "hard-link", "no-embeddings"})


def plan_check(options: Options, *, repo: bool, base: str | None = None) -> Plan:
    if repo:
        from .repo import plan_repo

        plan = plan_repo(options, base, _as_check)
    else:
        plan = _as_check(_as_served(plan_apply(options, base=base)))
    refuse_on_errors(plan.diagnostics)
    return plan


def _as_served(plan: Plan) -> Plan:
    """A project that was never applied here has no bundle, and nothing of the kind is committed."""
    workspace = plan.workspace
    if not plan.served or workspace.record.serial or not workspace.in_project:
        return plan
    if is_served_by_main_checkout(plan):
        return replace(plan, served=())
    if in_main_checkout(workspace.manifest_path) is not None:
        return plan
    skipped = ("what the gateway serves", "`agentform apply` has not run in this clone")
    return replace(plan, served=(), skipped=(*plan.skipped, skipped))


def _as_check(plan: Plan) -> Plan:
    diagnostics = tuple(each for each in plan.diagnostics if each.code not in _ONLY_FOR_WRITING)
    # Who owns an equal entry is no concern of a check, and a fresh clone would list every one.
    files = [
        replace(f, entries=tuple(e for e in f.entries if e.action not in ("adopt", "release"))) for f in plan.files
    ]
    nodes = tuple(node for node in plan.nodes if node.writes or node.action == "conflict")
    return replace(plan, diagnostics=diagnostics, files=tuple(files), nodes=nodes, data_folders=())
