"""Where everything stands in a YAML text.

ruamel's marks say where scalars and flow collections end. They are missing for aliases, and for empty values,
block scalars and block collections they can run on over comments, so a cursor walks the text beside the nodes.
"""

import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ....schema.loading.yaml_errors import YamlError
from ....schema.loading.yaml_nodes import compose, entries, is_merge_key
from ..syntax import FormatError, line_end
from .render import Style

Kind = Literal["empty", "scalar", "alias", "block-scalar", "block-list", "block-map", "flow-list", "flow-map"]

_GAP = re.compile(r"(?:[ \t\r\n]+|#[^\r\n]*)*")
_PROPERTY = re.compile(r"!<[^>]*>|![^ \t\r\n]*|[&*][^ \t\r\n,\[\]{}]*")
_SCALAR_HEADER = re.compile(r"[|>][-+0-9]*")
_SPACES = re.compile(r" *")
_BLANKS = re.compile(r"[ \t]*")
_REMARK = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?=\r?\n)")
_DOCUMENT_END = re.compile(r"^\.\.\.(?=\s)", re.MULTILINE)
_ODD_BREAK = re.compile(r"\r(?!\n)|[\x85\u2028\u2029]")


@dataclass(slots=True)
class Span:
    """A value. `start` is before its anchor and tag, `properties_end` after them, and `content` after any gap."""

    kind: Kind
    start: int
    properties_end: int
    content: int
    end: int
    column: int = 0
    members: dict[str, "Member"] = field(default_factory=dict[str, "Member"])
    merged: frozenset[str] = frozenset()
    items: list[tuple[int, int]] = field(default_factory=list[tuple[int, int]])
    """Of a block list: where each dash stands, and where its value ends."""

    @property
    def is_block(self) -> bool:
        return self.kind.startswith("block")

    @property
    def has_properties(self) -> bool:
        return self.properties_end > self.start

    @property
    def last(self) -> "Member":
        return next(reversed(self.members.values()))


@dataclass(slots=True)
class Member:
    """`after_colon` is the key's end if there is no colon; `regular` means written as `key:`, with no `?`."""

    start: int
    after_colon: int
    value: Span
    regular: bool
    comma: int | None = None


@dataclass(frozen=True, slots=True)
class BlockScalar:
    """A `|` or `>` scalar, which takes in any following line that is indented by `indent` or more."""

    end: int
    indent: int
    parent_column: int
    takes_blank_lines: bool


