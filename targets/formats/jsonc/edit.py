"""Edits to a JSON text, as splices, in the style of their surroundings."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....schema.frozen import frozen
from ....schema.values import KeyPath, Value, is_list, is_map, nest
from ..braces import BLANK, Braces
from ..edits import ListEdit, Prune
from ..elements import relisted
from ..syntax import FormatError, Spelled, Splice, line_end, spliced
from .read import JsonObject, Outline, Source, comments_in

Puts = Mapping[KeyPath, Value]
SHORT_ARRAY = 100
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_COLON = re.compile(r" ?: ?")
_FIRST_INDENT = re.compile(r"\{[ \t\r]*\n([ \t]*)\"")


@frozen
class Style:
    """How the members of one object are written."""

    newline: str
    indent: str = ""
    unit: str = "  "
    multiline: bool = True
    colon: str = ": "
    space: str = " "
    """After a comma, within a line."""
    padding: str = ""
    """Inside braces that are on one line."""
    trailing_comma: bool = False

    @property
    def lead(self) -> str:
        return self.newline + self.indent if self.multiline else self.space

    def inside(self, braces: Braces) -> "Style":
        """The style of an object that is the value of a member in this style."""
        if not braces.members:
            multiline = self.multiline or braces.closes_on_own_line()
            return replace(self, indent=self.indent + self.unit, multiline=multiline)
        text, last = braces.text, braces.members[-1]
        indents = (braces.line_indent(member) for member in reversed(braces.members))
        indent = next((each for each in indents if each is not None), None)
        multiline = braces.line_indent(last) is not None or braces.closes_on_own_line()
        if indent is None:
            indent = self.indent + self.unit if multiline else self.indent
        nested = _FIRST_INDENT.match(text, last.value_start)
        unit = (nested and _step(indent, nested[1])) or _step(self.indent, indent) or self.unit
        colon = text[last.key_end : last.value_start]
        colon = colon if _COLON.fullmatch(colon) else self.colon
        spaced = colon.endswith(" ") if multiline or len(braces.members) == 1 else text[last.start - 1] == " "
        padding = " " if not multiline and text[braces.open + 1] == " " else ""
        return Style(self.newline, indent, unit, multiline, colon, " " * spaced, padding, last.comma is not None)

    def member(self, key: str, value: Value) -> str:
        return _scalar(key) + self.colon + self.value(value)

    def value(self, value: Value) -> str:
        if isinstance(value, Spelled):
            return value.text
        if not (is_map(value) or is_list(value)) or not value:
            return _scalar(value)
        inner = replace(self, indent=self.indent + self.unit)
        if is_map(value):
            members = inner.first_items([inner.member(key, item) for key, item in value.items()], self.padding)
            return "{" + members + (self.lead if self.multiline else self.padding) + "}"
        items = [inner.value(item) for item in value]
        line = "[" + f",{self.space}".join(items) + "]"
        flat = not any(is_map(item) or is_list(item) for item in value)
        if not self.multiline or (flat and len(line) <= SHORT_ARRAY):
            return line
        return "[" + inner.first_items(items, "") + self.lead + "]"

    def first_items(self, items: list[str], padding: str) -> str:
        """What follows an opening bracket."""
        joined = f",{self.lead}".join(items)
        return self.lead + joined + "," * self.trailing_comma if self.multiline else padding + joined


def _step(outer: str, inner: str) -> str:
    return inner[len(outer) :] if inner.startswith(outer) else ""


def _scalar(value: Value) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        raise FormatError(
            "JSON cannot hold one of the new values, such as a date, NaN or Infinity", "Write that value as a string."
        ) from None
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def changed(outline: Outline, puts: Puts, removes: Sequence[KeyPath], *, strict: bool) -> str:
    """`strict` promises that neither the text nor a spelling has comments or trailing commas."""
    text = outline.source.text
    style = Style(line_end(text))
    if outline.root is None:
        return _with_root(text, nest(puts), style) if puts else text
    # Adding and removing in one object contend for its commas. Adding goes first, while the siblings show the style.
    growing = {_existing_part(outline, path[:-1]) for path in puts if outline.member(path) is None}
    later = [path for path in removes if path[:-1] in growing]
    now = [path for path in removes if path[:-1] not in growing]
    text = spliced(text, [*_puts(outline, outline.root, style, puts), *_removals(outline, now)])
    if not later:
        return text
    return spliced(text, _removals(Outline(Source(text, text, text) if strict else Source.blanked(text)), later))


def with_lists(outline: Outline, edits: Sequence[ListEdit]) -> str:
    text = outline.source.text
    step = re.search(r'\n([ \t]+)"', outline.source.code)
    style = Style(line_end(text), unit=step[1] if step else "  ")

    def render(value: Value, gap: str) -> str:
        return replace(style, indent=gap.lstrip("\r\n"), multiline="\n" in gap).value(value)

    lists = ((member.value_start, member.end, edit) for edit in edits if (member := outline.member(edit.path)))
    return spliced(text, [Splice(start, end, relisted(text[start:end], edit, render)) for start, end, edit in lists])


def pruned(outline: Outline, prunes: Sequence[Prune]) -> str:
    text = outline.source.text
    if not prunes[0].path:
        return _pruned_root(outline, prunes[0].spelling)
    splices: list[Splice] = []
    unwanted: list[KeyPath] = []
    for path, spelling in {prune.path: prune.spelling for prune in prunes}.items():
        member = outline.member(path)
        if member is None or outline.repeated_key(path):
            continue
        if spelling is None:
            if not comments_in(text[member.start : member.end]):
                unwanted.append(path)
        elif comments_in(text[member.value_start : member.end]) == comments_in(spelling):
            splices.append(Splice(member.value_start, member.end, spelling))
    return spliced(text, splices + _removals(outline, unwanted))


def _pruned_root(outline: Outline, spelling: str | None) -> str:
    text = outline.source.text
    if spelling is not None:
        return spelling if comments_in(text) == comments_in(spelling) else text
    if outline.root is None:
        return text
    start, end = outline.root.braces.open, outline.root.braces.close + 1
    if comments_in(text[start:end]):
        return text
    rest = text[:start] + text[end:].lstrip(BLANK)
    return rest if rest.strip(BLANK) else ""


def _with_root(text: str, value: Value, style: Style) -> str:
    root = style.value(value)
    return text + root + style.newline if text.endswith("\n") or not text else text + style.newline + root


def _existing_part(outline: Outline, path: KeyPath) -> KeyPath:
    while path and outline.object(path) is None:
        path = path[:-1]
    return path


def _puts(outline: Outline, parent: JsonObject, outer: Style, puts: Puts) -> Iterator[Splice]:
    """`puts` has paths from `parent`, which is the value of a member in the style `outer`."""
    braces = parent.braces
    style = outer.inside(braces)
    by_key: dict[str, dict[KeyPath, Value]] = defaultdict(dict)
    for path, value in puts.items():
        by_key[path[0]][path[1:]] = value
    new: list[str] = []
    for key, below in by_key.items():
        member = parent.member(key)
        if member is None:
            new.append(style.member(key, _value_of(below)))
            continue
        indent = braces.line_indent(member)
        own = style if indent is None else replace(style, indent=indent)
        if () not in below and (child := outline.child(parent, key)):
            yield from _puts(outline, child, own, below)
        else:
            yield Splice(member.value_start, member.end, own.value(_value_of(below)))
    if new and braces.members:
        yield from braces.append(new, style.lead)
    elif new:
        closing = outer.newline + outer.indent if style.multiline else style.padding
        yield braces.fill(style.first_items(new, style.padding), closing)


def _value_of(puts: Puts) -> Value:
    return puts[()] if () in puts else nest(puts)


def _removals(outline: Outline, paths: Sequence[KeyPath]) -> list[Splice]:
    by_parent: dict[KeyPath, list[str]] = defaultdict(list)
    for path in paths:
        by_parent[path[:-1]].append(path[-1])
    splices: list[Splice] = []
    for path, keys in by_parent.items():
        parent = outline.object(path)
        if parent and (indexes := {parent.indexes[key] for key in keys if key in parent.indexes}):
            splices += parent.braces.remove(indexes)
    return splices
