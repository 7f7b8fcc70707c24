"""A new git worktree of a project has the agents' entries at once, and borrows what the main checkout has applied."""

import os
from pathlib import Path

from ..host import real
from .tracking import Tracking


def in_main_checkout(manifest: Path) -> Path | None:
    """The same file in the main checkout, if this one lies in a linked worktree."""
    if (top := Tracking().work_tree(manifest)) is None:
        return None
    try:
        own = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = real(own / os.fsdecode((own / "commondir").read_bytes()).strip())
    except OSError:
        return None
    return common.parent / manifest.relative_to(top)


def lender_of(manifest: Path) -> Path | None:
    """The main checkout's manifest, if it equals this one."""
    try:
        return main if (main := in_main_checkout(manifest)) and main.read_bytes() == manifest.read_bytes() else None
    except OSError:
        return None
