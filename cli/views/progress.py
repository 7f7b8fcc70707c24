"""Showing on stderr that long work is going on."""

import shutil
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from time import monotonic

from ...compiler.workspace.progress import LISTENER
from .terminal import note, wants_colour

_QUIET_SECONDS, _REDRAW_SECONDS = 0.5, 0.1
_MANY = 1000
"""A log cannot be redrawn, so it gets one line for each step, and only for a step of this many items."""


def status_line(text: str) -> None:
    """A terminal's last line, which the next call replaces. Empty text clears it."""
    if _can_redraw():
        shown = ascii(text)[1:-1][: shutil.get_terminal_size().columns - 1]
        print(f"\r\x1b[K{shown}", end="", file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Generator[None]:
    redraws, due, is_shown = _can_redraw(), monotonic() + _QUIET_SECONDS, False

    def show(doing: str, done: int, total: int) -> None:
        nonlocal due, is_shown
        # A closed terminal is no reason to give up an apply.
        with suppress(OSError):
            if not redraws:
                if done == 0 and total >= _MANY:
                    note(f"{doing} ({total:,}) ...")
            elif done < total and monotonic() >= due:
                status_line(f"{doing}: {done:,} of {total:,}")
                due, is_shown = monotonic() + _REDRAW_SECONDS, True
            elif done == total and is_shown:
                status_line("")
                due, is_shown = 0, False

    token = LISTENER.set(show)
    try:
        yield
    finally:
        LISTENER.reset(token)
        show("", 0, 0)


def _can_redraw() -> bool:
    return bool(sys.stderr) and sys.stderr.isatty() and wants_colour(sys.stderr)
