"""Reading the user's files, and finding out beforehand what would stop us from writing them."""

import os
import sys
import time
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ...schema.files import read_file
from ...schema.frozen import frozen
from ...schema.stored.ownership import Format
from ...targets.formats.document import Document, size_limit
from ...targets.formats.syntax import FormatError
from ..workspace.host import real
from ..workspace.links import is_link_at, link_text

_SETTLE_SECONDS = 0.02
_SETTLE_TRIES = 15


@frozen
class Snapshot:
    """A config file at one moment. A missing one has no `data` and an empty document."""

    path: Path
    data: bytes | None
    document: Document

    def locate(self, path: tuple[str, ...]) -> Location:
        return Location(str(self.path), *(self.document.position(path) or ()))


def follow_links(path: Path) -> Path:
    """The real file behind a path. A link to nowhere is refused: its target may only be unmounted."""
    for step in (path, *path.parents):
        if os.path.exists(step):
            break
        if is_link_at(step):
            message = f"this link points to {link_text(step)}, which does not exist or leads in a circle"
            raise Refusal(
                error(
                    "dangling-link",
                    message,
                    "Point the link at something that exists, or remove it.",
                    Location(str(step)),
                )
            )
    return real(path)


def snapshot(path: Path, format: Format) -> Snapshot:
    """An agent that writes in place leaves its file empty or cut short for a moment, so such a read is repeated."""
    tries = _SETTLE_TRIES
    while True:
        data = read_file(path, size_limit(format))
        tries -= 1
        try:
            document = Document.parse(data or b"", format)
            if data != b"" or not tries or not _just_written(path):
                return Snapshot(path, data, document)
        except FormatError as problem:
            if not tries or not _just_written(path):
                raise problem.refusal(path) from None
        time.sleep(_SETTLE_SECONDS)


def _just_written(path: Path) -> bool:
    try:
        return abs(time.time() - path.stat().st_mtime) < _SETTLE_SECONDS * _SETTLE_TRIES
    except OSError:
        return True


def write_obstacles(path: Path) -> list[Diagnostic]:
    """Files are replaced by renaming, which needs the folder and would get round a read-only file."""
    folder = next(parent for parent in path.parents if parent.exists())
    found = [
        error("unwritable", f"this {kind} is read-only", "Make it writable.", Location(str(place)))
        for kind, place in (("file", path), ("folder", folder))
        if place.exists() and not _writable(place)
    ]
    if path.is_file() and path.stat().st_nlink > 1:
        message = "this file has other hard links, which will keep the old text"
        found.append(warning("hard-link", message, "Use symbolic links to share it.", Location(str(path))))
    return found or _ownership_obstacles(path)


def _ownership_obstacles(path: Path) -> list[Diagnostic]:
    """The file that takes its place can be given only to ourselves, and to a group that we are in."""
    if sys.platform == "win32" or not path.is_file() or os.geteuid() == 0:
        return []
    status, place = path.stat(), Location(str(path))
    if status.st_uid != os.geteuid():
        message = f"this file belongs to another user (id {status.st_uid}), and its new version could not"
        return [error("unwritable", message, "Make it yours with `chown`, or run this as that user.", place)]
    if status.st_gid in (os.getegid(), *os.getgroups(), path.parent.stat().st_gid):
        return []
    try:
        group = path.group()
    except KeyError:
        group = status.st_gid
    message = f"you are not in this file's group `{group}`, so it gets your own, with no more access than others have"
    return [warning("foreign-group", message, "To keep that group, join it first.", place)]


def _writable(path: Path) -> bool:
    if os.name == "nt" and path.is_dir():
        return True  # There the read-only mark on a folder means something else.
    # Root may write anything, but a file without write bits was meant to stay as it is.
    return os.access(path, os.W_OK) and bool(path.stat().st_mode & 0o222)
