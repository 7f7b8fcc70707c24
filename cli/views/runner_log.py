"""Keeping text inert in a log: a GitHub runner obeys any line that starts with `::` or holds `##[`."""

import io
import os
import re
import sys
from collections.abc import Generator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

from .terminal import line

# Characters outside printable ASCII may count as space, or as nothing, where the runner compares text.
_COMMAND_START = re.compile(r"^([^!-~\n]*):(?=[^ -~\n]*:)", re.MULTILINE)
_LEGACY_COMMAND = re.compile(r"(#[^ -~\n]*#[^ -~\n]*)\[")


def on_runner() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def defused(text: str) -> str:
    """The escapes are JSON's, so a JSON document keeps its meaning."""
    return _LEGACY_COMMAND.sub(r"\1\\u005b", _COMMAND_START.sub(r"\1\\u003a", text))


def inert_line(text: str) -> str:
    """One line, as a terminal would get it, that is also no workflow command."""
    written = io.StringIO()
    line(text, stream=written)
    return defused(written.getvalue().removesuffix("\n"))


class _DefusingStream(io.StringIO):
    """Relies on each write holding whole lines, as those of `terminal` do."""

    def __init__(self, target: TextIO) -> None:
        super().__init__()
        self._target = target

    def write(self, text: str, /) -> int:
        self._target.write(defused(text))
        return len(text)

    def flush(self) -> None:
        self._target.flush()

    def isatty(self) -> bool:
        return self._target.isatty()


@contextmanager
def defusing() -> Generator[None]:
    with redirect_stdout(_DefusingStream(sys.stdout)), redirect_stderr(_DefusingStream(sys.stderr)):
        yield
