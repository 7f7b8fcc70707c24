"""Plans that put back what was last applied on this machine. They follow the local record, never the manifest."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, refuse_on_errors, warning
from ....schema.loading.loader import load_manifest
from ....schema.stored.format import read_bytes
from ....schema.stored.lock import Lock
from ....schema.stored.ownership import OwnedEntry, OwnedFile, OwnedView, Ownership
from ....schema.stored.state import RESTORE
from ....schema.values import flatten, same
from ....targets.agents import AGENTS
from ....targets.declared import agents_of
from ....targets.runtime.bundling import BUNDLE_FILE, launcher_name
from ....targets.spec.agent import Agent
from ....targets.spec.machine import OperatingSystem
from ...engine.items import reconcile_views
from ...engine.nodes import NodeChange, find_node, node_at
from ...engine.observe import snapshot
from ...engine.outcome import with_results
from ...engine.plan import FileChange, Plan
from ...engine.reconcile import reconcile
from ...engine.rule_diff import is_rule
from ...engine.sites import Site, Sites
from ...kinds.servers.claims import RULE, Claim
from ...kinds.skills.views import View, view_folder
from ...runtime.gateway_files import with_gateway
from ...workspace.archive import Archive
from ...workspace.host import gateway_folder, real
from ...workspace.store import digest
from ...workspace.workspace import Workspace

SkillSources = Mapping[str, Collection[Path]]
"""By digest, the folders and files that were once seen to have it."""


@dataclass
class Restoration:
    plan: Plan
    unrestorable: list[Diagnostic] = field(default_factory=list[Diagnostic])
    failures: list[Diagnostic] = field(default_factory=list[Diagnostic])
    """Kept out of the plan, so that one broken file does not stop the others from being restored."""

    @property
    def writes(self) -> bool:
        return bool(self.plan.files or self.plan.nodes or self.plan.own_files)


def guarded(workspace: Workspace) -> Ownership:
    """What this machine applied, less what awaits a person and what a project's lock has since changed."""
    owns = workspace.record.owns
    if workspace.record.manifest != workspace.identity["manifest"]:
        return Ownership()
    shared = workspace.lock_section.owns if workspace.in_project else owns
    values = {(name, e.path): e.value for file in shared.files for name in file.paths for e in file.entries}
    nodes = {view.path: view.node for view in shared.views}

    def stands(file: OwnedFile, entry: OwnedEntry) -> bool:
        is_current = any(same(values.get((name, entry.path)), entry.value) for name in file.paths)
        return entry.value is not None and not entry.pasted and is_current

    files = (f.model_copy(update={"entries": tuple(e for e in f.entries if stands(f, e))}) for f in owns.files)
    views = tuple(view for view in owns.views if view.node is not None and view.node == nodes.get(view.path))
    return Ownership(files=tuple(file for file in files if file.entries), views=views)


def runtime_files(workspace: Workspace) -> list[Path]:
    """The bundle, and then the launcher if there is one."""
    served = workspace.record.served
    if served is None or workspace.record.manifest != workspace.identity["manifest"]:
        return []
    folder = gateway_folder(workspace.machine, workspace.manifest_path)
    return [folder / BUNDLE_FILE, *([folder / launcher_name(workspace.machine.os)] if served.launcher else [])]


def plan_restore(workspace: Workspace, only: Collection[Path], sources: SkillSources) -> Restoration:
    """For these paths, links unresolved. The plan leaves the lock and ownership as they are."""
    owns, places = guarded(workspace), workspace.places
    result = Restoration(Plan(RESTORE, workspace, (), workspace.record, workspace.lock_section))
    files = tuple(file for file in owns.files if any(places.path(name) in only for name in file.paths))
    views = tuple(view for view in owns.views if places.path(view.path) in only)
    narrowed = _owning(workspace, Ownership(files=files, views=views))
    changes, nodes = _files(narrowed, result), _nodes(narrowed, sources, result)
    # With a pulled lock in view, the transaction would remove the folders that only the lock names.
    local = _owning(workspace, workspace.record.owns)
    result.plan = Plan(RESTORE, local, changes, local.record, local.lock_section, nodes=nodes)
    if any(path in only for path in runtime_files(workspace)):
        result.plan = _with_runtime(result.plan)
    return result


