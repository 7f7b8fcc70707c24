"""Desired, last applied and actual, for links, copies and generated files."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ...schema.files import read_file, to_text
from ...schema.stored.ownership import Node, OwnedView, stored_kind
from ..workspace.archive import Archive
from ..workspace.host import Places, real
from ..workspace.links import is_link_at, link_text
from ..workspace.trees import Tree
from ..workspace.workspace import Workspace
from .claims import Copy, Item, Terms, Text
from .nodes import Found, find_node, is_marked, is_only_ours, node_at
from .observe import write_obstacles
from .plan import Action, Cause, Forcing, NodeChange, action_between
from .sites import within_scope

UNDELIVERED = frozenset({"foreign-view", "tracked-view"})
_SHOWN_BYTES = 1024 * 1024


def item_folder(workspace: Workspace, name: str, noun: str) -> Path:
    """The real folder behind a stored name, if items may be written there."""
    folder = within_scope(workspace, workspace.places.path(name), "Make it a folder of the project.")
    if not (existing := next(place for place in (folder, *folder.parents) if place.exists())).is_dir():
        message = f"a file stands where a folder of {noun}s belongs"
        raise Refusal(error("unwritable-folder", message, "Move it out of the way.", Location(str(existing))))
    return folder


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


def is_as_made(path: Path, owned: OwnedView) -> bool:
    """What stands there is what agentform wrote. Only a copy can be edited, and only a link die, and still be ours."""
    if owned.node is None or owned.adopted:
        return False
    if is_link_at(path):
        return owned.node.kind == "link" and (link_text(path) == owned.node.content or not path.exists())
    return owned.node.kind == ("folder" if path.is_dir() else "file")


def node_obstacles(changes: Iterable[NodeChange]) -> list[Diagnostic]:
    places = (place for each in changes if each.writes for place in (each.path, each.leaves_to, each.arrives_from))
    folders = dict.fromkeys(place.parent for place in places if place is not None)
    return [problem for folder in folders for problem in write_obstacles(folder / ".agentform")]


class ItemChanges:
    def __init__(
        self, workspace: Workspace, archive: Archive, terms_of: Callable[[str], Terms], forcing: Forcing
    ) -> None:
        self.terms_of, self.forcing = terms_of, forcing
        self.workspace, self.archive, self.home = workspace, archive, Places(workspace.machine.home)
        self.held = held_by_neighbours(workspace)
        self.owed = {path: view for path, (_, view) in held_by_neighbours(workspace, removed=True).items()}
        self.changes: list[NodeChange] = []
        self.owned: list[OwnedView] = []
        self.diagnostics: list[Diagnostic] = []

    def reconcile(
        self,
        items: Sequence[Item],
        only: Callable[[Path], bool],
        kept: Callable[[OwnedView, Path], bool],
        destroy: bool,
    ) -> None:
        """`kept` says what stays with an agent that has left the manifest."""
        mine, wanted = self._mine(), {item.path for item in items}
        for item in items:
            self._converge(item, mine.get(item.path))
        for path, owned in mine.items():
            if path not in wanted and only(path):
                self._withdraw(path, owned, self.terms_of(owned.of_kind), destroy=destroy, is_kept=kept(owned, path))
        self.changes.sort(key=lambda change: (change.path.parent, change.path.name))
        self.owned.sort(key=lambda view: view.path)
        self.diagnostics += node_obstacles(self.changes)

    def _mine(self) -> dict[Path, OwnedView]:
        folder_of = cache(partial(item_folder, self.workspace))
        found: dict[Path, OwnedView] = {}
        for view in self.workspace.owns.views:
            folder, _, name = view.path.rpartition("/")
            try:
                found[folder_of(folder, self.terms_of(view.of_kind).noun) / name] = view
            except Refusal as refusal:
                self.diagnostics += refusal.diagnostics
        return found

    def _converge(self, item: Item, mine: OwnedView | None) -> None:
        holder, theirs = self.held.get(item.path, ("", None))
        terms = item.origin.terms
        if theirs is not None and theirs.node != item.node:
            message = (
                f"the manifests `{self.workspace.name}` and {holder} both put a {terms.noun} here, and differently"
            )
            self.diagnostics.append(error("unequal-claims", message, terms.apart, Location(str(item.path))))
            return
        basis = mine if mine is not None and mine.node is not None else theirs or mine or self.owed.get(item.path)
        last, adopted, archived = (basis.node, basis.adopted, basis.archived) if basis else (None, False, None)
        kind, generated = stored_kind(terms.kind, None), isinstance(item.content, Text)
        owned = OwnedView(
            path=item.shown, node=item.node, adopted=adopted, archived=archived, kind=kind, generated=generated
        )
        found = find_node(item.path)

        if found is not None and _matches(item, found):
            if mine is None or mine.node is None:
                change = NodeChange(item.path, item.shown, "adopt", "manifest", agents=item.agents, terms=terms)
                self.changes.append(change)
            self.owned.append(owned if last else owned.model_copy(update={"adopted": True}))
            return
        source = None if isinstance(item.content, Text) else item.content.source
        if found is not None and found.node.kind != "link" and source and real(item.path) == real(source):
            return  # The source itself has moved here.
        if found is not None and is_marked(item.path):  # Ours, though another machine may have made it.
            last, owned = _as_marked(found), owned.model_copy(update={"adopted": False})
        elif found is not None and not self._may_replace(item, found, basis):
            self.owned += [mine] if mine else []
            return

        before = found and found.node
        cause: Cause = "manifest" if before == last else "drift" if item.node == last else "both"
        change = _change(item, found, action_between(before, item.node), "unowned" if found and last is None else cause)
        is_original = last is None or (owned.adopted and found is not None and self._was_theirs(found))
        if found is not None and (is_original or (found.node.kind != "link" and not is_only_ours(found, last))):
            place = self.archive.place(item.path)
            change = replace(change, leaves_to=place)
            if is_original:
                owned = owned.model_copy(update={"archived": self.home.name(place)})
        self.changes.append(change)
        self.owned.append(owned.model_copy(update={"adopted": False}))

    def _may_replace(self, item: Item, found: Found, basis: OwnedView | None) -> bool:
        """If not, the plan is told why."""
        is_theirs = self._is_the_repositorys(item.path, basis, item.origin.terms)
        if _is_link_as_text(item, found):
            self.diagnostics.append(_link_as_text(item))
        elif is_theirs and item.displaces is not None and not _is_from_another_machine(item, found):
            self.diagnostics.append(_tracked(item))
        elif basis is not None and basis.node is not None and not is_theirs:
            return True
        elif item.displaces is False:
            self.diagnostics.append(_left_alone(item, found))
        elif self.forcing.covers(item.origin.resource) or (item.displaces and found.node.kind != "link"):
            return True
        else:
            self.diagnostics.append(_conflict(item, found))
            self.changes.append(_change(item, found, "conflict", "unowned"))
        return False

    def _is_the_repositorys(self, path: Path, owned: OwnedView | None, terms: Terms) -> bool:
        """Git tracks it, or the files that stow has linked into it, and agentform did not make it."""
        if is_marked(path) or (owned is not None and is_as_made(path, owned)):
            return False
        if owned and owned.node and owned.node.kind == "file" and node_at(path) == owned.node:
            return False  # A file has no mark, so one that another machine made was adopted here.
        tracking, main = self.workspace.tracking, terms.main_file
        return tracking.is_tracked(path) or bool(
            main and not is_link_at(path) and tracking.is_tracked(real(path / main))
        )

    def _was_theirs(self, found: Found) -> bool:
        """Whether something that was adopted is worth bringing back. A link such as we make is not."""
        return found.node.kind != "link" or not (self.workspace.in_project or os.path.isabs(found.node.content))

    def _withdraw(self, path: Path, mine: OwnedView, terms: Terms, *, destroy: bool, is_kept: bool) -> None:
        found = find_node(path)
        cause: Cause = "undo" if destroy else "manifest"
        archived, last = mine.archived, mine.node
        if found is not None and last is not None and is_marked(path):
            last, mine = _as_marked(found), mine if destroy else mine.model_copy(update={"adopted": False})
        # What has taken our view's place is someone else's; only a copy can be edited and still be ours.
        is_ours = found and last and (found.node == last or found.node.kind == last.kind != "link")
        is_ours = is_ours and not self._is_the_repositorys(path, mine, terms)
        if path in self.held or (found is not None and (is_kept or not is_ours or (destroy and mine.adopted))):
            if last is not None:
                self.changes.append(NodeChange(path, mine.path, "release", cause, terms=terms))
            return
        change = NodeChange(path, mine.path, "delete", cause, found and found.node, terms=terms)
        if found is not None and (found.node.kind != "link" or (mine.adopted and self._was_theirs(found))):
            is_stale_flat_file = found.node.kind == "file" and not destroy
            if mine.adopted or is_stale_flat_file or not is_only_ours(found, last):
                place = self.archive.place(path)
                change = replace(change, leaves_to=place, cause=cause if found.node == last else "both")
                archived = self.home.name(place) if mine.adopted else archived
        if destroy and archived is not None:
            change = self._bringing_back(change, self.home.path(archived))
        elif archived is not None:
            self.owned.append(OwnedView(path=mine.path, archived=archived, kind=mine.kind, generated=mine.generated))
        if change.before or change.after:
            self.changes.append(with_texts(change) if mine.generated else change)

    def _bringing_back(self, change: NodeChange, place: Path) -> NodeChange:
        if (original := node_at(place)) is None:
            self.diagnostics.append(missing_original(change.shown, place))
            return change
        return replace(change, action=action_between(change.before, original), after=original, arrives_from=place)


def missing_original(shown: str, place: Path) -> Diagnostic:
    message = f"what stood at {shown} was moved here, and is here no longer"
    return warning("archive-gone", message, "If you moved it, put it back by hand.", Location(str(place)))


def _change(item: Item, found: Found | None, action: Action, cause: Cause) -> NodeChange:
    before, terms = found and found.node, item.origin.terms
    change = NodeChange(item.path, item.shown, action, cause, before, item.node, item.agents, item.content, terms=terms)
    return with_texts(change) if isinstance(item.content, Text) else replace(change, differing=_differing(item, found))


def with_texts(change: NodeChange) -> NodeChange:
    """For the place of a generated file."""

    def text_at(path: Path | None, node: Node | None) -> str:
        with suppress(Refusal):  # It can be replaced without being shown.
            if path and node and node.kind == "file":
                return to_text(read_file(path, _SHOWN_BYTES) or b"", "replace")
        return ""

    new = change.content.text if isinstance(change.content, Text) else text_at(change.arrives_from, change.after)
    return replace(change, texts=(text_at(change.path, change.before), new))


def _tree(item: Item) -> Tree | None:
    return item.content.holds if isinstance(item.content, Copy) and isinstance(item.content.holds, Tree) else None


def _matches(item: Item, found: Found) -> bool:
    if found.node.kind == item.node.kind == "link" and found.node != item.node:
        # When stow unfolds a folder, it links to the link that we made there; replacing that would block stow.
        return node_at(item.path.parent / found.node.content) == item.node
    if isinstance(item.content, Text) and item.content.runnable and not os.access(item.path, os.X_OK):
        return False
    lacks_mark = (tree := _tree(item)) and tree.mark and found.tree and found.tree.mark != tree.mark
    return found.node == item.node and not _differing(item, found) and not lacks_mark


def _as_marked(found: Found) -> Node:
    """A marked view as it was made."""
    return Node(kind="folder", content=found.tree.mark) if found.tree and found.tree.mark else found.node


def _is_from_another_machine(item: Item, found: Found) -> bool:
    """A dead, absolute link to this source, as 0.1.0 left them in repositories."""
    if found.node.kind != "link" or not os.path.isabs(found.node.content) or item.path.exists():
        return False
    return not isinstance(item.content, Text) and Path(found.node.content).parts[-2:] == item.content.source.parts[-2:]


def _is_link_as_text(item: Item, found: Found) -> bool:
    """What git checks out for a link where `core.symlinks` is false: a file that holds the link's target."""
    if found.node.kind != "file" or isinstance(item.content, Text) or not item.content.source.is_dir():
        return False
    with item.path.open("rb") as file:
        text = file.read(4096).decode(errors="replace")
    return "\0" not in text and real(item.path.parent / text) == real(item.content.source)


