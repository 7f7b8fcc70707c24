"""The calls that enter the chain, and what it remembers of each client. Each part is imported on first need."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from ..bundle import Bundle, Rules
from ..core.service import Call, Client, Json
from ..core.tools import Tool
from ..upstream.fleet import Fleet, Member

if TYPE_CHECKING:
    from ..monitoring.monitor import CallRecord, Monitor
    from .breakers.breakers import BreakerSet
    from .consent import Continuations
    from .spill import Spill


_MONITOR_AFTER_SECONDS = 0.5
"""An agent waits for the handshake and the first lists, and should not wait for this too."""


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


class Connection:
    def __init__(self, owner: "Connections") -> None:
        self._owner = owner
        self._breakers: BreakerSet | None = None
        self.pause: Json | None = None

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

        return partial(shape, spill=self.spill)

    @cached_property
    def spill(self) -> "Spill":
        from .spill import Spill

        return Spill(self._owner.fleet.cache, self._owner.pageable)

    @cached_property
    def continuations(self) -> "Continuations":
        from .consent import Continuations

        return Continuations()

    def _on_event(self, event: Json) -> None:
        if event["kind"] in ("pause", "resume"):
            self.pause = {"breaker": event["breaker"], "tool": event["tool"]} if event["kind"] == "pause" else None
        self._owner.monitor.event(event)


class Connections:
    def __init__(self, fleet: Fleet, agent: str | None, *, wrapped: str | None = None, pageable: bool) -> None:
        self.fleet, self.pageable = fleet, pageable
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
