"""The splices that add and remove the elements of block and flow lists."""

from collections.abc import Iterator, Sequence

from ..edits import ListEdit
from ..elements import relisted
from ..syntax import Splice
from .layout import Layout, Member
from .paths import enter
from .remove import fence_block_scalars
from .render import dashed, inline

# A quote or `#` inside plain text is text, so that is one token, spaces and all.
_WORD = r"(?:[^\s,\[\]{}:]|:(?![\s,\[\]{}]))++"
_TOKENS = (
    r"""(?as)(?P<comment>#[^\r\n]*)|"(?:[^"\\]|\\.)*+"|'[^']*'|[&!][^\s,\[\]{}]*|[:?]"""
    rf"|{_WORD}(?:\s++(?!#){_WORD})*+|\S"
)


def list_splices(layout: Layout, edits: Sequence[ListEdit]) -> list[Splice]:
    splices: list[Splice] = []
    # Inner lists come first, as their new lines do when both end at one offset.
    for edit in sorted(edits, key=lambda edit: -len(edit.path)):
        member = enter(layout, edit.path)
        assert member is not None
        if (span := member.value).is_block:
            splices += _block_splices(layout, member, edit)
        else:
            old = layout.text[span.content : span.end]
            new = relisted(old, edit, lambda value, _: inline(value, in_flow=True), _TOKENS)
            splices.append(Splice(span.content, span.end, new))
    return splices


def _block_splices(layout: Layout, member: Member, edit: ListEdit) -> Iterator[Splice]:
    span, style = member.value, layout.style
    line_cuts: list[Splice] = []
    for dash, end in (span.items[index] for index in edit.gone):
        if layout.text[remark := layout.blanks_end(end)] == "#":
            yield Splice(dash, remark, "")
        else:
            line_cuts.append(Splice(layout.line_start(dash), layout.next_line(end), ""))
    yield from line_cuts
    yield from fence_block_scalars(layout, line_cuts)
    if edit.new:
        at = layout.below(span.end, span.column)
        lines = (" " * span.column + dashed(value, span.column, style) + style.eol for value in edit.new)
        yield Splice(at, at, "".join(lines))
    elif len(edit.gone) == len(span.items):
        yield Splice(layout.head_end(member), layout.head_end(member), " []")
