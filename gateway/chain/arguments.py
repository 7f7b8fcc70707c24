"""A small check of a call's arguments. It judges those of our own tools, and only explains a server's refusal.

It knows `required`, `type`, `enum`, `properties` and `items`. Other keywords can only narrow what those allow, so
ignoring them rejects nothing that is valid; the few that can widen it switch the check off where they stand.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from ..core.service import Json, array_at, is_array, is_object, object_at
from ..core.tools import ToolError, compact

_MAX_PROBLEMS = 8
_MAX_VALUES = 2_000
_MAX_DEPTH = 8
_TYPE_NAMES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def as_arguments(value: object) -> Json:
    """Small models often send the object as JSON text."""
    if isinstance(value, str):
        try:
            value = json.loads(value.strip() or "{}")
        except (ValueError, RecursionError) as problem:
            raise ToolError(f"`arguments` must be a JSON object, and this text is not JSON: {problem}") from None
    if value is None:
        return {}
    if not is_object(value):
        raise ToolError('`arguments` must be a JSON object, such as {"parameter": "value"}.')
    return value


def coerced(arguments: Json, schema: Json) -> Json:
    """For our own tools, as lenient servers do it: null is left out, and "5" is 5 where a number is wanted."""
    properties = object_at(schema, "properties")
    given = {key: value for key, value in arguments.items() if value is not None}
    for key, value in given.items():
        wanted = object_at(properties, key).get("type")
        if isinstance(value, str) and wanted in ("integer", "number", "boolean"):
            with suppress(ValueError, RecursionError):
                if _is_of(meant := json.loads(value), wanted) and json.dumps(meant, allow_nan=False) == value:
                    given[key] = meant
    return given


def misfit(arguments: Json, schema: object) -> str | None:
    problems = list(islice(_problems(arguments, schema, (), iter(range(_MAX_VALUES))), _MAX_PROBLEMS))
    return f"{'; '.join(problems)}.\nIts input schema: {compact(schema)}" if problems else None


def check(name: str, arguments: Json, schema: object) -> None:
    if problem := misfit(arguments, schema):
        raise ToolError(f"{name} was not called: {problem}")


def _problems(value: Any, schema: object, path: tuple[str, ...], budget: Iterator[int]) -> Iterator[str]:
    # In older drafts `$ref` hides its siblings.
    if not is_object(schema) or "$ref" in schema or len(path) > _MAX_DEPTH or next(budget, None) is None:
        return
    if value is None and schema.get("nullable"):
        return
    declared = schema.get("type")
    is_exact = declared == _TYPE_NAMES.get(value.__class__)
    types = [] if is_exact else declared if is_array(declared) else [declared]
    if types and not any(_is_of(value, each) for each in types):
        yield f"{_place(path)} must be {' or '.join(map(str, types))}, not {_TYPE_NAMES[value.__class__]}"
    elif is_array(allowed := schema.get("enum")) and value not in allowed:
        yield f"{_place(path)} must be one of {compact(allowed[:30])}"
    elif is_object(value):
        for key in array_at(schema, "required"):
            if isinstance(key, str) and key not in value:
                yield f"{_place((*path, key))} is required"
        if is_object(properties := schema.get("properties")):
            for key, each in islice(value.items(), _MAX_VALUES):
                yield from _problems(each, properties.get(key), (*path, key), budget)
    elif is_array(value) and "prefixItems" not in schema and is_object(items := schema.get("items")):
        for position, each in enumerate(islice(value, _MAX_VALUES)):
            if next(budget, None) is None:
                return
            yield from _problems(each, items, (*path, str(position)), budget)


def _is_of(value: Any, declared: object) -> bool:
    actual = _TYPE_NAMES.get(value.__class__)
    if actual is None or actual == declared or declared not in _TYPE_NAMES.values():
        return True
    if declared == "integer":
        return actual == "number" and value.is_integer()
    return declared == "number" and actual == "integer"


def _place(path: tuple[str, ...]) -> str:
    return f"`{'.'.join(path) or 'arguments'}`"
