"""A client and its calls, as a service sees them."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property

from ..core.service import Json, Service, is_array, is_object, object_at
from ..wire.rpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    RESOURCE_UPDATED,
    ConnectionLost,
    Id,
    Peer,
    RpcError,
)
from .eras import LEGACY_VERSIONS, SUBSCRIPTION_KEY, check_can_ask, is_loud_enough

LOG_MESSAGE = "notifications/message"

causing_request: ContextVar[Id | None] = ContextVar("causing_request", default=None)
"""While a call sends something, its request's id: over HTTP each request has a stream of its own."""
LIST_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in ("tools", "prompts", "resources")}


class Listeners:
    """A modern client's `subscriptions/listen` streams: it hears of no change that it did not ask for."""

    def __init__(self, notify: Callable[[str, Json], None], request: Callable[[str, Json], Awaitable[Json]]) -> None:
        self._notify, self._request = notify, request
        self._filters: dict[Id, Json] = {}
        self._subscribed: set[str] = set()
        self._changing = asyncio.Lock()
        self._ended = asyncio.Event()
        self._tidying: set[asyncio.Task[None]] = set()

    async def listen(self, number: Id, params: Json, capabilities: Json) -> Json:
        wanted = params.get("notifications")
        if not is_object(wanted):
            raise RpcError(INVALID_PARAMS, "`notifications` must be an object that says what to listen for.")
        uris = wanted.get("resourceSubscriptions") or list[str]()
        if not is_array(uris) or not all(isinstance(uri, str) for uri in uris):
            raise RpcError(INVALID_PARAMS, "`resourceSubscriptions` must be a list of URIs.")
        granted: Json = {
            f"{kind}ListChanged": True
            for kind in LIST_CHANGES.values()
            if wanted.get(f"{kind}ListChanged") is True and object_at(capabilities, kind).get("listChanged")
        }
        tag = {"_meta": {SUBSCRIPTION_KEY: number}}
        try:
            if uris and object_at(capabilities, "resources").get("subscribe"):
                async with self._changing:
                    granted["resourceSubscriptions"] = [uri for uri in uris if await self._subscribe(uri)]
            self._filters[number] = granted
            self._notify("notifications/subscriptions/acknowledged", {**tag, "notifications": granted})
            await self._ended.wait()
            return tag
        finally:
            if self._filters.get(number) is granted:
                del self._filters[number]
            if uris and not self._ended.is_set():
                self._tidying.add(task := asyncio.create_task(self._unsubscribe_unwanted()))
                task.add_done_callback(self._tidying.discard)

    def publish(self, method: str, params: Json) -> None:
        for number, granted in self._filters.items():
            if _admits(granted, method, params):
                self._notify(method, {**params, "_meta": {**object_at(params, "_meta"), SUBSCRIPTION_KEY: number}})

    def end(self) -> None:
        self._ended.set()
        for task in self._tidying:
            task.cancel()

    async def _subscribe(self, uri: str) -> bool:
        if uri not in self._subscribed:
            try:
                await self._request("resources/subscribe", {"uri": uri})
            except RpcError:
                return False
            self._subscribed.add(uri)
        return True

    async def _unsubscribe_unwanted(self) -> None:
        async with self._changing:
            wanted = {uri for granted in self._filters.values() for uri in granted.get("resourceSubscriptions", ())}
            for uri in self._subscribed - wanted:
                self._subscribed.remove(uri)
                with suppress(RpcError):
                    await self._request("resources/unsubscribe", {"uri": uri})


def _admits(granted: Json, method: str, params: Json) -> bool:
    if method != RESOURCE_UPDATED:
        return f"{LIST_CHANGES[method]}ListChanged" in granted
    # An update may name a part of the resource that was subscribed to.
    changed = f"{params.get('uri')}/"
    return any(changed.startswith(uri.removesuffix("/") + "/") for uri in granted.get("resourceSubscriptions", ()))


