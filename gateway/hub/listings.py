"""Keeps the catalog true to the running servers, and fills it without letting one server hold up another."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ..catalog.catalog import KINDS, TOOLS, CatalogEntry, ListKind
from ..catalog.circumstances import circumstances
from ..core.service import BackgroundCall, Client, Json, object_at
from ..upstream.failure import UpstreamError
from ..upstream.fleet import Fleet, Member
from ..wire.rpc import METHOD_NOT_FOUND, RpcError

if TYPE_CHECKING:
    from ..catalog.pins import Departure

FILL_SECONDS = 10.0
_RETRY_SECONDS = 2.0
"""For a server that failed the last time, and so probably will again."""
_PARALLEL_STARTS = 8
_TURN_SECONDS = 2.0
"""A slow start goes on after this, but no longer keeps the next server waiting."""
_RELIST_PAUSE = 0.2
_STILL_STARTING = "It has not answered yet. Try again in a moment."


class _State:
    def __init__(self, entry: CatalogEntry) -> None:
        self.entry = entry
        self.is_used = False
        self.confirmed: dict[ListKind, float] = {}
        """When each was listed by this process, and not only read from disk."""
        self.listed_by: object = None
        """The session that gave the tools."""
        self.asked: object = None
        """The session that was last asked for a list."""
        self.compared: tuple[list[Json], dict[str, Departure]] | None = None
        """These tools, and how they depart from the pins."""
        self.outdated: set[ListKind] = set()
        self.failures: dict[ListKind, str] = {}
        self.fetches: dict[ListKind, asyncio.Task[None]] = {}
        self.fills: dict[ListKind, tuple[asyncio.Task[None], float]] = {}
        """With the time at which callers stop waiting, so that a hung server delays one search and not each."""


class Listings:
    def __init__(self, fleet: Fleet, on_change: Callable[[Member, ListKind], None]) -> None:
        self._fleet, self._on_change = fleet, on_change
        self._states: WeakKeyDictionary[Member, _State] = WeakKeyDictionary()
        self._turns = asyncio.Semaphore(_PARALLEL_STARTS)
        self.client: Client | None = None
        """The one that servers are introduced to."""
        self._capabilities: Json = {}
        self._roots: asyncio.Task[str | None] | None = None

    def meet(self, client: Client) -> None:
        self.client = client
        # A modern client cannot be asked for its roots during a listing.
        capabilities = {key: each for key, each in client.capabilities.items() if key != "roots" or not client.modern}
        if capabilities != self._capabilities:
            self._capabilities = capabilities
            for member in [each for each in self._states if each.existing is None]:
                del self._states[member]

    def roots_changed(self) -> None:
        self._roots = None
        for state in self._states.values():
            if state.entry.roots is not None:
                state.outdated.update(KINDS)

    def doubt(self, members: Iterable[Member], kind: ListKind, since: float = 0) -> bool:
        """Before a refusal: have those listed again that were not since that time. Returns whether there are any."""
        states = [self._state(member) for member in members]
        doubted = [each for each in states if each.confirmed.get(kind, -1) < since and kind not in each.failures]
        for state in doubted:
            state.outdated.add(kind)
        return bool(doubted)

    def entry(self, member: Member) -> CatalogEntry:
        """What is known now, however old. Starts nothing."""
        return self._state(member).entry

    def is_current(self, member: Member, kind: ListKind) -> bool:
        state, max_age = self._state(member), self._fleet.bundle.catalog_max_age
        if kind in state.outdated:
            return False
        if state.entry.is_fresh(kind, max_age):
            return True
        state.entry.load()
        return state.entry.is_fresh(kind, max_age)

    def has_failed(self, member: Member, kind: ListKind) -> bool:
        """Whether the process that now runs could not give this list."""
        state = self._state(member)
        session = member.existing and member.existing.session
        return kind in state.failures and session is not None and state.asked is session

    def is_confirmed(self, member: Member, kind: ListKind) -> bool:
        return kind in self._state(member).confirmed

    async def fill(self, members: Iterable[Member], kind: ListKind, client: Client) -> dict[str, str]:
        """List those that are not current, until the deadline. Returns the servers still unknown, with the reason."""
        due = {member: self._state(member) for member in members if not self.is_current(member, kind)}
        if not due:
            return {}
        if awaiting := [state.entry for state in due.values() if state.entry.awaits_roots]:
            self._roots = self._roots or self._fleet.spawn(_roots_of(self.client or client))
            roots = await asyncio.shield(self._roots)
            for entry in awaiting:
                entry.roots = entry.roots or roots
        for member, state in due.items():
            if kind not in state.fills or state.fills[kind][0].done():
                work = self._fetch_in_turn(member, kind, client, stays=len(due) <= _PARALLEL_STARTS)
                patience = _RETRY_SECONDS if kind in state.failures else FILL_SECONDS
                state.fills[kind] = self._fleet.spawn(work), time.monotonic() + patience
        for task, deadline in [state.fills[kind] for state in due.values()]:
            if not task.done():
                await asyncio.wait([task], timeout=max(deadline - time.monotonic(), 0))
        return {
            member.spec.name: state.failures.get(kind, _STILL_STARTING)
            for member, state in due.items()
            if kind not in state.entry.items
        }

    async def refresh(self, member: Member, kind: ListKind, client: Client) -> str | None:
        """List one server now, ahead of any queue. Returns why that failed."""
        self._state(member).is_used = True
        await asyncio.wait([self._fetching(member, kind, client)])
        return self._state(member).failures.get(kind)

    async def confirm(self, member: Member, client: Client) -> str | None:
        """Have the tools of the very process that a call would reach. Returns why that failed."""
        self._state(member).is_used = True
        await member.upstream.connect(client)
        return None if self.is_live(member) else await self.refresh(member, TOOLS, client)

    def is_live(self, member: Member) -> bool:
        """Whether the known tools are those of the process that now runs."""
        state, session = self._state(member), member.existing and member.existing.session
        return session is not None and state.listed_by is session and TOOLS not in state.outdated

    def departures(self, member: Member) -> "dict[str, Departure]":
        """The known tools that are not as pinned. Starts nothing."""
        state, pins = self._state(member), self._fleet.pins
        if pins is None or (tools := state.entry.items.get(TOOLS)) is None:
            return {}
        if state.compared is None or state.compared[0] is not tools:
            allowed = (each for each in tools if not self._fleet.policy.denies(member.spec.name, each["name"]))
            state.compared = tools, pins.departures(member.spec, allowed, state.entry.injected)
        return state.compared[1]

    def reloaded(self) -> None:
        for member, state in list(self._states.items()):
            state.compared = None
            self._doubt_if_unlike_pins(member, state)

    def used(self, member: Member, client: Client) -> None:
        """It runs anyway, so this is the cheap moment to see whether the catalog still holds."""
        state = self._state(member)
        if not state.is_used:
            state.is_used = True
            if TOOLS not in state.confirmed:
                self._fetching(member, TOOLS, client)

    def changed(self, member: Member, notification: str) -> None:
        for kind in KINDS:
            if kind.changed == notification:
                self._state(member).outdated.add(kind)
                if self._fleet.clients:
                    self._fetching(member, kind, self._fleet.clients[0])

    def _state(self, member: Member) -> _State:
        if (state := self._states.get(member)) is None:
            entry = CatalogEntry(
                self._fleet.cache,
                member.spec.launch_key,
                circumstances(member.spec, self._fleet.bundle, self._capabilities),
            )
            state = self._states[member] = _State(entry)
            self._doubt_if_unlike_pins(member, state)
        return state

    def _doubt_if_unlike_pins(self, member: Member, state: _State) -> None:
        """The catalog may be older than the lock, or the server may have gone back. Only the server can tell."""
        pinned, tools = member.spec.pinned, state.entry.items.get(TOOLS)
        if pinned is not None and tools is not None and (len(tools) < len(pinned) or self.departures(member)):
            state.outdated.add(TOOLS)

    def _is_served(self, member: Member) -> bool:
        return self._fleet.members.get(member.spec.name) is member

    async def _fetch_in_turn(self, member: Member, kind: ListKind, client: Client, *, stays: bool) -> None:
        state, stays = self._state(member), stays or member.existing is not None
        async with self._turns:
            if self.is_current(member, kind):
                return
            task = self._fetching(member, kind, client)
            await asyncio.wait([task], timeout=_TURN_SECONDS)
        await asyncio.wait([task])
        if not stays and kind not in state.failures:
            self._fleet.spawn(self._release_if_unused(member))

    async def _release_if_unused(self, member: Member) -> None:
        """One search must not leave a hundred processes running."""
        state = self._state(member)
        await asyncio.wait(list(state.fetches.values()))
        if not state.is_used and member.spec.lifecycle in ("lazy", "lazy-keep-alive"):
            self._fleet.release(member)

    def _fetching(self, member: Member, kind: ListKind, client: Client) -> asyncio.Task[None]:
        fetches = self._state(member).fetches
        if kind not in fetches or fetches[kind].done():
            fetches[kind] = self._fleet.spawn(self._fetch(member, kind, client))
        return fetches[kind]

    async def _fetch(self, member: Member, kind: ListKind, client: Client) -> None:
        state = self._state(member)
        state.failures.pop(kind, None)
        try:
            # A change that is announced during a listing may have missed it. The bound is for a server that
            # announces one with every listing.
            for _ in range(3):
                await self._list(member, kind, client)
                if kind not in state.outdated:
                    break
                await asyncio.sleep(_RELIST_PAUSE)
        except (UpstreamError, RpcError) as problem:
            state.failures[kind] = self._fleet.screen.text(str(problem), member)
            return
        for other in KINDS:
            if other not in state.confirmed and other not in state.fetches:
                self._fetching(member, other, client)

    async def _list(self, member: Member, kind: ListKind, client: Client) -> None:
        state = self._state(member)
        if not self._is_served(member):
            raise UpstreamError(f"The settings of {member.spec.name} have just changed. Try again.")
        upstream = member.upstream
        about = await upstream.connect(client)
        offered = object_at(about, "capabilities")
        # Some servers have tools without saying so.
        listed: dict[ListKind, list[Json]] = {each: [] for each in KINDS[1:] if each.capability not in offered}
        state.outdated.discard(kind)
        session = state.asked = upstream.session
        if kind not in listed:
            try:
                listed[kind] = await upstream.list_all(kind.method, BackgroundCall(client))
            except RpcError as problem:
                if problem.code != METHOD_NOT_FOUND and kind.capability in offered:
                    raise
                listed[kind] = []
        state.confirmed |= dict.fromkeys(listed, time.monotonic())
        state.entry.roots = session and session.roots.given
        if kind is TOOLS:
            state.listed_by = session
        for each in state.entry.store(about, listed, upstream.injected, upstream.mask):
            self._on_change(member, each)


async def _roots_of(client: Client) -> str | None:
    from ..upstream.roots import digest_of

    try:
        return digest_of(await asyncio.wait_for(client.ask("roots/list"), _RETRY_SECONDS))
    except (RpcError, TimeoutError):
        return None
