"""Sessions of `initialize` clients. Each is one front, whose messages go out on the stream that they belong to."""

import os
from collections import deque
from time import monotonic

from ...core.service import Json, is_object
from ...wire.rpc import INTERNAL_ERROR, Id, RpcError
from ..client import causing_request
from ..connection import Front
from .stateless import Tenant
from .wire import HttpRequest, Rejection, Reply

SESSION_HEADER = "mcp-session-id"
MAX_SESSIONS = 1000
IDLE_SECONDS = 3600.0
_MAX_HELD = 32


class HttpSession:
    def __init__(self, tenant: Tenant) -> None:
        self.tenant, self.front = tenant, Front(tenant.service, self._route)
        self.last_used = monotonic()
        self._replies: dict[Id, Reply] = {}
        self._stream: Reply | None = None
        self._held: deque[Json] = deque(maxlen=_MAX_HELD)
        """Notifications that came while no stream was open."""

    @property
    def is_idle(self) -> bool:
        return not self._replies and self._stream is None

    async def post(self, request: HttpRequest, message: Json, name: str | None = None) -> Json | None:
        if "id" not in message or "method" not in message:
            self.front.receive(message)
            if message.get("method") == "notifications/cancelled" and is_object(params := message.get("params")):
                self._end_reply(params.get("requestId"))
            return await request.respond(202)
        if (number := message["id"]) in self._replies or self.front.is_serving(number):
            raise Rejection(400, "A request needs an id that is not in use.")
        reply = self._replies[number] = Reply(request)
        try:
            self.front.receive(message)
            # In this era a closed stream does not cancel its request.
            await reply.deliver(headers=[(SESSION_HEADER.encode(), name.encode())] if name else ())
        finally:
            del self._replies[number]
            self.last_used = monotonic()
        return reply.answer

    async def listen(self, request: HttpRequest) -> None:
        if not request.accepts_stream:
            raise Rejection(406, "This request must accept text/event-stream.")
        # The earlier one may be a dead connection that has yet to be noticed.
        self.end_stream()
        reply = self._stream = Reply(request)
        while self._held:
            reply.put(self._held.popleft())
        try:
            await reply.stream()
        finally:
            self.last_used = monotonic()
            if self._stream is reply:
                self._stream = None

    def end_stream(self) -> None:
        if self._stream:
            self._stream.end()

    def close(self) -> None:
        self.front.close()
        self.end_stream()
        ended = RpcError(INTERNAL_ERROR, "The session ended before this request did.")
        for number, reply in self._replies.items():
            reply.put({"jsonrpc": "2.0", "id": number, "error": ended.body})

    def _end_reply(self, number: object) -> None:
        if isinstance(number, int | str) and (reply := self._replies.get(number)):
            reply.end()

    def _route(self, message: Json) -> None:
        if "method" not in message:
            if reply := self._replies.get(message["id"]):
                reply.put(message)
            return
        own = None if (cause := causing_request.get()) is None else self._replies.get(cause)
        if reply := own if own and own.can_stream else self._stream:
            reply.put(message)
        elif "id" in message:
            problem = RpcError(INTERNAL_ERROR, "The client has no stream open on which to ask it.")
            self.front.receive({"jsonrpc": "2.0", "id": message["id"], "error": problem.body})
        elif cause is None and message not in self._held:
            self._held.append(message)


class Sessions:
    def __init__(self) -> None:
        self.by_name: dict[str, HttpSession] = {}

    async def begin(self, tenant: Tenant, request: HttpRequest, message: Json) -> None:
        if len(self.by_name) >= MAX_SESSIONS:
            # Many clients never end theirs. One token's flood must not end the sessions of another.
            idle = [name for name, each in self.by_name.items() if each.is_idle and each.tenant is tenant]
            if not idle:
                raise Rejection(503, f"All {MAX_SESSIONS} sessions are in use.", headers=[(b"retry-after", b"1")])
            self.end(min(idle, key=lambda name: self.by_name[name].last_used))
        name = os.urandom(24).hex()
        session = self.by_name[name] = HttpSession(tenant)
        if "result" not in (await session.post(request, message, name) or {}):
            self.end(name)

    def find(self, tenant: Tenant, request: HttpRequest) -> HttpSession:
        if (name := request.headers.get(SESSION_HEADER)) is None:
            raise Rejection(400, "Send `initialize` first, and then its Mcp-Session-Id with each request.")
        if (session := self.by_name.get(name)) is None or session.tenant is not tenant:
            raise Rejection(404, "This session is unknown or has expired. Send `initialize` again.")
        session.last_used = monotonic()
        return session

    def end(self, name: str) -> None:
        if session := self.by_name.pop(name, None):
            session.close()

    def expire(self, now: float) -> None:
        for name, session in list(self.by_name.items()):
            if session.is_idle and now - session.last_used > IDLE_SECONDS:
                self.end(name)
