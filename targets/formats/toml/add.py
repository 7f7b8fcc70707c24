"""Where new TOML members go, and in which style.

A statement is added at the end of a line, as a line break (and before a header perhaps a blank line) and its text.
Removal takes just that, so the two are inverses in any order, with or without a final newline.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ....schema.values import KeyPath, Value, is_map, nest
from ..braces import BLANK, Braces, match_end
from ..syntax import Splice, line_end, spliced
from .render import Style
from .scan import Node, Outline, Statement

ENTRY_DEPTH = 2
"""Maps down to `mcp_servers.name` always get a header."""

_COMMENT_LINES = re.compile(r"(?:\r?\n[ \t]*#[^\r\n]*)+")
_PARAGRAPH_END = re.compile(r"(?:\r?\n[ \t]*)?(?:\r?\n|\Z)")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_EQUALS = re.compile(r" ?= ?")


class Habits:
    """How a file writes its tables and pairs."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._plain = Style(line_end(outline.text))
        self._sub_tables: dict[str, dict[str | None, bool]] = {}

    def style(self, model: Statement | None) -> Style:
        """The style of a statement and its section."""
        outline, style = self._outline, self._plain
        if model is None:
            return style
        if header := model.section.header:
            previous_end = outline.statements[header.index - 1].end
            blank_line = not header.index or bool(_BLANK_LINE.search(outline.text, previous_end, header.start))
            style = replace(style, header_indent=outline.indent(header), blank_line=blank_line)
        if model.is_header and model.section.pairs:
            model = model.section.pairs[-1]
        return replace(self.inline_style(model, style), indent=outline.indent(model))

    def inline_style(self, model: Statement, style: Style | None = None) -> Style:
        equals = self._outline.text[model.key_spans[-1][1] : model.value_start]
        return replace(style or self._plain, equals=equals if _EQUALS.fullmatch(equals) else " = ")

    def wants_table(self, path: KeyPath, value: dict[str, Value]) -> bool:
        if len(path) <= ENTRY_DEPTH:
            return True
        if path[0] not in self._sub_tables:
            self._sub_tables[path[0]] = self._survey(path[0])
        habit = self._sub_tables[path[0]]
        key = path[ENTRY_DEPTH]
        return habit[key] if key in habit else any(map(is_map, value.values())) or habit.get(None, False)

    def _survey(self, container: str) -> dict[str | None, bool]:
        """Whether the entries' nested maps are sub-tables: by key, and under None for the last seen."""
        habit: dict[str | None, bool] = {}
        entries = self._outline.root.children.get(container)
        for entry in entries.children.values() if entries else ():
            for key, node in entry.children.items():
                if node.pair is None or self._outline.text[node.pair.value_start] == "{":
                    habit[key] = habit[None] = node.statements[0].is_header
        return habit


def added(outline: Outline, puts: Mapping[KeyPath, Value], *, replacing: bool = False) -> str:
    """The text with new members. Those `replacing` a table must be plain pairs, for a restore to take away."""
    by_parent: dict[Node, dict[KeyPath, Value]] = defaultdict(dict)
    for path, value in puts.items():
        parent = outline.contents(outline.nearest(path[:-1]))
        by_parent[parent][path[len(parent.path) :]] = value
    adder = _Adder(outline, replacing)
    for parent, leaves in by_parent.items():
        adder.add(parent, nest(leaves))
    return spliced(outline.text, list(adder.splices()))


def table_anchor(outline: Outline, parent: Node) -> int:
    """Where a table under `parent` goes. It is the end of a section, so a header there captures no keys."""
    last = parent.statements[-1].section.last if parent.path else None
    if last:
        return _past_own_comments(outline.text, last.end)
    length = len(outline.text.rstrip(BLANK))
    return length and outline.line_end(length)


def _past_own_comments(text: str, end: int) -> int:
    """Comment lines just below a line are its own, unless they lead straight into the next statement."""
    comments_end = match_end(_COMMENT_LINES, text, end)
    return comments_end if _ends_paragraph(text, comments_end) else end


def _ends_paragraph(text: str, end: int) -> bool:
    match = _PARAGRAPH_END.match(text, end)
    return match is not None and (match.end() == len(text) or match[0].count("\n") == 2)


def is_late(node: Node) -> bool:
    """Whether a table's header comes after one of its sub-tables.

    That is how a key is added to a table that only its sub-tables implied, and such a header goes again with its last
    key. The user's own late header is told apart by a blank line, put between it and the first key that we add.
    """
    return (
        node.section is not None and node.section.header is not None and node.statements[0] is not node.section.header
    )


