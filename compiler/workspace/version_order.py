"""Which of two versions, as people write them, is the higher."""

import re

_Number = tuple[int, str]


def is_higher(version: str, than: str) -> bool:
    return _rank(version) > _rank(than)


def _rank(version: str) -> tuple[list[_Number], int, list[tuple[bool, _Number]]]:
    """As in semantic versioning, but with any number of parts, and for any text."""
    text = version.lower().removeprefix("v").partition("+")[0]
    release = re.match(r"[0-9]+(?:\.[0-9]+)*", text)
    numbers = [_number(part) for part in release[0].split(".")] if release else []
    while numbers and numbers[-1] == _number("0"):
        numbers.pop()
    words: list[str] = re.findall(r"[0-9]+|[^\W\d_]+", text[release.end() if release else 0 :])
    stage = 0 if not words else 1 if words[0] == "post" else -1
    return numbers, stage, [(False, _number(word)) if word.isdigit() else (True, (0, word)) for word in words]


def _number(digits: str) -> _Number:
    """Ordered as the integer is, at any length."""
    return len(digits.lstrip("0")), digits.lstrip("0")
