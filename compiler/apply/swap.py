"""Replacing one config file while its agent may be writing it too."""

import time
from collections.abc import Callable

from ...schema.diagnostics import Location, Refusal, error
from ...schema.files import read_file
from ...schema.values import ABSENT, KeyPath, dotted, lookup, same
from ...targets.formats.document import Document, size_limit
from ...targets.formats.edits import Put, Remove
from ..engine.observe import Snapshot, snapshot
from ..engine.plan import FileChange
from . import disk

PATIENCE_SECONDS = 15
_SETTLE_SECONDS = 0.1
_SETTLE_TRIES = 10


def refuse_if_stale(planned: FileChange) -> None:
    """The question may have been open for long, and a file that needs no edit is never compared again."""
    if read_file(planned.path, size_limit(planned.before.document.format)) != planned.before.data:
        _reread(planned)


def stage(change: FileChange) -> None:
    if change.after is not None:
        disk.make_folders(change.path.parent)
        disk.stage(change.path, change.after.encode(), change.mode)


def swap(change: FileChange, on_resplice: Callable[[FileChange], None]) -> FileChange:
    """Put a staged change in place, splicing it again as often as the file moves. Returns what was done."""
    planned = change
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        if disk.swap_if_unchanged(change.path, change.before.data, remove=change.after is None):
            if change is planned:
                return change
            on_resplice(change)
            # A busy writer may have read the file before our rename, and be about to write that back.
            time.sleep(_SETTLE_SECONDS)
            if _is_done(change, snapshot(change.path, change.before.document.format).document):
                return change
        if time.monotonic() > deadline:
            message = f"another program kept rewriting this file for {PATIENCE_SECONDS} seconds"
            raise Refusal(error("busy", message, "Close that agent, and try again.", Location(str(change.path))))
        change = planned.spliced(_reread(planned))
        stage(change)


def _reread(planned: FileChange) -> Snapshot:
    """The file as it is now, provided that the plan still holds for it."""
    if planned.path.is_symlink():
        raise stale("this file became a link", Location(str(planned.path)))
    for _ in range(_SETTLE_TRIES):
        now = snapshot(planned.path, planned.before.document.format)
        if now.data or not planned.before.data:
            if (moved := _first_moved(planned, now.document)) is not None:
                raise stale(f"`{dotted(moved)}` changed", now.locate(moved))
            return now
        time.sleep(_SETTLE_SECONDS)  # Its writer may have yet to fill it, and that text must not be replaced.
    raise stale("this file was emptied or removed", Location(str(planned.path)))


def stale(what: str, location: Location) -> Refusal:
    remedy = "Run the command again, to see the new plan."
    return Refusal(error("stale", f"{what} while agentform was at work", remedy, location))


def _first_moved(planned: FileChange, document: Document) -> KeyPath | None:
    before = planned.before.document.value
    for path in planned.watched.entries:
        if (lookup(before, path) is ABSENT) != (lookup(document.value, path) is ABSENT):
            return path
    changed = (edit.path for edit in planned.edits() if isinstance(edit, Put | Remove))
    paths = (*planned.watched.fields, *changed)
    return next((path for path in paths if not same(lookup(before, path), lookup(document.value, path))), None)


def _is_done(change: FileChange, document: Document) -> bool:
    return all(
        same(lookup(document.value, edit.path), edit.value if isinstance(edit, Put) else ABSENT)
        for edit in change.edits()
        if isinstance(edit, Put | Remove)
    )