class Layout:
    """The spans of a text, given a last line end if it had none. `root` is None if it holds no value."""

    def __init__(self, text: str, node: Node | None) -> None:
        eol = line_end(text)
        self.text = text + eol if text and not text.endswith("\n") else text
        self.sole_eol = eol if "\n" in text and text.count("\r\n") in (0, text.count("\n")) else None
        self.block_scalars: list[BlockScalar] = []
        self._at = 0
        self._anchored: dict[int, int] = {}
        self._last_alias: dict[int, int] = {}
        self._map_indents: Counter[int] = Counter()
        self._list_indents: Counter[int] = Counter()
        self.has_start_marker = False
        self.root: Span | None = None
        if node is not None:
            self._skip_preamble()
            self.root = self._span(node, -1, in_flow=False)
        self._aliased = sorted(self._last_alias)
        map_indent = max(self._map_indents, key=self._map_indents.__getitem__, default=2)
        list_indent = max(self._list_indents, key=self._list_indents.__getitem__, default=map_indent)
        self.style = Style(eol, map_indent, list_indent)

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def next_line(self, offset: int) -> int:
        return self.text.index("\n", offset) + 1

    def line_stop(self, offset: int) -> int:
        """Where the line's text ends, before its line end."""
        stop = self.text.index("\n", offset)
        return stop - 1 if stop > offset and self.text[stop - 1] == "\r" else stop

    def blanks_start(self, offset: int) -> int:
        while offset and self.text[offset - 1] in " \t":
            offset -= 1
        return offset

    def blanks_end(self, offset: int) -> int:
        return self._match(_BLANKS, offset)

    def starts_line(self, offset: int) -> bool:
        start = self.blanks_start(offset)
        return start == 0 or self.text[start - 1] == "\n"

    def ends_line(self, offset: int) -> bool:
        """Whether at most a comment follows on the line."""
        return _REMARK.match(self.text, offset) is not None

    def below(self, offset: int, column: int) -> int:
        """The start of the line after `offset` and after the comments there that are indented past `column`."""
        found = line = self.next_line(offset)
        while line < len(self.text) and self.ends_line(line):
            first = self.blanks_end(line)
            is_comment = self.text[first] == "#"
            if is_comment and first - line <= column:
                break
            line = self.next_line(line)
            found = line if is_comment else found
        return found

    def document_end(self) -> int:
        """Where the `...` marker stands, or else the end of the text."""
        marker = _DOCUMENT_END.search(self.text)
        return marker.start() if marker else len(self.text)

    def head_end(self, member: Member) -> int:
        """Where the first comment that is not inside the value may stand: on the key's line for a block value."""
        value = member.value
        if not value.is_block:
            return value.end
        if value.kind == "block-scalar":
            return self._match(_SCALAR_HEADER, value.content)
        return value.properties_end if value.has_properties else member.after_colon

    def is_aliased(self, span: Span) -> bool:
        return span.has_properties and span.start in self._last_alias

    def holds_aliased(self, member: Member) -> bool:
        """Whether an alias outside the member names an anchor inside it."""
        end = member.value.end
        inside = self._aliased[bisect_left(self._aliased, member.start) : bisect_left(self._aliased, end)]
        return any(self._last_alias[anchor] >= end for anchor in inside)

    def _match(self, pattern: re.Pattern[str], offset: int) -> int:
        found = pattern.match(self.text, offset)
        return found.end() if found else offset

    def _peek(self) -> int:
        return self._match(_GAP, self._at)

    def _skip_preamble(self) -> None:
        while self.text.startswith("%", self._peek()):
            self._at = self.next_line(self._peek())
        start = self._peek()
        if self.text.startswith("---", start) and self.text[start + 3].isspace() and self.line_start(start) == start:
            self._at, self.has_start_marker = start + 3, True

    def _span(self, node: Any, parent_column: int, *, in_flow: bool) -> Span:
        text, start = self.text, self._peek()
        if id(node) in self._anchored:
            self._last_alias[self._anchored[id(node)]] = start
            self._at = self._match(_PROPERTY, start)
            return Span("alias", start, start, start, self._at)
        is_empty = node.value == "" and not node.style
        if is_empty and node_start(node) == node_end(node):
            # In a flow map the space belongs to the value: without it, the colon would be part of the key.
            if in_flow and text[self._at] == " " and text[self.blanks_end(self._at)] != "#":
                self._at += 1
            return Span("empty", self._at, self._at, self._at, self._at)
        if node.anchor is not None:
            self._anchored[id(node)] = start
        if is_empty:
            self._at = node_end(node)
            return Span("empty", start, self._at, self._at, self._at)
        self._at = start
        while self._has_property(node):
            self._at = self._match(_PROPERTY, self._peek())
        span = Span("scalar", start, self._at, self._peek(), self._at)
        self._at = span.content
        if node.id == "scalar":
            self._scalar(node, span, parent_column)
        elif node.id == "mapping":
            self._map(node, span)
        else:
            self._list(node, span)
        span.end = self._at
        return span

    def _has_property(self, node: Any) -> bool:
        at = self._peek()
        if self.text[at] not in "&!":
            return False
        if node.id != "mapping" or node.flow_style:
            return True
        # On the line of a block map's first key, a property is that key's.
        end = self._match(_PROPERTY, at)
        while self.text[following := self.blanks_end(end)] in "&!":
            end = self._match(_PROPERTY, following)
        return self.ends_line(end)

    def _scalar(self, node: Any, span: Span, parent_column: int) -> None:
        if node.style in ("|", ">"):
            span.kind = "block-scalar"
            self.block_scalars.append(self._block_scalar(parent_column))
            self._at = self.block_scalars[-1].end
            return
        self._at = node_end(node)

    def _block_scalar(self, parent_column: int) -> BlockScalar:
        header = self.text[self._at : self._match(_SCALAR_HEADER, self._at)]
        digit = header.strip("|>+-")
        indent = parent_column + int(digit or 1)
        end = last_blank = self.line_stop(self._at)
        line, has_text = self.next_line(end), False
        while line < len(self.text):
            spaces, stop = self._match(_SPACES, line) - line, self.line_stop(line)
            is_blank = line + spaces == stop
            if not digit and not has_text:
                indent = max(indent, spaces)
            if not is_blank and spaces < indent:
                break
            if stop - line > indent:
                end, has_text = stop, True
            last_blank, line = stop, self.next_line(stop)
        if not has_text:
            return BlockScalar(last_blank, parent_column + 1, parent_column, takes_blank_lines=True)
        return BlockScalar(last_blank if "+" in header else end, indent, parent_column, "+" in header)

    def _list(self, node: Any, span: Span) -> None:
        if node.flow_style:
            span.kind = "flow-list"
            for item in node.value:
                self._survey(item, span.content)
            self._at = node_end(node)
            return
        span.kind, span.column = "block-list", span.content - self.line_start(span.content)
        for item in node.value:
            dash = self._peek()
            self._at = dash + 1
            span.items.append((dash, self._span(item, span.column, in_flow=False).end))

    def _survey(self, node: Any, list_start: int) -> None:
        """Note the anchors and aliases in a flow list. No edit ends inside one, so its start will do."""
        if id(node) in self._anchored:
            self._last_alias[self._anchored[id(node)]] = list_start
            return
        if node.anchor is not None:
            self._anchored[id(node)] = list_start
        for child in children(node):
            self._survey(child, list_start)

    def _map(self, node: Any, span: Span) -> None:
        in_flow = bool(node.flow_style)
        if in_flow:
            span.kind = "flow-map"
            self._at += 1
        else:
            span.kind, span.column = "block-map", span.content - self.line_start(span.content)
        for key, value in node.value:
            member = span.members[key.value] = self._member(key, value, span)
            if in_flow and self.text[comma := self._peek()] == ",":
                member.comma, self._at = comma, comma + 1
            if is_merge_key(key):
                sources = [value] if value.id == "mapping" else value.value
                span.merged = frozenset(name for source in sources for name in entries(source))
            if member.regular and member.value.kind in ("block-map", "block-list"):
                indents = self._map_indents if member.value.kind == "block-map" else self._list_indents
                indents[member.value.column - span.column] += 1
        if in_flow:
            self._at = node_end(node)

    def _member(self, key: Any, value: Any, parent: Span) -> Member:
        in_flow = parent.kind == "flow-map"
        start = self._at = self._peek()
        explicit = self.text[start] == "?" and node_start(key) != start
        self._at += explicit
        has_key = self._span(key, parent.column, in_flow=False).kind != "empty"
        colon = self._peek()
        has_colon = self.text.startswith(":", colon) and (in_flow or self.text[colon + 1].isspace())
        if explicit and not in_flow and colon - self.line_start(colon) < parent.column:
            has_colon = False  # It opens a member of an outer map.
        if has_colon:
            self._at = colon + 1
        after_colon = self._at
        span = self._span(value, parent.column, in_flow=in_flow and has_colon)
        return Member(start, after_colon, span, regular=has_key and has_colon and not explicit)


