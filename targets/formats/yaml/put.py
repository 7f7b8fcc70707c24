"""The splices that add members and replace values."""

import re
from collections.abc import Iterator, Mapping, Sequence

from ....schema.values import KeyPath, Value
from ..edits import Put
from ..syntax import Splice
from . import flow as yaml_flow
from . import paths as yaml_paths
from .layout import Layout, Member, Span
from .render import block, inline, needs_lines, string
from .spelling import Spelling

_Tree = dict[str, "Put | _Tree"]

_KEEPING_HEADER = re.compile(r" [|>](?:\d?\+|\+\d)[ \t]*(?:#|\r?\n)")
_BLANK_LINES = re.compile(r"(?:[ \t]*\r?\n)+")


def put_splices(layout: Layout, value: dict[str, Value], puts: Sequence[Put], *, ends_open: bool) -> list[Splice]:
    """`ends_open` says that the file stops inside a block scalar, whose value a further line would change."""
    tree: _Tree = {}
    for put in puts:
        branch = tree
        for key in put.path[:-1]:
            child = branch.setdefault(key, {})
            assert not isinstance(child, Put)
            branch = child
        branch[put.path[-1]] = put
    return list(_Writer(layout, ends_open).root(value, tree))


class _Writer:
    """Inner splices come before outer ones, which is their order in the text when they share an offset."""

    def __init__(self, layout: Layout, ends_open: bool) -> None:
        self.layout, self.style, self.ends_open = layout, layout.style, ends_open

    def root(self, value: dict[str, Value], tree: _Tree) -> Iterator[Splice]:
        layout, span = self.layout, self.layout.root
        if span is None:
            yield Splice(layout.document_end(), layout.document_end(), self._block_members(tree, 0))
        elif layout.text[layout.line_start(span.start) : layout.line_stop(span.end)] == "{}" and _was_in_block(tree):
            yield Splice(span.start, layout.next_line(span.end), self._block_members(tree, 0))
        else:
            yield from self._edit_map(span, value, tree, ())

    def _edit_map(self, span: Span, value: Mapping[str, Value], tree: _Tree, prefix: KeyPath) -> Iterator[Splice]:
        new: _Tree = {}
        for key, change in tree.items():
            path = (*prefix, key)
            member = yaml_paths.step(self.layout, span, path)
            if member is None:
                new[key] = change
            elif isinstance(change, Put):
                yaml_paths.check_replace(self.layout, member, path)
                yield from self._replace(span, member, change)
            else:
                yaml_paths.check_enter(self.layout, member, path)
                yield from self._enter(span, member, value[key], change, path)
        if new and span.kind == "flow-map":
            yield from yaml_flow.insertions(self.layout, span, self._flow_members(new))
        elif new:
            at, lines = self._append_offset(span), self._block_members(new, span.column)
            # A restored `|+` scalar would take in any blank lines below it.
            if _KEEPING_HEADER.search(lines) and (blank := _BLANK_LINES.match(self.layout.text, at)):
                at = blank.end()
            yield Splice(at, at, lines)

    def _enter(self, parent: Span, member: Member, value: Value, tree: _Tree, path: KeyPath) -> Iterator[Splice]:
        span = member.value
        is_map = span.kind in ("block-map", "flow-map")
        if not is_map and value is not None:
            raise yaml_paths.not_a_map(self.layout, member, path)
        head = self.layout.text[member.after_colon : span.end] if not span.members else ""
        can_unfold = parent.is_block and not span.members and not span.is_block and "\n" not in head
        # Removing a block map's last member left `{}`; putting that member back undoes it.
        if can_unfold and (not is_map or _was_in_block(tree)):
            yield from self._unfold(parent, member, tree)
        elif is_map:
            yield from self._edit_map(span, value or {}, tree, path)
        elif span.is_block:
            raise yaml_paths.not_a_map(self.layout, member, path)
        else:
            start = self._null_start(span)
            space = "" if self.layout.text[start - 1].isspace() else " "
            yield Splice(start, span.end, space + self._flow_value(tree))

    def _unfold(self, parent: Span, member: Member, tree: _Tree) -> Iterator[Splice]:
        """Turn a null or `{}` on the key's line into a block map."""
        span, column = member.value, parent.column + self.style.map_indent
        yield Splice(self.layout.blanks_start(self._null_start(span)), span.end, "")
        at = self.layout.below(span.end, column)
        yield Splice(at, at, self._block_members(tree, column))

    def _null_start(self, span: Span) -> int:
        """Past the anchor and tag, which stay, unless the tag would go on calling the value null."""
        return span.start if "!!null" in self.layout.text[span.start : span.properties_end] else span.content

    def _append_offset(self, span: Span) -> int:
        layout, last = self.layout, span.last
        if not (self.ends_open and layout.next_line(last.value.end) == len(layout.text)):
            return layout.below(last.value.end, span.column)
        members = list(span.members.values())
        return layout.below(members[-2].value.end, span.column) if len(members) > 1 else layout.line_start(last.start)

    def _replace(self, parent: Span, member: Member, put: Put) -> Iterator[Splice]:
        layout, span = self.layout, member.value
        column = parent.column if parent.is_block else None
        spelling = self._spelling(put, column)
        head, body = (spelling.head, spelling.body) if spelling else self._new_value(member, put.value, column)
        head_end = layout.head_end(member)
        yield Splice(member.after_colon, head_end, head)
        if column is not None:
            yield Splice(layout.line_stop(head_end), layout.line_stop(span.end), body)

    def _new_value(self, member: Member, value: Value, column: int | None) -> tuple[str, str]:
        """The head and body that replace a value, in its style where it has one."""
        text, span = self.layout.text, member.value
        lead = text[member.after_colon : span.start]
        if span.is_block and "#" not in text[member.after_colon : self.layout.head_end(member)]:
            lead = ""
        is_filled_flow = span.kind.startswith("flow") and bool(text[span.content + 1 : span.end - 1].strip())
        if column is None or is_filled_flow or "\n" in lead or not needs_lines(value):
            return (lead or " ") + inline(value, in_flow=column is None), ""
        return "", block(value, column, self.style)

    def _spelling(self, put: Put, column: int | None) -> Spelling | None:
        spelling = Spelling.decode(put.spelling)
        return spelling and spelling.fitted(self.layout, column)

    def _block_members(self, tree: _Tree, column: int) -> str:
        eol = self.style.eol
        lines: list[str] = []
        for key, change in tree.items():
            lines.append(f"{' ' * column}{string(key, in_flow=False)}:")
            if not isinstance(change, Put):
                lines += eol, self._block_members(change, column + self.style.map_indent)
            elif spelling := self._spelling(change, column):
                lines += spelling.text, eol
            else:
                lines += block(change.value, column, self.style), eol
        return "".join(lines)

    def _flow_members(self, tree: _Tree) -> list[str]:
        pairs: list[str] = []
        for key, change in tree.items():
            if not isinstance(change, Put):
                text = " " + self._flow_value(change)
            elif (spelling := self._spelling(change, None)) and spelling.head.strip():
                text = spelling.head if spelling.head[0].isspace() else " " + spelling.head
            else:
                text = " " + inline(change.value, in_flow=True)
            pairs.append(f"{string(key, in_flow=True)}:{text}")
        return pairs

    def _flow_value(self, tree: _Tree) -> str:
        return "{" + ", ".join(self._flow_members(tree)) + "}"


def _was_in_block(change: Put | _Tree) -> bool:
    if not isinstance(change, Put):
        return any(map(_was_in_block, change.values()))
    spelling = Spelling.decode(change.spelling)
    return spelling is not None and spelling.column is not None
