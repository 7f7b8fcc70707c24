"""Messages as lines of JSON. No I/O: bytes in, messages out."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

MAX_FRAME_BYTES = 64 * 1024 * 1024

_EDGE = 512
_MOST_STARTS = 8
_ID = rb'"id"\s*:\s*(-?\d{1,30}(?![\d.eE])|"[^"\\]{0,200}")'
_SCALAR_MEMBER = rb'"\w+"\s*:\s*"[^"\\]*"'
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_parse = json.JSONDecoder().decode


@dataclass(frozen=True)
class BadFrame:
    """A line that is no message. `id` is given where it can still be told, so that its request can be failed."""

    too_large: bool
    id: int | str | None = None
    is_reply: bool = False
    """Each end numbers its own requests, so an id alone does not say whose request it is."""
    within: dict[str, Any] | None = None
    """A whole message that shares the line with other text, such as `Downloading... ` with no line break."""


def encode(message: object) -> bytes:
    try:
        return (_encode(message) + "\n").encode()
    except ValueError:
        return _with_huge_numbers(message).encode() + b"\n"


def _with_huge_numbers(value: object) -> str:
    """A number such as 1e400 is valid JSON, but reads as an infinity, which is not."""
    if isinstance(value, dict):
        members = cast(dict[str, object], value).items()
        return "{" + ",".join(f"{_encode(key)}:{_with_huge_numbers(item)}" for key, item in members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_with_huge_numbers, cast(list[object], value))) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return "null" if math.isnan(value) else "1e400" if value > 0 else "-1e400"
    return _encode(value)


class FrameReader:
    """Splits a stream in linear time, and holds no more than the limit of any line."""

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._held = bytearray()
        self._size = 0

    def feed(self, data: bytes) -> Iterator[Any | BadFrame]:
        *ended, rest = data.split(b"\n")
        for piece in ended:
            self._add(piece)
            too_large, self._size = self._size > self._limit, 0
            if too_large or (self._held and not self._held.isspace()):
                yield _bad_frame(self._take_text(), True) if too_large else _decode(self._take_text())
            self._held.clear()
        self._add(rest)

    def _add(self, piece: bytes) -> None:
        self._held += piece
        self._size += len(piece)
        if self._size > self._limit:
            del self._held[_EDGE:-_EDGE]

    def _take_text(self) -> str:
        """The bytes go before the text is parsed, so that a large message is held twice and not three times."""
        text = self._held.decode("utf-8", "replace")
        self._held.clear()
        return text


def _decode(line: str) -> Any | BadFrame:
    try:
        return _parse(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return _bad_frame(line, False)


def _bad_frame(line: str, too_large: bool) -> BadFrame:
    ends = (line if len(line) <= 2 * _EDGE else line[:_EDGE] + line[-_EDGE:]).encode()
    return BadFrame(too_large, _outer_id(ends), _is_reply(ends), None if too_large else _message_within(line))


def _message_within(line: str) -> dict[str, Any] | None:
    for start in islice(re.finditer(r'\{\s*"(?:jsonrpc|id|result|error|method|params)"', line), _MOST_STARTS):
        try:
            found: dict[str, Any] = json.JSONDecoder().raw_decode(line, start.start())[0]
        except (ValueError, RecursionError):
            return None  # Whatever follows may be a part of this broken message.
        if "jsonrpc" in found:
            return found
    return None


def _is_reply(line: bytes) -> bool:
    first = re.search(rb'"(method|params|result|error)"\s*:', line[:_EDGE])
    return first is not None and first[1] in (b"result", b"error")


def _outer_id(line: bytes) -> int | str | None:
    """Writers put the id before the payload or after it, so one of the two ends has it."""
    head = re.match(rb"\s*\{\s*(?:%b\s*,\s*)*%b" % (_SCALAR_MEMBER, _ID), line[:_EDGE])
    found = head or re.search(rb"%b(?:\s*,\s*%b)*\s*\}\s*$" % (_ID, _SCALAR_MEMBER), line[-_EDGE:])
    try:
        return json.loads(found[1]) if found else None
    except ValueError:
        return None