def _owning(workspace: Workspace, owns: Ownership) -> Workspace:
    record = workspace.record.model_copy(update={"owns": owns})
    if not workspace.in_project:
        return replace(workspace, record=record)
    section = workspace.lock_section.model_copy(update={"owns": owns.public()})
    lock = Lock(manifests={**workspace.lock.manifests, workspace.manifest_path.name: section})
    return replace(workspace, record=record, lock=lock)


def _files(workspace: Workspace, result: Restoration) -> tuple[FileChange, ...]:
    sites = Sites(workspace, [])
    result.failures += sites.problems
    changes: list[FileChange] = []
    for site in sites.by_path.values():
        reader, system = _reader(site, workspace), None if workspace.in_project else workspace.machine.os
        site.claims = {path: _claim(entry, reader, system) for path, entry in site.owned.items()}
        try:
            reconciled = reconcile(site, snapshot(site.path, site.format), workspace.name, force=False, destroy=False)
            refuse_on_errors(each for each in reconciled.diagnostics if each.code != "conflict")
            result.unrestorable += [each for each in reconciled.diagnostics if each.code == "conflict"]
            edits = tuple(entry for entry in reconciled.change.entries if entry.edits())
            if edits:
                done, problems = with_results(workspace, [replace(reconciled.change, entries=edits)], undoing=False)
                refuse_on_errors(problems)
                changes += done
        except Refusal as refusal:
            result.failures += [each for each in refusal.diagnostics if each.severity == "error"]
    return tuple(changes)


def _claim(entry: OwnedEntry, reader: Agent, system: OperatingSystem | None) -> Claim:
    value = entry.value or {}
    return Claim(entry.path, {(RULE,): value[RULE]} if is_rule(entry) else flatten(value), reader, system)


def _reader(site: Site, workspace: Workspace) -> Agent:
    """Only the manifest knows a declared agent's dialect. While it does not say, any stands in, with no defaults."""
    agents = dict(AGENTS)
    if not agents.keys() >= set(site.agents):
        with suppress(Refusal):
            agents |= agents_of(load_manifest(workspace.manifest_path))
    known = next((agents[name] for name in site.agents if name in agents), None)
    return known or replace(next(iter(AGENTS.values())), implied={})


def _nodes(workspace: Workspace, sources: SkillSources, result: Restoration) -> tuple[NodeChange, ...]:
    views: list[View] = []
    for owned in workspace.owns.views:
        folder, _, name = owned.path.rpartition("/")
        try:
            path = view_folder(workspace, folder) / name
        except Refusal as refusal:
            result.failures += refusal.diagnostics
            continue
        if node_at(path) == owned.node:
            continue
        if (view := _as_applied(path, owned, sources)) is not None:
            views.append(view)
        else:
            message = "this skill has drifted, and no source holds what was applied, so it stays as it is"
            result.unrestorable.append(warning("no-source", message, "Run `agentform plan`.", Location(str(path))))
    paths = {view.path for view in views}
    found = reconcile_views(workspace, views, Archive.last_used(workspace), only=paths.__contains__)
    errors = [each for each in found.diagnostics if each.severity == "error"]
    result.failures += errors
    return () if errors else tuple(change for change in found.changes if change.writes)


def _as_applied(path: Path, owned: OwnedView, sources: SkillSources) -> View | None:
    if (node := owned.node) is None:
        return None
    if node.kind == "link":
        source = Path(os.path.normpath(path.parent / node.content))
        return View(path, owned.path, node, source, ()) if source.is_dir() else None
    for source in sources.get(node.content, ()):
        if (found := find_node(real(source))) is not None and found.node == node:
            return View(path, owned.path, node, source, (), found.tree)
    return None


def _with_runtime(plan: Plan) -> Plan:
    """An intact launcher stays, though this process might write another; and so does the admin marker."""
    if (served := plan.record.served) is None:
        return plan
    bundle, *launchers = runtime_files(plan.workspace)
    broken = [path for path in launchers if digest(read_bytes(path)) != served.launcher]
    full = with_gateway(plan, served.bundle, launched=bool(broken))
    own_files = tuple(file for file in full.own_files if file.path in (bundle, *broken))
    return replace(full, own_files=own_files, record=full.record if broken else plan.record)
