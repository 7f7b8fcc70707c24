"""What stands at a path (a link, a folder or a file), and changes that replace it whole."""

import stat
from pathlib import Path

from ...schema.diagnostics import Refusal
from ...schema.frozen import frozen
from ...schema.stored.ownership import Node
from ..workspace.links import is_link, link_text
from ..workspace.trees import Tree, file_digest, read_tree
from .actions import EDITING, Action, Cause

_UNKNOWN = "unreadable"


@frozen
class Found:
    node: Node
    tree: Tree | None = None


@frozen
class NodeChange:
    path: Path
    """With the links in its folder resolved."""
    shown: str
    action: Action
    cause: Cause
    before: Node | None = None
    after: Node | None = None
    agents: tuple[str, ...] = ()
    source: Path | None = None
    """What a new copy is made from, or a new link leads to."""
    tree: Tree | None = None
    """The source's files, for a copied folder."""
    differing: tuple[str, ...] = ()
    """The files in which a copy differs from its source."""
    leaves_to: Path | None = None
    """Where the old folder or file moves for good. Without it, ours is kept only for as long as the generation."""
    arrives_from: Path | None = None
    """Where the new one waits, if it is moved here and not made."""

    @property
    def writes(self) -> bool:
        return self.action in EDITING


def find_node(path: Path) -> Found | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if is_link(status):
        return Found(Node(kind="link", content=link_text(path)))
    kind = "folder" if stat.S_ISDIR(status.st_mode) else "file"
    try:
        if kind == "folder":
            tree = read_tree(path)
            return Found(Node(kind=kind, content=tree.digest), tree)
        if stat.S_ISREG(status.st_mode):
            return Found(Node(kind=kind, content=file_digest(path, status.st_size)))
    except (Refusal, OSError):
        pass  # It can still be moved to the archive; it only never counts as ours.
    return Found(Node(kind=kind, content=_UNKNOWN))


def node_at(path: Path) -> Node | None:
    found = find_node(path)
    return found and found.node


def is_only_ours(found: Found, written: Node | None) -> bool:
    """Whether nothing would be lost with it."""
    return found.node == written and not (found.tree and found.tree.has_local_files)


def action_between(before: Node | None, after: Node | None) -> Action:
    return "create" if before is None else "delete" if after is None else "update"
