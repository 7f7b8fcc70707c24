"""What the HTTP transports share: a JSON-RPC peer whose every message is an exchange of its own."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import httpx2

from ...bundle import Era
from ...core.service import Json
from ...wire.frames import MAX_FRAME_BYTES, FrameReader, encode
from ...wire.rpc import Id, Peer
from ..failure import RemoteFailure, SessionExpired
from .client import Http

_GRACE_SECONDS = 1.0
_EXPIRY_GRACE_SECONDS = 5.0


class RemoteLink(Peer):
    """Stands where a child process does."""

    pid = exit_code = None

    def __init__(
        self,
        http: Http,
        on_request: Callable[[str, Json, Id], Awaitable[Json]],
        on_notification: Callable[[str, Json], None],
    ) -> None:
        super().__init__(self._dispatch, on_request, on_notification, answers_junk=False)
        self.era: Era = "legacy"
        self.patience = 0.0
        """How long one request may wait on `Retry-After`."""
        self._http = http
        self._expired = False
        self._ending = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._notices: set[asyncio.Task[None]] = set()
        self.ended = asyncio.create_task(self._supervise())

    @property
    def running(self) -> bool:
        return not self._ending.is_set()

    def begin_stop(self) -> None:
        self._ending.set()

    async def stop(self) -> None:
        self.begin_stop()
        await asyncio.wait([self.ended])

    async def open(self) -> None:
        """Before the handshake."""

    async def settle(self) -> None:
        """After the handshake. Exchanges can overtake each other, and no request may precede `initialized`."""
        if self._notices:
            await asyncio.wait(self._notices)

    async def request(self, method: str, params: Json | None = None, *, cancellable: bool = True) -> Json:
        if self._expired:
            raise SessionExpired
        # A stateless server takes the closing of the response as the cancellation.
        return await super().request(method, params, cancellable=cancellable and self.era == "legacy")

    async def send_raw(self, body: bytes) -> None:
        """Posts bytes that need not be a message, as a probe does. A refusal is ignored."""
        await self._deliver({}, body, None)

    async def _post(self, message: Json, body: bytes, reply: asyncio.Future[Json] | None) -> None:
        raise NotImplementedError

    async def _say_goodbye(self) -> None:
        pass

    def _expire(self) -> SessionExpired:
        self._expired = True
        self.begin_stop()
        return SessionExpired()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _dispatch(self, message: Json) -> None:
        reply = self._awaited[message["id"]] if "method" in message and "id" in message else None
        task = self._spawn(self._deliver(message, encode(message), reply))
        if reply is None:
            self._notices.add(task)
            task.add_done_callback(self._notices.discard)
            return

        def hang_up(reply: asyncio.Future[Json]) -> None:
            if reply.cancelled():
                task.cancel()
            elif not task.done():
                # A response that is read to its end leaves a connection that can be used again.
                timer = asyncio.get_running_loop().call_later(_GRACE_SECONDS, task.cancel)
                task.add_done_callback(lambda _: timer.cancel())

        reply.add_done_callback(hang_up)

    async def _deliver(self, message: Json, body: bytes, reply: asyncio.Future[Json] | None) -> None:
        try:
            await self._post(message, body, reply)
        except Exception as problem:
            if reply and not reply.done():
                reply.set_exception(as_failure(problem))

    async def _supervise(self) -> None:
        try:
            await self._ending.wait()
            if self._expired and (replies := list(self._awaited.values())):
                # Each request in flight learns for itself whether it was refused, and so may be sent again.
                await asyncio.wait(replies, timeout=_EXPIRY_GRACE_SECONDS)
            self.close()
            with contextlib.suppress(Exception):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await RemoteLink.settle(self)
                    await self._say_goodbye()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._http.close()


def as_failure(problem: Exception) -> RemoteFailure:
    """An unforeseen exception's text may hold a secret, so it is left out."""
    if isinstance(problem, RemoteFailure):
        return problem
    return RemoteFailure(f"could not be spoken to ({type(problem).__name__})", may_have_run=True)


def decode(data: bytes) -> object:
    """A message, a BadFrame, or None for no content. In JSON, a line break is only ever white space."""
    return next(FrameReader().feed(data.replace(b"\n", b" ") + b"\n"), None)


def is_event_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").partition(";")[0]
    return response.is_success and kind.strip().lower() == "text/event-stream"


def events(response: httpx2.Response) -> httpx2.EventSource:
    return httpx2.EventSource(response, max_event_size=MAX_FRAME_BYTES)
