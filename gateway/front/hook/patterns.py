"""Matching commands, paths and hosts. Compiling hundreds of regular expressions would cost more than a whole call."""

import os
import sys
from fnmatch import fnmatchcase
from functools import cache

_IGNORES_CASE = sys.platform in ("win32", "darwin")


def matches_text(pattern: str, text: str) -> bool:
    """Only `*` is special."""
    first, *middle = pattern.split("*")
    if not middle:
        return pattern == text
    last, position = middle.pop(), len(first)
    if not (text.startswith(first) and text.endswith(last)) or position + len(last) > len(text):
        return False
    for part in middle:
        if (position := text.find(part, position, len(text) - len(last))) < 0:
            return False
        position += len(part)
    return True


def matches_command(pattern: str, command: str) -> bool:
    return matches_text(pattern, command) or (pattern.endswith(" *") and matches_text(pattern[:-2], command))


def matches_host(pattern: str, host: str) -> bool:
    return matches_text(pattern.lower(), host)


def matches_path(pattern: str, path: str, root: str) -> bool:
    """As in .gitignore: a bare name matches at any depth, and a folder covers all that is in it."""
    parts, names = _parts(pattern), _parts(path)
    if parts[0] == "**" or (len(parts) == 1 and pattern != "~"):
        return _covers(["**", *parts], names)
    fixed = next((index for index, part in enumerate(parts) if not _is_literal(part)), len(parts))
    start = os.path.join(
        root, os.path.expanduser("/".join(pattern.replace("\\", "/").split("/")[:fixed]) or "/" * (parts[0] == ""))
    )
    return any(names[: len(top)] == top and _covers(parts[fixed:], names[len(top) :]) for top in _spellings(start))


@cache
def _spellings(folder: str) -> list[list[str]]:
    return list(map(_parts, {os.path.abspath(folder), os.path.realpath(folder)}))


def _parts(path: str) -> list[str]:
    return (path.lower() if _IGNORES_CASE else path).replace("\\", "/").rstrip("/").split("/")


def _is_literal(part: str) -> bool:
    return "*" not in part and "?" not in part and "[" not in part


def _covers(parts: list[str], names: list[str]) -> bool:
    """`places` are the numbers of names that the parts so far can have matched."""
    places = {0}
    for part in parts:
        if part == "**":
            places = set(range(min(places), len(names) + 1))
        else:
            places = {place + 1 for place in places if place < len(names) and _fits(part, names[place])}
        if not places:
            return False
    return True


def _fits(glob: str, name: str) -> bool:
    return fnmatchcase(name, glob) if "?" in glob or "[" in glob else matches_text(glob, name)