class _Adder:
    def __init__(self, outline: Outline, replacing: bool) -> None:
        self._outline, self._habits, self._replacing = outline, Habits(outline), replacing
        self._pairs: dict[int, list[str]] = defaultdict(list)
        self._tables: dict[int, list[str]] = defaultdict(list)
        self._anchors: dict[Node, int] = {}
        self._members: dict[int, tuple[Braces, list[str]]] = {}

    def add(self, parent: Node, members: dict[str, Value]) -> None:
        if parent.braces:
            self._add_inline(parent, parent.braces, members)
            return
        maps = {
            key: item for key, item in members.items() if is_map(item) and self._is_table((*parent.path, key), item)
        }
        if pairs := {key: item for key, item in members.items() if key not in maps}:
            self._add_pairs(parent, pairs)
        for key, item in maps.items():
            self._add_table(parent, (*parent.path, key), item)

    def splices(self) -> Iterator[Splice]:
        text = self._outline.text
        for offset in self._pairs.keys() | self._tables.keys():
            # Pairs come first, or a new header would capture them.
            new = "".join(self._pairs[offset] + self._tables[offset])
            if not offset:
                new = new.lstrip("\r\n") + line_end(text) * (2 if text.strip(BLANK) else 1)
            yield Splice(offset, offset, new)
        for braces, members in self._members.values():
            if not braces.members:
                lead = self._habits.style(None).newline + "  " if braces.closes_on_own_line() else " "
                yield braces.fill(lead + ", ".join(members), " ")
                continue
            last = braces.members[-1]
            tight = len(braces.members) > 1 and text[last.start - 1] == ","
            indent = braces.line_indent(last)
            if indent is None and not braces.closes_on_own_line():
                yield from braces.append(members, "" if tight else " ")
            else:
                yield from braces.append(members, self._habits.style(None).newline + (indent or ""))

    def _is_table(self, path: KeyPath, value: dict[str, Value]) -> bool:
        return self._replacing or self._habits.wants_table(path, value)

    def _add_table(self, parent: Node, path: KeyPath, value: dict[str, Value], *, flat: bool = False) -> None:
        style = self._habits.style(parent.statements[-1] if parent.statements else None)
        tables = style.tables(path, value, lambda path, item: not flat and self._is_table(path, item))
        self._tables[self._anchor(parent)] += (style.table_lead + table for table in tables)

    def _anchor(self, parent: Node) -> int:
        if parent not in self._anchors:
            self._anchors[parent] = table_anchor(self._outline, parent)
        return self._anchors[parent]

    def _add_pairs(self, parent: Node, pairs: dict[str, Value]) -> None:
        model = parent.section.last if parent.section else _last_dotted(parent)
        if model is None and parent.path:
            self._add_table(parent, parent.path, pairs, flat=True)
            return
        style, prefix = self._habits.style(model), self._prefix(parent, model)
        lines = self._pairs[model.end if model else self._top_anchor()]
        if model and model.is_header and is_late(parent) and not self._replacing:
            lines.append(style.newline)
        lines += (style.pair_lead + prefix + style.pair(key, value) for key, value in pairs.items())

    def _add_inline(self, parent: Node, braces: Braces, pairs: dict[str, Value]) -> None:
        model = parent.statements[-1] if parent.statements else None
        style = self._habits.inline_style(model) if model else self._habits.style(None)
        prefix = self._prefix(parent, model)
        _, members = self._members.setdefault(braces.open, (braces, []))
        members += (prefix + style.inline_pair(key, value) for key, value in pairs.items())

    def _prefix(self, parent: Node, model: Statement | None) -> str:
        """The dotted keys that lead from the model's section to `parent`, as the model writes them."""
        if model is None or model.is_header:
            return ""
        return self._outline.text[model.start : model.key_spans[len(parent.path) - len(model.section.path)][0]]

    def _top_anchor(self) -> int:
        """The first top-level key goes below the file's opening comment, but above the first table's."""
        outline = self._outline
        first = outline.statements[0].start if outline.statements else len(outline.text)
        ends = (end for _, end in outline.written_lines if end <= first)
        return next((end for end in ends if _ends_paragraph(outline.text, end)), 0)


def _last_dotted(node: Node) -> Statement | None:
    return next((each for each in reversed(node.statements) if len(each.section.path) < len(node.path)), None)
