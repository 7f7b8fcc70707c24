"""Keeps a redaction from being written over the secret that it stands for.

A marker may also be plain text, in a file that documents it. The letters beside it on its line tell the two apart.
"""

import re
from collections.abc import Iterator

from .credentials import KINDS, MARKER_START

_MARKER = re.escape(MARKER_START) + r"([\w. ]{1,40})\]"
_LINE_END = r"[\n\0]|\\n"
_REACH, _LETTERS = 60, 10
_MOST_REMEMBERED = 4096

_Side = tuple[str, str, str]
"""A kind, `<` or `>`, and the letters on that side."""


class Markers:
    def __init__(self) -> None:
        self._is_plain: dict[_Side, bool] = {}

    def note(self, sent: str, passed_on: str) -> None:
        """Those that a server sent are plain text; those that were added on the way are redactions."""
        plain = {side for _, before, after in _markers(sent) for side in (before, after) if side is before or side[2]}
        added = {before for _, before, _ in _markers(passed_on)} - plain
        self._is_plain = dict.fromkeys(plain, True) | self._is_plain | dict.fromkeys(added, False)
        if len(self._is_plain) > _MOST_REMEMBERED:
            self._is_plain = dict(list(self._is_plain.items())[: _MOST_REMEMBERED // 2])

    def objection(self, arguments: str) -> str | None:
        """One that is unknown is stopped too: under `wrap`, another process made it."""
        for kind, before, after in _markers(arguments):
            if not self._is_plain.get(before, self._is_plain.get(after)):
                return (
                    f"Its arguments hold `{MARKER_START}{kind}]`, which agentform put in place of a secret. The real "
                    "value is still where you read it, and writing this text there would destroy it. Change only the "
                    "lines that hold no marker, or ask the user to make the change. "
                    f"To write about the marker itself, spell it `{MARKER_START}KIND]`."
                )
        return None


def _markers(text: str) -> Iterator[tuple[str, _Side, _Side]]:
    for match in re.finditer(_MARKER, text):
        if (kind := match[1]) in KINDS:
            before = re.split(_LINE_END, text[max(match.start() - _REACH, 0) : match.start()])[-1]
            after = re.split(_LINE_END, text[match.end() : match.end() + _REACH])[0]
            yield kind, (kind, "<", _letters(before)[-_LETTERS:]), (kind, ">", _letters(after)[:_LETTERS])


def _letters(text: str) -> str:
    """Line numbers, quotes and escapes differ between what is read and what is written."""
    return "".join(filter(str.isalpha, text.replace("\\t", "")))
