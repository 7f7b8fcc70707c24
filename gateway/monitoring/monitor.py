"""What a running gateway tells about itself: usage counts on disk, and recent calls over its control socket."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.service import Json
from .usage_counts import DEFINITIONS, MAX_NAME, MAX_ROWS, OTHER, Counts, Key

if TYPE_CHECKING:
    from .control import ControlServer

FLUSH_SECONDS = 5.0
LISTEN_AFTER_SECONDS = 0.5
"""Long enough for the handshake and the first lists to be over."""
RECENT = 200


@dataclass(slots=True, kw_only=True)
class CallRecord:
    """One finished call. It has no place for arguments or results."""

    manifest: str = ""
    server: str = ""
    tool: str = ""
    """The server's own name for it, or a skill's name. Both stay empty for a name that resolved to nothing."""
    way: str
    """`find_tools`, `call_tool`, `call_destructive_tool`, `typed`, `wrap`, `shell` or `skill`."""
    outcome: str = "ok"
    """`ok`, `error`, `refused` (by a policy or a guard), `blocked` (by a breaker) or `cancelled`."""
    seconds: float = 0.0
    trip: str | None = None
    """The breaker that tripped on it."""
    characters_before: int = 0
    characters_after: int = 0
    """What the model would have got without us, and what it got. Both may stay 0 where those are the same."""


class Monitor:
    """Lives in the event loop. Without `start` there is no socket, and calls are still counted.

    `label` has `manifest`, and may have `agent` and `server` (the wrapped one).
    `status()` gives `{"servers": {name: {"state": ...}}, "pauses": [{"breaker": ..., "tool": ...}]}`.
    `resume()` lifts every pause, and says whether there was one.
    """

    def __init__(self, cache: Path, label: Json, status: Callable[[], Json], resume: Callable[[], bool]) -> None:
        self._cache, self._label, self._status, self._resume = cache, label, status, resume
        self._pending: dict[Key, Counts] = {}
        self.by_server: dict[str, Counts] = {}
        self._proven_tools: set[tuple[str, str]] = set()
        self._recent: deque[tuple[int, float, CallRecord | Json]] = deque(maxlen=RECENT)
        self._sequence = 0
        self._flush_timer: asyncio.TimerHandle | None = None
        self._listen_timer: asyncio.TimerHandle | None = None
        self._flushing: asyncio.Task[None] | None = None
        self._control: ControlServer | None = None
        self._closed = False

    def start(self) -> None:
        if self._listen_timer is None and not self._closed:
            self._listen_timer = asyncio.get_running_loop().call_later(LISTEN_AFTER_SECONDS, self._listen)

    def record(self, call: CallRecord) -> None:
        try:
            self._remember(call)
            key = (call.manifest, call.server, self._name_to_keep(call), call.way)
            saved = call.characters_before - call.characters_after
            for counts in (self._pending_row(key), self._server_row(call.server)):
                counts.count(call.outcome, call.seconds, call.trip, saved)
            if self._flush_timer is None and not self._closed:
                self._flush_timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._begin_flush)
        except Exception:  # A failure to record never fails a call.
            return

    def definitions(self, manifest: str, characters_saved: int) -> None:
        """It is written with the call that follows."""
        counts = self._pending_row((manifest, "", "", DEFINITIONS))
        counts.characters_saved += characters_saved
        counts.last_used = int(time.time())

    def event(self, event: Json) -> None:
        """`kind` (trip, similarity, pause or resume), `breaker`, `tool` and `score`. Only `record` counts trips."""
        self._remember({key: event.get(key) for key in ("kind", "breaker", "tool", "score")})
        if event.get("kind") == "pause" and self._listen_timer is not None:
            self._listen()

    async def flush(self) -> None:
        """Returns when what was recorded so far is on disk, or could not be put there."""
        if self._pending:
            self._begin_flush()
        if self._flushing:
            await asyncio.shield(self._flushing)

    async def close(self) -> None:
        self._closed = True
        for timer in (self._listen_timer, self._flush_timer):
            if timer:
                timer.cancel()
        if self._control:
            await self._control.close()
        await self.flush()

    def _remember(self, item: CallRecord | Json) -> None:
        self._sequence += 1
        self._recent.append((self._sequence, time.time(), item))

    def _name_to_keep(self, call: CallRecord) -> str:
        """A model may make a name up. A wrapper passes it on unresolved, and a policy's glob refuses it unresolved."""
        tool = (call.server, call.tool[:MAX_NAME])
        if tool not in self._proven_tools:
            if call.outcome == "refused" or (call.way == "wrap" and call.outcome != "ok"):
                return ""
            if len(self._proven_tools) < MAX_ROWS:
                self._proven_tools.add(tool)
        return tool[1]

    def _pending_row(self, key: Key) -> Counts:
        if key not in self._pending and len(self._pending) >= MAX_ROWS:
            key = (key[0], OTHER, OTHER, key[3])
        return self._pending.get(key) or self._pending.setdefault(key, Counts())

    def _server_row(self, server: str) -> Counts:
        return self.by_server.get(server) or self.by_server.setdefault(server, Counts())

    def _begin_flush(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()
        self._flush_timer = None
        self._flushing = asyncio.create_task(self._write(after=self._flushing))

    async def _write(self, after: "asyncio.Task[None] | None") -> None:
        if after:
            await after
        batch, self._pending = self._pending, {}
        try:
            from .usage import add_usage

            await asyncio.to_thread(add_usage, self._cache, batch)
        except Exception:  # Kept for the next batch.
            for key, counts in batch.items():
                self._pending_row(key).merge(counts)

    def _listen(self) -> None:
        if self._control is None and not self._closed:
            with contextlib.suppress(ImportError):  # An upgrade may have replaced the package meanwhile.
                from .control import ControlServer

                self._control = ControlServer(self._cache, self._answer)

    def _answer(self, request: Json) -> Json:
        status = self._status()
        answer: Json = {"label": self._label, "pid": os.getpid(), "status": status}
        if request.get("command") == "resume":
            return {**answer, "resumed": self._resume()}
        since = request.get("since", self._sequence)
        return answer | {
            "sequence": self._sequence,
            "recent": [{"time": moment, **_shown(item)} for number, moment, item in self._recent if number > since],
            "usage": {server: counts.summary() for server, counts in self.by_server.items()},
        }


def _shown(item: CallRecord | Json) -> Json:
    if not isinstance(item, CallRecord):
        return item
    return {"kind": "call"} | {
        key: getattr(item, key) for key in ("server", "tool", "way", "outcome", "seconds", "trip")
    }
