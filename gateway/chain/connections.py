"""The calls that enter the chain, and what it remembers of each client. Each part is imported on first need."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..bundle import DEFAULT_LIMIT, OWN_SERVER, REPEAT_KEY, Bundle, Rules
from ..core.service import Call, Client, Json, is_object, object_at
from ..core.tools import Tool
from ..upstream.fleet import Fleet, Member
from .structured import may_change

if TYPE_CHECKING:
    from ..monitoring.monitor import CallRecord, Monitor
    from .breakers.breakers import BreakerSet
    from .consent import Continuations
    from .spill import Spill


AGENTS_ROOM = {"bytes": 38_000, "lines": 1_980}
"""What agents pass on whole, less some room for notices. Of a longer result, some keep only the start."""
_MONITOR_AFTER_SECONDS = 0.5
"""An agent waits for the handshake and the first lists, and should not wait for this too."""
_REPEAT: Json = {"type": "integer", "description": "Omit unless told."}


class Invocation(NamedTuple):
    """What a service hands to the chain: a call whose tool is known, the same whichever route it came by."""

    tool: Tool
    params: Json
    """What the server will get: its own name for the tool, the arguments, and all else that the client sent."""
    call: Call
    send: Callable[[str, Json, Call], Awaitable[Json]]
    member: Member | None
    """None for the gateway's own functions."""
    may_destroy: bool = True
    """The agent could see that this call is destructive, and so had the chance to ask its user."""
    checks_arguments: bool = True

    @property
    def key(self) -> str:
        return f"{self.tool.server}/{self.tool.definition['name']}"

    @property
    def is_overhead(self) -> bool:
        """It gives the model what we had kept from it, so its answer comes off the savings."""
        return self.key in (f"{OWN_SERVER}/find_tools", f"{OWN_SERVER}/page")


class Connection:
    def __init__(self, owner: "Connections") -> None:
        self._owner = owner
        self._breakers: BreakerSet | None = None
        self.pause: Json | None = None
        self.is_for_model, self.is_agent = not owner.in_shell, owner.agent is not None and not owner.in_shell
        self.hidden_characters: Callable[[], int] | None = None
        """How much smaller its latest list of tools is than the servers' own lists."""
        self._counted_characters: int | None = None
        self._with_schema: set[str] = set()
        self._latest_fitted: tuple[Rules, Rules] | None = None

    def listed(self, tools: list[Json], rules_of: Callable[[str], Rules]) -> list[Json]:
        """Every page of `tools/list` passes here. A tool whose results may have to travel as text promises no more."""
        shown: list[Json] = []
        for tool in tools:
            if is_object(tool) and isinstance(name := tool.get("name"), str):
                self._with_schema.discard(name)
                if "outputSchema" in tool and may_change(self._owner.fleet.bundle, rules_of(name)):
                    tool = {key: value for key, value in tool.items() if key != "outputSchema"}
                elif "outputSchema" in tool:
                    self._with_schema.add(name)
                if _bars_repeats(tool) and _may_be_stopped(self._owner.fleet.bundle, rules_of(name)):
                    schema = tool["inputSchema"]
                    properties = {**object_at(schema, "properties"), REPEAT_KEY: _REPEAT}
                    tool = {**tool, "inputSchema": {**schema, "properties": properties}}
            shown.append(tool)
        return shown

    def needs_structure(self, called: object) -> bool:
        """A script may read it. And after an apply, a client holds the old list until it asks for another."""
        return not self.is_for_model or (isinstance(called, str) and called in self._with_schema)

    def count_definitions(self, *, anew: bool) -> None:
        """Only a call shows that a model is there. A search may have made more tools known."""
        if self.hidden_characters and (anew or self._counted_characters is None):
            counted, self._counted_characters = self._counted_characters or 0, self.hidden_characters()
            self._owner.monitor.definitions(self._owner.fleet.bundle.manifest, self._counted_characters - counted)

    def breakers(self, bundle: Bundle, rules: Rules) -> "BreakerSet | None":
        """None until some breaker is on for a call."""
        if self._breakers is None and (bundle.breakers or rules.echo or rules.cycle or rules.stagnation):
            from .breakers.breakers import BreakerSet

            self._breakers = BreakerSet(self._on_event)
        return self._breakers

    def resume(self) -> bool:
        return self._breakers is not None and self._breakers.resume()

    @cached_property
    def shaped(self) -> Callable[[Json, Rules], Json]:
        from .shaping import shape

        return lambda result, rules: shape(result, self._fitted(rules), self.spill)

    @cached_property
    def spill(self) -> "Spill":
        from .spill import Spill

        fleet = self._owner.fleet
        return Spill(fleet.cache, self._owner.pageable, fleet.bundle.manifest, fleet.secrets)

    @cached_property
    def continuations(self) -> "Continuations":
        from .consent import Continuations

        return Continuations()

    def _fitted(self, rules: Rules) -> Rules:
        """Agents cut at about the default limit themselves, and would take the way to the next page with it."""
        if not (self.is_agent and rules.limit):
            return rules
        if self._latest_fitted is None or self._latest_fitted[0] is not rules:
            lowered = {key: AGENTS_ROOM[key] for key, size in rules.limit.items() if size == DEFAULT_LIMIT.get(key)}
            self._latest_fitted = rules, rules._replace(limit=rules.limit | lowered)
        return self._latest_fitted[1]

    def _on_event(self, event: Json) -> None:
        if event["kind"] in ("pause", "resume"):
            self.pause = {"breaker": event["breaker"], "tool": event["tool"]} if event["kind"] == "pause" else None
        self._owner.monitor.event(event)


