"""Calls that a server has interrupted for input. Their retries are the same call, and only those are."""

from time import monotonic
from weakref import WeakKeyDictionary

from ..core.service import Call, Json

_SECONDS = 15 * 60
_MAX_WAITING = 256


class Continuations:
    """One client's. A `requestState` proves nothing by itself, since a client can write any."""

    def __init__(self) -> None:
        self._waiting: list[tuple[object, float]] = []
        self._repeating: WeakKeyDictionary[Call, str] = WeakKeyDictionary()

    def expect_retry(self, tool: str, params: Json, result: Json) -> None:
        subject = tool, params.get("arguments") or None, result.get("requestState")
        self._waiting = [*self._waiting[1 - _MAX_WAITING :], (subject, monotonic() + _SECONDS)]

    def expect_repeat(self, tool: str, call: Call) -> None:
        """The front itself sends a call again, once the user has visited the pages that the server asked for."""
        self._repeating[call] = tool

    def take(self, tool: str, params: Json, call: Call) -> bool:
        """Whether this request continues a call. Each interruption is good for one retry."""
        if self._repeating and self._repeating.pop(call, None) == tool:
            return True
        if "requestState" not in params and "inputResponses" not in params:
            return False
        subject = tool, params.get("arguments") or None, params.get("requestState")
        for position, (expected, deadline) in enumerate(self._waiting):
            if expected == subject and monotonic() < deadline:
                del self._waiting[position]
                return True
        return False
