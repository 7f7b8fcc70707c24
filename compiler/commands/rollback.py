"""Undoing a generation with inverse edits, so that whatever was written since stays."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ...schema.stored.format import read_bytes
from ...schema.stored.lock import LOCK_NAME
from ...schema.stored.state import Generation
from ...targets.runtime.bundling import LAUNCHERS
from ..engine.bookkeeping import SETTLE
from ..engine.inverse import plan_inverse
from ..engine.plan import NodeChange, OwnFile, Plan
from ..kinds.registry import terms_of
from ..report.masking import strings
from ..runtime.gateway_files import with_gateway
from ..workspace.host import Options, Places, real
from ..workspace.store import digest, read_backup, read_generation
from ..workspace.workspace import Workspace, open_history


def plan_rollback(options: Options, *, force: bool = False) -> Plan:
    workspace = open_history(options)
    generation = _last_generation(workspace)
    workspace = replace(workspace, in_project=generation.scope == "project")
    plan = plan_inverse(workspace, generation, terms_of, force=force)
    previous = plan.record
    served = previous.served
    if served is not None and generation.previous.manifest != previous.manifest and served.launcher is not None:
        message = f"generation {generation.number} was applied before this manifest moved here"
        raise Refusal(error("no-history", message, "Restore the older manifest, and apply it."))
    refuse_on_errors(dead := _dead_ends(plan, generation))
    plan = with_gateway(plan, served and served.bundle, launched=bool(served and served.launcher))
    whole, said = _whole_files(workspace, generation, force)
    made = (Places(workspace.machine.home).path(name) for name in generation.folders if whole)
    return replace(
        plan,
        own_files=(*plan.own_files, *whole),
        vacated=(*plan.vacated, *made),
        diagnostics=(*plan.diagnostics, *dead, *said, *_rows_that_stay(plan, generation)),
    )


def _whole_files(workspace: Workspace, generation: Generation, force: bool) -> tuple[list[OwnFile], list[Diagnostic]]:
    """The manifest and the sources that the command wrote. Left as they are, the next apply would act on half of it."""
    home, store = Places(workspace.machine.home), workspace.store
    # The lock goes back row by row, unless all that the command did was to choose between a merge's sides.
    chose = generation.command == SETTLE
    ours = (real(store.root), real(workspace.machine.home / LAUNCHERS))
    backups = store.generation_folder(workspace.owner, generation.number)
    files: list[OwnFile] = []
    said: list[Diagnostic] = []
    for write in generation.writes:
        path = home.path(write.path)
        is_lock = path.name == LOCK_NAME or real(path) == real(workspace.lock_path)
        if write.format or any(map(real(path).is_relative_to, ours)) or (is_lock and not chose):
            continue
        if digest(now := read_bytes(path)) == write.before:
            continue
        was = read_backup(backups, write.before) if write.before else None
        command, place = f"`{generation.command}`", Location(str(path))
        if write.before and was is None:
            message = f"{command} edited this file, and its backup is no longer kept"
            said.append(error("no-history", message, "Undo that edit with git, or by hand, and apply.", place))
        elif digest(now) != write.after and generation.command == "import":
            # Without its ownership, a manifest that has grown since removes nothing, so it can stay.
            message = "this has changed since the import, so the manifest and its sources keep what was imported"
            return [], [warning("edited-since", message, "Take that out, or the next apply adopts it again.", place)]
        elif digest(now) != write.after and not force:
            message = f"{command} wrote this file and it has changed since, so rolling back would lose those changes"
            remedy = "Edit it and apply instead. Or pass --force; the new generation then keeps a backup of it."
            said.append(error("edited-since", message, remedy, place))
        elif is_lock:
            remedy = "`agentform plan` names the clashes."
            said.append(warning("lock-unmerged", "the lock goes back to how the merge left it", remedy, place))
        elif real(path) == workspace.manifest_path:
            message = f"the manifest goes back to before {command}" if was else f"the manifest goes: {command} made it"
            said.append(warning("manifest-undone", message, f"To redo it, run {command} again.", place))
        files.append(OwnFile(path, now, was, write.mode))
    return files, said


def _rows_that_stay(plan: Plan, generation: Generation) -> list[Diagnostic]:
    remedy, place = "Look at it with `git diff`.", Location(str(plan.workspace.lock_path))
    return [
        warning("lock-moved", f"`{key}` under `{table}` has changed again since, and stays as it is", remedy, place)
        for table, key, old, new in generation.previous_lock.differences(generation.lock)
        if getattr(plan.workspace.lock_section, table).get(key) not in (old, new)
    ]


def _last_generation(workspace: Workspace) -> Generation:
    def refuse(problem: Diagnostic) -> Refusal:
        return Refusal(*workspace.notices(), problem)

    if (head := workspace.record.head) is None:
        remedy = "`agentform history` lists what was applied on this machine."
        raise refuse(error("no-history", "there is nothing to roll back", remedy))
    generation = read_generation(workspace.store.generation_folder(workspace.owner, head))
    if generation is None:
        remedy = "Restore an older manifest and apply it, or run `agentform destroy`."
        raise refuse(error("no-history", f"generation {head} is no longer kept", remedy))
    if workspace.in_project and workspace.record.manifest != workspace.identity["manifest"]:
        message = f"generation {head} was applied before this project moved here"
        raise refuse(error("no-history", message, "Go back with git, or run `agentform destroy`."))
    if generation.lock.owns != workspace.lock_section.owns:
        message = f"the lock has changed since generation {head}, perhaps through git"
        remedy = "Go back with git, or edit the manifest and apply it."
        raise refuse(error("lock-moved", message, remedy, Location(str(workspace.lock_path))))
    return generation


def _dead_ends(plan: Plan, generation: Generation) -> list[Diagnostic]:
    """Links and values that name the manifest's folder as it was before a move."""
    former = real(Places(plan.workspace.machine.home).path(generation.previous.manifest))
    ours = {view.node.content for view in plan.record.owns.views if view.node and view.node.kind == "link"}
    links = [node for node in plan.nodes if _is_our_dead_link(node, ours)]
    if former == plan.workspace.manifest_path:
        remedy = "Put the {}'s folder back, or run `agentform apply`."
        message = "this link comes back, but what it points to is gone"
        return [
            warning("broken-link", message, remedy.format(node.terms and node.terms.noun), Location(str(node.path)))
            for node in links
        ]
    gone = next((folder for folder in reversed(former.parents) if not folder.exists()), None)
    places = [*(node.shown for node in links), *(_naming(plan, generation, gone) if gone else ())]
    if not places:
        return []
    message = (
        f"generation {generation.number} was applied before this manifest moved here from "
        f"{generation.previous.manifest}, and {places[0]} would lead there again"
    )
    return [error("no-history", message, "Restore the older manifest with git, and apply it.")]


def _is_our_dead_link(node: NodeChange, ours: set[str]) -> bool:
    """The user's own link goes back as it was, dead or not."""
    if node.after is None or node.after.kind != "link" or node.after.content not in ours:
        return False
    return not os.path.exists(real(node.path.parent / node.after.content))


def _naming(plan: Plan, generation: Generation, gone: Path) -> Iterator[str]:
    def names_it(value: object) -> bool:
        return any(f"{gone}/" in f"{text}/" or f"{gone}\\" in text for text in strings(value))

    home = Places(plan.workspace.machine.home)
    written = (each.path for each in (*generation.writes, *generation.swaps))
    # The lock alone follows the manifest.
    yield from (name for name in written if home.path(name).is_relative_to(gone) and not name.endswith(".lock"))
    for file in plan.files:
        if any(names_it(field.after) for entry in file.entries for field in entry.fields):
            yield file.shown
    if generation.previous.served and names_it(generation.previous.served.bundle.get("servers")):
        yield "a server"
