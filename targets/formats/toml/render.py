"""New TOML text, in the style of its surroundings. tomlkit spells the keys and scalars."""

import datetime
import re
from collections.abc import Callable, Iterator
from typing import Any

from ....schema.frozen import frozen
from ....schema.values import KeyPath, Value, is_list, is_map
from ..syntax import FormatError, Spelled

SHORT_ARRAY = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"\\.")

WantsTable = Callable[[KeyPath, dict[str, Value]], bool]
"""Whether a map gets a header of its own, or is written inline."""


@frozen
class Style:
    newline: str
    header_indent: str = ""
    indent: str = ""
    equals: str = " = "
    blank_line: bool = True
    """Before a header."""

    @property
    def table_lead(self) -> str:
        return self.newline * (1 + self.blank_line) + self.header_indent

    @property
    def pair_lead(self) -> str:
        return self.newline + self.indent

    def tables(self, path: KeyPath, value: dict[str, Value], wants_table: WantsTable) -> Iterator[str]:
        """The map's table and sub-tables. One that holds only sub-tables needs no header."""
        nested = {key: item for key, item in value.items() if is_map(item) and wants_table((*path, key), item)}
        pairs = [self.pair(key, item) for key, item in value.items() if key not in nested]
        if pairs or not nested:
            yield self.pair_lead.join([header(path), *pairs])
        for key, item in nested.items():
            yield from self.tables((*path, key), item, wants_table)

    def pair(self, key: str, value: Value) -> str:
        return _key(key) + self.equals + self.value(value)

    def value(self, value: Value) -> str:
        line = self.inline(value)
        if not is_list(value) or len(line) <= SHORT_ARRAY:
            return line
        lead = self.pair_lead + ("\t" if "\t" in self.indent else "  ")
        return "[" + "".join(f"{lead}{self.inline(item)}," for item in value) + self.pair_lead + "]"

    def inline_pair(self, key: str, value: Value) -> str:
        return _key(key) + self.equals + self.inline(value)

    def inline(self, value: Value) -> str:
        if isinstance(value, Spelled):
            return value.text
        if is_map(value):
            return (
                "{ " + ", ".join([self.inline_pair(key, item) for key, item in value.items()]) + " }" if value else "{}"
            )
        if is_list(value):
            return "[" + ", ".join([self.inline(item) for item in value]) + "]"
        return _scalar(value)


def header(path: KeyPath) -> str:
    return "[" + ".".join(map(_key, path)) + "]"


def _key(key: str) -> str:
    import tomlkit

    return _checked(tomlkit.key(key).as_string())


def _scalar(value: Value) -> str:
    import tomlkit

    if value is None:
        raise FormatError("TOML has no null", "Leave that setting out.")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise FormatError("TOML cannot hold an integer of more than 64 bits", "Write it as a string.")
    if not isinstance(value, str | int | float | datetime.date | datetime.time):
        raise FormatError("TOML cannot hold one of the new values", "Write it as a string.")
    library: Any = tomlkit
    return _checked(library.item(value).as_string())


def _checked(text: str) -> str:
    if _SURROGATE.search(text):
        raise FormatError("TOML cannot hold text that is not valid Unicode", "Remove the lone surrogate from it.")
    # Some tomlkit releases write `\e`, which only TOML 1.1 has.
    return _ESCAPE.sub(lambda escape: r"\u001b" if escape[0] == r"\e" else escape[0], text)