class FrontClient:
    """One connection in one era. A client that falls back from discovery to `initialize` becomes a new one."""

    def __init__(self, peer: Peer, service: Service, *, modern: bool, capabilities: Json, info: Json) -> None:
        self.peer, self._service = peer, service
        self.modern, self.capabilities, self.info = modern, capabilities, info
        self.version = LEGACY_VERSIONS[0]
        """The revision that a legacy client speaks."""
        self.log_level: str | None = None
        self.description: Json | None = None
        """What the service said of itself, once it has opened."""
        self.is_ready = asyncio.Event()
        """A legacy client may be asked nothing before it has finished the handshake."""
        self.can_answer = True
        self.caller: Hashable = None
        """Who is behind it, where it stands for one stateless request only."""
        self.logging_calls: set[FrontCall] = set()

    @cached_property
    def listeners(self) -> Listeners:
        return Listeners(self.peer.notify, self._request)

    def notify(self, method: str, params: Json | None = None) -> None:
        if self.description is None:
            return
        if method == LOG_MESSAGE:
            if self._wants_log(params):
                self.peer.notify(method, params)
        elif self.modern and (method in LIST_CHANGES or method == RESOURCE_UPDATED):
            self.listeners.publish(method, params or {})
        else:
            self.peer.notify(method, params)

    async def ask(self, method: str, params: Json | None = None) -> Json:
        if self.modern:
            raise RpcError(METHOD_NOT_FOUND, f"This client can be sent {method} only during a call.")
        check_can_ask(method, params, self.capabilities, modern=False)
        if method == "elicitation/create" and params and params.get("mode") == "url":
            params = {"elicitationId": os.urandom(8).hex(), **params}
        await self.is_ready.wait()
        try:
            if not self.can_answer:
                raise ConnectionLost
            return await self.peer.request(method, params)
        except ConnectionLost:
            raise RpcError(INTERNAL_ERROR, "The client went away before it answered.") from None

    def stop_asking(self) -> None:
        self.can_answer = False
        self.is_ready.set()
        self.listeners.end()

    def _wants_log(self, message: Json | None) -> bool:
        if self.modern:
            # A legacy server does not say which call a message belongs to.
            return any(call.wants_log(message) for call in self.logging_calls)
        return self.log_level is None or is_loud_enough(message, self.log_level)

    async def _request(self, method: str, params: Json) -> Json:
        return await self._service.request(method, params, FrontCall(self, self.capabilities))


class FrontCall:
    def __init__(self, client: FrontClient, capabilities: Json, number: Id | None = None) -> None:
        self.client, self.capabilities, self._number = client, capabilities, number
        self.log_level: str | None = None
        self._progress_token: object = None
        self._is_attended = False

    def attend(self, params: Json, log_level: str | None) -> None:
        """A request of the client now waits for this call. Each input round is another request."""
        self._progress_token = object_at(params, "_meta").get("progressToken")
        self.log_level, self._is_attended = log_level, True
        if log_level:
            self.client.logging_calls.add(self)

    def detach(self) -> None:
        self._is_attended = False
        self.client.logging_calls.discard(self)

    def wants_log(self, message: Json | None) -> bool:
        return self._is_attended and self.log_level is not None and is_loud_enough(message, self.log_level)

    def notify(self, method: str, params: Json | None = None) -> None:
        earlier = causing_request.set(self._number)
        try:
            self._notify(method, params)
        finally:
            causing_request.reset(earlier)

    def _notify(self, method: str, params: Json | None) -> None:
        if method == "notifications/progress":
            if self._is_attended and self._progress_token is not None:
                self.client.peer.notify(method, {**(params or {}), "progressToken": self._progress_token})
        elif method != LOG_MESSAGE or not self.client.modern or self.wants_log(params):
            self.client.notify(method, params)

    async def ask(self, method: str, params: Json | None = None) -> Json:
        if self.client.modern:
            check_can_ask(method, params, self.capabilities, modern=True)
            raise RpcError(METHOD_NOT_FOUND, f"This client cannot be sent {method} during this kind of request.")
        earlier = causing_request.set(self._number)
        try:
            return await self.client.ask(method, params)
        finally:
            causing_request.reset(earlier)
