"""Desired, last applied and actual, for the links, copies and flat files that show skills to agents."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ...schema.stored.ownership import Node, OwnedView
from ..kinds.skills.views import View, is_as_made, view_folder
from ..kinds.skills.walk import SKILL_FILE
from ..workspace.archive import Archive
from ..workspace.host import Places, real
from ..workspace.links import is_link_at
from ..workspace.workspace import Workspace
from .actions import Cause
from .marks import is_marked
from .nodes import Found, NodeChange, action_between, find_node, is_only_ours, node_at
from .observe import write_obstacles


@dataclass
class ViewChanges:
    changes: list[NodeChange] = field(default_factory=list[NodeChange])
    owned: list[OwnedView] = field(default_factory=list[OwnedView])
    diagnostics: list[Diagnostic] = field(default_factory=list[Diagnostic])


def reconcile_views(
    workspace: Workspace,
    views: Sequence[View],
    archive: Archive,
    *,
    destroy: bool = False,
    only: Callable[[Path], bool] = lambda _: True,
    overwrite: Callable[[str], bool] = lambda _: False,
) -> ViewChanges:
    """`overwrite` says, by a skill's name, whether a link that is someone else's may be replaced."""
    differ = _Differ(workspace, archive, overwrite)
    mine = differ.mine()
    for view in views:
        if only(view.path):
            differ.converge(view, mine.get(view.path))
    wanted = {view.path for view in views}
    for path, owned in mine.items():
        if path not in wanted and only(path):
            differ.withdraw(path, owned, destroy=destroy)
    result = differ.result
    result.changes.sort(key=lambda change: (change.path.parent, change.path.name))
    result.owned.sort(key=lambda view: view.path)
    result.diagnostics += node_obstacles(result.changes)
    return result


def held_by_neighbours(workspace: Workspace, *, removed: bool = False) -> dict[Path, tuple[str, OwnedView]]:
    """With `removed`, the places where they have no view any more, but still owe what stood there."""
    resolved = cache(real)
    return {
        resolved(path.parent) / path.name: (neighbour.label, view)
        for neighbour in workspace.neighbours
        for view in neighbour.owns.views
        if (view.node is None) == removed
        for path in [neighbour.places.path(view.path)]
    }


def node_obstacles(changes: Iterable[NodeChange]) -> list[Diagnostic]:
    places = (place for each in changes if each.writes for place in (each.path, each.leaves_to, each.arrives_from))
    folders = dict.fromkeys(place.parent for place in places if place is not None)
    return [problem for folder in folders for problem in write_obstacles(folder / ".agentform")]


class _Differ:
    def __init__(self, workspace: Workspace, archive: Archive, overwrite: Callable[[str], bool]) -> None:
        self.overwrite = overwrite
        self.workspace, self.archive, self.home = workspace, archive, Places(workspace.machine.home)
        self.held = held_by_neighbours(workspace)
        self.owed = {path: view for path, (_, view) in held_by_neighbours(workspace, removed=True).items()}
        self.result = ViewChanges()

    def mine(self) -> dict[Path, OwnedView]:
        folder_of = cache(partial(view_folder, self.workspace))
        found: dict[Path, OwnedView] = {}
        for view in self.workspace.owns.views:
            folder, _, name = view.path.rpartition("/")
            try:
                found[folder_of(folder) / name] = view
            except Refusal as refusal:
                self.result.diagnostics += refusal.diagnostics
        return found

    def converge(self, view: View, mine: OwnedView | None) -> None:
        holder, theirs = self.held.get(view.path, ("", None))
        if theirs is not None and theirs.node != view.node:
            message = f"the manifests `{self.workspace.name}` and {holder} both put a skill here, and differently"
            remedy = "Keep it in only one of them: remove it from the other, and apply that one first."
            self.result.diagnostics.append(error("unequal-claims", message, remedy, Location(str(view.path))))
            return
        basis = mine if mine is not None and mine.node is not None else theirs or mine or self.owed.get(view.path)
        last = basis and basis.node
        archived = basis and basis.archived
        owned = OwnedView(path=view.name, node=view.node, adopted=bool(basis and basis.adopted), archived=archived)
        found = find_node(view.path)

        if found is not None and _matches(view, found):
            if mine is None or mine.node is None:
                self.result.changes.append(NodeChange(view.path, view.name, "adopt", "manifest", agents=view.agents))
            self.result.owned.append(owned if last else owned.model_copy(update={"adopted": True}))
            return
        if found is not None and found.node.kind != "link" and real(view.path) == real(view.source):
            return  # The source itself has moved here.
        if found is not None and is_marked(view.path):  # Ours, though another machine may have made it.
            last, owned = _as_marked(found), owned.model_copy(update={"adopted": False})
        elif found is not None and not self._may_replace(view, found, basis):
            self.result.owned += [mine] if mine else []
            return

        before = found and found.node
        cause: Cause = "manifest" if before == last else "drift" if view.node == last else "both"
        change = NodeChange(
            view.path,
            view.name,
            action_between(before, view.node),
            "unowned" if found and last is None else cause,
            before,
            view.node,
            view.agents,
            view.source,
            view.tree,
            _differing(view, found),
        )
        is_original = last is None or (owned.adopted and found is not None and self._was_theirs(found))
        if found is not None and (is_original or (found.node.kind != "link" and not is_only_ours(found, last))):
            place = self.archive.place(view.path)
            change = replace(change, leaves_to=place)
            if is_original:
                owned = owned.model_copy(update={"archived": self.home.name(place)})
        self.result.changes.append(change)
        self.result.owned.append(owned.model_copy(update={"adopted": False}))

    def _may_replace(self, view: View, found: Found, basis: OwnedView | None) -> bool:
        """If not, the plan is told why."""
        is_theirs = self._is_the_repositorys(view.path, basis)
        if is_theirs and not _is_from_another_machine(view, found):
            self.result.diagnostics.append(_tracked(view))
        elif basis is not None and basis.node is not None and not is_theirs:
            return True
        elif view.node.kind == "file":
            self.result.diagnostics.append(_left_alone(view, found))
        elif found.node.kind != "link" or self.overwrite(view.path.name):
            return True
        else:
            self.result.diagnostics.append(_conflict(view, found))
            self.result.changes.append(
                NodeChange(view.path, view.name, "conflict", "unowned", found.node, view.node, view.agents, view.source)
            )
        return False

    def _is_the_repositorys(self, path: Path, owned: OwnedView | None) -> bool:
        """Git tracks it, or the files that stow has linked into it, and agentform did not make it."""
        if is_marked(path) or (owned is not None and is_as_made(path, owned)):
            return False
        tracking = self.workspace.tracking
        return tracking.is_tracked(path) or (not is_link_at(path) and tracking.is_tracked(real(path / SKILL_FILE)))

    def _was_theirs(self, found: Found) -> bool:
        """Whether something that was adopted is worth bringing back. A link such as we make is not."""
        return found.node.kind != "link" or not (self.workspace.in_project or os.path.isabs(found.node.content))

    def withdraw(self, path: Path, mine: OwnedView, *, destroy: bool) -> None:
        found = find_node(path)
        cause: Cause = "undo" if destroy else "manifest"
        archived, last = mine.archived, mine.node
        if found is not None and last is not None and is_marked(path):
            last, mine = _as_marked(found), mine if destroy else mine.model_copy(update={"adopted": False})
        # What has taken our view's place is someone else's; only a copy can be edited and still be ours.
        is_ours = found and last and (found.node == last or found.node.kind == last.kind != "link")
        is_ours = is_ours and not self._is_the_repositorys(path, mine)
        if path in self.held or (found is not None and (not is_ours or (destroy and mine.adopted))):
            if last is not None:
                self.result.changes.append(NodeChange(path, mine.path, "release", cause))
            return
        change = NodeChange(path, mine.path, "delete", cause, found and found.node)
        if found is not None and (found.node.kind != "link" or (mine.adopted and self._was_theirs(found))):
            is_stale_flat_file = found.node.kind == "file" and not destroy
            if mine.adopted or is_stale_flat_file or not is_only_ours(found, last):
                place = self.archive.place(path)
                change = replace(change, leaves_to=place, cause=cause if found.node == last else "both")
                archived = self.home.name(place) if mine.adopted else archived
        if destroy and archived is not None:
            change = self._bringing_back(change, self.home.path(archived))
        elif archived is not None:
            self.result.owned.append(OwnedView(path=mine.path, archived=archived))
        if change.before or change.after:
            self.result.changes.append(change)

    def _bringing_back(self, change: NodeChange, place: Path) -> NodeChange:
        if (original := node_at(place)) is None:
            self.result.diagnostics.append(missing_original(change.shown, place))
            return change
        return replace(change, action=action_between(change.before, original), after=original, arrives_from=place)


def missing_original(shown: str, place: Path) -> Diagnostic:
    message = f"what stood at {shown} was moved here, and is here no longer"
    return warning("archive-gone", message, "If you moved it, put it back by hand.", Location(str(place)))


def _matches(view: View, found: Found) -> bool:
    if found.node.kind == view.node.kind == "link" and found.node != view.node:
        # When stow unfolds a folder, it links to the link that we made there; replacing that would block stow.
        return node_at(view.path.parent / found.node.content) == view.node
    lacks_mark = view.tree and view.tree.mark and found.tree and found.tree.mark != view.tree.mark
    return found.node == view.node and not _differing(view, found) and not lacks_mark


def _as_marked(found: Found) -> Node:
    """A marked view as it was made."""
    return Node(kind="folder", content=found.tree.mark) if found.tree and found.tree.mark else found.node


def _is_from_another_machine(view: View, found: Found) -> bool:
    """A dead, absolute link to this skill's folder, as 0.1.0 left them in repositories."""
    if found.node.kind != "link" or not os.path.isabs(found.node.content) or view.path.exists():
        return False
    return Path(found.node.content).parts[-2:] == view.source.parts[-2:]


