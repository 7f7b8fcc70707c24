"""Replacing links, folders and flat files. Old content is only ever moved, and new content arrives by one rename."""

import errno
import hashlib
import os
import shutil
import stat
import sys
from pathlib import Path

from ...schema.diagnostics import Location, Refusal
from ...schema.stored.state import Swap
from ..engine.claims import Copy, Text
from ..engine.nodes import find_node, is_only_ours, node_at
from ..engine.plan import NodeChange
from ..workspace.host import Places
from ..workspace.links import is_link, link_text
from ..workspace.trees import MARK_FILE, content_digest, mark_text
from . import disk
from .swap import stale


def stage(change: NodeChange, leaves_to: Path | None) -> None:
    if leaves_to is not None:
        disk.make_folders(leaves_to.parent)
    if change.after is None:
        return
    disk.make_folders(change.path.parent)
    if change.arrives_from is not None:
        return
    staged = disk.staged_path(change.path)
    _remove(staged)
    if change.after.kind == "link":
        link(staged, change.after.content)
    elif isinstance(content := change.content, Text):
        disk.create(staged, content.text.encode(), 0o755 if content.runnable else 0o644)
    elif isinstance(content, Copy):
        _copy(content, staged)


def _copy(content: Copy, staged: Path) -> None:
    if isinstance(tree := content.holds, str):
        return _copy_file(content.source, staged, tree, runnable=os.access(content.source, os.X_OK))
    staged.mkdir()
    for name, digest in tree.files.items():
        disk.make_folders((staged / name).parent)
        _copy_file(content.source / name, staged / name, digest, runnable=name in tree.runnable)
    if tree.mark is not None:
        disk.create(staged / MARK_FILE, mark_text(tree.mark), 0o644)
    for folder in {(staged / name).parent for name in tree.files}:
        disk.sync_folder(folder)
    return None


def swap(change: NodeChange, leaves_to: Path | None) -> None:
    path = change.path
    if node_at(path) != change.before:
        raise _stale(path)
    if leaves_to is not None:
        move(path, leaves_to)
    elif change.before is not None:
        _remove(path)  # A link: the journal has its text.
    if change.arrives_from is not None:
        move(change.arrives_from, path)
    elif change.after is not None:
        disk.rename(disk.staged_path(path), path)


def take_back(swap: Swap, places: Places) -> None:
    """Goes by what exists where, so it can be repeated after a kill at any point, its own included."""
    path = places.path(swap.path)
    left_to, came_from = (places.path(name) if name else None for name in (swap.left_to, swap.came_from))
    for other in filter(None, (left_to, came_from)):
        _settle(path, other)
        _settle(other, path)
    _remove(disk.staged_path(path))
    if left_to is not None and not os.path.lexists(left_to):
        return
    if (found := find_node(path)) is not None:
        if came_from is not None and not os.path.lexists(came_from):
            move(path, came_from)
        elif came_from is None and is_only_ours(found, swap.after):
            disk.rename(path, disk.staged_path(path))
            _remove(disk.staged_path(path))
        else:
            return  # It is the old link, or someone's work since; what was moved aside stays safe where it is.
    if left_to is not None:
        move(left_to, path)
    elif swap.before is not None:
        disk.make_folders(path.parent)
        link(path, swap.before.content)
    if path.parent.exists():
        disk.sync_folder(path.parent)


def move(source: Path, destination: Path) -> None:
    if os.path.lexists(destination):
        raise _stale(destination)
    disk.make_folders(destination.parent)
    try:
        disk.rename(source, destination)
    except OSError as problem:
        if problem.errno != errno.EXDEV:
            raise
        # To another file system. Neither name ever shows a part: see `_settle`.
        _copy_whole(source, disk.staged_path(destination))
        disk.rename(source, _aside(source, destination))
        disk.rename(disk.staged_path(destination), destination)
        disk.sync_folder(destination.parent)
        _remove(_aside(source, destination))
    disk.sync_folder(destination.parent)


def _settle(source: Path, destination: Path) -> None:
    """Finish or abandon an interrupted move between file systems."""
    if os.path.lexists(aside := _aside(source, destination)):
        if os.path.lexists(destination):
            _remove(aside)
        else:
            disk.rename(aside, source)
    _remove(disk.staged_path(destination))


def _aside(source: Path, destination: Path) -> Path:
    return source.with_name(f".{hashlib.sha256(bytes(destination)).hexdigest()[:16]}.agentform-old")


def _copy_whole(source: Path, destination: Path) -> None:
    def copy_durably(old: str, new: str) -> None:
        if not stat.S_ISREG(os.lstat(old).st_mode):
            raise OSError(errno.EXDEV, "a socket or pipe in it cannot move to another file system", old)
        with open(old, "rb") as reader, open(new, "xb") as writer:
            shutil.copyfileobj(reader, writer)
            writer.flush()
            disk.flush(writer.fileno())
        shutil.copystat(old, new)

    if is_link(source.lstat()):
        link(destination, link_text(source))
    elif source.is_dir():
        shutil.copytree(source, destination, symlinks=True, copy_function=copy_durably)
    else:
        copy_durably(str(source), str(destination))


def _copy_file(source: Path, destination: Path, digest: str, *, runnable: bool) -> None:
    data = source.read_bytes()
    if content_digest(data) != digest:
        raise _stale(source)
    # As private as the source, but writable even if that lies in the read-only cache.
    mode = source.stat().st_mode & (0o755 if runnable else 0o644) | 0o600
    disk.create(destination, data, mode)


def link(path: Path, target: str) -> None:
    is_folder = not os.path.isfile(path.parent / target)
    if sys.platform == "win32" and target[1:2] == ":" and is_folder:
        import _winapi

        # A junction needs no privilege, but a target on a drive. That must exist, even to put a dead link back.
        missing = disk.missing_folders(Path(target))
        try:
            disk.make_folders(Path(target))
            _winapi.CreateJunction(target, str(path))
        finally:
            disk.remove_empty_folders(missing)
    else:
        os.symlink(
            target.replace("/", "\\") if sys.platform == "win32" else target, path, target_is_directory=is_folder
        )


def _remove(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_dir() and not is_link(path.lstat()):
        shutil.rmtree(path)
    else:
        path.unlink()


def _stale(path: Path) -> Refusal:
    return stale("this changed", Location(str(path)))
