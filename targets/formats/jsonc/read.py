"""JSON text to a value, and where its members are.

Comments and trailing commas are blanked in place, so the standard parser does the work. Only the objects along a
requested path are scanned.
"""

import json
import re
from dataclasses import dataclass, field
from typing import NoReturn

from ....schema.frozen import frozen
from ....schema.values import ABSENT, KeyPath, Value
from ..braces import BLANK, Braces, Member, match_end
from ..syntax import FormatError, deepest_bracket, huge_integer, nests_too_deep, too_deep

# Strings and comments match even when unclosed: a failed match would be retried from each later quote.
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
COMMENT = re.compile(r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_STRING_OR_COMMENT = re.compile(f"{_STRING}|{COMMENT.pattern}")
_STRING_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{][ \t\r\n]*,|,(?=[ \t\r\n]*[\]}}])")

_CUT_SHORT = "the file is cut short", "Complete it, or restore it from a backup."
_CAUSES = {
    "Expecting property name": ("a key in double quotes is expected here", "Quote the key, or remove the stray text."),
    "Expecting ','": ("a comma or closing bracket is expected here", "Add the one that is missing."),
    "Expecting ':'": ("a colon is expected here", "Add it after the key."),
    "Expecting value": ("a value is expected here", "Add one; text needs double quotes."),
    "Extra data": ("there is more text after the end of the document", "Remove it, or check the braces above."),
    "Invalid control": ("a string holds a raw line break or control character", "Close the string, or escape it."),
    "Invalid \\": ("a string holds an invalid escape", "Write a backslash as two backslashes."),
}
_BLANK = re.compile(r"[ \t\r\n]*")


class _NotANumberError(Exception):
    pass


def _refuse_constant(_: str) -> NoReturn:
    raise _NotANumberError


DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


@frozen
class Source:
    """Three views of one text, with the same offsets."""

    text: str
    code: str
    """Without comments."""
    plain: str
    """Without trailing commas either."""

    @classmethod
    def blanked(cls, text: str) -> "Source":
        code = _STRING_OR_COMMENT.sub(_blank_comment, text)
        return cls(text, code, _STRING_OR_TRAILING_COMMA.sub(lambda match: " " if match[0] == "," else match[0], code))


def _blank_comment(match: re.Match[str]) -> str:
    token = match[0]
    unclosed = token.startswith("/*") and not token.endswith("*/", 2)
    return token if token[0] == '"' or unclosed else " " * len(token)


def comments_in(text: str) -> list[str]:
    return [token for token in _STRING_OR_COMMENT.findall(text) if token[0] != '"']


def read(text: str, *, comments: bool, trailing_commas: bool) -> tuple[Source, Value]:
    """Any JSON value; ABSENT for a blank or comment-only text."""
    source = Source(text, text, text)
    try:
        return source, _decode(source)
    except json.JSONDecodeError:
        source = Source.blanked(text)
    if not source.code.strip(BLANK):
        return source, ABSENT
    if not comments and source.code != text:
        cause = "this agent does not allow comments in this file"
        raise FormatError.at(text, _first_difference(text, source.code), cause, "Remove the comment.")
    if not trailing_commas and source.plain != source.code:
        cause = "this agent does not allow a trailing comma in this file"
        raise FormatError.at(text, _first_difference(source.code, source.plain), cause, "Remove the comma.")
    try:
        return source, _decode(source)
    except json.JSONDecodeError as problem:
        raise _explained(source, problem) from None


def _decode(source: Source) -> Value:
    try:
        value = DECODER.decode(source.plain)
    except json.JSONDecodeError:
        raise
    except RecursionError:
        raise too_deep(source.text, deepest_bracket(_skeleton(source))) from None
    except ValueError:
        raise huge_integer(source.text, _skeleton(source)) from None
    except _NotANumberError:
        constant = re.search(r"NaN|-?Infinity", _skeleton(source))
        offset = constant.start() if constant else 0
        raise FormatError.at(source.text, offset, "JSON has no NaN or Infinity", "Use a number or null.") from None
    if nests_too_deep(value):
        raise too_deep(source.text, deepest_bracket(_skeleton(source)))
    return value


def _skeleton(source: Source) -> str:
    return _STRING_OR_COMMENT.sub(lambda match: " " * len(match[0]), source.text)


def _first_difference(left: str, right: str) -> int:
    low, high = 0, len(left)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if left[low:middle] == right[low:middle] else (low, middle)
    return low


def _explained(source: Source, problem: json.JSONDecodeError) -> FormatError:
    text, plain = source.text, source.plain
    if plain.startswith("/*", problem.pos):
        return FormatError.at(text, problem.pos, "a comment is never closed", "End it with */.")
    never_closed = plain.lstrip(BLANK).startswith("{") and plain.find("}", problem.pos) < 0
    if problem.msg.startswith("Unterminated") or (never_closed and problem.msg != "Extra data"):
        return FormatError.at(text, len(text.rstrip(BLANK)), *_CUT_SHORT)
    unknown = "this is not valid JSON", "Correct the syntax here."
    cause = next((cause for start, cause in _CAUSES.items() if problem.msg.startswith(start)), unknown)
    return FormatError.at(text, problem.pos, *cause)


@dataclass
class JsonObject:
    braces: Braces
    indexes: dict[str, int]
    """Of a repeated key, the last: the one that agents read."""
    repeated: set[str]
    children: dict[str, "JsonObject"] = field(default_factory=dict[str, "JsonObject"])

    def member(self, key: str) -> Member | None:
        return self.braces.members[self.indexes[key]] if key in self.indexes else None


class Outline:
    def __init__(self, source: Source) -> None:
        self.source = source
        start = self._skip(0)
        self.root = self._scan(start) if start < len(source.text) else None

    def child(self, parent: JsonObject, key: str) -> JsonObject | None:
        if key not in parent.children:
            member = parent.member(key)
            if member is None or self.source.text[member.value_start] != "{":
                return None
            parent.children[key] = self._scan(member.value_start)
        return parent.children[key]

    def object(self, path: KeyPath) -> JsonObject | None:
        found = self.root
        for key in path:
            found = found and self.child(found, key)
        return found

    def member(self, path: KeyPath) -> Member | None:
        parent = self.object(path[:-1]) if path else None
        return parent and parent.member(path[-1])

    def repeated_key(self, path: KeyPath) -> KeyPath | None:
        """The first part of `path` that its object has more than once."""
        parent = self.root
        for depth, key in enumerate(path, start=1):
            if parent is None:
                break
            if key in parent.repeated:
                return path[:depth]
            parent = self.child(parent, key) if depth < len(path) else None
        return None

    def _skip(self, offset: int) -> int:
        return match_end(_BLANK, self.source.code, offset)

    def _scan(self, opening: int) -> JsonObject:
        code, plain = self.source.code, self.source.plain
        members: list[Member] = []
        indexes: dict[str, int] = {}
        repeated: set[str] = set()
        after = opening + 1
        start = self._skip(after)
        while code[start] != "}":
            key, key_end = DECODER.raw_decode(plain, start)
            value_start = self._skip(self._skip(key_end) + 1)
            # Decoding a value only to drop it is the fastest way past it.
            end = DECODER.raw_decode(plain, value_start)[1]
            following = self._skip(end)
            comma = following if code[following] == "," else None
            if key in indexes:
                repeated.add(key)
            indexes[key] = len(members)
            members.append(Member(after, start, key_end, value_start, end, comma))
            after, start = end, following if comma is None else self._skip(comma + 1)
        return JsonObject(Braces(self.source.text, code, COMMENT, opening, start, members), indexes, repeated)
