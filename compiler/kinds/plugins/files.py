"""A package's own files: kept inside its root, and read so that a fault can be located."""

import json
import os
import re
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from ....schema.diagnostics import Diagnostic, Location, warning
from ....schema.frozen import frozen
from ....schema.values import KeyPath, Value, is_map
from ...workspace.host import real

SPEC_VERSION = "1.0.0"
MAX_JSON_BYTES = 1024 * 1024


class Invalid(Exception):
    """A fault in a plugin. Whoever catches it decides how much of the plugin is lost."""

    def __init__(self, cause: str, remedy: str, location: Location) -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.location = cause, remedy, location


@contextmanager
def losing(what: str, code: str, warnings: list[Diagnostic]) -> Generator[None]:
    """A violation ends the block, and becomes a warning of what is lost by it."""
    try:
        yield
    except Invalid as fault:
        warnings.append(warning(code, f"{what}: {fault.cause}", fault.remedy, fault.location))


@frozen
class JsonFile:
    path: Path
    text: str
    value: dict[str, Value]
    entry: str | None = None
    """The `name` of the list's item that `value` is, if it is not the whole file."""

    def locate(self, *keys: str) -> Location:
        """Where that member stands, or else the nearest one above it."""
        from ....targets.formats.document import Document
        from ....targets.formats.syntax import FormatError

        if self.entry is not None:
            named = re.search(rf'"name"\s*:\s*"{re.escape(self.entry)}"', self.text)
            return Location(str(self.path), self.text.count("\n", 0, named.start()) + 1 if named else None)
        try:
            document = Document.parse(self.text.encode(errors="replace"), "json")
            found = (document.position(keys[:depth]) for depth in range(len(keys), 0, -1))
            return Location(str(self.path), *next(filter(None, found), (1, 1)))
        except FormatError:
            return Location(str(self.path))

    def fail(self, keys: KeyPath, cause: str, remedy: str) -> NoReturn:
        raise Invalid(cause, remedy, self.locate(*keys))

    def require_schema(self, kind: str) -> None:
        schema = f"https://agent-plugins.org/schemas/{SPEC_VERSION}/{kind}.schema.json"
        if self.value.get("$schema") != schema:
            state = f"is not that of Agent Plugins {SPEC_VERSION}" if "$schema" in self.value else "is missing"
            self.fail(("$schema",), f"`$schema` {state}", f'agentform reads only "$schema": "{schema}".')


def require_inside(path: Path, root: Path, *, folder: bool = False) -> None:
    """`root` is a real path."""
    location = Location(str(path))
    if not real(path).is_relative_to(root):
        raise Invalid(f"{path.name} leads out of the plugin", "Put the content itself in the plugin.", location)
    if not (os.path.isdir if folder else os.path.isfile)(path):
        kind = "folder" if folder else "regular file"
        raise Invalid(f"{path.name} is not a {kind}", f"Make it a {kind}.", location)


def read_json(path: Path, root: Path, limit: int = MAX_JSON_BYTES) -> JsonFile:
    require_inside(path, root)
    whole = Location(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as problem:
        raise Invalid(f"cannot read {path.name}: {problem.strerror}", "Check its permissions.", whole) from None
    if len(data) > limit:
        raise Invalid(f"{path.name} is larger than {limit >> 20} MiB", "Keep bulk data elsewhere.", whole)
    try:
        text = data.decode(json.detect_encoding(data))
        value = json.loads(text, parse_constant=_refuse_constant)
    except json.JSONDecodeError as problem:
        place = Location(str(path), problem.lineno, problem.colno)
        remedy = "Correct it; comments and trailing commas are not allowed."
        raise Invalid(f"{path.name} is not valid JSON ({problem.msg})", remedy, place) from None
    except (ValueError, RecursionError):
        raise Invalid(f"{path.name} cannot be read as JSON", "Save it as plain JSON in UTF-8.", whole) from None
    if not is_map(value):
        raise Invalid(f"{path.name} does not hold a JSON object", "Its top level must be {...}.", whole)
    return JsonFile(path, text, value)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)
