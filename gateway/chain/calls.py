"""The one chain that every `tools/call` passes, whether wrapped, behind the hub or from the shell.

Its links: resolve, policy, validate, breakers, consent, upstream, guards, shape, record. Consent comes late, so that
nobody is asked about a call that would be stopped anyway.
"""

import asyncio
from time import perf_counter
from typing import TYPE_CHECKING, Protocol

from ..bundle import Rules
from ..core.policy import annotated
from ..core.service import Call, Json, array_at
from ..core.tools import Refused, ToolError, error_result
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet
from ..wire.rpc import URL_REQUIRED, RpcError
from .arguments import as_arguments, check
from .connections import Connection, Connections, Invocation
from .delivery import delivered

if TYPE_CHECKING:
    from .breakers.call_history import Attempt

_ONLY_ANOTHER_CALL = Rules(echo=False, cycle=False, stagnation=False)
"""The gateway's own functions trip no breaker, but they do break a run of identical calls."""


class Resolver(Protocol):
    def way_of(self, params: Json) -> str:
        """How the client made the call, for the statistics."""
        ...

    async def invocation(self, params: Json, call: Call) -> Invocation:
        """Raises ToolError if the call names no tool, and Denied if it names a denied one."""
        ...


class Chain:
    def __init__(self, fleet: Fleet, resolver: Resolver, connections: Connections) -> None:
        self._fleet, self._resolver, self._connections = fleet, resolver, connections

    async def call(self, params: Json, call: Call) -> Json:
        """A link stops a call by raising ToolError. A server's own error reply passes on as the RpcError that it is."""
        record = self._connections.new_record(self._resolver.way_of(params))
        started, is_over = perf_counter(), True
        try:
            invocation = await self._resolver.invocation(params, call)
            tool, connection = invocation.tool, self._connections.of(call.client)
            record.server, record.tool = tool.server, tool.definition["name"]
            _permit(invocation)
            _validate(invocation)
            if invocation.member and (reason := self._fleet.screen.holds_marker(invocation.params.get("arguments"))):
                raise Refused(f"{tool.name} was not called. {reason}")
            attempt = self._check_breakers(invocation, connection)
            invocation = _unmarked(invocation, attempt)
            if tool.rules.access == "ask" and not connection.continuations.take(tool.name, invocation.params, call):
                invocation = _unmarked(await self._with_consent(invocation, params), attempt)
                started = perf_counter()
            if invocation.member is None:
                result = await invocation.send("tools/call", invocation.params, call)
                if invocation.is_overhead and not result.get("isError"):
                    record.characters_after = len(result["content"][0]["text"])
            else:
                result, is_warned = await self._send(invocation, attempt, connection)
                is_over = result.get("resultType") != "input_required"
                # The breakers judge the whole result, and no limit may cut their notice off.
                notices = await self._observe(invocation, attempt, result, connection)
                keeps = connection.needs_structure(params.get("name"))
                result = delivered(
                    result, tool.rules, connection, record, notices=notices, is_warned=is_warned, keeps_structure=keeps
                )
            connection.count_definitions(anew=record.way == "find_tools")
            record.outcome = "error" if result.get("isError") else "ok"
            return result
        except ToolError as problem:
            record.trip = getattr(problem, "breaker", None)
            if record.trip:
                record.outcome = "blocked"
            elif isinstance(problem, Refused):
                record.outcome = "refused"
                record.server, record.tool = record.server or problem.server, record.tool or problem.own_name
            return error_result(str(problem))
        except UpstreamError as problem:
            return error_result(self._fleet.screen.text(str(problem), None))
        except asyncio.CancelledError:
            record.outcome = "cancelled"
            raise
        finally:
            if is_over:
                record.seconds = perf_counter() - started
                self._connections.monitor.record(record)

    def _check_breakers(self, invocation: Invocation, connection: Connection) -> "Attempt | None":
        tool, bundle = invocation.tool, self._fleet.bundle
        rules = tool.rules if invocation.member else _ONLY_ANOTHER_CALL
        if (breakers := connection.breakers(bundle, rules)) is None:
            return None
        definition = annotated(tool.definition, rules)
        return breakers.before(invocation.key, definition, invocation.params.get("arguments"), bundle, rules)

    async def _with_consent(self, invocation: Invocation, params: Json) -> Invocation:
        from .consent import obtain_consent

        bundle, name = self._fleet.bundle, invocation.tool.name
        await obtain_consent(name, invocation.params.get("arguments"), invocation.call)
        # A person may take minutes, and an apply may have denied the tool or replaced its server meanwhile.
        self._fleet.reload()
        if self._fleet.bundle is bundle:
            return invocation
        renewed = await self._resolver.invocation(params, invocation.call)
        if renewed.key != invocation.key:
            raise ToolError(f"The gateway's settings changed meanwhile, so {name} was not called. Try again.")
        _permit(renewed)
        _validate(renewed)
        return renewed

    async def _send(
        self, invocation: Invocation, attempt: "Attempt | None", connection: Connection
    ) -> tuple[Json, bool]:
        """Whatever the server answers, and however it fails, passes the guards. Also says whether they warned of it."""
        tool, member, call = invocation.tool, invocation.member, invocation.call
        try:
            result = await invocation.send("tools/call", invocation.params, call)
        except UpstreamError as problem:
            result = error_result(str(problem))
        except RpcError as problem:
            guarded = self._fleet.screen.error(problem, member)
            if problem.code != URL_REQUIRED:
                for notice in await self._observe(invocation, attempt, error_result(guarded.message), connection):
                    message = f"{guarded.message}\n{notice['text']}"
                    guarded = RpcError(guarded.code, message, guarded.data, body={**guarded.body, "message": message})
            elif tool.rules.access == "ask":
                connection.continuations.expect_repeat(tool.name, call)
            raise guarded from None
        given, result = result, self._fleet.screen.result(result, member)
        if tool.rules.access == "ask" and result.get("resultType") == "input_required":
            connection.continuations.expect_retry(tool.name, invocation.params, result)
        return result, result is not given and len(array_at(result, "content")) > len(array_at(given, "content"))

    async def _observe(
        self, invocation: Invocation, attempt: "Attempt | None", result: Json, connection: Connection
    ) -> list[Json]:
        """The blocks that the breakers add to this result. They may also stop that of a call that only reads."""
        bundle, rules = self._fleet.bundle, invocation.tool.rules
        if attempt is None or (breakers := connection.breakers(bundle, rules)) is None:
            return []
        return await breakers.after(attempt, result, bundle, rules)


def _unmarked(invocation: Invocation, attempt: "Attempt | None") -> Invocation:
    """Without the argument that marks a deliberate repeat."""
    if attempt is None or attempt.repeat is None:
        return invocation
    return invocation._replace(params={**invocation.params, "arguments": attempt.arguments})


def _permit(invocation: Invocation) -> None:
    if invocation.tool.destructive and not invocation.may_destroy:
        raise Refused(
            f"{invocation.tool.name} is destructive, so it was not called. "
            "If that is intended, use call_destructive_tool with the same name and arguments."
        )


def _validate(invocation: Invocation) -> None:
    if invocation.checks_arguments:
        arguments = invocation.params["arguments"] = as_arguments(invocation.params.get("arguments"))
        check(invocation.tool.name, arguments, invocation.tool.definition.get("inputSchema"))
