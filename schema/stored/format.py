"""Reading and writing agentform's own versioned files. A newer or damaged one is refused, never taken as empty."""

import json
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationError

from ..diagnostics import Location, Refusal, error
from ..files import read_file
from ..values import Value, is_map

FORMAT_VERSION = 2
"""The newest that this release reads."""
MAX_STORED_BYTES = 1024 * 1024 * 1024

# TOML has these and JSON does not. Each is stored as a map of one key, which begins with NUL to be nobody else's.
_TAGGED: dict[str, type[date] | type[time]] = {"\0datetime": datetime, "\0date": date, "\0time": time}


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


Model = TypeVar("Model", bound=Stored)


@dataclass(frozen=True)
class Since:
    """Marks a field that older releases do not know: `Annotated[str | None, Since(2)] = None`.

    Only a file that uses the field gets that version. So an older release asks to be upgraded instead of calling
    the file damaged, and goes on reading all others.
    """

    version: int


def format_version(value: Value) -> int:
    """The oldest format that can hold this value."""
    version, pending = 1, [value]
    while pending:
        if type(each := pending.pop()) is str:
            continue
        if is_map(each):
            pending += each.values()
        elif isinstance(each, list | tuple):
            pending += cast(Value, each)
        elif isinstance(each, Stored):
            pending += vars(each).values()
            used = (since for name, default, since in _later_fields(type(each)) if getattr(each, name) != default)
            version = max([version, *used])
    return version


@cache
def _later_fields(model: type[Stored]) -> list[tuple[str, Value, int]]:
    """The name, default and version of each."""
    marks = ((name, field, mark) for name, field in model.model_fields.items() for mark in field.metadata)
    return [(name, field.default, mark.version) for name, field, mark in marks if isinstance(mark, Since)]


def dump(model: Stored) -> bytes:
    """Canonical bytes: equal models give equal files on every system."""
    data = {"version": format_version(model), **model.model_dump(exclude_defaults=True)}
    # A lone surrogate can only stand inside a string, where its backslash form is also its JSON escape.
    return (json.dumps(data, indent=2, ensure_ascii=False, default=_tagged) + "\n").encode("utf-8", "backslashreplace")


def _tagged(value: Value) -> Value:
    return next(({tag: str(value)} for tag, kind in _TAGGED.items() if isinstance(value, kind)), str(value))


class _RepeatedKey(ValueError):
    """JSON's readers keep the last of two, which would drop the other in silence."""


def _untagged(pairs: list[tuple[str, Value]]) -> Value:
    if len(value := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    tag = next(iter(value), "")
    return _TAGGED[tag].fromisoformat(str(value[tag])) if tag in _TAGGED else value


def read_bytes(path: Path) -> bytes | None:
    return read_file(path, MAX_STORED_BYTES, absent=(FileNotFoundError, NotADirectoryError))


def parse(model: type[Model], data: bytes, path: Path, *, what: str, remedy: str) -> Model:
    def damaged(cause: str, line: int | None = None, column: int | None = None) -> Refusal:
        return Refusal(error("damaged", f"{what} is damaged: {cause}", remedy, Location(str(path), line, column)))

    try:
        value = json.loads(data, object_pairs_hook=_untagged)
    except json.JSONDecodeError as problem:
        cause = "it holds merge-conflict markers" if b"\n<<<<<<< " in data else "it is not valid JSON"
        raise damaged(cause, problem.lineno, problem.colno) from None
    except _RepeatedKey:
        raise damaged("it has a key twice") from None
    except RecursionError:
        raise damaged("it is nested too deeply") from None
    except ValueError:
        raise damaged("it is not valid JSON") from None
    if not is_map(value) or type(version := value.pop("version", None)) is not int or version < 1:
        raise damaged("it has no format version")
    if version > FORMAT_VERSION:
        message = f"{what} has format version {version}, and this agentform reads up to {FORMAT_VERSION}"
        raise Refusal(error("newer-format", message, "Upgrade agentform.", Location(str(path))))
    try:
        return model.model_validate(value)
    except ValidationError as problem:
        first = problem.errors()[0]
        raise damaged(f"`{'.'.join(map(str, first['loc']))}`: {first['msg'].lower()}") from None
