"""Adding elements to a `[...]` list, and taking them out, in the list's own text. JSON, TOML and YAML share it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from ...schema.values import Value
from .edits import ListEdit

TOKENS = (
    r"(?s)(?P<comment>(?://|#)[^\r\n]*|/\*.*?\*/)"
    r'''|"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|"(?:[^"\\\n]|\\.)*+"'''
    r"|'''.*?'{3,5}|'[^'\n]*'|\S"
)
"""Of JSON and TOML: comments, strings, and single characters."""
_REST_OF_LINE = re.compile(r"(?s)(?:[ \t]*(?:/\*.*?\*/|(?://|#)[^\r\n]*))+")

Render = Callable[[Value, str], str]
"""From a value and the space that will stand before it, its text."""


@dataclass
class _Item:
    start: int
    end: int
    comma: int | None = None


def has_comments(text: str) -> bool:
    return any(token.lastgroup == "comment" for token in re.finditer(TOKENS, text))


def relisted(text: str, edit: ListEdit, render: Render, tokens: str = TOKENS) -> str:
    """Adding goes first, while the old elements still show the style."""
    for value in edit.new:
        text = _with_element(text, value, render, tokens)
    for index in reversed(edit.gone):
        text = _without_element(text, index, tokens)
    return text


def _with_element(text: str, value: Value, render: Render, tokens: str) -> str:
    if not (items := _items(text, tokens)):
        return text[0] + render(value, "") + text[1:]
    last = items[-1]
    gap = text[_space_before(text, last.start) : last.start]
    if "\n" in gap:
        gap = gap[gap.rindex("\n") - ("\r\n" in gap) :]
    elif len(items) == 1:
        gap = " "
    new = render(value, gap)
    end = last.end if last.comma is None else last.comma + 1
    if "\n" in gap and (comment := _REST_OF_LINE.match(text, end)):
        end = comment.end()
    if last.comma is not None:
        return f"{text[:end]}{gap}{new},{text[end:]}"
    return f"{text[: last.end]},{text[last.end : end]}{gap}{new}{text[end:]}"


def _without_element(text: str, index: int, tokens: str) -> str:
    items = _items(text, tokens)
    if index >= len(items):
        return text
    item, start = items[index], _space_before(text, items[index].start)
    end = item.end if item.comma is None else item.comma + 1
    closes = text[end:].strip() == "]" and not _is_commented(text, start, tokens)
    leaves_line = closes or re.match(r"[ \t]*\r?\n", text[end:])
    if not leaves_line and "\n" in text[start : item.start]:
        start = item.start  # The line break may end a comment, and something else follows on this line.
    elif "\n" in text[start : item.start]:
        start = _space_after(text, start)  # Spaces at the end of the line above stay there.
    if index == 0 and len(items) > 1 and "\n" not in text[start : items[1].start]:
        start, end = item.start, _space_after(text, end)
    between = text[item.end : item.comma].rstrip(" ") if item.comma is not None else ""
    head = text[:start]
    if item.comma is None and index and (comma := items[index - 1].comma) is not None:
        head = head[:comma] + head[comma + 1 :]
    return head + between + text[end:]


def _items(text: str, tokens: str) -> list[_Item]:
    items: list[_Item] = []
    depth = 0
    for token in re.compile(tokens).finditer(text, 1, len(text) - 1):
        if token.lastgroup == "comment":
            continue
        if token[0] == "," and not depth and items:
            items[-1].comma = token.start()
        elif items and items[-1].comma is None:
            items[-1].end = token.end()
        else:
            items.append(_Item(*token.span()))
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
    return items


def _is_commented(text: str, offset: int, tokens: str) -> bool:
    """By a comment that only a line break ends."""
    comments = (token for token in re.finditer(tokens, text) if token.lastgroup == "comment" and token[0][:2] != "/*")
    return any(comment.start() < offset <= comment.end() for comment in comments)


def _space_before(text: str, offset: int) -> int:
    return len(text[:offset].rstrip(" \t\r\n"))


def _space_after(text: str, offset: int) -> int:
    return len(text) - len(text[offset:].lstrip(" \t"))
