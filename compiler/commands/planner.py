"""The plans of `plan`, `apply`, `check` and `destroy`."""

from collections.abc import Sequence
from dataclasses import replace

from ...schema.diagnostics import refuse_on_errors
from ...schema.stored.state import Served
from ..engine.claims import Desired
from ..engine.compare import compare
from ..engine.plan import Forcing, Plan
from ..engine.sites import observe
from ..kinds.kind import Context
from ..kinds.registry import kinds_of, terms_of
from ..runtime.gateway_files import bundle_value, with_gateway
from ..workspace.archive import Archive
from ..workspace.host import Options
from ..workspace.workspace import open_history
from .leaving import Leaving
from .pipeline import gather, open_context, plan_changes, read_files, resources, want
from .tracked_rows import ignored_own_files, with_tracked


def plan_apply(
    options: Options,
    *,
    force: bool = False,
    overwrite: Sequence[str] = (),
    keep: Sequence[str] = (),
    base: str | None = None,
) -> Plan:
    """`keep` names agents that have left the manifest, and are to keep what they have."""
    return plan_with_context(options, force=force, overwrite=overwrite, keep=keep, base=base)[1]


def plan_with_context(
    options: Options,
    *,
    force: bool = False,
    overwrite: Sequence[str] = (),
    keep: Sequence[str] = (),
    base: str | None = None,
) -> tuple[Context, Plan]:
    context, forcing = open_context(options), Forcing(force, tuple(overwrite))
    workspace = context.workspace
    context = gather(replace(context, layout=workspace.layout, needs_items=True, forcing=forcing, gate=True, base=base))
    desired = want(context)
    refuse_on_errors(desired.diagnostics)
    leaving = Leaving(context.source, workspace, keep)
    known = {f"{kind}/{name}" if name else kind for kind, name in resources(desired)}
    refuse_on_errors([*forcing.problems(known), *leaving.problems()])
    observed = read_files(context, desired)
    leaving.let_go([site for site, _ in observed])
    plan = plan_changes(context, desired, observed, kept=leaving.keeps)
    plan = with_tracked(context, _with_runtime(plan, desired))
    for kind in kinds_of(context.source.manifest).values():
        plan = kind.review(context, desired, plan)
    return context, replace(
        plan,
        keep=tuple(keep),
        diagnostics=(*desired.diagnostics, *leaving.losses(plan), *plan.diagnostics, *ignored_own_files(plan)),
        data_folders=tuple(path for each in desired.by_kind.values() for path in each.folders if not path.is_dir()),
    )


def _with_runtime(plan: Plan, desired: Desired) -> Plan:
    parts = desired.by_kind.values()
    is_started, alias = any(each.starts_runtime for each in parts), next((e.alias for e in parts if e.alias), None)
    plan = replace(plan, record=plan.record.model_copy(update={"served": Served(bundle=None, alias=alias)}))
    bundle = bundle_value(desired.bundle, needed=is_started)
    return with_gateway(plan, bundle, launched=is_started and not plan.workspace.in_project)


def plan_destroy(options: Options) -> Plan:
    workspace = open_history(options)
    nothing = Desired(workspace.lock_section, Archive.last_used(workspace))
    plan = compare("destroy", workspace, nothing, observe(workspace, nothing), terms_of)
    return replace(
        with_gateway(plan, None, launched=False),
        vacated=nothing.archive.vacated_by(each.arrives_from or each.path for each in plan.nodes),
    )
