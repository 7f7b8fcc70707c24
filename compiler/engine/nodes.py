"""What stands at a path (a link, a folder or a file)."""

import stat
from pathlib import Path

from ...schema.diagnostics import Refusal
from ...schema.frozen import frozen
from ...schema.stored.ownership import Node
from ..workspace.links import is_link, link_text
from ..workspace.trees import Tree, file_digest, read_tree

_UNKNOWN = "unreadable"


@frozen
class Found:
    node: Node
    tree: Tree | None = None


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