class Connections:
    def __init__(self, fleet: Fleet, agent: str | None, *, wrapped: str | None = None, pageable: bool) -> None:
        self.fleet, self.agent, self.pageable = fleet, agent, pageable
        self.in_shell = wrapped is None and not pageable
        self._label = {"agent": agent, "server": wrapped}
        self._by_client: dict[int, Connection] = {}
        self._monitor: Monitor | None = None
        self._opening: asyncio.TimerHandle | None = None

    @property
    def monitor(self) -> "Monitor":
        if self._monitor is None:
            from ..monitoring.monitor import Monitor

            label = {"manifest": self.fleet.bundle.manifest} | {key: each for key, each in self._label.items() if each}
            self._monitor = Monitor(self.fleet.cache, label, self._status, self._resume)
            if self._opening:
                self._monitor.start()
        return self._monitor

    def of(self, client: Client) -> Connection:
        return self._by_client.get(id(client)) or self._by_client.setdefault(id(client), Connection(self))

    def new_record(self, way: str) -> "CallRecord":
        """It says `error` until the call has ended otherwise."""
        return self._record_type(manifest=self.fleet.bundle.manifest, way=way, outcome="error")

    def join(self, client: Client) -> None:
        """Without this, as in a `tool` command, calls are counted but no dashboard can connect."""
        self.fleet.reload()
        self.fleet.join(client)
        if self._opening is None:
            self._opening = asyncio.get_running_loop().call_later(_MONITOR_AFTER_SECONDS, lambda: self.monitor.start())

    def leave(self, client: Client) -> None:
        self.fleet.leave(client)
        self._by_client.pop(id(client), None)

    async def close(self) -> None:
        """Ends the fleet too."""
        if self._opening:
            self._opening.cancel()
        try:
            if self._monitor:
                await self._monitor.close()
        finally:
            await self.fleet.close()

    @cached_property
    def _record_type(self) -> "type[CallRecord]":
        from ..monitoring.monitor import CallRecord

        return CallRecord

    def _status(self) -> Json:
        servers = {name: {"state": self.fleet.state_of(each)["state"]} for name, each in self.fleet.members.items()}
        return {"servers": servers, "pauses": [each.pause for each in self._by_client.values() if each.pause]}

    def _resume(self) -> bool:
        resumed = [each.resume() for each in self._by_client.values()]
        return any(resumed)


def _bars_repeats(tool: Json) -> bool:
    """Some agents check the schema themselves. A reader needs no repeat, since a changed result gets through."""
    is_closed = object_at(tool, "inputSchema").get("additionalProperties") is False
    return is_closed and object_at(tool, "annotations").get("readOnlyHint") is not True


def _may_be_stopped(bundle: Bundle, rules: Rules) -> bool:
    own = {"echo": rules.echo, "cycle": rules.cycle}
    return any(name in bundle.breakers if setting is None else setting is not False for name, setting in own.items())
