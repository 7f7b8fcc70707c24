"""What a format has to provide. `document.py` adds decoding, limits and the check of every result."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from ...schema.frozen import frozen
from ...schema.values import KeyPath, Value
from .edits import ListEdit, Prune, Put, Remove

MAX_DEPTH = 200


class FormatError(Exception):
    """A document that cannot be read, or an edit that cannot be made. It never quotes a value from the file."""

    def __init__(self, cause: str, remedy: str, line: int | None = None, column: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.line, self.column = cause, remedy, line, column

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
