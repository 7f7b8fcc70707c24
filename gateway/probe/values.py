"""Arguments that satisfy a schema, and cases that differ in one value, to see whether a tool holds to its schema."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from ..core.service import Json, array_at, is_array
from .places import Places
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
_PATH = r"(path|dir|directory|folder)s?$"
_REPOSITORY = r"(^|_)(repo|repository|git)_(path|dir|directory|folder|root)$"
_REVISION = r"(^|_)(revision|rev|ref|commit)$"
_PAUSE = r"(duration|delay|sleep|wait|pause)(_time|_for)?(_in)?(_ms|_s|_secs?|_(milli)?seconds)?"
_FAILURE = r"(?i)err(or)?s?|fail(ed|ure)?|exception|fatal"
_BY_NAME = {
    r"time_?zone$|^tz$": "UTC",
    _PATH: ".",
    r"ur[li]s?$": _BY_FORMAT["uri"],
    r"email$": _BY_FORMAT["email"],
    r"(^|_)date$": _BY_FORMAT["date"],
    r"(^|_)time$": "12:00",
}
_FOR_PATTERNS = ("a", "abc", "1", "123", "ABC", "a1", "a-1", "a/b", "1.0.0", "0" * 24, "0" * 32, "0" * 40)
LONG = 50_000
"""Characters. Below the 100 kB that common web frameworks take in one request."""

_MAX_PARAMETERS = 4
_EMPTY: dict[str, Any] = {"string": "", "array": [], "object": {}}


def candidates(schema: InputSchema, random: Random, places: Places | None = None) -> list[Json]:
    """Valid sets of arguments, the likeliest to work first. The last has the optional ones too.

    With `places` they name things that exist, so it is only for a tool that reads.
    """
    made = [Maker(schema, random, turn, places).arguments(optional=turn == ATTEMPTS - 1) for turn in range(ATTEMPTS)]
    return [each for each in made if schema.admits(each) is not False]


def asks_for_failure(value: object) -> bool:
    """As `"error"` does for a level or a kind. A reply that then reads like an error is the data that was wanted."""
    return isinstance(value, str) and re.fullmatch(_FAILURE, value) is not None


class Maker:
    def __init__(self, schema: InputSchema, random: Random, attempt: int, places: Places | None) -> None:
        self._schema, self._random, self._attempt, self._places = schema, random, attempt, places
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
        offered += array_at(schema, "examples")
        if is_array(allowed := schema.get("enum")) and allowed:
            return sorted(allowed, key=asks_for_failure)[turn % len(allowed)]
        if _sets_a_pause(name, schema):
            # The shortest, and then 1 for a tool that refuses 0.
            return _number(schema, min(turn, 1), whole=type_of(schema) == "integer")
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
        wanted = [k for k in keys if k in wanted or _pauses_by_default(k, self._schema.flat(properties.get(k)))]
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
        guesses = [text for pattern, text in _BY_NAME.items() if re.search(pattern, snake_case(name))][:1]
        # As in "e.g. 'Europe/London'". Never a URL, which a tool might go and fetch.
        guesses += re.findall(r"""(?:e\.g\.|example|such as)[,:]? ['"`]([\w./+-]{1,60})['"`]""", _words_of(schema))[:1]
        guesses = self._with_existing(schema, snake_case(name), guesses)
        guesses = [*guesses[turn:], self._random.choice(_WORDS) + "s" * (turn // ATTEMPTS)]
        least = min(int(number_in(schema, "minLength") or 0), _MAX_LENGTH)
        most = int(number_in(schema, "maxLength") or _MAX_LENGTH)
        literal = match[1] if (match := re.match(r"\^([\w-]+)", str(schema.get("pattern")))) else ""
        guesses += [prefix + text for prefix in ("", literal) for text in _FOR_PATTERNS]
        texts = [text.ljust(least, text[-1])[:most] for text in guesses]
        return next((text for text in (*texts, *_BY_FORMAT.values()) if _fits(text, schema.get("pattern"))), texts[0])

    def _with_existing(self, schema: Json, name: str, guesses: list[str]) -> list[str]:
        if self._places is None:
            return guesses
        if re.search(_REPOSITORY, name):
            return self._places.repositories * ATTEMPTS
        if re.search(_PATH, name):
            return list(dict.fromkeys([*self._places.folders, *guesses]))
        # Choices that only the description lists, as in "local ('local') or remote ('remote')".
        choices = re.findall(r"""['"`]([A-Za-z][\w-]{0,30})['"`]""", _words_of(schema))
        revisions = ["HEAD"] if re.search(_REVISION, name) else []
        return list(dict.fromkeys([*guesses, *revisions, *choices]))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()


def _sets_a_pause(name: str, schema: Json) -> bool:
    return type_of(schema) in ("integer", "number") and re.fullmatch(_PAUSE, snake_case(name)) is not None


def _pauses_by_default(name: str, schema: Json) -> bool:
    return _sets_a_pause(name, schema) and bool(number_in(schema, "default"))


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
        # Many clients send null for an option that they leave out. For a pause, that would bring its default back.
        if not _pauses_by_default(name, declared):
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
