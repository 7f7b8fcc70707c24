"""Recording how a TOML value is written, and putting its tables back where they were.

The spelling of a pair is its value's text. A map made of tables or dotted keys may lie scattered over the file: its
spelling is `tables:` and, as JSON, each piece with its place. Dotted keys in an inline table are `keys:` and
their text.
"""

import json
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple

from ....schema.frozen import frozen
from ....schema.values import KeyPath, Value, nest, same
from ..braces import BLANK
from ..syntax import FormatError, Splice, line_end, spliced
from .add import table_anchor
from .read import masked, read
from .render import header
from .scan import Node, Outline, Statement

_TABLES, _KEYS = "tables:", "keys:"


@frozen
class Block:
    text: str
    section: KeyPath | None
    """The table that these dotted keys are in; None for whole tables."""
    line: int
    """How many lines that are not blank came before it."""
    previous: int
    """A checksum of the last of those, which tells whether `line` still means the same place."""
    before: str
    after: str
    """The whitespace on either side."""


@frozen
class Tables:
    blocks: list[Block]
    parent_has_header: bool


def spelling(outline: Outline, node: Node) -> str | None:
    if node.pair:
        return outline.text[node.pair.value_start : node.pair.value_end]
    blocks = node.blocks()
    if node.braces:
        return _KEYS + outline.text[blocks[0][0].start : blocks[0][-1].end] if len(blocks) == 1 else None
    record = [outline.nearest(node.path[:-1]).section is not None, *(astuple(_block(outline, b)) for b in blocks)]
    return _TABLES + json.dumps(record, ensure_ascii=False)


def section_of(statement: Statement) -> KeyPath | None:
    return None if statement.is_header else statement.section.path


def _block(outline: Outline, statements: Sequence[Statement]) -> Block:
    text, lines = outline.text, outline.written_lines
    start, end = statements[0].start, statements[-1].end
    line, following = bisect_left(lines, (start,)), bisect_left(lines, (end,))
    previous = lines[line - 1] if line else (0, 0)
    after = text[end : lines[following][0] if following < len(lines) else len(text)]
    checksum = _checksum(text[slice(*previous)])
    return Block(text[start:end], section_of(statements[0]), line, checksum, text[previous[1] : start], after)


def _checksum(line: str) -> int:
    # Short, so that it says next to nothing about a line that holds a secret.
    return zlib.crc32(line.strip(BLANK).encode()) & 0xFFFF


def _reads_as(text: str, path: KeyPath, value: Value) -> bool:
    try:
        return same(read(text), nest({path: value}))
    except FormatError:
        return False


def is_value_text(spelling: str, value: Value) -> bool:
    code = masked(spelling)
    return code == code.strip(BLANK) and _reads_as(f"v = {spelling}", ("v",), value)


def inline_keys(spelling: str, keys: KeyPath, value: Value) -> str | None:
    """The text of a `keys:` spelling, if in an inline table it gives `keys` this value."""
    text = spelling.removeprefix(_KEYS)
    return text if text != spelling and _reads_as(f"v = {{{text}}}", ("v", *keys), value) else None


def tables(spelling: str, path: KeyPath, value: Value) -> Tables | None:
    """What a `tables:` spelling records, if it gives `path` this value."""
    if not spelling.startswith(_TABLES):
        return None
    try:
        parent_has_header, *records = json.loads(spelling.removeprefix(_TABLES))
        blocks = [
            Block(str(text), None if keys is None else tuple(map(str, keys)), int(line), int(crc), str(lead), str(tail))
            for text, keys, line, crc, lead, tail in records
        ]
    except (TypeError, ValueError):
        return None
    lines: list[str] = []
    for index, block in enumerate(blocks):
        if block.section and (not index or blocks[index - 1].section != block.section):
            lines.append(header(block.section))
        lines.append(block.text)
    return Tables(blocks, bool(parent_has_header)) if _reads_as("\n".join(lines), path, value) else None


def restored(outline: Outline, blocks: Sequence[tuple[KeyPath, Block]]) -> str:
    """The text with each block at its old line or, if the file has changed there, beside its relatives."""
    text, lines = outline.text, outline.written_lines
    by_line: dict[int, list[Block]] = defaultdict(list)
    strays: list[tuple[KeyPath, Block]] = []
    inserted = 0
    for path, block in sorted(blocks, key=lambda each: each[1].line):
        line = block.line - inserted
        if _fits(outline, line, block, by_line.get(line)):
            by_line[line].append(block)
            inserted += sum(bool(each.strip(BLANK)) for each in block.text.split("\n"))
        else:
            strays.append((path, block))
    splices = _beside_relatives(outline, strays)
    for line, group in by_line.items():
        start, end = lines[line - 1][1] if line else 0, lines[line][0] if line < len(lines) else len(text)
        after = group[-1].after
        if end < len(text) and "\n" not in after:
            after = text[start:end] if line else line_end(text)
        splices.append(Splice(start, end, "".join(block.before + block.text for block in group) + after))
    return spliced(text, splices)


def _fits(outline: Outline, line: int, block: Block, restored_there: list[Block] | None) -> bool:
    lines = outline.written_lines
    if not 0 <= line <= len(lines):
        return False
    start, end = lines[line - 1] if line else (0, 0)
    previous = restored_there[-1].text.rpartition("\n")[2] if restored_there else outline.text[start:end]
    following = outline.statement_after(end)
    if _checksum(previous) != block.previous or (following and following.start < end):
        return False
    if block.section is None:
        return following is None or following.is_header
    count = following.index if following else len(outline.statements)
    return block.section == (outline.statements[count - 1].section.path if count else ())


def _beside_relatives(outline: Outline, blocks: Sequence[tuple[KeyPath, Block]]) -> list[Splice]:
    newline = line_end(outline.text)
    anchors: dict[Node, int] = {}
    splices: list[Splice] = []
    # Dotted keys come first, or a header would capture them.
    for path, block in sorted(blocks, key=lambda each: each[1].section is None):
        if block.section is None:
            relative = outline.nearest(path)
            if relative not in anchors:
                anchors[relative] = table_anchor(outline, relative)
            offset, lead = anchors[relative], newline * 2
        else:
            section = outline.nearest(block.section).section
            offset, lead = section.last.end if section and section.last else 0, newline
        indented = block.before.rpartition("\n")[2] + block.text
        splices.append(Splice(offset, offset, lead + indented if offset else indented + newline))
    return splices
