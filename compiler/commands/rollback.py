"""Undoing a generation with inverse edits, so that whatever was written since stays."""

from dataclasses import replace
from itertools import groupby

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ...schema.stored.format import read_bytes
from ...schema.stored.lock import LOCK_NAME
from ...schema.stored.ownership import OwnedEntry, Spelled
from ...schema.stored.state import Generation, Step, Write
from ...schema.values import ABSENT, KeyPath, Value, flatten, is_map, lookup, same
from ...targets.formats.edits import Prune
from ...targets.runtime.bundling import LAUNCHERS
from ..engine.actions import Action
from ..engine.bookkeeping import SETTLE
from ..engine.diff import blocked_at
from ..engine.inverse import inverse_nodes
from ..engine.observe import Snapshot, snapshot
from ..engine.outcome import with_results
from ..engine.plan import EntryChange, FieldChange, FileChange, OwnFile, Plan, Watched
from ..engine.reconcile import unequal_claims
from ..engine.sites import Site, Sites
from ..runtime.gateway_files import with_gateway
from ..workspace.archive import Archive
from ..workspace.host import Options, Places, real
from ..workspace.store import digest, read_backup, read_generation
from ..workspace.workspace import Workspace, open_history
from .moving import dead_ends


def plan_rollback(options: Options, *, force: bool = False) -> Plan:
    workspace = open_history(options)
    generation = _last_generation(workspace)
    workspace = replace(workspace, in_project=generation.scope == "project")
    sites = Sites(workspace, [], generation.writes)
    refuse_on_errors(sites.problems)
    previous = generation.previous.model_copy(update={**workspace.identity, "serial": workspace.record.serial})
    earlier: dict[KeyPath, list[OwnedEntry]] = {}
    for entry in (entry for file in previous.owns.files for entry in file.entries):
        earlier.setdefault(entry.path, []).append(entry)

    changes: list[FileChange] = []
    diagnostics = workspace.notices()
    for write, site in sites.written:
        change = inverse(write, snapshot(site.path, site.format))
        entries = tuple(
            _checked(workspace, site, e, earlier.get(e.path, []), change.before, force) for e in change.entries
        )
        diagnostics += [_conflict(entry, change.before) for entry in entries if entry.action == "conflict"]
        changes.append(
            replace(change, shown=site.names[0], entries=entries, disposable=change.disposable and not site.linked)
        )
    files, problems = with_results(workspace, changes, undoing=True)
    nodes, remarks = inverse_nodes(workspace, generation)
    plan = Plan(
        "rollback",
        workspace,
        files,
        previous,
        workspace.lock_section.reverting(generation.previous_lock, generation.lock),
        (*diagnostics, *problems, *remarks),
        undoes=generation.number,
        undone_command=generation.command,
        nodes=tuple(nodes),
        vacated=Archive.last_used(workspace).vacated_by(nodes),
    )
    served = previous.served
    if served is not None and generation.previous.manifest != previous.manifest and served.launcher is not None:
        message = f"generation {generation.number} was applied before this manifest moved here"
        raise Refusal(error("no-history", message, "Restore the older manifest, and apply it."))
    refuse_on_errors(dead := dead_ends(plan, generation))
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


def inverse(write: Write, now: Snapshot) -> FileChange:
    """The changes that take a write back. A value that someone has changed since is marked as drift."""
    entries = [
        entry
        for path, steps in groupby(write.steps, key=lambda step: step.path[: step.depth])
        if (entry := _inverse_entry(path, list(steps), lookup(now.document.value, path))) is not None
    ]
    return FileChange(
        shown=write.path,
        agents=write.agents,
        before=now,
        entries=tuple(entries),
        watched=Watched.of((step.path[: step.depth], step.path[step.depth :]) for step in write.steps),
        prunes=tuple(Prune(spot.path, spot.spelling) for spot in write.containers),
        disposable=write.before is None,
        mode=write.mode,
    )


def _inverse_entry(path: KeyPath, steps: list[Step], actual: Value) -> EntryChange | None:
    fields: list[FieldChange] = []
    for step in steps:
        field = step.path[step.depth :]
        now, was = lookup(actual, field), _value(step.before)
        # A field whose entry has gone since, or whose map has become something else, has no place to return to.
        if not same(now, was) and (not field or (is_map(actual) and blocked_at(actual, field) is None)):
            cause = "undo" if _still_holds(now, _value(step.after)) else "drift"
            fields.append(FieldChange(field, now, was, cause, step.before.spelling if step.before else None))
    if not fields:
        return None
    gone = fields[0].after is ABSENT and not fields[0].field
    action: Action = "create" if actual is ABSENT else "delete" if gone else "update"
    if actual is not ABSENT and steps[0].after is None and not fields[0].field:
        action = "conflict"
    return EntryChange(path, action, "drift" if any(f.cause == "drift" for f in fields) else "undo", tuple(fields))


def _value(spelled: Spelled | None) -> Value:
    return ABSENT if spelled is None else spelled.value


def _still_holds(now: Value, written: Value) -> bool:
    """Keys added to what we wrote are no change to it."""
    if is_map(now) and is_map(written):
        return all(same(lookup(now, field), value) for field, value in flatten(written).items())
    return same(now, written)


def _checked(
    workspace: Workspace, site: Site, entry: EntryChange, earlier: list[OwnedEntry], now: Snapshot, force: bool
) -> EntryChange:
    if entry.path in site.held:
        if any(owned.value is not None for owned in earlier):
            raise Refusal(unequal_claims(workspace.name, site.held[entry.path][0], entry.path, now))
        return EntryChange(entry.path, "release", "undo")
    mine = [*earlier, *filter(None, [site.owned.get(entry.path)])]
    action = "update" if entry.action == "conflict" and force else entry.action
    return replace(entry, action=action, ours=tuple(owned.value for owned in mine))


def _conflict(entry: EntryChange, now: Snapshot) -> Diagnostic:
    message = f"rolling back would restore `{entry.path[-1]}`, but another entry of that name has been written since"
    return error("conflict", message, "Rename that entry, or pass --force to overwrite it.", now.locate(entry.path))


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
