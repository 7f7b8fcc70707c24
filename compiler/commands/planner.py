"""resolve -> observe -> diff -> Plan, for `plan`, `apply`, `check` and `destroy`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Refusal, refuse_on_errors
from ...schema.stored.ownership import Ownership
from ...schema.stored.state import Served
from ..engine.forcing import NO_FORCING, Forcing
from ..engine.items import ViewChanges, reconcile_views
from ..engine.observe import Snapshot, snapshot, write_obstacles
from ..engine.outcome import with_results
from ..engine.plan import Plan, Setup
from ..engine.reconcile import reconcile
from ..engine.sites import Site, Sites
from ..engine.unmanaged import find_unmanaged
from ..kinds.servers.claims import Target
from ..kinds.servers.remarks.native_twins import native_twins
from ..kinds.servers.remarks.only_copies import guard_pasted_secrets
from ..kinds.servers.remarks.other_readers import other_readers
from ..kinds.servers.remarks.stranded_rules import stranded_rules
from ..kinds.servers.resolve import resolve
from ..kinds.skills.views import desired_views
from ..runtime.gateway_files import bundle_value, with_gateway
from ..runtime.needs import missing_embeddings, with_skills_and_pins
from ..workspace.host import Options
from ..workspace.progress import tracked
from ..workspace.workspace import Workspace, choose_profile, open_history, open_manifest
from .checking.tracked_rows import ignored_own_files, with_tracked
from .content import Content, gather_content, no_content
from .leaving import Leaving

Observed = list[tuple[Site, Snapshot]]


def plan_apply(
    options: Options,
    *,
    force: bool = False,
    overwrite: Sequence[str] = (),
    keep: Sequence[str] = (),
    base: str | None = None,
) -> Plan:
    """`keep` names agents that have left the manifest, and are to keep what they have."""
    forcing = Forcing(force, tuple(overwrite))
    source, workspace = open_manifest(options)
    profile = choose_profile(source, options.profile, workspace.record.profile)
    content = gather_content(source, workspace, profile, forcing=forcing, base=base)
    desired = resolve(source, workspace.machine, profile, more_servers=content.servers, layout=workspace.layout)
    diagnostics = [*desired.diagnostics, *content.diagnostics]
    refuse_on_errors(diagnostics)
    resources = {claim.resource for target in desired.targets for claim in target.claims}
    resources |= {f"servers/{name}" for name in source.manifest.servers} | {f"skills/{s.name}" for s in content.skills}
    leaving = Leaving(source, workspace, keep)
    refuse_on_errors([*forcing.problems(resources), *leaving.problems()])
    views, remarks = desired_views(source, workspace, content.skills)
    refuse_on_errors(remarks)
    view_changes = reconcile_views(workspace, views, content.archive, overwrite=forcing.covers_skill)
    observed = observe(workspace, desired.targets)
    leaving.let_go([site for site, _ in observed], view_changes)
    plan = compare(workspace, observed, view_changes, content, "apply", profile, forcing=forcing)
    remarks += leaving.losses(plan)
    record = plan.record.model_copy(update={"served": Served(bundle=None, alias=desired.alias)})
    plan = replace(plan, record=record, keep=tuple(keep))
    served = with_skills_and_pins(desired.bundle, source, workspace, content.skills)
    bundle = bundle_value(served, needed=desired.uses_runtime)
    remarks += native_twins(desired.routed, plan.files)
    remarks += other_readers(workspace, desired.targets, desired.routed, plan.files)
    remarks += stranded_rules(desired.routed, plan.files, desired.bundle.policies)
    remarks += missing_embeddings(source, desired.bundle)
    if source.manifest.policies and content.lock.servers:
        from ..runtime.pin_checks import idle_policies

        remarks += idle_policies(source, content.lock, [each.server.name for each in content.servers])
    plan = with_gateway(plan, bundle, launched=desired.uses_runtime and not workspace.in_project)
    plan = replace(
        plan,
        routes=tuple(each for each in desired.routed if each.server.active),
        diagnostics=(*diagnostics, *remarks, *plan.diagnostics),
        inputs={"manifest": source.digest, **desired.inputs, **content.inputs},
        data_folders=tuple(folder for folder in content.data_folders if not folder.is_dir()),
        setups=(Setup(source, replace(desired, bundle=served), profile),),
        unmanaged=find_unmanaged(source, workspace, desired.targets, observed, content.skills, views),
    )
    plan = guard_pasted_secrets(with_tracked(plan))
    return replace(plan, diagnostics=(*plan.diagnostics, *ignored_own_files(plan)))


def plan_destroy(options: Options) -> Plan:
    workspace = open_history(options)
    content = no_content(workspace)
    views = reconcile_views(workspace, [], content.archive, destroy=True)
    plan = compare(workspace, observe(workspace, []), views, content, "destroy", workspace.record.profile)
    return replace(with_gateway(plan, None, launched=False), vacated=content.archive.vacated_by(plan.nodes))


def observe(workspace: Workspace, targets: Iterable[Target], only: set[Path] | None = None) -> Observed:
    """Read every file that we want or own (or `only` these real paths), and refuse all broken ones together."""
    sites = Sites(workspace, targets)
    observed: Observed = []
    for site in tracked("Reading the agents' files", sites.by_path.values()):
        try:
            if only is None or site.path in only:
                observed.append((site, snapshot(site.path, site.format)))
        except Refusal as refusal:
            sites.problems += refusal.diagnostics
    refuse_on_errors(sites.problems)
    return observed


def compare(
    workspace: Workspace,
    observed: Observed,
    views: ViewChanges,
    content: Content,
    command: str,
    profile: str | None,
    *,
    forcing: Forcing = NO_FORCING,
) -> Plan:
    destroy = command == "destroy"
    results = [
        reconcile(site, before, workspace.name, force=False, forcing=forcing, destroy=destroy)
        for site, before in observed
    ]
    diagnostics = [*(diagnostic for result in results for diagnostic in result.diagnostics), *views.diagnostics]
    refuse_on_errors(d for d in diagnostics if d.code not in ("conflict", "unwritable"))
    files, problems = with_results(workspace, (result.change for result in results), undoing=destroy)
    owned = sorted((result.owned for result in results if result.owned), key=lambda file: file.paths)
    names = [*(name for file in owned for name in file.paths), *(view.path for view in views.owned if view.node)]
    owns = Ownership(files=tuple(owned), views=tuple(views.owned), folders=_folders(workspace, names))
    lock = content.lock.model_copy(update={"owns": owns.public() if workspace.in_project else Ownership()})
    facts = {**workspace.identity, "profile": profile, "owns": owns, "archive": content.archive.stored_name}
    if lock != workspace.lock_section:
        problems += write_obstacles(workspace.lock_path)
    everything = tuple(dict.fromkeys([*workspace.notices(), *diagnostics, *problems]))
    record = workspace.record.model_copy(update=facts)
    return Plan(command, workspace, files, record, lock, everything, forcing=forcing, nodes=tuple(views.changes))


def _folders(workspace: Workspace, names: list[str]) -> tuple[str, ...]:
    """The folders above these paths that we, or a neighbour, made or are about to make."""
    places = workspace.places
    made = {places.path(name) for name in workspace.owns.folders}
    made.update(other.places.path(name) for other in workspace.neighbours for name in other.owns.folders)
    one_per_folder = {name.rpartition("/")[0] or name: name for name in names}.values()
    parents = {parent for name in one_per_folder for parent in places.path(name).parents}
    return tuple(sorted(places.name(parent) for parent in parents if parent in made or not parent.exists()))
