"""The one way from a manifest to a plan: gather, want, observe, compare."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Refusal, refuse_on_errors
from ...schema.loading.loader import ManifestSource
from ...schema.stored.lock import Lock
from ...schema.stored.ownership import OwnedView
from ...schema.stored.state import Record
from ...targets.runtime.bundling import Bundle
from ...targets.spec.machine import Machine
from ..engine.claims import Desired, Doc, Item
from ..engine.clashes import clashes
from ..engine.compare import compare
from ..engine.items import UNDELIVERED, item_folder
from ..engine.plan import Plan, Setup
from ..engine.sites import Observed, observe
from ..kinds.kind import Context, Gathered
from ..kinds.registry import kinds_of, terms_of
from ..workspace.archive import Archive
from ..workspace.git.home_places import Place, home_places
from ..workspace.host import Options, real, state_folder
from ..workspace.store import Store
from ..workspace.workspace import Workspace, choose_profile, open_manifest


def open_context(options: Options) -> Context:
    source, workspace = open_manifest(options)
    profile = choose_profile(source, options.profile, workspace.record.profile)
    return Context(source, workspace, profile, workspace.machine)


def gather(context: Context) -> Context:
    gathered: dict[str, Gathered] = {}
    context = replace(context, gathered=gathered)
    for name, kind in kinds_of(context.source.manifest).items():
        gathered[name] = kind.gather(context)
    return context


def want(context: Context) -> Desired:
    desired, source, layout = _want(context), context.source, context.layout
    if source.shared is None or not desired.is_valid:
        return desired
    in_project = context.workspace.in_project
    tracked = {doc.path for doc in desired.docs if in_project or (layout and layout.reaches_git(doc.path))}
    if not (in_project or tracked):
        return desired
    from .local_file import changes_to_tracked

    shared = _want(replace(context, source=source.shared, needs_items=False))
    errors = [each for each in shared.diagnostics if each.severity == "error" and in_project]
    changes = errors or changes_to_tracked(source, desired, shared, lambda path: in_project or path in tracked)
    return replace(desired, diagnostics=[*desired.diagnostics, *changes])


def _want(context: Context) -> Desired:
    workspace, kinds = context.workspace, kinds_of(context.source.manifest)
    gathered = {name: context.gathered.get(name, Gathered()) for name in kinds}
    wanted = {name: kind.want(context, gathered[name]) for name, kind in kinds.items()}
    parts = [part for name in kinds for part in (gathered[name], wanted[name])]
    diagnostics = [each for part in parts for each in part.diagnostics]
    claims = [claim for each in wanted.values() for claim in each.claims]
    values = [claim for claim in claims if not isinstance(claim, Item)]
    docs = (
        doc
        for each in wanted.values()
        for doc in (*each.docs, *(c.doc for c in each.claims if not isinstance(c, Item)))
    )
    tables = {name: table for each in gathered.values() for name, table in each.lock.items()}
    return Desired(
        workspace.lock_section.replacing(pins=tables.pop("pins", {}), **tables),
        next((each.archive for each in gathered.values() if each.archive), None) or Archive.last_used(workspace),
        list(dict.fromkeys(docs)),
        values,
        _settled(workspace, (claim for claim in claims if isinstance(claim, Item)), diagnostics),
        [pair for each in wanted.values() for pair in each.parked],
        Bundle(**{key: value for each in wanted.values() for key, value in each.bundle.items()}),
        diagnostics,
        {"manifest": context.source.digest} | {name: value for part in parts for name, value in part.inputs.items()},
        wanted,
    )


def _settled(workspace: Workspace, items: Iterable[Item], problems: list[Diagnostic]) -> list[Item]:
    """Each with its stored name, and in its real folder."""
    folder_of, settled = cache(partial(item_folder, workspace)), list[Item]()
    for item in items:
        try:
            if not item.shown:
                folder = workspace.places.name(item.path.parent)
                path = folder_of(folder, item.origin.terms.noun) / item.path.name
                item = replace(item, path=path, shown=f"{folder}/{path.name}")
            settled.append(item)
        except Refusal as refusal:
            problems += [each for each in refusal.diagnostics if each not in problems]
    return settled


def diagnose(source: ManifestSource, machine: Machine, profile: str | None) -> Sequence[Diagnostic]:
    """What is wrong with a manifest that need not be on disk. Nothing is fetched, and no state is read."""
    record = Record(name=source.manifest.name or "", manifest=str(source.path), scope=source.manifest.scope)
    store, in_project = Store(state_folder(machine)), record.scope == "project"
    workspace = Workspace(machine, store, source.path, Lock(), None, {}, "", record, record.name, in_project)
    return want(Context(source, workspace, profile, machine)).diagnostics


def read_files(context: Context, desired: Desired, only: Callable[[Path], bool] = lambda _: True) -> Observed:
    """`only` chooses by real path."""
    docs = {doc for doc in desired.docs if only(real(doc.path))}
    refuse_on_errors(clashes(context.source, [each for each in desired.values if each.doc in docs], desired.items))
    return observe(context.workspace, desired, only)


def plan_changes(
    context: Context,
    desired: Desired,
    observed: Observed,
    only: Callable[[Path], bool] = lambda _: True,
    kept: Callable[[OwnedView, Path], bool] = lambda _, __: False,
) -> Plan:
    source, kinds = context.source, kinds_of(context.source.manifest).values()
    plan = compare("apply", context.workspace, desired, observed, terms_of, context.forcing, only=only, kept=kept)
    surveyed = kinds if source.manifest.unmanaged != "ignore" else ()
    return replace(
        plan,
        record=plan.record.model_copy(update={"profile": context.profile}),
        inputs=desired.inputs,
        setups=(Setup(source, desired, context.profile),),
        undelivered=UNDELIVERED.union(*(kind.undelivered for kind in kinds)),
        unmanaged=tuple(
            each for kind in surveyed for each in kind.unmanaged(context, desired, observed) if only(each.path)
        ),
    )


def resources(desired: Desired) -> set[tuple[str, str]]:
    """The kind and name of each."""
    return {
        (kind, name)
        for kind, wanted in desired.by_kind.items()
        for name in (*wanted.resources, *(claim.origin.name for claim in wanted.claims))
    }


def places_in_home(context: Context, docs: Iterable[Doc]) -> list[Place]:
    """Every file and folder of the home that the manifest's agents may have."""
    kinds = kinds_of(context.source.manifest).values()
    folders = [partial(kind.folders, agent, project=None) for kind in kinds for agent in context.agents.values()]
    return home_places(context.source, context.workspace.machine, (doc.path for doc in docs), folders)
