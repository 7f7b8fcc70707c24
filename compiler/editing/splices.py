"""Splices that map edits cannot make: a top-level list's items, a key's name, a string inside a list."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

from ruamel.yaml.nodes import Node, SequenceNode

from ...schema.loading.yaml_nodes import compose, entries
from ...schema.values import ABSENT, Value, is_list, same
from ...targets.formats.document import Document
from ...targets.formats.edits import ListEdit, Put, Remove
from ...targets.formats.syntax import FormatError, Splice, spliced
from ...targets.formats.yaml.layout import Layout, children, has_anchor, node_end, node_start
from ...targets.formats.yaml.lists import list_splices
from ...targets.formats.yaml.render import inline

Place = tuple[str | int, ...]

_BY_HAND = "Make the change by hand."
_COMMA = re.compile(r"(?:\s|#[^\n]*\n)*+,")


def extended(old: Value, items: Sequence[Value]) -> list[Value]:
    """One value may stand for a list of it."""
    return [*(old if is_list(old) else [] if old in (ABSENT, None) else [old]), *items]


def appended(document: Document, key: str, new: list[Value]) -> Document:
    items = extended(old := document.value.get(key, ABSENT), new)
    found = None if old is ABSENT else _List(document, key)
    if found is None or not is_list(old):
        return document.edit([Put((key,), items)])
    if found.span.is_block:
        return found.verified(list(map(found.block_append, new)), items)
    return found.verified(list_splices(found.layout, [ListEdit((key,), old, [], new)]), items)


def without(document: Document, key: str, index: int) -> Document:
    old, found = document.value[key], _List(document, key)
    if not is_list(old) or (len(old) == 1 and not found.has_comments()):
        return document.edit([Remove((key,))])
    rest = old[:index] + old[index + 1 :]
    if found.span.is_block:
        return found.verified(found.block_remove(index), rest or None)
    return found.verified(found.flow_remove(index), rest)


def sorted_in(document: Document, key: str, names: Collection[str]) -> Document:
    """Moves each new member of a block map before the first with a later name.

    Two people who each add one at the end get a conflict from git; in different places they do not.
    """
    layout = Layout(document.text, compose(document.text))
    parent = layout.root.members.get(key) if layout.root else None
    if parent is None or not parent.value.is_block:
        return document
    text, members = layout.text, parent.value.members
    spans = {
        name: (layout.line_start(member.start), layout.next_line(member.value.end - 1))
        for name, member in members.items()
        if name in names
    }
    last = max((start for start, _ in spans.values()), default=0)
    arriving: dict[int, str] = {}
    for name in sorted(spans, key=str.casefold):
        later = (each for other, each in members.items() if other not in spans and other.casefold() > name.casefold())
        at = last
        if (following := next(later, None)) and following.start < last:
            at = layout.line_start(following.start)
            while text.startswith(" " * parent.value.column + "#", above := layout.line_start(at - 1)):
                at = above
        arriving[at] = arriving.get(at, "") + text[slice(*spans[name])]
    splices = [Splice(start, end, arriving.pop(start, "")) for start, end in spans.values()]
    splices += (Splice(at, at, lines) for at, lines in arriving.items())
    return _spliced(document, text, splices, document.value) or document


def renamed(document: Document, place: Place, name: str) -> Document:
    parent: Value = document.value
    for step in place[:-1]:
        parent = parent[step]
    members = {name if key == place[-1] else key: item for key, item in parent.items()}
    key_node = entries(_node(compose(document.text), place[:-1]))[str(place[-1])][0]
    return _respelled(document, [(key_node, name)], _with(document.value, place[:-1], members))


def retyped(document: Document, texts: Mapping[Place, str]) -> Document:
    root, expected = compose(document.text), document.value
    for place, text in texts.items():
        expected = _with(expected, place, text)
    return _respelled(document, [(_node(root, place), text) for place, text in texts.items()], expected)


def _respelled(document: Document, scalars: list[tuple[Node, str]], expected: Value) -> Document:
    splices = [Splice(node_start(node), node_end(node), inline(text, in_flow=True)) for node, text in scalars]
    if not any(has_anchor(node) for node, _ in scalars) and (
        done := _spliced(document, document.text, splices, expected)
    ):
        return done
    cause = "the name is shared through an anchor or a merge, so an edit could change other places"
    raise FormatError.at(document.text, splices[0].start, cause, _BY_HAND)


def _node(node: Any, place: Place) -> Node:
    for step in place:
        node = children(node)[step] if isinstance(step, int) else entries(node)[step][1]
    return node


def _with(value: Value, place: Place, new: Value) -> Value:
    if not place:
        return new
    changed = copy(value)
    changed[place[0]] = _with(value[place[0]], place[1:], new)
    return changed


def _spliced(document: Document, text: str, splices: list[Splice], expected: Value) -> Document | None:
    """None unless the result means what is expected. `text` may have a last line end that the document lacks."""
    text = spliced(text, splices)
    if not document.text.endswith("\n"):
        text = text.removesuffix("\n").removesuffix("\r")
    with suppress(FormatError):
        if same((result := Document.parse(document.bom + text.encode(), "yaml")).value, expected):
            return result
    return None


class _List:
    def __init__(self, document: Document, key: str) -> None:
        root = compose(document.text)
        layout = Layout(document.text, root)
        member = layout.root.members.get(key) if layout.root else None
        if root is None or member is None or member.value.kind == "alias" or layout.is_aliased(member.value):
            cause = f"`{key}` is shared through an alias or a merge, so an edit could change other places"
            raise FormatError.at(document.text, document.syntax.offset((key,)) or 0, cause, _BY_HAND)
        self.document, self.key, self.layout, self.start, self.span = document, key, layout, member.start, member.value
        self.items = children(node) if isinstance(node := entries(root)[key][1], SequenceNode) else []
        # An alias is the node that its anchor names, and so has no place of its own to splice at.
        if any(has_anchor(item) for item in self.items):
            raise FormatError.at(document.text, member.start, f"`{key}` uses anchors or aliases", _BY_HAND)

    def verified(self, splices: list[Splice], items: Value) -> Document:
        if done := _spliced(self.document, self.layout.text, splices, {**self.document.value, self.key: items}):
            return done
        cause = f"editing `{self.key}` would change more than was intended, so the file was left alone"
        raise FormatError.at(self.document.text, self.start, cause, _BY_HAND)

    def has_comments(self) -> bool:
        """Beside those on the lines of a block list's only item, which go with it."""
        text, start = self.layout.text, self.start
        if self.span.is_block:
            return "#" in text[start : self.span.content]
        below = self.layout.next_line(self.span.end)
        return "#" in text[start : node_start(self.items[0])] + text[node_end(self.items[0]) : below]

    def block_append(self, item: Value) -> Splice:
        at = self.layout.below(self.span.end, self.span.column)
        return Splice(at, at, f"{' ' * self.span.column}- {inline(item, in_flow=False)}{self.layout.style.eol}")

    def block_remove(self, index: int) -> list[Splice]:
        """Comments on lines of their own above an item may be about the whole list, so they stay."""
        dash, end = self.span.items[index]
        return [Splice(self.layout.line_start(dash), self.layout.next_line(end), "")]

    def flow_remove(self, index: int) -> list[Splice]:
        layout = self.layout
        start, end, comma = node_start(self.items[index]), node_end(self.items[index]), self._comma(index)
        cuts: list[Splice] = []
        if comma == layout.blanks_end(end) and comma is not None:
            end = comma + 1
        elif (stray := self._comma(index - 1) if comma is None and index else comma) is not None:
            cuts.append(Splice(stray, stray + 1, ""))
        if layout.starts_line(start) and layout.ends_line(end):
            return [*cuts, Splice(layout.line_start(start), layout.next_line(end), "")]
        if index and not layout.starts_line(start):
            return [*cuts, Splice(layout.blanks_start(start), end, "")]
        return [*cuts, Splice(start, end if layout.ends_line(end) else layout.blanks_end(end), "")]

    def _comma(self, index: int) -> int | None:
        found = _COMMA.match(self.layout.text, node_end(self.items[index]))
        return found.end() - 1 if found else None
