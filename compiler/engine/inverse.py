"""A generation's inverse: edits and moves that take it back, so that whatever was written since stays."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors
from ...schema.stored.ownership import OwnedEntry, Spelled, inferred_kind
from ...schema.stored.state import Generation, Step, Write
from ...schema.values import ABSENT, KeyPath, Value, flatten, is_map, lookup, same
from ...targets.formats.edits import Prune
from ..workspace.archive import Archive
from ..workspace.host import Places
from ..workspace.workspace import Workspace
from .claims import Terms
from .compare import with_results
from .diff import blocked_at
from .items import held_by_neighbours, missing_original, node_obstacles, with_texts
from .nodes import find_node, is_only_ours, node_at
from .observe import Snapshot, snapshot
from .plan import Action, EntryChange, FieldChange, FileChange, NodeChange, Plan, Watched, action_between
from .reconcile import unequal_claims
from .sites import Site, Sites


def plan_inverse(
    workspace: Workspace, generation: Generation, terms_of: Callable[[str], Terms], *, force: bool
) -> Plan:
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
        checked = (
            _checked(workspace, site, e, earlier.get(e.path, []), change.before, terms_of) for e in change.entries
        )
        entries = tuple(replace(e, action="update") if force and e.action == "conflict" else e for e in checked)
        diagnostics += [_conflict(entry, change.before) for entry in entries if entry.action == "conflict"]
        disposable = change.disposable and not site.linked
        changes.append(replace(change, shown=site.names[0], entries=entries, disposable=disposable))
    files, problems = with_results(workspace, changes, undoing=True)
    nodes, remarks = _inverse_nodes(workspace, generation, terms_of)
    return Plan(
        "rollback",
        workspace,
        files,
        previous,
        workspace.lock_section.reverting(generation.previous_lock, generation.lock),
        (*diagnostics, *problems, *remarks),
        undoes=generation.number,
        undone_command=generation.command,
        nodes=tuple(nodes),
        vacated=Archive.last_used(workspace).vacated_by(each.arrives_from or each.path for each in nodes),
    )


def _inverse_nodes(
    workspace: Workspace, generation: Generation, terms_of: Callable[[str], Terms]
) -> tuple[list[NodeChange], list[Diagnostic]]:
    views = (*generation.previous.owns.views, *workspace.owns.views)
    kinds, generated = {view.path: view.of_kind for view in views}, {view.path for view in views if view.generated}
    home, archive = Places(workspace.machine.home), Archive.last_used(workspace)
    held = held_by_neighbours(workspace)
    changes: list[NodeChange] = []
    diagnostics: list[Diagnostic] = []
    for swap in generation.swaps:
        path, terms = home.path(swap.path), terms_of(kinds.get(swap.shown) or inferred_kind(None))
        found = find_node(path)
        now = found and found.node
        if path in held:
            if swap.before is not None and swap.before.kind == "link":
                message = f"{held[path][0]} has come to share this {terms.noun}, so it cannot go back"
                diagnostics.append(error("unequal-claims", message, "Remove it there first.", Location(str(path))))
            changes.append(NodeChange(path, swap.shown, "release", "undo", terms=terms))
            continue
        wanted, waiting = swap.before, swap.left_to and home.path(swap.left_to)
        if waiting and node_at(waiting) is None:
            diagnostics.append(missing_original(swap.shown, waiting))
            wanted = waiting = None
        is_foreign = (
            now is not None
            and now != swap.after
            and (now.kind == "link" or swap.after is None or now.kind != swap.after.kind)
        )
        if (now == wanted and not waiting) or (is_foreign and wanted is None):
            continue
        cause = "undo" if now == swap.after else "drift"
        change = NodeChange(path, swap.shown, action_between(now, wanted), cause, now, wanted, swap.agents, terms=terms)
        if found is not None and found.node.kind != "link":
            came_from = swap.came_from and home.path(swap.came_from)
            if came_from and not is_foreign and node_at(came_from) is None:
                change = replace(change, leaves_to=came_from)
            elif came_from or not is_only_ours(found, swap.after):
                change = replace(change, leaves_to=archive.place(path))
        change = replace(change, arrives_from=waiting or None)
        changes.append(with_texts(change) if swap.shown in generated else change)
    return changes, diagnostics + node_obstacles(changes)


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
    workspace: Workspace,
    site: Site,
    entry: EntryChange,
    earlier: list[OwnedEntry],
    now: Snapshot,
    terms_of: Callable[[str], Terms],
) -> EntryChange:
    mine = [*earlier, *filter(None, [site.owned.get(entry.path)])]
    terms = terms_of(site.kind_of(mine[-1]) if mine else inferred_kind(site.format))
    if entry.path in site.held:
        holder, theirs = site.held[entry.path]
        if any(owned.value is not None and not same(owned.applied, theirs.applied) for owned in earlier):
            raise Refusal(unequal_claims(workspace.name, holder, entry.path, now, terms))
        entry = EntryChange(entry.path, "release", "undo")
    ours = tuple(owned.applied for owned in mine)
    return replace(entry, ours=ours, terms=terms, is_leaf=any(owned.is_leaf for owned in mine))


def _conflict(entry: EntryChange, now: Snapshot) -> Diagnostic:
    message = f"rolling back would restore `{entry.path[-1]}`, but another entry of that name has been written since"
    return error("conflict", message, "Rename that entry, or pass --force to overwrite it.", now.locate(entry.path))
