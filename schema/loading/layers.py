"""Merging the data of several manifest files, and remembering which file each value came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..diagnostics import Location
from ..manifest.fields import as_list, is_null
from ..manifest.problems import Keys
from ..values import Value, is_list, is_map
from .written import Written

_APPENDED = (("policies",), ("plugins",), ("skills", "sources"))
_ONLY_WITH = {
    "command": ("command", "args", "env", "env_from", "cwd", "transport"),
    "url": ("url", "headers", "transport"),
}


@dataclass(frozen=True, eq=False)
class Layer:
    """One file of a manifest."""

    role: Literal["included", "manifest", "local"]
    path: Path
    digest: str
    written: Written
    data: dict[str, Value]

    def locate(self, keys: Keys, *, on_key: bool = False) -> Location:
        return Location(str(self.path), *self.written.position(keys, on_key=on_key))


@dataclass
class Origin:
    """Where a value was written. `parts` holds those of its members that were written elsewhere."""

    layer: Layer
    keys: Keys = ()
    parts: dict[str | int, "Origin"] = field(default_factory=dict[str | int, "Origin"])

    def part(self, key: str | int) -> "Origin":
        return self.parts.get(key) or Origin(self.layer, (*self.keys, key))

    def find(self, keys: Keys) -> "Origin":
        origin = self
        for key in keys:
            origin = origin.part(key)
        return origin

    def locate(self, keys: Keys, *, on_key: bool = False) -> Location:
        found = self.find(keys)
        return found.layer.locate(found.keys, on_key=on_key)


def merge(layers: Sequence[Layer]) -> tuple[dict[str, Value], Origin]:
    """The result shares no list or map with the layers, so it may be changed."""
    data: dict[str, Value] = {}
    origin = Origin(next(layer for layer in layers if layer.role == "manifest"))
    for layer in layers:
        given = {key: _copy(value) for key, value in layer.data.items() if key != "include"}
        if layer.role != "manifest":
            given.pop("version", None)
        if agents := agents_by_id(given.get("agents")):
            # The last list says which agents there are; those that stay keep their options.
            earlier = data.get("agents")
            kept = {name: each for name, each in earlier.items() if name in agents} if is_map(earlier) else {}
            given["agents"], data["agents"] = agents, kept
            origin.parts["agents"] = Origin(layer, ("agents",), {n: origin.find(("agents", n)) for n in kept})
        _merge_map(data, origin, given, Origin(layer))
    return data, origin


def agents_by_id(written: Value) -> dict[str, Value]:
    if is_list(written) and all(isinstance(name, str) for name in written):
        return dict.fromkeys(written)
    return written if is_map(written) else {}


def _merge_map(data: dict[str, Value], origin: Origin, given: dict[str, Value], source: Origin) -> None:
    if len(source.keys) == 2 and source.keys[0] == "servers":
        _drop_other_launch(data, given)
    for key, value in given.items():
        earlier, there = data.get(key), source.part(key)
        appends = there.keys in _APPENDED
        if key in data and is_null(value) and (appends or is_map(earlier)):
            continue
        if is_map(earlier) and is_map(value):
            _merge_map(earlier, origin.parts.setdefault(key, origin.part(key)), value, there)
        elif appends and not is_null(earlier) and is_list(old := as_list(earlier)) and is_list(new := as_list(value)):
            listed = origin.parts.setdefault(key, origin.part(key))
            listed.parts |= {len(old) + index: there.part(index) for index in range(len(new))}
            data[key] = [*old, *new]
        elif not _is_malformed_section(earlier, value, there.keys):
            data[key], origin.parts[key] = value, there


def _is_malformed_section(earlier: Value, later: Value, keys: Keys) -> bool:
    """Such a value stays, to be reported: replacing it would drop its servers or rules in silence."""
    if is_null(earlier):
        return False
    return not is_list(as_list(earlier)) if keys in _APPENDED else len(keys) == 1 and is_map(later)


def _drop_other_launch(server: dict[str, Value], given: dict[str, Value]) -> None:
    """A `url` takes the place of an earlier `command` and all that belongs to it, and the other way round."""
    for new, old in (("url", "command"), ("command", "url")):
        if not is_null(given.get(new)) and old in server:
            for key in _ONLY_WITH[old]:
                server.pop(key, None)


def _copy(value: Value) -> Value:
    if is_map(value):
        return {key: _copy(item) for key, item in value.items()}
    return [_copy(item) for item in value] if is_list(value) else value
