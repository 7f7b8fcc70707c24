"""Files that a command was asked to produce. None replaces something of the user's that it has not read."""

import contextlib
import errno
import os
from collections.abc import Generator
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error, system_remedy
from ...schema.stored.format import read_bytes
from ..workspace.host import real
from . import disk


def save_plan(path: Path, data: bytes) -> None:
    if os.path.lexists(path) and not (path.is_file() and _is_replaceable(read_bytes(path))):
        raise Refusal(
            error("exists", "this exists and is not a saved plan", "Choose another name.", Location(str(path)))
        )
    _write(real(path), data, disk.PRIVATE_FILE)


def _is_replaceable(data: bytes | None) -> bool:
    return not data or (b'"stand_in_home"' in data[:10_000] and data.startswith(b'{\n  "version"'))


def create(path: Path, text: str) -> None:
    if os.path.lexists(path):
        raise Refusal(
            error("exists", "this file already exists", "Edit it, or name another with -f.", Location(str(path)))
        )
    _write(path, text.encode(), None)


def replace(path: Path, expected: bytes, new: bytes) -> None:
    """Swap in an edit of a file, through any links, unless the file has changed since it was read."""
    target = real(path)
    with _writing(path):
        if target.exists() and not os.access(target, os.W_OK):  # A rename would get past the file's mode.
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with disk.staging(target, new, None):
            swapped = disk.swap_if_unchanged(target, expected)
    if not swapped:
        message = "this file changed while it was being edited, so it was left alone"
        raise Refusal(error("changed-meanwhile", message, "Run the command again.", Location(str(path))))


def keep_copy(own_folder: Path, path: Path, data: bytes, *, runnable: bool) -> None:
    """A file below our data folder whose path says what it holds, as in the store of git sources."""
    with _writing(path):
        disk.make_own_folder(own_folder)
    _write(path, data, 0o755 if runnable else 0o644)


def _write(path: Path, data: bytes, mode: int | None) -> None:
    with _writing(path):
        disk.make_folders(path.parent)
        disk.write(path, data, mode)


@contextlib.contextmanager
def _writing(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as problem:
        message = f"cannot write: {problem.strerror}"
        raise Refusal(error("write-failed", message, system_remedy(problem), Location(str(path)))) from None
