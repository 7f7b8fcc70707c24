"""Arguments that satisfy a schema, and that a real tool has a fair chance of taking."""

import math
import re
from itertools import count
from random import Random
from typing import Any

from ..core.service import Json
from ..wire.rpc import is_array
from .schemas import InputSchema, number_in, properties_of, required_of, type_of

ATTEMPTS = 4

_MAX_DEPTH, _MAX_VALUES, _MAX_LENGTH = 6, 500, 4096
_WORDS = ("alpha", "river", "stone", "maple", "orbit", "cedar", "amber", "delta")
_BY_FORMAT = {
    "date-time": "2024-01-15T12:00:00Z",
    "date": "2024-01-15",
    "time": "12:00:00Z",
    "duration": "PT1H",
    "email": "probe@example.invalid",
    "hostname": "example.invalid",
    "uri": "https://example.invalid/",
    "url": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_BY_NAME = {
    r"time_?zone$|^tz$": "UTC",
    r"(path|dir|directory|folder)s?$": ".",
    r"ur[li]s?$": _BY_FORMAT["uri"],
    r"email$": _BY_FORMAT["email"],
    r"(^|_)date$": _BY_FORMAT["date"],
    r"(^|_)time$": "12:00",
}
_FOR_PATTERNS = ("a", "abc", "1", "123", "ABC", "a1", "a-1", "a/b", "1.0.0", "0" * 24, "0" * 32, "0" * 40)


def candidates(schema: InputSchema, random: Random) -> list[Json]:
    """Valid sets of arguments, the likeliest to work first. The last has the optional ones too."""
    made = [Maker(schema, random, attempt).arguments(optional=attempt == ATTEMPTS - 1) for attempt in range(ATTEMPTS)]
    return [each for each in made if schema.admits(each) is not False]


class Maker:
    def __init__(self, schema: InputSchema, random: Random, attempt: int = 0) -> None:
        self._schema, self._random, self._attempt = schema, random, attempt
        self._made = count()

    def arguments(self, *, optional: bool) -> Json:
        return self._object(self._schema.flat(self._schema.root), 0, optional=optional)

    def value(self, given: object, name: str, depth: int = 0, position: int = 0) -> Any:
        if depth > _MAX_DEPTH or next(self._made) > _MAX_VALUES:
            return None
        schema, turn = self._schema.flat(given), self._attempt + position
        if "const" in schema:
            return schema["const"]
        offered = [schema["default"]] if schema.get("default") is not None else []
        offered += examples if is_array(examples := schema.get("examples")) else []
        if is_array(allowed := schema.get("enum")) and allowed:
            return allowed[turn % len(allowed)]
        if turn < min(len(offered), ATTEMPTS - 2):
            return offered[turn]
        match type_of(schema):
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, name, depth)
            case "integer" | "number" as kind:
                return _number(schema, position + 1, whole=kind == "integer")
            case "boolean":
                return False
            case "null":
                return None
            case _:
                return self._string(schema, name, turn)

    def _object(self, schema: Json, depth: int, *, optional: bool = False) -> Json:
        properties, least = properties_of(schema), int(number_in(schema, "minProperties") or 0)
        required = required_of(schema)
        keys = list(dict.fromkeys([*required, *properties]))
        wanted = keys if optional else keys[: max(least, len(required))]
        return {key: self.value(properties.get(key), key, depth + 1) for key in wanted}

    def _array(self, schema: Json, name: str, depth: int) -> list[Any]:
        items, most = schema.get("items"), number_in(schema, "maxItems")
        fixed = given if is_array(given := schema.get("prefixItems", items)) else []
        # Deep down an array stays empty, which ends a schema that refers to itself.
        length = int(max(number_in(schema, "minItems") or 0, len(fixed), depth < _MAX_DEPTH - 2))
        length = min(length, _MAX_VALUES, length if most is None else int(most))
        return [self.value(fixed[at] if at < len(fixed) else items, name, depth + 1, at) for at in range(length)]

    def _string(self, schema: Json, name: str, turn: int) -> str:
        if known := _BY_FORMAT.get(str(schema.get("format"))):
            return known
        snake = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        guesses = [text for pattern, text in _BY_NAME.items() if re.search(pattern, snake)][:1]
        # As in "e.g. 'Europe/London'". Never a URL, which a tool might go and fetch.
        guesses += re.findall(r"""(?:e\.g\.|example|such as)[,:]? ['"`]([\w./+-]{1,60})['"`]""", _words_of(schema))[:1]
        guesses = [*guesses[turn:], self._random.choice(_WORDS) + "s" * (turn // ATTEMPTS)]
        least = min(int(number_in(schema, "minLength") or 0), _MAX_LENGTH)
        most = int(number_in(schema, "maxLength") or _MAX_LENGTH)
        literal = match[1] if (match := re.match(r"\^([\w-]+)", str(schema.get("pattern")))) else ""
        guesses += [prefix + text for prefix in ("", literal) for text in _FOR_PATTERNS]
        texts = [text.ljust(least, text[-1])[:most] for text in guesses]
        return next((text for text in (*texts, *_BY_FORMAT.values()) if _fits(text, schema.get("pattern"))), texts[0])


def _words_of(schema: Json) -> str:
    return str(schema.get("description", ""))[:_MAX_LENGTH]


def _fits(text: str, pattern: object) -> bool:
    try:
        return not isinstance(pattern, str) or re.search(pattern, text) is not None
    except re.error:
        return True


def _number(schema: Json, wanted: int, *, whole: bool) -> float:
    lows = [each for key in ("minimum", "exclusiveMinimum") if (each := number_in(schema, key)) is not None]
    highs = [each for key in ("maximum", "exclusiveMaximum") if (each := number_in(schema, key)) is not None]
    low, high = max(lows, default=-math.inf), min(highs, default=math.inf)
    step = max(number_in(schema, "multipleOf") or 1, 1e-6)
    near = round(min(max(wanted, low), high) / step)
    tries = [(near + offset) * step for offset in (0, 1, -1)]
    excluded = (number_in(schema, "exclusiveMinimum"), number_in(schema, "exclusiveMaximum"))
    between = (low + high) / 2 if lows and highs and not whole else wanted
    return next((each for each in tries if low <= each <= high and each not in excluded), between)
