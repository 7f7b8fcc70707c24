"""New JSON text, in the style of its surroundings."""

import json
import re
from dataclasses import replace

from ....schema.frozen import frozen
from ....schema.values import Value, is_list, is_map
from ..braces import Braces
from ..syntax import FormatError, Spelled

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
