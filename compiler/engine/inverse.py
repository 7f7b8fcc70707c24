"""Taking back a generation's links, copies and moves."""

from dataclasses import replace

from ...schema.diagnostics import Diagnostic, Location, error
from ...schema.stored.state import Generation
from ..workspace.archive import Archive
from ..workspace.host import Places
from ..workspace.workspace import Workspace
from .items import held_by_neighbours, missing_original, node_obstacles
from .nodes import NodeChange, action_between, find_node, is_only_ours, node_at


def inverse_nodes(workspace: Workspace, generation: Generation) -> tuple[list[NodeChange], list[Diagnostic]]:
    home, archive = Places(workspace.machine.home), Archive.last_used(workspace)
    held = held_by_neighbours(workspace)
    changes: list[NodeChange] = []
    diagnostics: list[Diagnostic] = []
    for swap in generation.swaps:
        path = home.path(swap.path)
        found = find_node(path)
        now = found and found.node
        if path in held:
            if swap.before is not None and swap.before.kind == "link":
                message = f"{held[path][0]} has come to share this skill, so it cannot go back"
                diagnostics.append(error("unequal-claims", message, "Remove it there first.", Location(str(path))))
            changes.append(NodeChange(path, swap.shown, "release", "undo"))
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
        change = NodeChange(path, swap.shown, action_between(now, wanted), cause, now, wanted, swap.agents)
        if found is not None and found.node.kind != "link":
            came_from = swap.came_from and home.path(swap.came_from)
            if came_from and not is_foreign and node_at(came_from) is None:
                change = replace(change, leaves_to=came_from)
            elif came_from or not is_only_ours(found, swap.after):
                change = replace(change, leaves_to=archive.place(path))
        changes.append(replace(change, arrives_from=waiting or None))
    return changes, diagnostics + node_obstacles(changes)
