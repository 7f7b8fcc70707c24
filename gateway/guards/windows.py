"""A long text in overlapping parts. Lower-casing text that is not ASCII takes twelve bytes for each character."""

from collections.abc import Iterator

_STEP = 512 * 1024
_OVERLAP = 64 * 1024
"""More than anything that the guards look for, so each such thing is whole in some part."""


def windows(text: str) -> Iterator[tuple[int, str]]:
    """Each with its place. They begin and end at a line break where one is near, so that no cut makes a new word."""
    start = 0
    while len(text) - start > _STEP + 3 * _OVERLAP:
        following = _line_start(text, start + _STEP)
        yield start, text[start : _line_start(text, following + _OVERLAP)]
        start = following
    yield start, text[start:]


def _line_start(text: str, place: int) -> int:
    return text.find("\n", place, place + _OVERLAP) + 1 or place
