"""Durable file operations. A file is only ever replaced by renaming a complete one over it."""

import contextlib
import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import BinaryIO, TypeVar

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700

_DISK_FAULTS = (errno.EIO, errno.ENOSPC, errno.EDQUOT)
_OPEN_ELSEWHERE = (5, 32)
"""Windows' "access denied" and "sharing violation"."""
_OPEN_FILE_TRIES = 40

_Result = TypeVar("_Result")


def staged_path(path: Path) -> Path:
    """Beside the file, so that the rename stays on one file system; predictable, so that recovery finds it."""
    return path.with_name(f".{path.name[:200]}.agentform-new")


def stage(path: Path, data: bytes, mode: int | None) -> Path:
    """Write the next version beside `path`, with its owner and mode; `mode` serves where there is no file yet."""
    unstage(path)
    staged = staged_path(path)
    try:
        current = path.stat()
        mode = stat.S_IMODE(current.st_mode)
    except FileNotFoundError:
        current = None
    with _created(staged, 0o666 if mode is None else PRIVATE_FILE) as file:
        if current is not None:
            _copy_owner_and_attributes(path, current, file.fileno())
            if mode is not None and os.fstat(file.fileno()).st_gid != current.st_gid:
                mode &= ~stat.S_IRWXG | mode << 3  # The group that it has instead gets no more than anyone had.
        if mode is not None and mode != stat.S_IMODE(os.fstat(file.fileno()).st_mode):
            os.chmod(staged, mode)
        file.write(data)
    return staged


def unstage(path: Path) -> None:
    # Looks first, since a read-only mount refuses even to remove what is not there.
    if os.path.lexists(staged := staged_path(path)):
        staged.unlink()


def create(path: Path, data: bytes, mode: int = PRIVATE_FILE) -> None:
    """For a new file that counts only once a later step names it, or renames its folder."""
    with _created(path, mode) as file:
        file.write(data)


@contextlib.contextmanager
def _created(path: Path, mode: int) -> Generator[BinaryIO]:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with open(os.open(path, flags, mode), "wb") as file:
        yield file
        file.flush()
        flush(file.fileno())


def flush(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # There, fsync leaves the data in the drive's own cache.
        import fcntl

        with _if_allowed():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


@contextlib.contextmanager
def _if_allowed() -> Generator[None]:
    """For what may be refused without harm. A failing disk is still an error."""
    try:
        yield
    except OSError as problem:
        if problem.errno in _DISK_FAULTS:
            raise


def _copy_owner_and_attributes(path: Path, current: os.stat_result, descriptor: int) -> None:
    if sys.platform == "win32":
        return
    made = os.fstat(descriptor)
    if (made.st_uid, made.st_gid) != (current.st_uid, current.st_gid):
        try:
            os.fchown(descriptor, current.st_uid, current.st_gid)
        except PermissionError:  # Nobody can give a file to a group that they are not in.
            if made.st_uid != current.st_uid:
                raise
    if sys.platform == "linux":
        # Access lists live here. Some file systems have no attributes, and some attributes only root may set.
        with _if_allowed():
            for name in os.listxattr(path):
                with _if_allowed():
                    os.setxattr(descriptor, name, os.getxattr(path, name))


def write(path: Path, data: bytes, mode: int | None = PRIVATE_FILE) -> None:
    """Replace a file that nobody else writes."""
    with staging(path, data, mode) as new:
        replace(new, path)
    sync_folder(path.parent)


@contextlib.contextmanager
def staging(path: Path, data: bytes, mode: int | None) -> Generator[Path]:
    """Staged for the length of the block, so that nothing is left behind unless it was put in place."""
    try:
        yield stage(path, data, mode)
    finally:
        with contextlib.suppress(OSError):
            unstage(path)


def swap_if_unchanged(path: Path, expected: bytes | None, *, remove: bool = False) -> bool:
    """Put the staged file in place (or remove the file), unless it no longer holds `expected`."""
    return _once_closed(lambda: _swap_if_unchanged(path, expected, remove))


def replace(source: Path, destination: Path) -> None:
    _once_closed(lambda: os.replace(source, destination))


def rename(source: Path, destination: Path) -> None:
    _once_closed(lambda: os.rename(source, destination))


def _once_closed(action: Callable[[], _Result]) -> _Result:
    """Windows refuses to move a file that is open elsewhere, or its folder. A virus scanner soon lets go."""
    for _ in range(_OPEN_FILE_TRIES):
        try:
            return action()
        except PermissionError as problem:
            if getattr(problem, "winerror", None) not in _OPEN_ELSEWHERE:
                raise
        time.sleep(0.05)
    return action()


def _swap_if_unchanged(path: Path, expected: bytes | None, remove: bool) -> bool:
    try:
        with path.open("rb") as file:
            opened = _identity(os.fstat(file.fileno()))
            if file.read() != expected:
                return False
        # Reading takes a while; this last look does not. It also sees a link that has taken the file's place.
        if _identity(path.lstat()) != opened:
            return False
    except FileNotFoundError:
        if expected is not None:
            return False
    if remove:
        path.unlink(missing_ok=True)
    else:
        os.replace(staged_path(path), path)
    sync_folder(path.parent)
    return True


def _identity(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def sync_folder(folder: Path) -> None:
    if sys.platform == "win32":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        flush(descriptor)
    except OSError as problem:
        if problem.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some file systems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


def missing_folders(folder: Path) -> list[Path]:
    """Outermost first."""
    return [place for place in (*reversed(folder.parents), folder) if not place.exists()]


def make_folders(folder: Path, mode: int = 0o777) -> None:
    for place in missing_folders(folder):
        place.mkdir(mode, exist_ok=True)
        sync_folder(place.parent)


def make_own_folder(folder: Path) -> None:
    """For state, cache and data. It ignores itself, since stow may have folded its parent into a repository."""
    make_folders(folder.parent)
    make_folders(folder, PRIVATE_FOLDER)
    marker = folder / ".gitignore"
    if not (marker.exists() and marker.stat().st_size):  # A kill can leave it empty.
        with open(marker, "wb", opener=lambda name, flags: os.open(name, flags, PRIVATE_FILE)) as file:
            file.write(b"*\n")


def remove_empty_folders(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with _if_allowed():
            folder.rmdir()
