"""The shared gateway as an ASGI application."""

import asyncio
import contextlib
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

from ...bundle import Bundle
from ...core.service import Json, is_object, object_at
from ...hub.hub import Hub
from ...upstream.fleet import POLL_SECONDS, Fleet
from ...wire.frames import encode
from ...wire.rpc import RpcError
from ...wrap.wrapper import Wrap
from ..eras import LEGACY_VERSIONS, VERSION_KEY
from . import status as http_status
from .access import Gate, HttpOptions
from .sessions import SESSION_HEADER, Sessions
from .sharing import CallerConnections, Sharing
from .stateless import Stateless, Tenant
from .wire import HttpRequest, Receive, Rejection, Send

MAX_REQUESTS = 1024
MAX_LISTENERS = 1024
_RETRY_SOON = ((b"retry-after", b"1"),)


class App:
    def __init__(
        self,
        source: Path | Bundle,
        cache: Path,
        options: HttpOptions,
        agent: str | None,
        server: str | None,
        token: str | None,
    ) -> None:
        self._source, self._cache, self._options, self._server = source, cache, options, server
        # It has no servers: it follows the bundle for the sake of tokens and settings.
        self._applied = Fleet(
            source,
            cache,
            includes=lambda _: False,
            on_notification=lambda _member, _method, _params: None,
            on_reload=self._reloaded,
        )
        self.address = options.address(self.bundle)
        self.gate = Gate(options, self.address[0], agent, token)
        self._sharing, self._sessions, self._stateless = Sharing(), Sessions(), Stateless()
        self._tenants: dict[str | None, Tenant] = {}
        self._statuses = Counter[int]()
        self._in_flight = 0
        self._is_draining = False

    @property
    def bundle(self) -> Bundle:
        return self._applied.bundle

    def start(self) -> None:
        self._open_tenants()
        self._applied.spawn(self._keep_house())

    async def drain(self) -> None:
        """Ends the streams that would never end by themselves. Calls go on."""
        self._is_draining = True
        for session in self._sessions.by_name.values():
            session.end_stream()
        await asyncio.gather(*(front.finish(1) for front in self._stateless.listening))

    async def close(self) -> None:
        for name in list(self._sessions.by_name):
            self._sessions.end(name)
        await self._applied.close()
        await asyncio.sleep(0)  # Lets cancelled calls tell their servers.
        await asyncio.gather(*(tenant.close() for tenant in self._tenants.values()))

    async def __call__(self, scope: Json, receive: Receive, send: Send) -> None:
        request = HttpRequest(scope, receive, send)
        try:
            tenant = self._tenants[self.gate.admit(request.headers, scope["server"][0])]
            if self._is_draining:
                raise Rejection(503, "The gateway is stopping.", headers=_RETRY_SOON)
            if scope["path"] in ("/mcp", "/mcp/"):
                await self._serve_mcp(tenant, request)
            else:
                await self._serve_status(tenant, request)
        except Rejection as rejection:
            await request.respond(rejection.status, rejection.body, rejection.headers)
        finally:
            self._statuses[request.status] += 1

    @property
    def _keeps_sessions(self) -> bool:
        return self._options.sessions and self.bundle.sessions

    async def _serve_mcp(self, tenant: Tenant, request: HttpRequest) -> None:
        verb = request.scope["method"]
        if verb == "POST":
            if self._in_flight - len(self._stateless.listening) >= MAX_REQUESTS:
                raise Rejection(503, f"{MAX_REQUESTS} requests are in flight already.", headers=_RETRY_SOON)
            self._in_flight += 1
            try:
                if isinstance(body := await request.message(), list):
                    await self._post_batch(tenant, request, body)
                else:
                    await self._post(tenant, request, body)
            finally:
                self._in_flight -= 1
        elif verb not in ("GET", "DELETE") or not self._keeps_sessions or SESSION_HEADER not in request.headers:
            raise Rejection(405, "Without a session, only POST is served.", headers=[(b"allow", b"POST")])
        elif verb == "GET":
            await self._sessions.find(tenant, request).listen(request)
        else:
            self._sessions.find(tenant, request)
            self._sessions.end(request.headers[SESSION_HEADER])
            await request.respond(200)

    async def _post_batch(self, tenant: Tenant, request: HttpRequest, messages: list[Any]) -> None:
        if self._in_flight - len(self._stateless.listening) + len(messages) > MAX_REQUESTS:
            raise Rejection(503, f"No more than {MAX_REQUESTS} requests may be in flight.", headers=_RETRY_SOON)
        if self._keeps_sessions:
            self._sessions.find(tenant, request)
        answers: list[bytes] = []

        async def post(message: object) -> None:
            try:
                if not is_object(message) or message.get("method") == "initialize":
                    raise Rejection(400, "A batch holds JSON objects, and no `initialize`.")
                await self._post(tenant, request.part(answers), message)
            except Rejection as rejection:
                answers.append(rejection.body.rstrip())

        self._in_flight += len(messages)
        try:
            await asyncio.gather(*map(post, messages))
        finally:
            self._in_flight -= len(messages)
        await (request.respond(200, b"[%b]" % b",".join(answers)) if answers else request.respond(202))

    async def _post(self, tenant: Tenant, request: HttpRequest, message: Json) -> None:
        _check_shape(message)
        method, version = message.get("method"), request.headers.get("mcp-protocol-version")
        has_envelope = VERSION_KEY in object_at(object_at(message, "params"), "_meta")
        if has_envelope or (method != "initialize" and version is not None and version not in LEGACY_VERSIONS):
            if method == "subscriptions/listen" and len(self._stateless.listening) >= MAX_LISTENERS:
                raise Rejection(503, f"{MAX_LISTENERS} streams are open already.", headers=_RETRY_SOON)
            await self._stateless.serve(tenant, request, message, modern=True)
        elif not self._keeps_sessions:
            await self._stateless.serve(tenant, request, message, modern=False)
        elif method == "initialize" and "id" in message:
            await self._sessions.begin(tenant, request, message)
        else:
            await self._sessions.find(tenant, request).post(request, message)

    async def _serve_status(self, tenant: Tenant, request: HttpRequest) -> None:
        path, service = request.scope["path"], tenant.service
        if path not in ("/health", "/metrics"):
            raise Rejection(404, "The gateway serves /mcp, /health and /metrics.")
        if request.scope["method"] not in ("GET", "HEAD"):
            raise Rejection(405, "Only GET is served here.", headers=[(b"allow", b"GET, HEAD")])
        if path == "/health":
            report = http_status.health(service.fleet, self._sharing)
            if self._server is not None and not report["servers"]:
                report = {
                    "problem": f"This token reaches no server named {self._server!r}.",
                    **report,
                    "status": "error",
                }
            return await request.respond(200 if report["status"] in ("ok", "degraded") else 503, encode(report))
        gauges = {"http_requests_in_flight": self._in_flight, "http_sessions": len(self._sessions.by_name)}
        usage = service.connections.monitor.by_server
        text = http_status.metrics(service.fleet, self._sharing, usage, self._statuses, gauges)
        return await request.respond(200, text.encode(errors="replace"), kind=b"text/plain; version=0.0.4")

    def _open_tenants(self) -> None:
        for agent in self.gate.agents:
            if agent not in self._tenants:
                kind = Hub if self._server is None else partial(Wrap, server=self._server)
                service = kind(self._source, agent, cache=self._cache, pool=self._sharing, callers=CallerConnections)
                tenant = self._tenants[agent] = Tenant(service)
                self._applied.spawn(_open_early(tenant))

    def _reloaded(self) -> None:
        try:
            self.gate.adopt(self.bundle)
        except OSError as problem:
            print(f"agentform: the tokens cannot be read, so every request is refused: {problem}", file=sys.stderr)
        for tenant in self._tenants.values():
            tenant.description = None
        self._open_tenants()
        for name, session in list(self._sessions.by_name.items()):
            if not any(self._tenants[agent] is session.tenant for agent in self.gate.agents):
                self._sessions.end(name)

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self._applied.reload()
            self._sessions.expire(monotonic())


async def _open_early(tenant: Tenant) -> None:
    """Eager servers start with the gateway. A failure shows in `/health`, and again to the first client."""
    with contextlib.suppress(RpcError):
        await tenant.describe()


def _check_shape(message: Json) -> None:
    if "method" not in message:
        is_sound = "result" in message or "error" in message
    else:
        params = message.get("params")
        is_sound = isinstance(message["method"], str) and (params is None or is_object(params))
        is_sound = is_sound and type(message.get("id", 0)) in (int, str)
    if not is_sound:
        raise Rejection(400, "This is not a JSON-RPC message with named parameters and a string or integer id.")