def _differing(view: View, found: Found | None) -> tuple[str, ...]:
    if view.tree is None or found is None or found.tree is None:
        return ()
    names = {name for name, _ in view.tree.files.items() ^ found.tree.files.items()}
    return tuple(sorted(names | (view.tree.runnable ^ found.tree.runnable)))


def _tracked(view: View) -> Diagnostic:
    message = "git tracks this and agentform did not make it, so it stays, and the manifest's skill is not put here"
    remedy = f"Remove it with `git rm -r`, or leave the skill out for {', '.join(view.agents) or 'this agent'}."
    return warning("tracked-view", message, remedy, Location(str(view.path)))


def _conflict(view: View, found: Found) -> Diagnostic:
    dead = "" if view.path.exists() else "dead "
    message = f"a {dead}link to {found.node.content} stands where the skill `{view.path.name}` belongs"
    remedy = "Remove it, or pass --force to replace it; `rollback` and `destroy` put it back."
    return error("conflict", message, remedy, Location(str(view.path)))


def _left_alone(view: View, found: Found) -> Diagnostic:
    what = f"a link to {found.node.content}" if found.node.kind == "link" else f"a {found.node.kind}"
    message = f"this is {what} that agentform did not make, so it stays, and the skill is not put here"
    return warning("foreign-view", message, "Remove it if agentform should take over.", Location(os.fspath(view.path)))
