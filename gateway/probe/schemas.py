"""Reading a tool's input schema, which may be anything that a server chose to send."""

from collections.abc import Iterator
from typing import Any, cast

from jsonschema import Draft202012Validator, validators
from referencing import Registry

from ..core.service import Json, array_at, is_array, is_object, object_at

_MAX_DEPTH = 6


class InputSchema:
    def __init__(self, schema: object) -> None:
        self.root: Json = schema if is_object(schema) else {}

    def admits(self, arguments: Json) -> bool | None:
        """None if the schema itself is at fault."""
        try:
            dialect = cast(Any, validators).validator_for(self.root, default=Draft202012Validator)
            # With no registry given, the library would download what a `$ref` names.
            return dialect(self.root, registry=Registry[Any]()).is_valid(arguments)
        except Exception:
            return None

    def flat(self, schema: object, depth: int = 0) -> Json:
        """With references followed, `allOf` merged, and the first alternative that is not null taken."""
        if not is_object(schema) or depth > _MAX_DEPTH:
            return {}
        merged: Json = {}
        for part in (*(self.flat(each, depth + 1) for each in self._parts(schema)), schema):
            properties = properties_of(merged) | properties_of(part)
            required = list(dict.fromkeys([*required_of(merged), *required_of(part)]))
            merged |= part | {"properties": properties, "required": required}
        return merged

    def _parts(self, schema: Json) -> Iterator[object]:
        if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
            target: object = self.root
            for key in reference.split("/")[1:]:
                target = target.get(key.replace("~1", "/").replace("~0", "~")) if is_object(target) else None
            yield target
        yield from array_at(schema, "allOf")[:4]
        if is_array(choices := schema.get("anyOf", schema.get("oneOf"))):
            yield next((each for each in choices if is_object(each) and each.get("type") != "null"), None)


def properties_of(schema: Json) -> Json:
    return object_at(schema, "properties")


def required_of(schema: Json) -> list[str]:
    return [key for key in array_at(schema, "required") if isinstance(key, str)]


def type_of(schema: Json) -> str:
    declared = schema.get("type")
    if named := [each for each in (declared if is_array(declared) else [declared]) if isinstance(each, str)]:
        return min(named, key=lambda each: each == "null")
    return "object" if properties_of(schema) else "array" if "items" in schema else "string"


def number_in(schema: Json, key: str) -> float | None:
    value = schema.get(key)
    return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300 else None
