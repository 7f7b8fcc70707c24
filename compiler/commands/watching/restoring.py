"""Plans that put back what was last applied on this machine. They follow the local record, never the manifest."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, refuse_on_errors, warning
from ....schema.stored.format import read_bytes
from ....schema.stored.lock import Lock
from ....schema.stored.ownership import OwnedEntry, OwnedFile, OwnedView, Ownership
from ....schema.stored.state import RESTORE
from ....schema.values import flatten, same
from ....targets.runtime.bundling import BUNDLE_FILE, launcher_name
from ...engine.claims import Content, Copy, Desired, Doc, Entry, Item, Leaf, Link, Origin
from ...engine.clashes import last_key
from ...engine.compare import compare
from ...engine.items import item_folder
from ...engine.nodes import find_node, node_at
from ...engine.plan import FileChange, NodeChange, Plan
from ...engine.sites import observe
from ...kinds.registry import kind_named, terms_of
from ...runtime.gateway_files import with_gateway
from ...workspace.archive import Archive
from ...workspace.host import gateway_folder, real
from ...workspace.store import digest
from ...workspace.workspace import Workspace

Seen = Mapping[str, Mapping[Path, Content]]
"""What the manifest or its sources have had at some time: by digest, and by the place where it was wanted or found."""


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


def plan_restore(workspace: Workspace, only: Collection[Path], seen: Seen) -> Restoration:
    """For these paths, links unresolved. The plan leaves the lock and ownership as they are."""
    owns, places = guarded(workspace), workspace.places
    result = Restoration(Plan(RESTORE, workspace, (), workspace.record, workspace.lock_section))
    by_path: dict[Path, list[OwnedFile]] = {}
    for file in owns.files:
        if any(places.path(name) in only for name in file.paths):
            by_path.setdefault(real(places.path(file.paths[0])), []).append(file)
    views = tuple(view for view in owns.views if places.path(view.path) in only)
    changes: list[FileChange] = []
    nodes: list[NodeChange] = []
    for part in (*(Ownership(files=tuple(files)) for files in by_path.values()), Ownership(views=views)):
        try:
            plan = _restored(_owning(workspace, part), seen, result)
        except Refusal as refusal:
            result.failures += [each for each in refusal.diagnostics if each.severity == "error"]
            continue
        changes += (replace(f, entries=tuple(e for e in f.entries if e.edits())) for f in plan.files if f.writes)
        nodes += (node for node in plan.nodes if node.writes)
    # With a pulled lock in view, the transaction would remove the folders that only the lock names.
    local = _owning(workspace, workspace.record.owns)
    result.plan = Plan(RESTORE, local, tuple(changes), local.record, local.lock_section, nodes=tuple(nodes))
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


def _restored(workspace: Workspace, seen: Seen, result: Restoration) -> Plan:
    """What the workspace owns is what is wanted."""
    values = [claim for file in workspace.owns.files for claim in _claims(workspace, file)]
    items = [item for view in workspace.owns.views if (item := _drifted(workspace, view, seen, result))]
    docs = [doc for file in workspace.owns.files for doc in _docs(workspace, file)]
    desired = Desired(workspace.lock_section, Archive.last_used(workspace), docs, values, items)
    plan = compare(RESTORE, workspace, desired, observe(workspace, desired), terms_of, only=lambda _: False)
    result.unrestorable += [each for each in plan.diagnostics if each.code == "conflict"]
    refuse_on_errors(each for each in plan.diagnostics if each.code != "conflict")
    return plan


def _docs(workspace: Workspace, file: OwnedFile) -> list[Doc]:
    return [Doc(workspace.places.path(file.paths[0]), file.format, agent) for agent in file.agents or ("",)]


def _claims(workspace: Workspace, file: OwnedFile) -> Iterator[Entry | Leaf]:
    doc = _docs(workspace, file)[0]
    for entry in file.entries:
        kind = kind_named(file.kind_of(entry))
        origin = Origin(kind.terms, last_key(entry.path))
        if entry.is_leaf:
            yield Leaf(doc, entry.path, entry.applied, origin)
        else:
            yield Entry(doc, entry.path, flatten(entry.applied), origin, kind.sense(workspace, file.agents, entry.path))


def _drifted(workspace: Workspace, view: OwnedView, seen: Seen, result: Restoration) -> Item | None:
    """As it was applied, if it is no longer so and can be made again."""
    (folder, _, name), terms = view.path.rpartition("/"), terms_of(view.of_kind)
    try:
        path = item_folder(workspace, folder, terms.noun) / name
    except Refusal as refusal:
        result.failures += refusal.diagnostics
        return None
    if view.node is None or node_at(path) == view.node:
        return None
    if view.node.kind == "link":
        source = Path(os.path.normpath(path.parent / view.node.content))
        contents = [Link(view.node.content, source)] * source.exists()
    else:
        known = sorted(seen.get(view.node.content, {}).items(), key=lambda pair: pair[0] != path)
        contents = [each for _, each in known if not isinstance(each, Copy) or _still_holds(each)]
    if contents:
        return Item(path, contents[0], Origin(terms, name), shown=view.path, displaces=True)
    message = f"this {terms.noun} has drifted, and no source holds what was applied, so it stays as it is"
    result.unrestorable.append(warning("no-source", message, "Run `agentform plan`.", Location(str(path))))
    return None


def _still_holds(copy: Copy) -> bool:
    found = find_node(real(copy.source))
    if isinstance(copy.holds, str):
        return found is not None and found.node.content == copy.holds
    return found is not None and found.tree is not None and copy.holds.files.items() <= found.tree.files.items()


def _with_runtime(plan: Plan) -> Plan:
    """An intact launcher stays, though this process might write another; and so does the admin marker."""
    if (served := plan.record.served) is None:
        return plan
    bundle, *launchers = runtime_files(plan.workspace)
    broken = [path for path in launchers if digest(read_bytes(path)) != served.launcher]
    full = with_gateway(plan, served.bundle, launched=bool(broken))
    own_files = tuple(file for file in full.own_files if file.path in (bundle, *broken))
    return replace(full, own_files=own_files, record=full.record if broken else plan.record)
