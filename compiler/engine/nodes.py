"""What stands at a path (a link, a folder or a file), and whether it says that agentform made it.

A machine that got it through git has no record of it. So a link's text starts with `./..`, and a copy holds a small
file with the digest that it was made with.
"""

import os
import stat
from pathlib import Path

from ...schema.diagnostics import Refusal
from ...schema.frozen import frozen
from ...schema.stored.ownership import Node
from ..workspace.host import real
from ..workspace.links import is_link, is_link_at, link_text
from ..workspace.trees import MARK_FILE, Tree, file_digest, read_tree

_UNKNOWN = "unreadable"
_MOST_HOPS = 40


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


def marked_link(relative: str) -> str:
    return f"./{relative}"


def is_marked(path: Path) -> bool:
    if is_link_at(path):
        return link_text(path).startswith("./../")
    return os.path.isfile(path / MARK_FILE)


def hops(path: Path) -> list[Path]:
    """The path, and each place that its chain of links leads through, with the links in their folders resolved."""
    found = [path]
    while len(found) < _MOST_HOPS and is_link_at(found[-1]):
        target = found[-1].parent / link_text(found[-1])
        found.append(real(target) if target.name == ".." else real(target.parent) / target.name)
    return found
