"""Adding and removing the elements of TOML arrays, and of arrays of tables."""

from collections.abc import Iterator, Sequence

from ....schema.values import dotted, is_map
from ..edits import ListEdit
from ..elements import relisted
from ..syntax import FormatError, Splice, spliced
from .add import Habits, table_anchor
from .edit import extent, line_cuts
from .render import header
from .scan import Node, Outline


def with_lists(outline: Outline, edits: Sequence[ListEdit]) -> str:
    text = spliced(outline.text, [_grown(outline, outline.nearest(edit.path), edit) for edit in edits])
    if shrinking := [edit for edit in edits if edit.gone and not outline.nearest(edit.path).pair]:
        outline = Outline(text)
        cuts = [cut for edit in shrinking for cut in _cuts(outline, outline.nearest(edit.path), edit)]
        text = spliced(text, line_cuts(outline, cuts))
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


def _cuts(outline: Outline, node: Node, edit: ListEdit) -> Iterator[tuple[int, int]]:
    """An element is its header and all up to the next, which other tables may interrupt."""
    starts = [at for at, each in enumerate(node.statements) if each.is_header and each.section.path == edit.path]
    index = -1
    for block in node.blocks(starts):
        index += block[0].section.path == edit.path
        if index in edit.gone:
            yield extent(outline.text, block)
