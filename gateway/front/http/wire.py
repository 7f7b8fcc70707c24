"""HTTP requests and replies over ASGI: a reply is one JSON body, or a stream once there is more to say."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from ...core.service import Json, is_array, is_object
from ...wire.frames import encode
from ...wire.rpc import BATCH_VERSION, INVALID_REQUEST, ONLY_OLD_BATCHES, PARSE_ERROR, RpcError

MAX_BODY_BYTES = 16 * 1024 * 1024
BODY_SECONDS = 30.0
HEARTBEAT_SECONDS = 15.0
"""Proxies and clients give up on a reply that stays silent."""
MAX_BACKLOG_BYTES = 16 * 1024 * 1024

Receive = Callable[[], Awaitable[Json]]
Send = Callable[[Json], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
)


class Rejection(Exception):
    def __init__(self, status: int, problem: str | RpcError, *, number: object = None, headers: Headers = ()) -> None:
        self.status, self.headers = status, headers
        error = problem if isinstance(problem, RpcError) else RpcError(INVALID_REQUEST, problem)
        self.body = encode({"jsonrpc": "2.0", "id": number, "error": error.body})


class HttpRequest:
    def __init__(self, scope: Json, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
            # Joined, a repeated header matches nothing, so a proxy and we cannot each believe another copy.
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self.status = 0

    @property
    def accepts_stream(self) -> bool:
        accepted = self.headers.get("accept", "*/*")
        return "text/event-stream" in accepted or "*/*" in accepted

    @property
    def version(self) -> str:
        """The header came after the revision that its absence stands for."""
        return self.headers.get("mcp-protocol-version", BATCH_VERSION)

    def part(self, answers: list[bytes]) -> "HttpRequest":
        """For one message of a batch. Its answer is added to the list, and not sent."""

        async def keep(event: Json) -> None:
            if event.get("body", b"").startswith(b"{"):
                answers.append(event["body"].rstrip())

        part = HttpRequest(self.scope, self.receive, keep)
        part.headers["accept"] = "application/json"
        return part

    async def message(self) -> Json | list[Any]:
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, "The content type must be application/json.")
        try:
            message: Any = json.loads(await self._body())
        except (ValueError, RecursionError):
            raise Rejection(400, RpcError(PARSE_ERROR, "The body is not valid JSON.")) from None
        if is_object(message) or (is_array(message) and message and self.version == BATCH_VERSION):
            return message
        raise Rejection(400, f"The body must be one JSON object. {ONLY_OLD_BATCHES}")

    async def respond(
        self, status: int, body: bytes = b"", headers: Headers = (), kind: bytes = b"application/json"
    ) -> None:
        described = [(b"content-type", kind)] if body else []
        await self.start(status, [*described, (b"content-length", b"%d" % len(body)), *headers])
        await self.send({"type": "http.response.body", "body": body})

    async def start(self, status: int, headers: Headers) -> None:
        self.status = status
        await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def _body(self) -> bytes:
        pieces: list[bytes] = []
        size, declared = 0, int(self.headers.get("content-length", 0))
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while max(size, declared) <= MAX_BODY_BYTES:
                    event = await self.receive()
                    if event["type"] != "http.request":
                        raise Rejection(400, "The body was cut short.")
                    pieces.append(event.get("body", b""))
                    size += len(pieces[-1])
                    if not event.get("more_body") and size <= MAX_BODY_BYTES:
                        return b"".join(pieces)
        except TimeoutError:
            raise Rejection(408, f"The body did not arrive within {BODY_SECONDS:g} s.") from None
        raise Rejection(413, f"The body is larger than the limit of {MAX_BODY_BYTES >> 20} MiB.")


class Reply:
    """Takes messages at any time, and writes them as fast as the client reads."""

    def __init__(self, request: HttpRequest) -> None:
        self._request, self.can_stream = request, request.accepts_stream
        self._backlog: list[bytes] = []
        self._backlog_bytes = 0
        self._has_news = asyncio.Event()
        self._is_over = False
        self.answer: Json | None = None

    def put(self, message: Json) -> None:
        is_answer = "method" not in message
        if self._is_over or not (is_answer or self.can_stream):
            return
        if "id" not in message and self._backlog_bytes > MAX_BACKLOG_BYTES:
            return  # A client that does not read loses notifications, and never a request or an answer.
        self._backlog.append(line := encode(message))
        self._backlog_bytes += len(line)
        if is_answer:
            self.answer, self._is_over = message, True
        self._has_news.set()

    def end(self) -> None:
        self._is_over = True
        self._has_news.set()

    async def deliver(self, status_of: Callable[[Json], int] = lambda _: 200, headers: Headers = ()) -> None:
        """Returns when the answer is written, the reply was ended, or the client has gone."""
        watcher = asyncio.create_task(self._end_on_hangup())
        try:
            await self._wait()
            while not (self.can_stream or self._is_over):
                await self._wait()
            if self.answer is not None and len(self._backlog) == 1:
                await self._request.respond(status_of(self.answer), self._backlog[0], headers)
            else:
                await self._stream(headers)
        finally:
            watcher.cancel()

    async def stream(self) -> None:
        """For a stream that answers no request, and so opens at once."""
        self._has_news.set()
        await self.deliver()

    async def _end_on_hangup(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self.end()

    async def _wait(self) -> None:
        heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._has_news.set)
        try:
            await self._has_news.wait()
        finally:
            heartbeat.cancel()
        self._has_news.clear()

    async def _stream(self, headers: Headers) -> None:
        await self._request.start(200, [*_STREAM_HEADERS, *headers])
        while True:
            lines, self._backlog, self._backlog_bytes, is_last = self._backlog, [], 0, self._is_over
            events = b"".join(b"event: message\ndata: %b\n" % line for line in lines) or b":\n\n"
            await self._request.send({"type": "http.response.body", "body": events, "more_body": not is_last})
            if is_last:
                return
            await self._wait()
