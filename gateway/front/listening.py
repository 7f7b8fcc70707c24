"""A modern client's `subscriptions/listen` streams: it hears of no change that it did not ask for."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ..core.service import Json, is_array, is_object, object_at
from ..wire.rpc import INVALID_PARAMS, Id, RpcError
from .eras import SUBSCRIPTION_KEY

RESOURCE_UPDATED = "notifications/resources/updated"
LIST_CHANGES = {f"notifications/{kind}/list_changed": kind for kind in ("tools", "prompts", "resources")}


class Listeners:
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
