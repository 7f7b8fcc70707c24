"""Giving up a server: it leaves the manifest and our records, and its entries stay in the agents' files."""

from dataclasses import replace

from ....schema.diagnostics import Refusal, error
from ....schema.loading.loader import ManifestSource
from ....schema.secrets import quoted_name
from ....schema.stored.ownership import OwnedEntry, OwnedFile, Ownership
from ....schema.values import ABSENT, KeyPath, is_list, lookup
from ...editing.manifest_text import ManifestText
from ...engine.bookkeeping import plan_bookkeeping, with_edit
from ...engine.claims import Leaf
from ...engine.plan import Plan
from ...importing.search import with_sections
from ...kinds.servers.entries import SERVER
from ...kinds.servers.resolve import Resolution, resolve
from ...workspace.host import Options
from ...workspace.workspace import Workspace, choose_profile, open_manifest


def plan_forget(options: Options, name: str, edited: ManifestText) -> Plan:
    """The manifest is one of the plan's files: were only it changed, the next apply would remove the entries."""
    source, workspace = open_manifest(options)
    profile = choose_profile(source, None, workspace.record.profile)
    desired = resolve(source, workspace.machine, profile, layout=workspace.layout)
    _refuse_runtime(workspace, desired, name)
    rest = {key: server for key, server in source.manifest.servers.items() if key != name}
    # A denial must stay with the server that it restricts.
    others = resolve(with_sections(source, servers=rest), workspace.machine, profile, layout=workspace.layout)
    rules = _rules(desired) - _rules(others)

    def goes(file: OwnedFile, entry: OwnedEntry) -> bool:
        return file.kind_of(entry) == SERVER.kind and (entry.path in rules if entry.is_leaf else entry.path[-1] == name)

    owns = workspace.owns
    kept = (_keeping(file, [entry for entry in file.entries if not goes(file, entry)]) for file in owns.files)
    files = tuple(file for file in kept if file.entries)
    names = [*(path for file in files for path in file.paths), *(view.path for view in owns.views if view.node)]
    folders = tuple(folder for folder in owns.folders if any(path.startswith(f"{folder}/") for path in names))
    left = owns.model_copy(update={"files": files, "folders": folders})
    lock = workspace.lock_section.model_copy(update={"owns": left.public() if workspace.in_project else Ownership()})
    plan = plan_bookkeeping(workspace, "server forget", lock)
    plan = replace(plan, record=plan.record.model_copy(update={"owns": left}))
    return with_edit(plan, edited.path, edited.original, edited.encode())


def refuse_declared_elsewhere(source: ManifestSource, name: str) -> None:
    """The next apply would take its entries over again."""
    for layer in source.layers:
        if layer.role != "manifest" and lookup(layer.data, ("servers", name)) not in (ABSENT, None):
            message = f"{quoted_name(name)} is declared in this file, which `server forget` does not edit"
            remedy = "Move its settings into the manifest itself first."
            raise Refusal(error("declared-elsewhere", message, remedy, layer.locate(("servers", name), on_key=True)))


def _refuse_runtime(workspace: Workspace, desired: Resolution, name: str) -> None:
    served = workspace.record.served
    servers = lookup(served and served.bundle, ("servers",))
    needs_it = is_list(servers) and any(each.get("name") == name and each.get("routes") for each in servers)
    if workspace.in_project and workspace.owns:  # Someone else may have applied it.
        needs_it |= any(each.server.name == name and each.route != "direct" for each in desired.routed)
    if needs_it:
        message = f"agents reach {quoted_name(name)} through agentform, so it would not work on its own"
        remedy = "Give it `route: direct` and apply first, or remove it with `agentform server remove`."
        raise Refusal(error("needs-runtime", message, remedy))


def _rules(desired: Resolution) -> set[KeyPath]:
    return {claim.path for target in desired.targets for claim in target.claims if isinstance(claim, Leaf)}


def _keeping(file: OwnedFile, entries: list[OwnedEntry]) -> OwnedFile:
    live = [entry.path for entry in entries if entry.value is not None]
    containers = tuple(
        spot for spot in file.containers if any(path[: len(spot.path)] == spot.path[: len(path)] for path in live)
    )
    created = file.created and bool(live)
    return file.model_copy(update={"entries": tuple(entries), "containers": containers, "created": created})
