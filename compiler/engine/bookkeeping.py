"""Plans that touch no agent's file: a change to the lock, perhaps with folders that move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error, suggestion
from ...schema.stored.lock import LockSection
from ..workspace.git.lock_file import merged
from ..workspace.git.lock_merge import Side
from ..workspace.host import Options, real
from ..workspace.workspace import Workspace, open_history
from .items import node_obstacles
from .nodes import node_at
from .observe import write_obstacles
from .plan import NodeChange, OwnFile, Plan

SETTLE = "lock --keep"


def plan_bookkeeping(
    workspace: Workspace, command: str, lock: LockSection, moves: Sequence[tuple[Path, Path]] = ()
) -> Plan:
    """It becomes a generation like any other, so it is all or nothing, and `rollback` undoes it."""
    nodes = tuple(
        NodeChange(path, workspace.places.name(path), "delete", "manifest", node_at(path), leaves_to=destination)
        for source, destination in moves
        for path in [real(source.parent) / source.name]
    )
    writes_lock = lock != workspace.lock_section or workspace.unmerged
    problems = node_obstacles(nodes) + (write_obstacles(workspace.lock_path) if writes_lock else [])
    record = workspace.record.model_copy(update={**workspace.identity, "owns": workspace.owns})
    return Plan(command, workspace, (), record, lock, tuple(problems), nodes=nodes)


def with_edit(plan: Plan, path: Path, before: bytes, after: bytes) -> Plan:
    """The edit of the manifest is in the same transaction, so that it and the lock change together."""
    if before == after:
        return plan
    file = OwnFile(path, before, after, None)
    return replace(plan, own_files=(file,), diagnostics=(*plan.diagnostics, *write_obstacles(path)))


def plan_settlement(options: Options, choices: Mapping[str, Side]) -> Plan:
    """Write a lock that git could not merge, with the chosen side of each clash."""
    workspace = open_history(options)
    if workspace.unmerged is None:
        remedy = "Leave out --keep."
        raise Refusal(error("no-clash", "the lock has no merge to settle", remedy, Location(str(workspace.lock_path))))
    names = {clash.name for clash in workspace.unmerged.clashes}
    if unknown := sorted(choices.keys() - {"", *names}):
        raise Refusal(
            error("no-clash", f"the two sides do not clash over `{unknown[0]}`", suggestion(unknown[0], names))
        )
    lock, unmerged = merged(workspace.unmerged.sides, choices)
    workspace = replace(workspace, lock=lock, unmerged=unmerged)
    return plan_bookkeeping(workspace, SETTLE, workspace.lock_section)
