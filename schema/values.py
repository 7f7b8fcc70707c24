"""Plain data as every config format has it, and the one definition of "equal"."""

import json
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, Final, TypeGuard

Value = Any
"""None, bool, int, float, str, or lists and string-keyed dicts of these."""

KeyPath = tuple[str, ...]


_ELEMENT = "\0element\0"
"""No key of a manifest can hold it."""
_JSON = "\0json\0"
"""Follows it, for an element that is no string."""


class Absent(Enum):
    ABSENT = "absent"


ABSENT: Final = Absent.ABSENT
"""No value at a path, as distinct from null."""


def is_map(value: Value) -> TypeGuard[dict[str, Value]]:
    return isinstance(value, dict)


def is_list(value: Value) -> TypeGuard[list[Value]]:
    return isinstance(value, list)


def mapped(value: Value, change: Callable[[Value], Value]) -> Value:
    """With `change` applied to each scalar. The result shares no list or map with the value."""
    if is_map(value):
        return {key: mapped(item, change) for key, item in value.items()}
    return [mapped(item, change) for item in value] if is_list(value) else change(value)


def each_text(value: Value, change: Callable[[str], str]) -> Value:
    return mapped(value, lambda item: change(item) if isinstance(item, str) else item)


def element(value: Value) -> str:
    """A key that stands for this JSON value in a list, and is True while the list holds it. Equal values share one."""
    if isinstance(value, str) and not value.startswith(_JSON):
        return _ELEMENT + value
    return _ELEMENT + _JSON + json.dumps(_canonical(value), ensure_ascii=False)


def _canonical(value: Value) -> Value:
    """Elements are written as this orders them, so a map's short values come before its long ones."""
    if is_map(value):
        keys = sorted(value, key=lambda key: (is_map(value[key]) or is_list(value[key]), key))
        return {key: _canonical(value[key]) for key in keys}
    if is_list(value):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_element(path: KeyPath) -> bool:
    return bool(path) and path[-1].startswith(_ELEMENT)


def element_of(path: KeyPath) -> Value:
    """The value that a path's last key stands for; None unless it `is_element`."""
    if not is_element(path):
        return None
    text = path[-1].removeprefix(_ELEMENT)
    return json.loads(text.removeprefix(_JSON)) if text.startswith(_JSON) else text


def holds(items: list[Value], value: Value) -> bool:
    return value in items if isinstance(value, str) else any(same(value, item) for item in items)


def lookup(value: Value, path: KeyPath) -> Value:
    for key in path:
        if is_map(value) and key in value:
            value = value[key]
        elif is_list(value) and is_element((key,)) and holds(value, element_of((key,))):
            value = True
        else:
            return ABSENT
    return value


def as_written(value: Value) -> Value:
    """With each map of element keys turned into the list that it stands for."""
    if not is_map(value):
        return value
    if value and all(key.startswith(_ELEMENT) for key in value):
        return [element_of((key,)) for key in value]
    return {key: as_written(item) for key, item in value.items()}


def same(left: Value, right: Value) -> bool:
    """Equality by meaning: 30 equals 30.0 and NaN equals itself, but true is not 1."""
    if isinstance(left, str) or left is right:
        return left == right or left is right
    if is_map(left):
        return is_map(right) and left.keys() == right.keys() and all(map(same, left.values(), map(right.get, left)))
    if is_list(left):
        return is_list(right) and len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, bool) != isinstance(right, bool):
        return False
    return left == right or (left != left and right != right)


def flatten(value: Mapping[str, Value], prefix: KeyPath = ()) -> dict[KeyPath, Value]:
    """Nested maps as leaves by path. Lists and empty maps are leaves."""
    leaves: dict[KeyPath, Value] = {}
    for key, item in value.items():
        if is_map(item) and item:
            leaves.update(flatten(item, (*prefix, key)))
        else:
            leaves[(*prefix, key)] = item
    return leaves


def nest(leaves: Mapping[KeyPath, Value]) -> dict[str, Value]:
    """The inverse of `flatten`."""
    root: dict[str, Value] = {}
    for path, value in leaves.items():
        parent = root
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = value
    return root


def dotted(path: KeyPath) -> str:
    """A path as people read it; a key that holds a dot or a space is quoted."""
    keys = (key.removeprefix(_ELEMENT).removeprefix(_JSON) for key in path)
    return ".".join(f'"{key}"' if not key or "." in key or " " in key else key for key in keys)
