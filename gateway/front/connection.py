"""One client's connection to a service, in either protocol era and over any transport."""

import asyncio
from collections.abc import Callable

from ..core.service import WANTS_HANDSHAKE, Json, Service, is_object, object_at
from ..wire.rpc import (
    BATCH_VERSION,
    INTERNAL_ERROR,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    URL_REQUIRED,
    Id,
    Peer,
    RpcError,
)
from . import eras as eras
from .client import FrontCall, FrontClient
from .rounds import METHODS_WITH_ROUNDS, ParkableCall, Parking

MAX_REQUESTS_IN_FLIGHT = 10_000

_LEGACY_ONLY = frozenset(("logging/setLevel", "resources/subscribe", "resources/unsubscribe"))
_MODERN_ONLY = frozenset(("server/discover", "subscriptions/listen"))


class Front:
    """Give it each message with `receive`; it answers through `send`. The service is its owner's to close."""

    def __init__(self, service: Service, send: Callable[[Json], None], parking: Parking | None = None) -> None:
        self._service = service
        self._peer = Peer(send, self._on_request, self._on_notification, answers_junk=True)
        self._client: FrontClient | None = None
        self._openings: dict[FrontClient, asyncio.Task[Json]] = {}
        self._parking = parking or Parking()

    def receive(self, message: object) -> None:
        if (
            is_object(message)
            and message.get("method") == "initialize"
            and not (self._client and self._client.is_ready.is_set())
        ):
            # Not left to the request's own task, since a batch may come before that has started.
            self._peer.takes_batches = object_at(message, "params").get("protocolVersion") == BATCH_VERSION
        self._peer.receive(message)

    def is_serving(self, number: Id) -> bool:
        return number in self._peer.serving

    async def finish(self, patience: float) -> None:
        """The client will send no more. Answer what it has asked, with an error if that takes too long."""
        await asyncio.sleep(0)  # Requests that arrived together with the end have yet to start.
        self._peer.abandon_requests()
        if self._client:
            self._client.stop_asking()
        if self._peer.serving:
            await asyncio.wait(self._peer.serving.values(), timeout=patience)
        self._peer.fail_serving(RpcError(INTERNAL_ERROR, "The input ended, and this request did not finish in time."))

    def close(self) -> None:
        self._peer.close()
        self._parking.close()
        for client in list(self._openings):
            self._dismiss(client)

    async def _on_request(self, method: str, params: Json, number: Id) -> Json:
        meta, client = object_at(params, "_meta"), self._client
        if method == "ping":
            return {"resultType": "complete"} if eras.VERSION_KEY in meta else {}
        if len(self._peer.serving) > MAX_REQUESTS_IN_FLIGHT:
            raise RpcError(INTERNAL_ERROR, f"More than {MAX_REQUESTS_IN_FLIGHT} requests are in flight.")
        if method == "initialize":
            return await self._initialize(params)
        if client is None or client.modern:
            return await self._serve_modern(method, params, meta, number)
        return await self._serve_legacy(client, method, eras.without_envelope(params, meta), number)

    def _on_notification(self, method: str, params: Json) -> None:
        if self._client is None and self._peer.serving:
            # It came on the heels of the first request, which has yet to start.
            asyncio.get_running_loop().call_soon(self._deliver, method, params)
        else:
            self._deliver(method, params)

    def _deliver(self, method: str, params: Json) -> None:
        if (client := self._client) is None or client.description is None:
            if client and method == "notifications/initialized" and (opening := self._openings.get(client)):
                # It did not wait for the reply to `initialize`, which must still go out before any question.
                opening.add_done_callback(lambda _: asyncio.get_running_loop().call_later(0, client.is_ready.set))
        elif method == "notifications/initialized":
            client.is_ready.set()
        else:
            self._service.notified(method, eras.without_envelope(params, object_at(params, "_meta")), client)

    async def _initialize(self, params: Json) -> Json:
        if self._client and not self._client.modern and self._client.description is not None:
            raise RpcError(INVALID_REQUEST, "This connection is already initialized.")
        client = self._admit(False, object_at(params, "capabilities"), object_at(params, "clientInfo"))
        asked = params.get("protocolVersion")
        if asked in eras.LEGACY_VERSIONS:
            client.version = str(asked)
        return {**await self._opened(client), "protocolVersion": client.version}

    async def _serve_legacy(self, client: FrontClient, method: str, params: Json, number: Id) -> Json:
        if method in _MODERN_ONLY:
            raise RpcError(METHOD_NOT_FOUND, f"A connection that began with `initialize` has no {method}.")
        description = client.description or await self._opened(client)
        client.is_ready.set()
        if method == "logging/setLevel":
            eras.check_level(params.get("level"))
            client.log_level = params["level"]
        call = FrontCall(client, client.capabilities, number)
        call.attend(params, client.log_level)
        try:
            return eras.legacy_result(method, await self._service.request(method, params, call), client.version)
        except RpcError as problem:
            is_ours = method == "logging/setLevel" and "logging" in description["capabilities"]
            if is_ours and problem.code == METHOD_NOT_FOUND:
                return {}
            raise eras.legacy_error(method, problem) from None
        finally:
            call.detach()

    async def _serve_modern(self, method: str, params: Json, meta: Json, number: Id) -> Json:
        eras.check_envelope(meta)
        if method in _LEGACY_ONLY:
            raise RpcError(METHOD_NOT_FOUND, f"This protocol version has no {method}.")
        capabilities, info = meta[eras.CAPABILITIES_KEY], object_at(meta, eras.CLIENT_KEY)
        client = self._client or self._admit(True, capabilities, info)
        client.capabilities, client.info = capabilities, info or client.info
        params = eras.without_envelope(params, meta)
        try:
            description = client.description or await self._opened(client)
            if method == "server/discover":
                result = _discovery(description)
            elif method == "subscriptions/listen":
                result = await client.listeners.listen(number, params, description["capabilities"])
            else:
                result = await self._call_modern(client, capabilities, method, params, meta.get(eras.LEVEL_KEY))
        except RpcError as problem:
            raise eras.modern_error(problem) from None
        return eras.modern_result(method, result, description["serverInfo"])

    async def _call_modern(
        self, client: FrontClient, capabilities: Json, method: str, params: Json, log_level: str | None
    ) -> Json:
        parkable = self._parking.resume(method, params)
        # A client that can be asked nothing is spared the cost of a second task.
        if not parkable and method in METHODS_WITH_ROUNDS and capabilities.keys() & eras.QUESTIONS.values():
            parkable = ParkableCall(client, capabilities, self._service, method, params)
        call = parkable or FrontCall(client, capabilities)
        call.client = client  # Over HTTP a retry comes through another front.
        call.attend(params, log_level)
        try:
            return await (
                self._parking.run_round(parkable) if parkable else self._service.request(method, params, call)
            )
        except RpcError as problem:
            if problem.code == URL_REQUIRED:
                eras.check_can_ask("elicitation/create", {"mode": "url"}, capabilities, modern=True)
            raise
        finally:
            call.detach()

    def _admit(self, modern: bool, capabilities: Json, info: Json) -> FrontClient:
        self._client = FrontClient(self._peer, self._service, modern=modern, capabilities=capabilities, info=info)
        return self._client

    async def _opened(self, client: FrontClient) -> Json:
        """Requests share one opening, which a cancelled request leaves running. A failed one is tried again."""
        opening = self._openings.get(client)
        if opening is None or (opening.done() and client.description is None):
            opening = self._openings[client] = asyncio.create_task(self._open(client))
            opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(opening)

    async def _open(self, client: FrontClient) -> Json:
        for earlier, opening in list(self._openings.items()):
            if earlier is client:
                break
            await asyncio.wait([opening])
            self._dismiss(earlier)
        client.description = described(await self._service.open(client))
        return client.description

    def _dismiss(self, client: FrontClient) -> None:
        if opening := self._openings.pop(client, None):
            opening.cancel()
            client.stop_asking()
            self._service.leave(client)


def described(about: Json) -> Json:
    """What a service says of itself, with the parts that a client cannot do without."""
    given = {key: value for key, value in about.items() if value is not None}
    return {"capabilities": {}, "serverInfo": {"name": "agentform", "version": "0"}, **given}


def _discovery(description: Json) -> Json:
    # Legacy tasks are another protocol than the modern extension, and are not translated.
    capabilities = {name: value for name, value in description["capabilities"].items() if name != "tasks"}
    rest = {key: value for key, value in description.items() if key not in ("serverInfo", "protocolVersion")}
    modern = () if rest.pop(WANTS_HANDSHAKE, False) else eras.MODERN_VERSIONS
    return {**rest, "supportedVersions": [*modern, *eras.LEGACY_VERSIONS], "capabilities": capabilities}
