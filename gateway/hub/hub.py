"""Many servers as one: the service behind the gateway's entry, and behind the `tool` commands."""

from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from functools import cached_property, partial
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from ..bundle import OWN_SERVER, REPEAT_KEY, Bundle
from ..catalog.catalog import LIST_CHANGES, TOOLS, ListKind
from ..catalog.mending import mended_tool
from ..chain.arguments import as_arguments, coerced, misfit
from ..chain.connections import Connections, Invocation
from ..core.service import Call, Client, Json, array_at
from ..core.tools import OwnTool, Refused, Tool, ToolError, compact, error_result, text_result
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet, Member, UpstreamPool
from ..wire.rpc import INTERNAL_ERROR, INVALID_PARAMS, RESOURCE_UPDATED, RpcError
from .directory import Directory
from .listings import Listings
from .showing import Showing, surface_for, wants_handshake
from .surfaces import (
    CALL,
    CALL_DESTRUCTIVE,
    DEFAULT_LIMIT,
    FIND,
    MAX_LIMIT,
    SEARCH_SURFACE,
    SKILL,
    has_skill_tool,
    instructions,
    notice,
)

if TYPE_CHECKING:
    from ..chain.calls import Chain
    from ..search.finding import Ranker
    from ..search.learning import Learning
    from .aggregate import Aggregate
    from .skills import ServedSkills

_CAPABILITIES: Json = {
    "tools": {"listChanged": True},
    "prompts": {"listChanged": True},
    "resources": {"listChanged": True, "subscribe": True},
    "completions": {},
    "logging": {},
}
_SKILL_CAPABILITIES: Json = {key: _CAPABILITIES[key] for key in ("tools", "prompts")}
"""For resources, Claude Code would give the model more tools of its own."""
_FIND_TOOL = Tool(FIND, OWN_SERVER, SEARCH_SURFACE[0], False)
_WAYS = (FIND, CALL, CALL_DESTRUCTIVE)
_MAX_REASON = 400


