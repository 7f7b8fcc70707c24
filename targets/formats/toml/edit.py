"""A batch of TOML edits, as a few passes over the text. Within a pass no two splices can contend for a place.

Comments above and below a removed member, and after a single pair, stay.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from ....schema.values import KeyPath, Value, dotted, is_map
from ..braces import Braces, match_end, merged
from ..edits import ListEdit, Prune, Put, Remove
from ..elements import relisted
from ..syntax import FormatError, Spelled, Splice, spliced
from .add import Habits, added, is_late, table_anchor
from .read import comments_in
from .render import header
from .scan import Node, Outline, Section, Statement
from .spelling import Block, Tables, inline_keys, is_value_text, restored, section_of, tables

_LINE_BREAK_AND_BLANK_LINE = re.compile(r"\r?\n(?:[ \t]*\r?\n)?")


def changed(outline: Outline, edits: Sequence[Put | Remove]) -> str:
    batch = _Batch(outline)
    for edit in edits:
        if isinstance(edit, Put):
            batch.put(edit)
    removes = [edit.path for edit in edits if isinstance(edit, Remove)]

    def scanned(text: str) -> Outline:
        return outline if text is outline.text else Outline(text)

    text = spliced(outline.text, batch.in_place) if batch.in_place else outline.text
    # Adding goes before removing, while the siblings still show the place and the style.
    if batch.new:
        text = added(scanned(text), batch.new)
    if removes:
        text = removed(scanned(text), removes, outline)
    if batch.displaced:
        text = removed(scanned(text), batch.displaced, outline, headers=batch.made_headers)
    if batch.moved:
        text = added(scanned(text), batch.moved, replacing=True)
    if batch.blocks:
        text = restored(scanned(text), batch.blocks)
    return text


class _Batch:
    """Puts, sorted by the pass that carries them out."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._habits = outline, Habits(outline)
        self.in_place: list[Splice] = []
        self.new: dict[KeyPath, Value] = {}
        self.displaced: list[KeyPath] = []
        """Members whose new value cannot stand where the old one does, as when a table becomes a list."""
        self.moved: dict[KeyPath, Value] = {}
        self.made_headers: set[KeyPath] = set()
        self.blocks: list[tuple[KeyPath, Block]] = []

    def put(self, put: Put) -> None:
        node, value = self._outline.find(put.path), put.value
        if put.spelling is not None:
            record = tables(put.spelling, put.path, value)
            if record and self._has_room(put.path, record):
                self._restore(put.path, node, record)
                return
            if node and node.braces and self._restore_keys(node, put.spelling, value):
                return
            if is_value_text(put.spelling, value):
                value = Spelled(put.spelling)
        if node is None:
            self.new[put.path] = value
        else:
            self._overwrite(node, value)

    def _overwrite(self, node: Node, value: Value) -> None:
        first = node.statements[0]
        if node.braces:
            style = self._habits.inline_style(first)
            render = style.inline
        else:
            style = self._habits.style(first)
            render = style.value
        if node.pair:
            self.in_place.append(Splice(first.value_start, first.value_end, render(value)))
        elif first.is_header and is_map(value):
            self._replace(node, style.table_lead.join(style.tables(node.path, value, self._habits.wants_table)))
        elif first.is_header or (node.braces and len(node.blocks()) > 1):
            self.displaced.append(node.path)
            self.moved[node.path] = value
        else:
            key_end = first.key_spans[len(node.path) - len(first.section.path) - 1][1]
            self._replace(node, self._outline.text[first.start : key_end] + style.equals + render(value))

    def _replace(self, node: Node, new: str) -> None:
        """Write `new` over the node's first block, and drop its others."""
        first, *others = node.blocks()
        self.in_place.append(Splice(first[0].start, first[-1].end, new))
        self.in_place += (Splice(*extent(self._outline.text, block), "") for block in others)

    def _has_room(self, path: KeyPath, record: Tables) -> bool:
        """Tables cannot go inside an inline table, and dotted keys need the table that they were in."""
        outline = self._outline
        parent = outline.nearest(path[:-1])
        sections = [outline.find(block.section) for block in record.blocks if block.section is not None]
        return not (parent.pair or parent.braces) and all(node and node.section for node in sections)

    def _restore(self, path: KeyPath, node: Node | None, record: Tables) -> None:
        blocks = record.blocks
        commented = node and node.pair and self._outline.comment_start(node.pair) is not None
        if node and not commented and section_of(node.statements[0]) == blocks[0].section:
            self._replace(node, blocks[0].text)
            blocks = blocks[1:]
        elif node:
            self.displaced.append(path)
            if not record.parent_has_header:
                self.made_headers.add(path[:-1])
        self.blocks += ((path, block) for block in blocks)

    def _restore_keys(self, node: Node, spelling: str, value: Value) -> bool:
        text = inline_keys(spelling, node.path[len(node.statements[0].section.path) :], value)
        if text is None or len(node.blocks()) > 1:
            return False
        self._replace(node, text)
        return True


def pruned(outline: Outline, prunes: Sequence[Prune]) -> str:
    text = outline.text
    if not prunes[0].path:
        spelling = prunes[0].spelling or ""
        return spelling if comments_in(text) == comments_in(spelling) else text
    splices: list[Splice] = []
    unwanted: list[KeyPath] = []
    for path, spelling in {prune.path: prune.spelling for prune in prunes}.items():
        node = outline.find(path)
        if node is None:
            continue
        statement = node.statements[0]
        if spelling is None:
            if not comments_in(text[statement.start : statement.end]):
                unwanted.append(path)
        elif node.pair and is_value_text(spelling, {}):
            start, end = statement.value_start, statement.value_end
            if comments_in(text[start:end]) == comments_in(spelling):
                splices.append(Splice(start, end, spelling))
    text = spliced(text, splices)
    return removed(Outline(text) if splices else outline, unwanted, outline) if unwanted else text


