"""Where the statements of a valid TOML text are, and which keys each belongs to."""

import re
from bisect import bisect_left
from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property

import tomli

from ....schema.values import KeyPath
from ..braces import Braces, Member, match_end, skip_spaces
from .read import COMMENT, masked

_BLANK = re.compile(r"[ \t\r\n]*")
_KEY = re.compile(r'[A-Za-z0-9_"-]+')
_BRACKET = re.compile(r"[][{}]")
_SCALAR = re.compile(r"[^,}\r\n]*")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_WRITTEN_LINE = re.compile(r"[^ \t\r\n][^\r\n]*")


@dataclass(eq=False, slots=True)
class Section:
    """A header and the pairs below it. The root's section, and an inline table's, have no header."""

    path: KeyPath
    header: "Statement | None" = None
    pairs: list["Statement"] = field(default_factory=list["Statement"])

    @property
    def last(self) -> "Statement | None":
        return self.pairs[-1] if self.pairs else self.header


@dataclass(eq=False, slots=True)
class Statement:
    """A header or a `key = value` pair. A header's value is empty, and lies after its closing bracket."""

    index: int
    section: Section
    start: int
    key_spans: list[tuple[int, int]]
    value_start: int
    value_end: int
    end: int
    """The end of the line, past any comment; in an inline table, of the value."""

    @property
    def is_header(self) -> bool:
        return self.section.header is self


@dataclass(eq=False, slots=True)
class Node:
    path: KeyPath
    braces: Braces | None
    """The inline table that this node is written in."""
    children: dict[str, "Node"] = field(default_factory=dict[str, "Node"])
    statements: list[Statement] = field(default_factory=list[Statement])
    """All that define this node or anything under it, in order."""
    section: Section | None = None
    pair: Statement | None = None
    inside: "Node | None" = None
    """The contents of the pair's inline table, once scanned."""

    def add(self, keys: KeyPath, statement: Statement) -> "Node":
        node = self
        node.statements.append(statement)
        for key in keys:
            if key not in node.children:
                node.children[key] = Node((*node.path, key), self.braces)
            node = node.children[key]
            node.statements.append(statement)
        return node

    def blocks(self, starts: Container[int] = ()) -> list[list[Statement]]:
        """Its statements as unbroken runs, each either whole tables or dotted keys of an outer table.

        A new run also begins at each of the positions in `starts`.
        """
        blocks: list[list[Statement]] = []
        for position, each in enumerate(self.statements):
            follows = blocks and position not in starts and blocks[-1][-1].index == each.index - 1
            if follows and (blocks[-1][0].is_header or not each.is_header):
                blocks[-1].append(each)
            else:
                blocks.append([each])
        return blocks


class Outline:
    def __init__(self, text: str) -> None:
        self.text, self.code = text, masked(text)
        self.top = Section(())
        self.root = Node((), None, section=self.top)
        self.statements = self.root.statements
        section, start = self.top, self._skip(0)
        while start < len(text):
            if text[start] == "[":
                keys, statement = self._header(start)
                section = self.root.add(keys, statement).section = statement.section
            else:
                keys, statement = self._pair(start, len(self.statements), section)
                self.root.add((*section.path, *keys), statement).pair = statement
            statement.end = self.line_end(statement.value_end)
            start = self._skip(statement.end)

    def find(self, path: KeyPath) -> Node | None:
        node = self.nearest(path)
        return node if len(node.path) == len(path) else None

    def nearest(self, path: KeyPath) -> Node:
        """The node at `path`, or else its closest ancestor."""
        node = self.root
        for key in path:
            child = self.contents(node).children.get(key)
            if child is None:
                break
            node = child
        return node

    def contents(self, node: Node) -> Node:
        """What holds the node's children: its inline table, or itself."""
        if node.inside is None and node.pair and self.text[node.pair.value_start] == "{":
            node.inside = self._inline_table(node.path, node.pair)
        return node.inside or node

    def line_end(self, offset: int) -> int:
        return match_end(_REST_OF_LINE, self.text, offset)

    def indent(self, statement: Statement) -> str:
        return self.text[self.text.rfind("\n", 0, statement.start) + 1 : statement.start]

    def comment_start(self, statement: Statement) -> int | None:
        start = skip_spaces(self.text, statement.value_end)
        return start if start < statement.end else None

    def statement_after(self, offset: int) -> Statement | None:
        """The first statement that ends after `offset`."""
        index = bisect_left(self.statements, offset + 1, key=lambda each: each.end)
        return self.statements[index] if index < len(self.statements) else None

    @cached_property
    def written_lines(self) -> list[tuple[int, int]]:
        """The lines that are not blank, less their indents."""
        return [line.span() for line in _WRITTEN_LINE.finditer(self.text)]

    def _skip(self, offset: int) -> int:
        return match_end(_BLANK, self.code, offset)

    def _keys(self, offset: int) -> tuple[KeyPath, list[tuple[int, int]]]:
        spans: list[tuple[int, int]] = []
        while True:
            start = skip_spaces(self.code, offset)
            spans.append((start, match_end(_KEY, self.code, start)))
            offset = skip_spaces(self.code, spans[-1][1]) + 1
            if self.code[offset - 1] != ".":
                return tuple(_decoded(self.text[start:end]) for start, end in spans), spans

    def _header(self, start: int) -> tuple[KeyPath, Statement]:
        brackets = 2 if self.code.startswith("[[", start) else 1
        keys, spans = self._keys(start + brackets)
        end = skip_spaces(self.code, spans[-1][1]) + brackets
        section = Section(keys)
        section.header = Statement(len(self.statements), section, start, spans, end, end, end)
        return keys, section.header

    def _pair(self, start: int, index: int, section: Section) -> tuple[KeyPath, Statement]:
        keys, spans = self._keys(start)
        value_start = skip_spaces(self.code, skip_spaces(self.code, spans[-1][1]) + 1)
        end = self._value_end(value_start)
        section.pairs.append(Statement(index, section, start, spans, value_start, end, end))
        return keys, section.pairs[-1]

    def _value_end(self, start: int) -> int:
        if self.code[start] in "[{":
            depth = 0
            for bracket in _BRACKET.finditer(self.code, start):
                depth += 1 if bracket[0] in "[{" else -1
                if not depth:
                    return bracket.end()
        return start + len(self.code[start : match_end(_SCALAR, self.code, start)].rstrip(" \t"))

    def _inline_table(self, path: KeyPath, holder: Statement) -> Node:
        members: list[Member] = []
        braces = Braces(self.text, self.code, COMMENT, holder.value_start, holder.value_end - 1, members)
        section = Section(path)
        table = Node(path, braces, section=section)
        after = braces.open + 1
        start = self._skip(after)
        while start < braces.close:
            keys, pair = self._pair(start, len(members), section)
            table.add(keys, pair).pair = pair
            following = self._skip(pair.end)
            comma = following if self.code[following] == "," else None
            members.append(Member(after, start, pair.key_spans[-1][1], pair.value_start, pair.end, comma))
            after, start = pair.end, following if comma is None else self._skip(comma + 1)
        return table


def _decoded(key: str) -> str:
    if key[0] == '"' and "\\" in key:
        return tomli.loads(f"key = {key}")["key"]
    return key[1:-1] if key[0] in "\"'" else key
