"""Values as new YAML text that reads the same in YAML 1.1 and 1.2."""

import math
import re

from ....schema.frozen import frozen
from ....schema.values import Value, is_list, is_map
from ..syntax import FormatError

# Wider than any one schema, because readers disagree about octals, underscores, base 60, dates and booleans.
_NOT_TEXT = re.compile(
    r"y|n|yes|no|on|off|true|false|null|~|=|<<|[-+]?\.?(?:inf|nan)"
    r"|[-+]?[0-9._][0-9a-fox._:+-]*|[0-9]{4}-[0-9]+-[0-9]+[t ].*",
    re.IGNORECASE,
)
_SYNTAX = re.compile(r"""^(?:[ ?:,\[\]{}#&*!|>'"%@`]|-(?: |$)|---|\.\.\.|$)|: | #|[ :]$""")
_FLOW_SYNTAX = re.compile(r"[,\[\]{}:?]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


@frozen
class Style:
    """How far a nested map, and a list's dashes, stand to the right of their key."""

    eol: str
    map_indent: int
    list_indent: int


def inline(value: Value, *, in_flow: bool) -> str:
    """The value on one line."""
    if is_map(value):
        pairs = (f"{string(key, in_flow=True)}: {inline(item, in_flow=True)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if is_list(value):
        return "[" + ", ".join(inline(item, in_flow=True) for item in value) + "]"
    if isinstance(value, str):
        return string(value, in_flow=in_flow)
    if isinstance(value, float):
        return _float(value)
    return "null" if value is None else str(value).lower()


def needs_lines(value: Value) -> bool:
    return (is_map(value) or is_list(value)) and len(value) > 0


def block(value: Value, column: int, style: Style) -> str:
    """What follows the colon of a key at `column`, without the last line end."""
    if not needs_lines(value):
        return " " + inline(value, in_flow=False)
    column += style.map_indent if is_map(value) else style.list_indent
    return style.eol + " " * column + _collection(value, column, style)


def dashed(value: Value, column: int, style: Style) -> str:
    """An element of a block list, from its dash at `column`."""
    return "- " + (_collection(value, column + 2, style) if needs_lines(value) else inline(value, in_flow=False))


def string(text: str, *, in_flow: bool) -> str:
    if not text.isprintable():
        return '"' + "".join(map(_escaped, text)) + '"'
    if not (_NOT_TEXT.fullmatch(text) or _SYNTAX.search(text) or (in_flow and _FLOW_SYNTAX.search(text))):
        return text
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def _collection(value: Value, column: int, style: Style) -> str:
    if is_map(value):
        parts = [f"{string(key, in_flow=False)}:{block(item, column, style)}" for key, item in value.items()]
    else:
        parts = [dashed(item, column, style) for item in value]
    return (style.eol + " " * column).join(parts)


def _escaped(char: str) -> str:
    if char in _ESCAPES or char.isprintable():
        return _ESCAPES.get(char, char)
    code = ord(char)
    if 0xD800 <= code <= 0xDFFF:
        raise FormatError("a value to be written is not valid Unicode", "Remove the unpaired surrogate from it.")
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _float(number: float) -> str:
    if math.isnan(number):
        return ".nan"
    if math.isinf(number):
        return ".inf" if number > 0 else "-.inf"
    text = repr(number)
    # Without a point, YAML 1.1 reads 1e+20 as text.
    return text if "." in text else text.replace("e", ".0e")
