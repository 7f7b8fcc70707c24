"""What a format has to provide, and the refusals that formats share. `document.py` checks every result."""

import gc
import re
import sys
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Protocol, runtime_checkable

from ...schema.diagnostics import TextError
from ...schema.frozen import frozen
from ...schema.values import ABSENT, KeyPath, Value, dotted, is_map
from .edits import ListEdit, Prune, Put, Remove

MAX_DEPTH = 200
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep", "Flatten or remove the nested value."
_CONTAINERS = frozenset({dict, list})


class FormatError(TextError):
    """A document that cannot be read, or an edit that cannot be made."""

    @classmethod
    def at(cls, text: str, offset: int, cause: str, remedy: str) -> "FormatError":
        return cls(cause, remedy, *position(text, offset))


def with_paste_named(problem: FormatError, text: str) -> FormatError:
    """A parser says what it expected. Where the reader cannot see what stands there instead, this says it."""
    if problem.line is None or problem.column is None:
        return problem
    rest = "".join(text.split("\n", problem.line)[problem.line - 1 : problem.line])[problem.column - 1 :]
    if rest.startswith("```"):
        said = "a Markdown code fence was pasted with the text", "Remove the lines of backticks."
    elif rest[:1] == "\r" and rest != "\r":
        said = "a line ends in neither LF nor CRLF", "Save the file with LF or CRLF line ends."
    elif rest[:1].isspace() and not rest[0].isascii():
        said = f"U+{ord(rest[0]):04X}, a non-breaking or other special space, stands here", "Use a plain space."
    else:
        return problem
    return FormatError(*said, problem.line, problem.column)


def position(text: str, offset: int) -> tuple[int, int]:
    """Line and column, from 1."""
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)


@frozen
class Splice:
    """Replace `text[start:end]` with `new`."""

    start: int
    end: int
    new: str


@frozen
class Spelled:
    """Stands for a value whose text is given, inside a value that is being rendered."""

    text: str


def spliced(text: str, splices: Sequence[Splice]) -> str:
    """Apply splices in one pass. Insertions at one offset keep their order."""
    pieces: list[str] = []
    done = 0
    for splice in sorted(splices, key=lambda each: (each.start, each.end)):
        if splice.start < done:
            raise FormatError("two edits overlap", "This is a bug in agentform; please report it.")
        pieces += (text[done : splice.start], splice.new)
        done = splice.end
    pieces.append(text[done:])
    return "".join(pieces)


def line_end(text: str) -> str:
    """The line end that most of the file uses."""
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


class Layered(Protocol):
    """A format in which a later part of the file can override an entry."""

    def overriders(self, path: KeyPath) -> list[KeyPath]:
        """Paths that `offset` can find, though they are not in the value."""
        ...


@runtime_checkable
class Listing(Protocol):
    """A format whose lists can be edited in place."""

    def relist(self, edits: Sequence[ListEdit]) -> str:
        """The text after edits of lists that exist."""
        ...


class Syntax(Protocol):
    """One parsed text, without its BOM. Building it raises FormatError; spans are found only when first needed."""

    text: str
    value: dict[str, Value]
    """`{}` for an empty or comment-only text."""

    def offset(self, path: KeyPath) -> int | None:
        """Where the member's key starts."""
        ...

    def spelling(self, path: KeyPath) -> str | None:
        """An opaque record of how the value at `path` is written; None where there is none."""
        ...

    def splice(self, edits: Sequence[Put | Remove]) -> str:
        """The text after all edits, in time linear in both. No edit's path equals or lies under another's."""
        ...

    def prune(self, prunes: Sequence[Prune]) -> str:
        """The text after prunes of one depth, each of a map that exists and is empty."""
        ...


def nests_too_deep(value: Value, levels: int = MAX_DEPTH) -> bool:
    """Level by level, as the limit is there for recursion; and in C, as a file may hold millions of values."""
    items: list[Value] = [value]
    for _ in range(levels + 1):
        containers = list(compress(items, map(_CONTAINERS.__contains__, map(type, items))))
        if not containers:
            return False
        items = gc.get_referents(*containers)
    return True


def too_deep(text: str, offset: int) -> FormatError:
    return FormatError.at(text, offset, *_TOO_DEEP)


def deepest_bracket(skeleton: str) -> int:
    """The first bracket past the limit, or else the deepest. `skeleton` has its strings and comments masked."""
    depth = deepest = offset = 0
    for bracket in re.finditer(r"[][{}]", skeleton):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > deepest:
            deepest, offset = depth, bracket.start()
        if depth > MAX_DEPTH:
            break
    return offset


def huge_integer(text: str, skeleton: str) -> FormatError:
    digits = re.search(rf"(?<![\d_.])\d[\d_]{{{sys.get_int_max_str_digits()}}}", skeleton)
    return FormatError.at(
        text, digits.start() if digits else 0, "a number has too many digits", "Shorten it, or put it in quotes."
    )


def check_puts(text: str, root: Value, edits: Sequence[Put | Remove], offset: Callable[[KeyPath], int | None]) -> None:
    """Refuse a value that is too deep, and a parent that could only become a map by losing what it holds."""
    for put in edits:
        if not isinstance(put, Put):
            continue
        if len(put.path) > MAX_DEPTH or nests_too_deep(put.value, MAX_DEPTH - len(put.path)):
            raise FormatError(*_TOO_DEEP)
        parent = root
        for depth, key in enumerate(put.path[:-1], start=1):
            parent = parent.get(key, ABSENT)
            if parent is ABSENT or parent is None:
                break
            if not is_map(parent):
                path = put.path[:depth]
                raise FormatError.at(
                    text, offset(path) or 0, f"{dotted(path)} is not a map", "Make it a map, or remove it."
                )
