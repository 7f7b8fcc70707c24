"""One server as itself: what no policy or guard touches passes unchanged, and tool calls pass the chain."""

from functools import partial
from pathlib import Path

from ..bundle import Bundle
from ..catalog.catalog import KINDS, LIST_CHANGES, PROMPTS, TOOLS
from ..chain.calls import Chain
from ..chain.connections import Connections, Invocation
from ..core.service import Call, Client, Json, array_at
from ..core.tools import Tool
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet, Member, UpstreamPool
from ..wire.rpc import INTERNAL_ERROR, METHOD_NOT_FOUND, RpcError
from .lists import WrappedLists, fold

_SCREENED_LISTS = {kind.method: kind for kind in (TOOLS, PROMPTS)}


class Wrap:
    def __init__(
        self,
        bundle: Path | Bundle,
        agent: str | None,
        server: str,
        cache: Path,
        *,
        pool: UpstreamPool | None = None,
        callers: type[Connections] = Connections,
    ) -> None:
        self._server = server
        routes = ("wrap", "gateway") if pool else ("wrap",)
        self.fleet = Fleet(
            bundle,
            cache,
            includes=lambda spec: spec.name == server and (agent is None or spec.routes.get(agent) in routes),
            on_notification=self._relay,
            on_reload=self._reloaded,
            transparent=True,
            pool=pool,
        )
        self._member = self.fleet.members.get(server)
        self._lists = WrappedLists(self.fleet, server)
        self.connections = callers(self.fleet, agent, wrapped=server, pageable=False)
        self._chain = Chain(self.fleet, self, self.connections)
        self._screening = self._screening_now()

    async def open(self, client: Client) -> Json:
        self.connections.join(client)
        if (member := self._member) is None:
            return {
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": self._server, "version": "1"},
                "instructions": self._absence(),
            }
        try:
            about = await member.upstream.connect(client)
        except UpstreamError as problem:
            self.fleet.leave(client)
            raise RpcError(INTERNAL_ERROR, self.fleet.screen.text(str(problem), member)) from None
        if "instructions" in about:
            about["instructions"] = self.fleet.screen.text(about["instructions"], member)
        return about

    async def request(self, method: str, params: Json, call: Call) -> Json:
        self.fleet.reload()
        if method == "tools/call":
            return await self._chain.call(params, call)
        if self._evades_chain(method):
            raise RpcError(METHOD_NOT_FOUND, f"Method not found: {method[:128]}")
        if method == "prompts/get":
            self._lists.admit_prompt(params)
        if self._member is None and (empty := {kind.key: list[Json]() for kind in KINDS if kind.method == method}):
            return empty
        try:
            member = self._present()
            result = await self.fleet.screen.request(member, method, params, call)
        except UpstreamError as problem:
            raise RpcError(INTERNAL_ERROR, str(problem)) from None
        if kind := _SCREENED_LISTS.get(method):
            result = self._lists.page(kind, result, member)
        if kind is TOOLS and (tools := array_at(result, TOOLS.key)):
            rules_of = partial(self.fleet.policy.rules, self._server)
            result = {**result, TOOLS.key: self.connections.of(call.client).listed(tools, rules_of)}
        return result

    def notified(self, method: str, params: Json, client: Client) -> None:
        if self._member and self._member.existing and not self._evades_chain(method):
            self._member.existing.notify(method, params)

    def leave(self, client: Client) -> None:
        self.connections.leave(client)

    async def close(self) -> None:
        await self.connections.close()

    def known_schema(self, name: str) -> object:
        """The input schema of a tool that has been listed. Starts nothing."""
        return self._lists.definitions.get(name, {}).get("inputSchema")

    def way_of(self, params: Json) -> str:
        return "wrap"

    async def invocation(self, params: Json, call: Call) -> Invocation:
        """The server judges names and arguments itself, so that its own errors come back."""
        name, member, lists = str(params.get("name")), self._present(), self._lists
        await lists.admit(params, member, call)
        rules = self.fleet.policy.rules(self._server, name)
        if self.fleet.bundle.breakers or rules.echo or rules.cycle:
            await lists.learn_if_repeated(name, member, call)
        definition = lists.definitions.get(name) or {"name": name}
        tool = Tool(name, self._server, definition, False, rules)
        return Invocation(tool, params, call, member.upstream.request, member, checks_arguments=False)

    def _evades_chain(self, method: str) -> bool:
        """A lenient server might run a call that comes as a notification, or under a misspelled method."""
        return self._lists.is_restricted and fold(method) == "toolscall"

    def _screening_now(self) -> object:
        bundle = self.fleet.bundle
        return bundle.policies, bundle.guards, bundle.pins, self._member and self._member.spec.pinned

    def _present(self) -> Member:
        if self._member is None:
            raise UpstreamError(self._absence())
        return self._member

    def _absence(self) -> str:
        return self.fleet.problem or (
            f"The last apply left no wrapped server named {self._server!r} for this agent. "
            "Add it under `servers:` in agentform.yaml, run `agentform apply`, and restart the agent."
        )

    def _relay(self, _member: Member, method: str, params: Json) -> None:
        if method == TOOLS.changed:
            self._lists = WrappedLists(self.fleet, self._server)
        self.fleet.broadcast(method, params or None)

    def _reloaded(self) -> None:
        before, self._member = self._member, self.fleet.members.get(self._server)
        screened, self._screening = self._screening, self._screening_now()
        if self._member is not before or self._screening != screened:
            self._lists = WrappedLists(self.fleet, self._server)
            for notification in LIST_CHANGES:
                self.fleet.broadcast(notification)
