"""Requests that stand alone: those of modern clients, and of `initialize` clients when sessions are off."""

from collections.abc import Callable, Hashable

from ...core.service import Json, object_at
from ...hub.hub import Hub
from ...wire.rpc import METHOD_NOT_FOUND, RpcError
from ...wrap.wrapper import Wrap
from ..client import FrontClient
from ..connection import Front, described
from ..eras import CLIENT_KEY
from ..rounds import Parking
from . import sdk_server
from .sharing import EVERYONE
from .tokens import CLIENT_HEADER
from .wire import HttpRequest, Rejection, Reply


class Tenant:
    """What one token opens: its agent's service, and what that agent's stateless requests have in common."""

    def __init__(self, service: Hub | Wrap) -> None:
        self.service = service
        self.parking = Parking()
        self.description: Json | None = None

    async def describe(self) -> Json:
        self.description = described(await self.service.open(EVERYONE))
        return self.description

    async def close(self) -> None:
        self.parking.close()
        await self.service.close()


class _PassingFront(Front):
    """Serves one request, without the cost of joining the service."""

    def __init__(
        self, tenant: Tenant, send: Callable[[Json], None], caller: Hashable, method: str, version: str | None
    ) -> None:
        """`version` is None for a modern client."""
        super().__init__(tenant.service, send, tenant.parking)
        self._tenant, self._caller = tenant, caller
        self._description = None if method in ("initialize", "server/discover") else tenant.description
        if version and method != "initialize":
            self._admit(False, {}, {}).version = version

    def close(self) -> None:
        self._peer.close()
        if self._client and not self._client.modern:
            self._service.leave(self._client)
        # They refer back to this object, and a cycle for each request would pile up until a full collection.
        del self._peer, self._client

    def _admit(self, modern: bool, capabilities: Json, info: Json) -> FrontClient:
        client = super()._admit(modern, capabilities, info)
        client.caller, client.description = self._caller, self._description
        return client

    async def _opened(self, client: FrontClient) -> Json:
        client.description = await self._tenant.describe()
        return client.description


class Stateless:
    def __init__(self) -> None:
        self.listening: set[Front] = set()

    async def serve(self, tenant: Tenant, request: HttpRequest, message: Json, *, modern: bool) -> None:
        method, params = message.get("method"), object_at(message, "params")
        if "id" not in message or method is None:
            # No later request could be tied to a notification or an answer.
            return await request.respond(202)
        reply = Reply(request)
        if modern:
            _check_modern(tenant, request, message)
        if modern and method == "subscriptions/listen":
            if not reply.can_stream:
                raise Rejection(406, "This request must accept text/event-stream.", number=message["id"])
            self.listening.add(front := Front(tenant.service, reply.put))
        else:
            front = _PassingFront(
                tenant, reply.put, _caller(request, params), method, None if modern else request.version
            )
        try:
            front.receive(message)
            await (reply.deliver(sdk_server.status_of) if modern else reply.deliver())
        finally:
            self.listening.discard(front)
            front.close()


def _check_modern(tenant: Tenant, request: HttpRequest, message: Json) -> None:
    method, params = message["method"], object_at(message, "params")
    try:
        sdk_server.check_routing_headers(message, request.headers)
        if method in ("initialize", "ping"):
            raise RpcError(METHOD_NOT_FOUND, f"This protocol version has no {method}.")
        if method == "tools/call" and (schema := tenant.service.known_schema(str(params.get("name")))):
            sdk_server.check_argument_headers(schema, params, request.headers)
    except RpcError as problem:
        raise Rejection(sdk_server.status_of({"error": problem.body}), problem, number=message["id"]) from None


def _caller(request: HttpRequest, params: Json) -> Hashable:
    """The name that it gives itself, or else the best that tells independent callers apart."""
    if name := request.headers.get(CLIENT_HEADER):
        return name[:200]
    program = str(object_at(object_at(params, "_meta"), CLIENT_KEY).get("name"))[:200]
    return request.scope.get("client"), request.headers.get("x-forwarded-for", "")[:200], program