def node_start(node: Any) -> int:
    return node.start_mark.index


def node_end(node: Any) -> int:
    return node.end_mark.index


def odd_line_break(text: str, root: Node | None) -> int | None:
    """The first character outside quotes that ruamel takes for a line end and `Layout` does not."""
    offsets = [found.start() for found in _ODD_BREAK.finditer(text)]
    quoted: set[int] = set()
    pending: list[Any] = [root] if offsets and root else []
    while pending:
        node = pending.pop()
        pending += children(node)
        if node.id == "scalar" and node.style in ("'", '"'):
            quoted.update(offsets[bisect_left(offsets, node_start(node)) : bisect_left(offsets, node_end(node))])
    return next((offset for offset in offsets if offset not in quoted), None)


def top_level(text: str, kind: type[Node], name: str, remedy: str) -> Node | None:
    """The root, which must be of this kind, or None for an empty document."""
    try:
        root = compose(text)
    except YamlError as problem:
        raise FormatError(problem.cause, problem.remedy, problem.line, problem.column) from None
    if isinstance(root, kind):
        return root
    # A lone `---` composes to a null that has no text.
    if root is None or node_start(root) == node_end(root):
        return None
    raise FormatError.at(text, node_start(root), f"the top level is not a {name}", remedy)


def children(node: Node | None) -> list[Node]:
    if isinstance(node, MappingNode):
        return [child for pair in cast(Any, node).value for child in pair]
    return cast(Any, node).value if isinstance(node, SequenceNode) else []


def has_anchor(node: Node) -> bool:
    return getattr(node, "anchor", None) is not None or any(map(has_anchor, children(node)))


def content_end(node: Node) -> int:
    """A block collection's own end lies after the comments that follow it, and so does an empty value's."""
    if isinstance(node, ScalarNode) or getattr(node, "flow_style", False):
        return node_end(node)
    written = [child for child in children(node) if node_start(child) < node_end(child)]
    return content_end(written[-1]) if written else node_start(node) + 1
