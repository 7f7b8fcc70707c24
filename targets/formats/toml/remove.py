"""Removing TOML members. Comments above and below them, and after a single pair, stay."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from ....schema.values import KeyPath
from ..braces import Braces, match_end, merged
from ..syntax import Splice, spliced
from .add import is_late
from .scan import Node, Outline, Section, Statement

_LINE_BREAK_AND_BLANK_LINE = re.compile(r"\r?\n(?:[ \t]*\r?\n)?")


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
    return spliced(outline.text, splices + line_cuts(outline, cuts))


def line_cuts(outline: Outline, extents: Sequence[tuple[int, int]]) -> list[Splice]:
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
