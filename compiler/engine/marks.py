"""How a view says that agentform made it, to a machine that got it through git and has no record of it.

A link's text starts with `./..`, and a copy holds a small file with the digest that it was made with.
"""

import os
from pathlib import Path

from ..workspace.host import real
from ..workspace.links import is_link_at, link_text
from ..workspace.trees import MARK_FILE

_MOST_HOPS = 40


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