class Hub:
    def __init__(
        self,
        bundle: Path | Bundle,
        agent: str | None,
        cache: Path,
        *,
        in_shell: bool = False,
        pool: UpstreamPool | None = None,
        callers: type[Connections] = Connections,
    ) -> None:
        self.agent, self._in_shell, self._is_shared = agent, in_shell, pool is not None
        self.fleet = Fleet(
            bundle,
            cache,
            includes=lambda spec: agent is None or spec.routes.get(agent) == "gateway",
            on_notification=self._relay,
            on_reload=self._reloaded,
            pool=pool,
        )
        self.listings = Listings(self.fleet, self._list_changed)
        self.directory = Directory(self.fleet, self.listings, self._gather_own_tools)
        self.connections = callers(self.fleet, agent, wrapped=None, pageable=not in_shell)
        self._showing = Showing(self.connections, self.directory)
        self._awaiting_tools: list[Client] = []
        self._ranking: tuple[tuple[str, str | None], Ranker] | None = None
        self._learning: Learning | None = None
        """None until the first search, so that the calls before it pay nothing."""
        self._revealed: dict[int, dict[str, str]] = {}
        """On the progressive surface, by a client's `id`: the tools that it has found, each with its server."""

    async def tools(self, call: Call, server: str | None = None) -> tuple[list[Tool], dict[str, str]]:
        """The servers' tools, and for each server whose tools are not known, why. Raises ToolError for a bad name."""
        self._notice(call.client)
        members = list(self.fleet.members.values()) if server is None else [self.directory.member(server)]
        missing = await self.listings.fill(members, TOOLS, call.client)
        return [tool for member in members for tool in self.directory.of(member).values()], missing

    async def resolve(self, name: str, call: Call) -> Tool:
        """By `server__tool`, `server/tool` or a unique bare name. Raises ToolError, which says what to try instead."""
        self._notice(call.client)
        began = monotonic()
        try:
            return await self.directory.resolve(name, call.client)
        except Refused:
            raise
        except ToolError:
            # The catalog alone is no ground for a refusal. A bare name asks every server, and so only once.
            owners, is_bare = self.directory.owners(name), "__" not in name and "/" not in name
            members = owners or (self.fleet.members.values() if is_bare and name not in _WAYS else ())
            if not self.listings.doubt(members, TOOLS, began if owners else 0):
                raise
        return await self.directory.resolve(name, call.client)

    async def search(
        self, query: str, call: Call, server: str | None = None, *, regex: bool = False
    ) -> tuple[list[Tool], dict[str, str]]:
        """Like `tools`, but every match, best first, the gateway's own functions included. Raises ToolError."""
        from ..search.finding import matching

        self._notice(call.client)
        if not regex and (tool := await self._named_exactly(query.strip(), call)) and server in (None, tool.server):
            return [tool], {}
        is_own = server == OWN_SERVER and server not in self.fleet.members
        missing = {} if is_own else (await self.tools(call, server))[1]
        tools = [*self.directory.known(), *self.directory.own.values()]
        if regex:
            tools = await matching(tools, query)
        elif query.strip() not in ("", "*"):
            tools = await self._learner().ranked(call.client, query, tools, self._ranker.rank)
        return [tool for tool in tools if server in (None, tool.server)], missing

    async def open(self, client: Client) -> Json:
        if not (self._is_shared and self.listings.client):
            self.listings.meet(client)
        self.connections.join(client)
        return {
            # Over HTTP it is the agent's relay that says so.
            **({} if self._is_shared else wants_handshake(self.fleet.bundle, self.agent, client)),
            "capabilities": _SKILL_CAPABILITIES if self._serves_only_skills else _CAPABILITIES,
            "serverInfo": {"name": self.fleet.bundle.name, "version": "1"},
            "instructions": instructions(self.fleet, self.directory.offered_entry, self.agent),
        }

    async def request(self, method: str, params: Json, call: Call) -> Json:
        self.fleet.reload()
        self._notice(call.client)
        if method == "tools/call":
            return await self._chain.call(params, call)
        if method.endswith("/list") and params.get("cursor"):
            raise RpcError(INVALID_PARAMS, "The gateway's lists have one page, so it gave out no cursor.")
        if method == "tools/list":
            return {"tools": self._showing.listed(call.client, await self._surface(call.client))}
        if method == "logging/setLevel":
            return {}  # The level comes with each call.
        try:
            if self.fleet.bundle.skills and method in ("prompts/list", "prompts/get"):
                return await self._prompts_with_skills(method, params, call)
            return await self._aggregate.request(method, params, call)
        except UpstreamError as problem:
            raise RpcError(INTERNAL_ERROR, str(problem)) from None

    def notified(self, method: str, params: Json, client: Client) -> None:
        if method == "notifications/roots/list_changed":
            self.listings.roots_changed()
            for member in self.fleet.members.values():
                if member.existing:
                    member.existing.notify(method, params)

    def leave(self, client: Client) -> None:
        self.connections.leave(client)
        self._revealed.pop(id(client), None)
        self._aggregate.leave(client)

    async def close(self) -> None:
        await self.connections.close()

    def known_schema(self, name: str) -> object:
        """The input schema of a typed tool, as far as the catalog has it. Starts nothing."""
        member = self.fleet.members.get(name.partition("__")[0])
        tool = self.directory.of(member).get(name) if member else None
        return tool.definition.get("inputSchema") if tool else None

    def way_of(self, params: Json) -> str:
        name = params.get("name")
        return "shell" if self._in_shell else str(name) if name in _WAYS else "typed"

    async def invocation(self, params: Json, call: Call) -> Invocation:
        way = name = params.get("name")
        arguments = params.get("arguments")
        if not isinstance(name, str):
            raise RpcError(INVALID_PARAMS, "`name` must be a string.")
        if way == FIND:
            given = coerced(as_arguments(arguments), _FIND_TOOL.definition["inputSchema"])
            return Invocation(_FIND_TOOL, {**params, "arguments": {"query": "", **given}}, call, self._find, None)
        if way in (CALL, CALL_DESTRUCTIVE):
            name, arguments = _unpacked(way, as_arguments(arguments))
        tool = await self._as_it_is_now(await self.resolve(name, call), call)
        params = {**params, "name": tool.definition["name"], "arguments": as_arguments(arguments)}
        may_destroy = tool.destructive and (
            way == CALL_DESTRUCTIVE or (way == tool.name and self._is_typed(tool, call.client))
        )
        if self.directory.own_tool(tool.name):
            params["arguments"] = coerced(params["arguments"], tool.definition["inputSchema"])
            return Invocation(tool, params, call, self.directory.functions[tool.name].send, None, may_destroy)
        member = self.directory.member(tool.server)
        send = partial(self._send_if_pinned if self.fleet.pins else self._send, member)
        if way in _WAYS:
            send = partial(_explaining, tool, send)
        return Invocation(tool, params, call, send, member, may_destroy, checks_arguments=False)

    def _notice(self, client: Client) -> None:
        """A command never opens the hub."""
        if self.listings.client is None:
            self.listings.meet(client)

    async def _as_it_is_now(self, tool: Tool, call: Call) -> Tool:
        """The catalog may tell of an earlier version of the server. If it cannot start, the call will say so."""
        member = self.fleet.members.get(tool.server)
        if member is None or self.listings.is_live(member) or self.directory.own_tool(tool.name):
            return tool
        if not self.listings.has_failed(member, TOOLS):
            await self.listings.refresh(member, TOOLS, call.client)
        return await self.directory.resolve(tool.name, call.client)

    @cached_property
    def _chain(self) -> "Chain":
        from ..chain.calls import Chain

        return Chain(self.fleet, self, self.connections)

    @cached_property
    def _aggregate(self) -> "Aggregate":
        from .aggregate import Aggregate

        return Aggregate(self.fleet, self.listings, self.directory)

    @property
    def _ranker(self) -> "Ranker":
        from ..search.finding import Ranker

        settings = self.fleet.bundle.search, self.fleet.bundle.model
        if self._ranking is None or self._ranking[0] != settings:
            self._ranking = settings, Ranker(*settings, self.fleet.cache)
        return self._ranking[1]

    def _learner(self) -> "Learning":
        from ..search.learning import Learning

        self._learning = self._learning or Learning(self.fleet, self.agent, self.connections.of, shared=self._is_shared)
        return self._learning

    @property
    def _skills(self) -> "ServedSkills":
        from .skills import ServedSkills

        return ServedSkills(self.fleet.bundle, self.agent, self.connections)

    @property
    def _serves_only_skills(self) -> bool:
        bundle = self.fleet.bundle
        return not (self.fleet.members or bundle.admin) and has_skill_tool(bundle, self.agent)

    def _gather_own_tools(self) -> list[OwnTool]:
        """Asked again after each apply. A feature that the bundle does not use is not even imported."""
        from .own_tools import OwnFunctions

        tools = OwnFunctions(self.fleet, self.listings, self.directory, self.connections).tools()
        if self.fleet.bundle.skills:
            tools += self._skills.tools()
        if self.fleet.bundle.admin:
            from .admin import admin_tools

            tools += admin_tools(self.fleet)
        return tools

    async def _prompts_with_skills(self, method: str, params: Json, call: Call) -> Json:
        if method == "prompts/get":
            return self._skills.prompt(params.get("name")) or await self._aggregate.request(method, params, call)
        listing = await self._aggregate.request(method, params, call)
        return {"prompts": [*listing["prompts"], *self._skills.prompts()]}

    async def _send(self, member: Member, method: str, params: Json, call: Call) -> Json:
        result = await member.upstream.request(method, params, call)
        self.listings.used(member, call.client)
        result = self._aggregate.with_own_links(member, result)
        if self._learning:
            await self._learning.called(call.client, member.spec.name, params, result)
        return result

    async def _send_if_pinned(self, member: Member, method: str, params: Json, call: Call) -> Json:
        """The tool was found in the catalog, which may tell of an earlier start of this server."""
        if member.spec.pinned is not None:
            failure = await self.listings.confirm(member, call.client)
            is_offered = self.directory.exactly(name := f"{member.spec.name}__{params['name']}", member)
            if self.fleet.bundle.pins == "enforce" and (failure or not is_offered):
                self.directory.refuse_withheld([member], name)
                raise ToolError(f"{name} was not called. {failure or 'Its server no longer offers it.'}")
        return await self._send(member, method, params, call)

    async def _surface(self, client: Client) -> list[Json]:
        members = self.typed_members(client)
        self._awaiting_tools.append(client)
        try:
            await self.listings.fill(members, TOOLS, client)
        finally:
            self._awaiting_tools.remove(client)
        return self.surface(members, client)

    def typed_members(self, client: Client | None) -> list[Member]:
        """Only the servers that can have a typed tool are looked at."""
        revealed = self._revealed.get(id(client), {}).values()
        return [each for name, each in self.fleet.members.items() if self._lists_typed(name) or name in revealed]

    def surface(self, members: list[Member], client: Client | None) -> list[Json]:
        """From the catalog as it is. Starts nothing."""
        tools = [tool for member in members for tool in self.directory.of(member).values()]
        typed = [mended_tool(tool.typed) for tool in tools if self._is_typed(tool, client)]
        skill = self.directory.own_tool(SKILL) if self.fleet.bundle.skills else None
        # A skill that a policy asks about is read with `call_tool`.
        if skill and self._serves_only_skills and all(t.rules.access != "ask" for t in self.directory.own.values()):
            return [skill.typed]
        if self.fleet.bundle.surface == "full":
            own = {name: tool for name, tool in self.directory.own.items() if not (skill and f"{SKILL}_" in name)}
            listed = [tool.typed for name, tool in own.items() if self.directory.functions[name].listed]
            # A function that is only found by search needs the tools that search and call.
            return [*typed, *listed, *(SEARCH_SURFACE if len(listed) < len(own) else ())]
        return [*SEARCH_SURFACE, *([skill.typed] if skill else ()), *typed]

    def _lists_typed(self, server: str) -> bool:
        bundle = self.fleet.bundle
        return (
            bundle.surface == "full"
            or any(fnmatchcase(server, glob.partition("/")[0]) for glob in bundle.direct_tools)
            or self.fleet.policy.may_auto_approve(server)
        )

    def _is_typed(self, tool: Tool, client: Client | None) -> bool:
        bundle, path = self.fleet.bundle, f"{tool.server}/{tool.definition['name']}"
        if self.directory.own_tool(tool.name):
            return bundle.surface == "full" and self.directory.functions[tool.name].listed
        return (
            bundle.surface == "full"
            or tool.rules.auto_approve
            or tool.name in self._revealed.get(id(client), ())
            or any(fnmatchcase(path, glob if "/" in glob else f"{glob}/*") for glob in bundle.direct_tools)
        )

    async def _named_exactly(self, name: str, call: Call) -> Tool | None:
        if (own := self.directory.own_tool(name)) or " " in name:
            return own
        owners = self.directory.owners(name)
        await self.listings.fill(owners, TOOLS, call.client)
        return next(filter(None, (self.directory.exactly(name, member) for member in owners)), None)

    async def _find(self, _method: str, params: Json, call: Call) -> Json:
        from ..search.finding import brief_reply, is_brief, shown, window

        given = params["arguments"]
        query = given["query"].strip()
        found, missing = await self.search(query, call, given.get("server") or None, regex=given.get("regex", False))
        remark = notice(self.fleet) or self._ranker.note
        start, end = window(given, DEFAULT_LIMIT, MAX_LIMIT)
        page = found[start:end]
        self._learner().searched(call.client, query, page, regex=given.get("regex", False))
        extras = {
            "next_offset": end if end < len(found) else None,
            "missing": {server: _abridged(reason) for server, reason in missing.items()},
            "pins": self.directory.pin_notes(given.get("server") or None),
            "guides": sorted({each.server for each in page if self._has_guide(each.server)}),
            "note": remark or (None if found else "Nothing matches. Try other words, or an empty query."),
        }
        if extras["guides"]:
            extras["note"] = extras["note"] or "agentform__guide gives the guide of each server in `guides`."
        extras = {key: value for key, value in extras.items() if value}
        if is_brief(given):
            return text_result(brief_reply(page, given, len(found), extras))
        await self._reveal(page, call.client)
        entries = [shown(tool, in_full=_is_called(tool, query)) for tool in page]
        return text_result(compact({"tools": entries, "total": len(found), **extras}))

    def _has_guide(self, server: str) -> bool:
        return server in self.fleet.members and bool(self.fleet.members[server].spec.guide)

    async def _reveal(self, tools: list[Tool], client: Client) -> None:
        if surface_for(self.fleet.bundle, self.agent, client)[0] != "progressive":
            return
        new = [tool for tool in tools if tool.name not in self.directory.own and not self._is_typed(tool, client)]
        if new:
            self._revealed.setdefault(id(client), {}).update({tool.name: tool.server for tool in new})
            await self._showing.announce(client)

    def _relay(self, member: Member, method: str, params: Json) -> None:
        if method in LIST_CHANGES:
            self.listings.changed(member, method)
        elif method == RESOURCE_UPDATED:
            self._aggregate.updated(member, params)
        else:
            self.fleet.broadcast(method, params)

    def _list_changed(self, member: Member, kind: ListKind) -> None:
        """A needless change of the tool list would cost the agent its prompt cache."""
        server = member.spec.name
        for client in self.fleet.clients:
            if kind is TOOLS and client in self._awaiting_tools and self._lists_typed(server):
                continue  # The list that it waits for will have the change.
            if kind is not TOOLS or self._lists_typed(server) or server in self._revealed.get(id(client), {}).values():
                client.notify(kind.changed)

    def _reloaded(self) -> None:
        self.directory.forget()
        self.listings.reloaded()
        self._aggregate.reloaded()
        if self.fleet.bundle.surface != "progressive":
            self._revealed.clear()
        for notification in LIST_CHANGES:
            self.fleet.broadcast(notification)


