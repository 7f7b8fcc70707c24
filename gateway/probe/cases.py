"""Arguments that differ from a good set in one value, to see whether a tool holds to its own schema."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..core.service import Json
from .schemas import InputSchema, number_in, properties_of, required_of, type_of

LONG = 50_000
"""Characters. Below the 100 kB that common web frameworks take in one request."""

_MAX_PARAMETERS = 4
_EMPTY: dict[str, Any] = {"string": "", "array": [], "object": {}}


@dataclass(frozen=True)
class Case:
    kind: str
    parameter: str
    arguments: Json
    forbidden: bool
    """By the schema. If not, a tool may take it or refuse it, and only has to answer."""


def cases(schema: InputSchema, good: Json) -> Iterator[Case]:
    top = schema.flat(schema.root)
    properties, required = properties_of(top), required_of(top)
    is_sound = schema.admits(good) is True

    def case(kind: str, name: str, arguments: Json, *, tolerated: bool = False) -> Case:
        return Case(kind, name, arguments, is_sound and not tolerated and schema.admits(arguments) is False)

    for name in list(dict.fromkeys([*required, *properties]))[:_MAX_PARAMETERS]:
        declared = schema.flat(properties.get(name))
        kind = type_of(declared)
        if name in required:
            yield case("missing", name, {key: value for key, value in good.items() if key != name})
        # Many clients send null for an option that they leave out.
        yield case("null", name, good | {name: None}, tolerated=name not in required)
        # No lenient parser could convert these, as it would "1" to 1.
        yield case("mistyped", name, good | {name: {"wrong": "type"} if kind == "string" else "wrong type"})
        if kind in _EMPTY:
            yield case("empty", name, good | {name: _EMPTY[kind]})
        item = schema.flat(declared.get("items")) if kind == "array" else declared
        if type_of(item) == "string":
            # Judged without the validator, since a server's `pattern` could take for ever on this much text.
            bounded = (most := number_in(item, "maxLength")) is not None and most < LONG
            is_plain = not item.keys() & {"anyOf", "oneOf"}
            value = ["x" * LONG] if kind == "array" else "x" * LONG
            yield Case("long", name, good | {name: value}, is_sound and bounded and is_plain)
