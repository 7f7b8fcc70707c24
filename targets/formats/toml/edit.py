"""A batch of TOML edits, as a few passes over the text. Within a pass no two splices can contend for a place."""

from collections.abc import Sequence

from ....schema.values import KeyPath, Value, is_map
from ..edits import Prune, Put, Remove
from ..syntax import Spelled, Splice, spliced
from .add import Habits, added
from .read import comments_in
from .remove import extent, removed
from .scan import Node, Outline
from .spelling import Block, Tables, inline_keys, is_value_text, restored, section_of, tables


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
