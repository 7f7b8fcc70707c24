"""Noticing from file times alone which paths have changed, and when each is worth reading."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from ...workspace.links import is_link_at

PATIENCE_POLLS = 5
"""A file that never comes to rest is read after this many polls anyway."""
_REST_FACTOR = 20
_LONGEST_REST_SECONDS = 30.0

Stamp = tuple[object, ...]


def rest_after(started: float) -> float:
    """The seconds to pause after work that began then, which keeps it to a twentieth of the time."""
    return min((time.monotonic() - started) * _REST_FACTOR, _LONGEST_REST_SECONDS)


def stamp(path: Path | str) -> Stamp:
    """Covers a link and the file behind it, and all that is in a real folder."""
    try:
        own = _facts(os.lstat(path))
        if is_link_at(path):
            return own, _facts(os.stat(path)) if os.path.isfile(path) else os.path.exists(path)
        if os.path.isdir(path):
            return own, *(stamp(os.path.join(path, name)) for name in sorted(os.listdir(path)))
    except OSError as problem:
        return (problem.errno,)
    return own


def _facts(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


class Changes:
    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._unread: dict[Path, int] = {}
        """For each changed path, the polls since it first changed."""
        self._resting_until: dict[Path, float] = {}

    def due(self, paths: Iterable[Path]) -> set[Path]:
        """One poll. A path that is new counts as changed, and stays due until it is marked as read."""
        before, self._stamps = self._stamps, {path: stamp(path) for path in paths}
        moving = {path for path, now in self._stamps.items() if before.get(path) != now}
        unread = moving | (self._unread.keys() & self._stamps.keys())
        self._unread = {path: self._unread.get(path, 0) + 1 for path in unread}
        now = time.monotonic()
        return {
            path
            for path, polls in self._unread.items()
            if (path not in moving or polls > PATIENCE_POLLS) and self._resting_until.get(path, now) <= now
        }

    def mark_read(self, paths: Iterable[Path], rest: float) -> None:
        for path in paths:
            self._unread.pop(path, None)
            self._resting_until[path] = time.monotonic() + rest
