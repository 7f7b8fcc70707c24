"""Where the members of a valid JSON text are. Only the objects along a requested path are scanned."""

import re
from dataclasses import dataclass, field

from ....schema.values import KeyPath
from ..braces import Braces, Member, match_end
from .read import COMMENT, DECODER, Source

_BLANK = re.compile(r"[ \t\r\n]*")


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
