"""One set of upstream processes for many clients, and what keeps those clients apart."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path
from weakref import WeakSet

from ...bundle import Bundle, ServerSpec
from ...chain.connections import Connection, Connections
from ...core.service import Call, Client, Json
from ...upstream.eras import Introduction
from ...upstream.fleet import Fleet, Member
from ...upstream.server import Upstream
from ...upstream.session import Session
from ...wire.rpc import INTERNAL_ERROR, METHOD_NOT_FOUND, RESOURCE_UPDATED, RpcError
from ..client import LIST_CHANGES
from ..rounds import METHODS_WITH_ROUNDS

MAX_CALLERS = 2000
"""Stateless callers whose breakers are remembered, for each token."""


class Everyone:
    """The client that a shared server is introduced to, so that the first real one does not decide for the rest."""

    def __init__(self) -> None:
        self.modern = False
        self.capabilities: Json = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
        self.info: Json = {"name": "agentform", "version": "1"}

    def notify(self, method: str, params: Json | None = None) -> None:
        """Each real client is told by itself."""

    async def ask(self, method: str, params: Json | None = None) -> Json:
        if method == "roots/list":
            return {"roots": []}
        raise RpcError(METHOD_NOT_FOUND, f"A shared gateway passes {method} on only during a call.")


EVERYONE = Everyone()


def _identity(client: Client) -> Hashable:
    return getattr(client, "caller", None) or id(client)


class _GuardedCall:
    """A server does not always say which call a message is for. No guess may cross from one client to another."""

    def __init__(self, call: Call, upstream: "SharedUpstream") -> None:
        self._call, self._upstream = call, upstream
        self.client, self.log_level, self.identity = call.client, call.log_level, _identity(call.client)

    def notify(self, method: str, params: Json | None = None) -> None:
        if method == "notifications/progress" or self._upstream.serves_only(self.identity):
            self._call.notify(method, params)

    async def ask(self, method: str, params: Json | None = None) -> Json:
        if self._upstream.status()["era"] != "modern" and not self._upstream.serves_only(self.identity):
            reason = "Several clients have calls running on this server, so it is not known which one to ask."
            raise RpcError(INTERNAL_ERROR, f"{reason} Try again.")
        return await self._call.ask(method, params)


class SharedUpstream(Upstream):
    def __init__(self, spec: ServerSpec, bundle: Bundle, cache: Path, *, transparent: bool) -> None:
        super().__init__(spec, bundle, cache, self._distribute, transparent=transparent)
        self.holders: dict[Member, Callable[[str, Json], None]] = {}
        self._running_calls: set[_GuardedCall] = set()
        self._subscribers: dict[str, WeakSet[Client]] = {}

    def serves_only(self, identity: Hashable) -> bool:
        return all(call.identity == identity for call in self._running_calls)

    def begin(self, client: Client | None) -> None:
        super().begin(EVERYONE)

    async def request(self, method: str, params: Json, call: Call | None) -> Json:
        if method == "logging/setLevel":
            return {}  # The level comes with each call.
        if call is None:
            return await super().request(method, params, call)
        if method in ("resources/subscribe", "resources/unsubscribe"):
            return await self._subscribe_or_not(method, params, call)
        guarded = _GuardedCall(call, self)
        if method in METHODS_WITH_ROUNDS:
            self._running_calls.add(guarded)
        try:
            return await super().request(method, params, guarded)
        finally:
            self._running_calls.discard(guarded)

    async def _subscribe_or_not(self, method: str, params: Json, call: Call) -> Json:
        uri = str(params.get("uri"))
        self._subscribers = {key: clients for key, clients in self._subscribers.items() if clients}
        subscribers = self._subscribers.setdefault(uri, WeakSet())
        if method == "resources/unsubscribe":
            subscribers.discard(call.client)
            return {} if subscribers else await super().request(method, params, call)
        subscribers.add(call.client)
        try:
            return await super().request(method, params, call)
        except BaseException:
            subscribers.discard(call.client)
            raise

    def _introduction(self) -> Introduction:
        """Only a modern server says which call a question is for, which matters where clients share it."""
        return replace(super()._introduction(), is_legacy=False)

    async def _running(self, client: Client | None) -> Session:
        return await super()._running(EVERYONE)

    def _distribute(self, method: str, params: Json) -> None:
        if method == RESOURCE_UPDATED and self._transparent:
            changed = str(params.get("uri"))
            for client in {each for uri, some in self._subscribers.items() if changed.startswith(uri) for each in some}:
                client.notify(method, params)
        elif method in LIST_CHANGES or method == RESOURCE_UPDATED:
            for notify in list(self.holders.values()):
                notify(method, params)
        elif call := next(iter(self._running_calls), None):
            call.notify(method, params)


class CallerConnections(Connections):
    """A stateless request has a client object of its own, so what is remembered goes by the caller behind it."""

    def __init__(self, fleet: Fleet, agent: str | None, *, wrapped: str | None = None, pageable: bool) -> None:
        super().__init__(fleet, agent, wrapped=wrapped, pageable=pageable)
        self._callers: dict[Hashable, Connection] = {}
        self._handles = Connection(self)

    def of(self, client: Client) -> Connection:
        caller: Hashable = getattr(client, "caller", None)
        if caller is None:
            return super().of(client)
        if (connection := self._callers.pop(caller, None)) is None:
            connection = Connection(self)
            self._by_client[id(connection)] = connection
            if not isinstance(caller, str):
                # Its next request may come on another socket, and then only a random handle ties the two together.
                connection.spill, connection.continuations = self._handles.spill, self._handles.continuations
            if len(self._callers) >= MAX_CALLERS:
                del self._by_client[id(self._callers.pop(next(iter(self._callers))))]
        self._callers[caller] = connection
        return connection


class Sharing:
    """Given to each agent's service. A process runs for as long as one of them holds it."""

    def __init__(self) -> None:
        self.upstreams: list[SharedUpstream] = []

    def find(self, spec: ServerSpec) -> SharedUpstream | None:
        named = (each for each in self.upstreams if each.spec.name == spec.name)
        return next((each for each in named if each.spec.launch_key == spec.launch_key), None)

    def hold(self, fleet: Fleet, member: Member, notify: Callable[[str, Json], None], *, transparent: bool) -> Upstream:
        if (upstream := self.find(member.spec)) is None:
            self.upstreams.append(
                upstream := SharedUpstream(member.spec, fleet.bundle, fleet.cache, transparent=transparent)
            )
        upstream.holders[member] = notify
        return upstream

    def let_go(self, member: Member) -> bool:
        """Whether it was the last holder."""
        for upstream in self.upstreams:
            if upstream.holders.pop(member, None) and not upstream.holders:
                self.upstreams.remove(upstream)
                return True
        return False
