"""The latest calls of a connection, as fingerprints, and the two loops that show in them: echo and cycle."""

import json
import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from ...bundle import REPEAT_KEY
from ...core.service import Json, array_at, is_object

_canonical = json.JSONEncoder(sort_keys=True, ensure_ascii=False, check_circular=False).encode


class Attempt(NamedTuple):
    """A call as the model made it."""

    tool: str
    """`server/tool`."""
    definition: Json
    arguments: object
    """Without the mark of a deliberate repeat, and so as the server should get them."""
    written: str
    call: bytes
    """The fingerprint of the tool and the arguments."""
    repeat: str | None

    @classmethod
    def of(cls, tool: str, definition: Json, arguments: object) -> "Attempt":
        repeat = None
        if is_object(arguments) and REPEAT_KEY in arguments:
            repeat = str(arguments[REPEAT_KEY])[:64]
            arguments = {key: value for key, value in arguments.items() if key != REPEAT_KEY}
        written = canonical(arguments)
        return cls(tool, definition, arguments, written, _digest((tool, written)), repeat)


@dataclass(slots=True)
class PastCall:
    """A call that was let through. Stopped calls leave none, so they neither prolong a block nor lift it."""

    tool: str
    call: bytes
    started: float
    ended: float
    may_cycle: bool
    loop: tuple[str, str] | None = None
    """For a reading call: the breaker that stops it if its result is unchanged, and what that has seen."""
    repeat: str | None = None
    is_meant: bool = False
    """A deliberate repeat, of which no breaker speaks."""
    result: bytes | None = None
    """None while it runs, and for good if it is cancelled. An unknown result equals no other."""


def canonical(arguments: object) -> str:
    """Key order does not matter, and no arguments are the same as empty ones."""
    return "{}" if arguments is None else _canonical(arguments)


def packed(value: object) -> bytes:
    """Several times faster than JSON. Version 2 is the last whose bytes do not depend on how objects are shared."""
    return marshal.dumps(value, 2)  # pyright: ignore[reportArgumentType]


def _digest(value: object) -> bytes:
    """Unlike `hash`, the same in every process."""
    return sha256(packed(value)).digest()


@dataclass(slots=True)
class Answer:
    """What a result says. Its `_meta` is left out: that may differ each time, and the model does not see it."""

    texts: list[str]
    structured: object
    structured_size: int
    attachments: bytes
    """The fingerprint of the blocks that are not text."""
    is_error: bool
    fingerprint: bytes

    @classmethod
    def of(cls, result: Json) -> "Answer":
        texts: list[str] = []
        others: list[object] = []
        for block in array_at(result, "content"):
            if is_object(block) and isinstance(text := block.get("text"), str):
                texts.append(text)
            else:
                others.append(block)
        structured, is_error = result.get("structuredContent"), result.get("isError") is True
        data = b"" if structured is None else packed(structured)
        attachments = _digest(others) if others else b""
        return cls(texts, structured, len(data), attachments, is_error, _digest((texts, data, attachments, is_error)))


def is_echo(steps: Sequence[PastCall], call: bytes, now: float, repeats: int, reset_after: float) -> bool:
    """Whether this would be identical call number `repeats` in a row, after equal results."""
    if not steps or (last := steps[-1]).call != call or last.result is None:
        return False
    needed = max(repeats - 1, 1)
    earlier = islice(_since_last_break(steps, now, reset_after), needed)
    return sum(step.call == call and step.result == last.result for step in earlier) == needed


def stuck_round(steps: Sequence[PastCall], call: bytes, now: float, window: int, reset_after: float) -> list[PastCall]:
    """The calls, oldest first, that have just run twice with the same results, if this call is among them.

    Both rounds must be over: in A,B,A,B it may be the second B that shows progress.
    """
    if call not in [step.call for step in islice(reversed(steps), window // 2)]:
        return []
    recent = list(islice(_since_last_break(steps, now, reset_after), window))
    for period in range(2, len(recent) // 2 + 1):
        if recent[0].call != recent[period].call:
            continue
        latest = recent[:period]
        calls = {step.call for step in latest}
        # One call over and over is the echo breaker's business, which has its own threshold.
        if len(calls) > 1 and call in calls and all(map(_repeats, latest, recent[period:])):
            return latest[::-1]
    return []


def _repeats(step: PastCall, earlier: PastCall) -> bool:
    return step.may_cycle and step.result is not None and (step.call, step.result) == (earlier.call, earlier.result)


def _since_last_break(steps: Sequence[PastCall], now: float, reset_after: float) -> Iterator[PastCall]:
    """Newest first. The time that a call takes is no break."""
    for step in reversed(steps):
        if now - step.ended >= reset_after:
            return
        yield step
        now = step.started