def _link_as_text(item: Item) -> Diagnostic:
    message = "git checked this link out as a text file, since core.symlinks is false, so no agent can follow it"
    remedy = (
        f"Set `mode: copy` under `{item.origin.terms.kind}` and remove this file with `git rm`. "
        "Or turn on Developer Mode, and clone again with `git clone -c core.symlinks=true`."
    )
    return error("link-as-text", message, remedy, Location(str(item.path)))


def _differing(item: Item, found: Found | None) -> tuple[str, ...]:
    if (tree := _tree(item)) is None or found is None or found.tree is None:
        return ()
    names = {name for name, _ in tree.files.items() ^ found.tree.files.items()}
    return tuple(sorted(names | (tree.runnable ^ found.tree.runnable)))


def _tracked(item: Item) -> Diagnostic:
    noun = item.origin.terms.noun
    message = f"git tracks this and agentform did not make it, so it stays, and the manifest's {noun} is not put here"
    remedy = f"Remove it with `git rm -r`, or leave the {noun} out for {', '.join(item.agents) or 'this agent'}."
    return warning("tracked-view", message, remedy, Location(str(item.path)))


def _conflict(item: Item, found: Found) -> Diagnostic:
    origin, what = item.origin, _described(found, "" if item.path.exists() else "dead ")
    message = f"{what} stands where the {origin.terms.noun} `{origin.name or item.path.name}` belongs"
    remedy = "Remove it, or pass --force to replace it; `rollback` and `destroy` put it back."
    if found.node.kind != "link":
        remedy = origin.ways_out(next(iter(item.agents), ""))
    return error("conflict", message, remedy, Location(str(item.path)))


def _left_alone(item: Item, found: Found) -> Diagnostic:
    noun = item.origin.terms.noun
    message = f"this is {_described(found)} that agentform did not make, so it stays, and the {noun} is not put here"
    return warning("foreign-view", message, "Remove it if agentform should take over.", Location(str(item.path)))


def _described(found: Found, dead: str = "") -> str:
    return f"a {dead}link to {found.node.content}" if found.node.kind == "link" else f"a {found.node.kind}"
