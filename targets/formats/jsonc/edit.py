"""Edits to a JSON text, as splices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ....schema.values import KeyPath, Value, nest
from ..braces import BLANK
from ..edits import ListEdit, Prune
from ..elements import relisted
from ..syntax import Splice, line_end, spliced
from .read import Source, comments_in
from .render import Style
from .scan import JsonObject, Outline

Puts = Mapping[KeyPath, Value]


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