async def _explaining(
    tool: Tool, send: Callable[[str, Json, Call], Awaitable[Json]], method: str, params: Json, call: Call
) -> Json:
    """The server judges the arguments. A model that calls by name may not have the schema, so a refusal gets it."""
    schema = tool.definition.get("inputSchema")
    try:
        result = await send(method, params, call)
    except RpcError as problem:
        if problem.code != INVALID_PARAMS or not misfit(params["arguments"], schema):
            raise
        result = error_result(problem.message)
    if result.get("isError") and (reason := misfit(params["arguments"], schema)):
        note = {"type": "text", "text": f"[agentform] For {tool.name}, {reason}"}
        return {**result, "content": [*array_at(result, "content"), note]}
    return result


def _unpacked(way: str, given: Json) -> tuple[str, object]:
    name = given.get("name")
    if not isinstance(name, str) or not name:
        raise ToolError(f'{way} needs {{"name": "server__tool", "arguments": {{...}}}}. {FIND} gives the names.')
    if "arguments" not in given and (stray := ", ".join(key for key in given if key not in ("name", REPEAT_KEY))):
        raise ToolError(f"{name} was not called: put its parameters ({stray[:200]}) inside `arguments`.")
    if REPEAT_KEY in given:  # "Its arguments" may as well be read as those of call_tool.
        return name, {**as_arguments(given.get("arguments")), REPEAT_KEY: given[REPEAT_KEY]}
    return name, given.get("arguments")


def _is_called(tool: Tool, query: str) -> bool:
    own_name = tool.definition["name"]
    return query in (tool.name, own_name, f"{tool.server}__{own_name}", f"{tool.server}/{own_name}")


def _abridged(reason: str) -> str:
    """A failure says what happened at its start, and ends with the server's last words."""
    return reason if len(reason) <= _MAX_REASON else f"{reason[: _MAX_REASON // 2]}…{reason[-_MAX_REASON // 2 :]}"
