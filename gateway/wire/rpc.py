"""One end of a JSON-RPC connection, over any transport. Requests run concurrently in both directions."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import cached_property
from itertools import count
from typing import Any, TypeGuard

from ..core.service import Json, is_array, is_object
from .frames import MAX_FRAME_BYTES, BadFrame

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
RESOURCE_NOT_FOUND, MISSING_CAPABILITY, UNSUPPORTED_VERSION, URL_REQUIRED = -32002, -32021, -32022, -32042
LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
RESOURCE_UPDATED = "notifications/resources/updated"
BATCH_VERSION = "2025-03-26"
ONLY_OLD_BATCHES = f"Only protocol {BATCH_VERSION} has batches."

Id = int | str


class RpcError(Exception):
    """An error reply. One that came from a peer keeps all its keys, so that it can be passed on unchanged."""

    def __init__(self, code: int, message: str, data: Any = None, *, body: Json | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data
        self.body = body or {"code": code, "message": message, **({} if data is None else {"data": data})}


class ConnectionLost(Exception):
    """The other end went away before it replied. The request may or may not have run."""


def _is_id(value: object) -> TypeGuard[Id]:
    return type(value) in (int, str)


class _Batch:
    """Requests that came in one array, and are answered in one."""

    def __init__(self) -> None:
        self.unanswered = 1
        """Its own reading counts as one, so that it is not sent before all of it has been read."""
        self.replies: list[Json] = []


class Peer:
    def __init__(
        self,
        send: Callable[[Any], None],
        on_request: Callable[[str, Json, Id], Awaitable[Json]],
        on_notification: Callable[[str, Json], None],
        *,
        answers_junk: bool,
    ) -> None:
        """A client is told of a line that is no message; a server that prints one is only being chatty."""
        self._send, self._on_request, self._on_notification = send, on_request, on_notification
        self._answers_junk = answers_junk
        self._ids = count(1)
        self._awaited: dict[Id, asyncio.Future[Json]] = {}
        self.serving: dict[Id, asyncio.Task[None]] = {}
        self.closed = False
        self.takes_batches = False
        self._batches: dict[Id, _Batch] = {}
        self._reading: _Batch | None = None

    async def request(self, method: str, params: Json | None = None, *, cancellable: bool = True) -> Json:
        """If the awaiting task is cancelled, as by a timeout, the other end is told and a late reply is dropped."""
        if self.closed:
            raise ConnectionLost
        number = next(self._ids)
        reply = self._awaited[number] = self._loop.create_future()
        try:
            self._send({"jsonrpc": "2.0", "id": number, "method": method, **_params(params)})
            return await reply
        except asyncio.CancelledError:
            if cancellable:
                self.notify("notifications/cancelled", {"requestId": number})
            raise
        finally:
            del self._awaited[number]

    def notify(self, method: str, params: Json | None = None) -> None:
        if not self.closed:
            self._send({"jsonrpc": "2.0", "method": method, **_params(params)})

    def receive(self, message: object) -> None:
        if self.takes_batches and not self._reading and is_array(message) and message:
            return self._receive_batch(message)
        if not is_object(message):
            return self._receive_junk(message)
        method, number, params = message.get("method"), message.get("id"), message.get("params")
        if method is None and ("result" in message or "error" in message):
            return self._receive_reply(number, message)
        if not isinstance(method, str) or not (params is None or is_object(params)):
            return self._refuse(number, INVALID_REQUEST, "This is not a JSON-RPC request with named parameters.")
        if "id" not in message:
            return self._receive_notification(method, params or {})
        if not _is_id(number) or number in self.serving:
            return self._refuse(None, INVALID_REQUEST, "A request needs a string or integer id that is not in use.")
        self.serving[number] = self._loop.create_task(self._serve(number, method, params or {}))
        if self._reading:
            self._batches[number] = self._reading
            self._reading.unanswered += 1
        return None

    def close(self) -> None:
        self.closed = True
        self.abandon_requests()
        for task in self.serving.values():
            task.cancel()

    def fail_serving(self, problem: RpcError) -> None:
        """Stop every request that is being served, and answer it with this error."""
        while self.serving:
            number, task = self.serving.popitem()
            task.cancel()
            self._reply(number, {"error": problem.body})

    def abandon_requests(self) -> None:
        """No more replies can come."""
        for reply in self._awaited.values():
            if not reply.done():
                reply.set_exception(ConnectionLost())

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """Asking for it costs a system call each time."""
        return asyncio.get_running_loop()

    def _receive_batch(self, messages: list[Any]) -> None:
        batch = self._reading = _Batch()
        try:
            for message in messages:
                self.receive(message)
        finally:
            self._reading = None
        self._count_off(batch)

    def _count_off(self, batch: _Batch) -> None:
        batch.unanswered -= 1
        if not batch.unanswered and batch.replies:
            self._send_replies(batch.replies, together=True)

    async def _serve(self, number: Id, method: str, params: Json) -> None:
        task = asyncio.current_task(self._loop)
        try:
            outcome = {"result": await self._on_request(method, params, number)}
        except RpcError as problem:
            outcome = {"error": problem.body}
        except (Exception, asyncio.CancelledError) as problem:
            # A cancellation that came from inside, with the request still wanted, must not leave it unanswered.
            if isinstance(problem, asyncio.CancelledError) and (task is None or task.cancelling()):
                raise
            # One request's bug must not end the others. The exception's text may hold a secret, so it is left out.
            print(f"agentform: {method} failed with {type(problem).__name__}", file=sys.stderr)
            outcome = {"error": RpcError(INTERNAL_ERROR, f"Internal error ({type(problem).__name__}).").body}
        finally:
            is_wanted = self.serving.get(number) is task and self.serving.pop(number)
        if is_wanted:
            self._reply(number, outcome)

    def _reply(self, number: Id, outcome: Json) -> None:
        reply = {"jsonrpc": "2.0", "id": number, **outcome}
        if batch := self._batches.pop(number, None):
            batch.replies.append(reply)
            self._count_off(batch)
        else:
            self._send_replies([reply], together=False)

    def _send_replies(self, replies: list[Json], *, together: bool) -> None:
        if self.closed:
            return
        try:
            self._send(replies if together else replies[0])
        except (RecursionError, TypeError):
            problem = RpcError(INTERNAL_ERROR, "The reply cannot be written as JSON; it may be nested too deeply.")
            replies = [{"jsonrpc": "2.0", "id": each["id"], "error": problem.body} for each in replies]
            self._send(replies if together else replies[0])

    def _receive_notification(self, method: str, params: Json) -> None:
        if method != "notifications/cancelled":
            self._on_notification(method, params)
        elif _is_id(number := params.get("requestId")) and (task := self.serving.pop(number, None)):
            task.cancel()
            if batch := self._batches.pop(number, None):
                self._count_off(batch)

    def _receive_reply(self, number: object, message: Json) -> None:
        if not _is_id(number) or (reply := self._awaited.get(number)) is None or reply.done():
            return
        if is_object(body := message.get("error")):
            code = body.get("code")
            code = code if type(code) is int else INTERNAL_ERROR
            reply.set_exception(RpcError(code, str(body.get("message", "")), body.get("data"), body=body))
        elif is_object(result := message.get("result")):
            reply.set_result(result)
        else:
            reply.set_exception(RpcError(INTERNAL_ERROR, "The reply holds neither a result object nor an error."))

    def _receive_junk(self, junk: object) -> None:
        if not isinstance(junk, BadFrame):
            return self._refuse(None, INVALID_REQUEST, f"A message must be one JSON object. {ONLY_OLD_BATCHES}")
        limit = f"larger than the limit of {MAX_FRAME_BYTES >> 20} MiB"
        what = f"The message is {limit if junk.too_large else 'not valid JSON'}."
        if junk.is_reply:
            return self._receive_reply(junk.id, {"error": {"code": INTERNAL_ERROR, "message": what}})
        if junk.too_large and junk.id is not None:
            return self._reply(junk.id, {"error": RpcError(INVALID_REQUEST, what).body})
        return self._refuse(junk.id, INVALID_REQUEST if junk.too_large else PARSE_ERROR, what)

    def _refuse(self, number: object, code: int, message: str) -> None:
        if self._answers_junk and not self.closed:
            reply = {"jsonrpc": "2.0", "id": number if _is_id(number) else None, "error": RpcError(code, message).body}
            (self._reading.replies.append if self._reading else self._send)(reply)


def _params(params: Json | None) -> Json:
    return {} if params is None else {"params": params}