def removed(
    outline: Outline, paths: Sequence[KeyPath], original: Outline, *, headers: Collection[KeyPath] | None = None
) -> str:
    """`original` is the text before the batch's earlier passes.

    `headers` names the tables whose header goes with their last key; by default, those that `is_late` means.
    """
    nodes = [node for path in paths if (node := outline.find(path))]
    inline: dict[int, tuple[Braces, set[int]]] = {}
    for node in nodes:
        if node.braces:
            inline.setdefault(node.braces.open, (node.braces, set()))[1].update(s.index for s in node.statements)
    lines = [node for node in nodes if not node.braces]
    cuts = [*(cut for node in lines for cut in _cuts(outline, node, original)), *_header_cuts(outline, lines, headers)]
    splices = [splice for braces, indexes in inline.values() for splice in braces.remove(indexes)]
    return spliced(outline.text, splices + _line_cuts(outline, cuts))


def _line_cuts(outline: Outline, extents: Sequence[tuple[int, int]]) -> list[Splice]:
    cuts = merged(extents)
    if cuts and cuts[0][0] == 0 and outline.text[: outline.statements[0].start].strip(" \t") == "":
        # The first line has no line break before it, so it takes the one after.
        cuts = merged([(0, match_end(_LINE_BREAK_AND_BLANK_LINE, outline.text, cuts[0][1])), *cuts])
    return [Splice(start, end, "") for start, end in cuts]


def extent(text: str, block: Sequence[Statement]) -> tuple[int, int]:
    """A run of statements with the space that comes with it."""
    return _lead(text, block[0].start, blank_line=block[0].is_header), block[-1].end


def _lead(text: str, start: int, *, blank_line: bool) -> int:
    line_break = text.rfind("\n", 0, start)
    if line_break < 0:
        return 0
    earlier = text.rfind("\n", 0, line_break)
    if blank_line and earlier >= 0 and not text[earlier:line_break].strip(" \t\r\n"):
        line_break = earlier
    return line_break - text.endswith("\r", 0, line_break)


def _cuts(outline: Outline, node: Node, original: Outline) -> Iterator[tuple[int, int]]:
    if node.pair and (comment := outline.comment_start(node.pair)) is not None:
        yield node.pair.start, comment
        return
    # An earlier pass may have brought two blocks together. A comment between them is in no spelling, so it stays.
    starts = set(accumulate(map(len, original.nearest(node.path).blocks())))
    yield from (extent(outline.text, block) for block in node.blocks(starts))


def _header_cuts(
    outline: Outline, nodes: Sequence[Node], headers: Collection[KeyPath] | None
) -> Iterator[tuple[int, int]]:
    text = outline.text
    gone = {statement for node in nodes for statement in node.statements}
    losses: Counter[Section] = Counter(each.section for each in gone if each.section.header not in gone)
    for section, count in losses.items():
        header, table = section.header, outline.nearest(section.path)
        if header is None or count < len(section.pairs):
            continue
        first = section.pairs[0]
        adjacent = _lead(text, first.start, blank_line=False) == header.end
        if headers is not None:
            unwanted = section.path in headers
        elif is_late(table) and not adjacent:
            yield _lead(text, first.start, blank_line=True), _lead(text, first.start, blank_line=False)
            continue
        else:
            unwanted = any(each.index < header.index and each not in gone for each in table.statements)
        if unwanted and "#" not in text[header.value_end : header.end]:
            yield extent(text, [header])


def with_lists(outline: Outline, edits: Sequence[ListEdit]) -> str:
    text = spliced(outline.text, [_grown(outline, outline.nearest(edit.path), edit) for edit in edits])
    if shrinking := [edit for edit in edits if edit.gone and not outline.nearest(edit.path).pair]:
        outline = Outline(text)
        cuts = [cut for edit in shrinking for cut in _table_cuts(outline, outline.nearest(edit.path), edit)]
        text = spliced(text, _line_cuts(outline, cuts))
    return text


def _grown(outline: Outline, node: Node, edit: ListEdit) -> Splice:
    """An array with all its changes, or the new tables of an array of tables."""
    if node.pair:
        start, end, style = node.pair.value_start, node.pair.value_end, Habits(outline).inline_style(node.pair)
        return Splice(start, end, relisted(outline.text[start:end], edit, lambda value, _: style.inline(value)))
    if not all(map(is_map, edit.new)):
        cause = f"`{dotted(edit.path)}` is an array of tables, which can hold nothing else"
        raise FormatError.at(outline.text, node.statements[0].start, cause, "Write it as `key = [...]`.")
    style, at = Habits(outline).style(node.section and node.section.header), table_anchor(outline, node)
    tables = ([f"[{header(edit.path)}]", *(style.pair(*pair) for pair in table.items())] for table in edit.new)
    return Splice(at, at, "".join(style.table_lead + style.pair_lead.join(lines) for lines in tables))


def _table_cuts(outline: Outline, node: Node, edit: ListEdit) -> Iterator[tuple[int, int]]:
    """An element is its header and all up to the next, which other tables may interrupt."""
    starts = [at for at, each in enumerate(node.statements) if each.is_header and each.section.path == edit.path]
    index = -1
    for block in node.blocks(starts):
        index += block[0].section.path == edit.path
        if index in edit.gone:
            yield extent(outline.text, block)
