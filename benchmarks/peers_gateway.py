"""The stdio gateway beside its peers and a bare relay: start, memory and calls."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from contenders import (
    DIRECT,
    FLOOR,
    OURS,
    UNCHECKED,
    Contender,
    agentform,
    bare_relay,
    direct,
    fastmcp,
    mcporter,
    mcptoon,
    unchecked,
)
from measure import AtLeast, Budgets, print_table, scratch_home
from peers_search import measure_search
from processes import cpu_seconds
from stdio_client import Connection, connect

MANY_SERVERS = 100
IN_FLIGHT = 32
LEAST_CALLS = 128
SLOW_TO_START = ("FastMCP", "mcporter")
"""No target rests on their starts, so they get fewer."""


@dataclass(frozen=True)
class Effort:
    starts: int
    slow_starts: int
    rounds: int
    seconds: float
    """Of one spell of calls. A fixed number of calls would be over too soon for the fast, or take the slow too long."""


FULL = Effort(starts=21, slow_starts=3, rounds=7, seconds=1)
QUICK = Effort(starts=5, slow_starts=1, rounds=3, seconds=0.3)


@dataclass(frozen=True)
class Spell:
    """A run of calls, with the CPU milliseconds that one of them cost each party."""

    calls_a_second: float
    gateway_ms: float
    server_ms: float
    client_ms: float


@dataclass
class Figures:
    first_list_ms: list[float] = field(default_factory=list[float])
    idle_megabytes: list[float] = field(default_factory=list[float])
    megabytes_after_calls: float = 0
    one_by_one: list[Spell] = field(default_factory=list[Spell])
    crowded: list[Spell] = field(default_factory=list[Spell])

    @property
    def cpu_ms_a_call(self) -> float:
        return median(each.gateway_ms for each in self.one_by_one)

    @property
    def throughput(self) -> Spell:
        """The crowded spell with the median rate."""
        return sorted(self.crowded, key=lambda each: each.calls_a_second)[len(self.crowded) // 2]


def measure_gateway(quick: bool) -> Budgets:
    effort = QUICK if quick else FULL
    print(f"Gateway: the median of {effort.starts} starts, and of {effort.rounds} spells of calls\n", flush=True)
    with ExitStack() as stack:
        single = [each(stack.enter_context(scratch_home()), 1) for each in (agentform, mcptoon, fastmcp, mcporter)]
        single += [each(stack.enter_context(scratch_home())) for each in (unchecked, bare_relay, direct)]
        one = _measure_starts(single, effort)
        _measure_calls(single, one, effort)
        # The others keep no catalog: they would start every server for each list.
        crowd = [each(stack.enter_context(scratch_home()), MANY_SERVERS) for each in (agentform, mcptoon)]
        many = _measure_starts(crowd, effort)
    _report(one, many)
    return _budgets(one, many) | measure_search()


def _measure_starts(contenders: Sequence[Contender], effort: Effort) -> dict[str, Figures]:
    """They take turns, so that other work on the machine slows all alike."""
    figures = {each.name: Figures() for each in contenders}
    for each in contenders:  # Once unmeasured, to fill catalogs and bytecode caches.
        with connect(each.launch) as connection:
            connection.list_tools()
            each.make_calls(connection, 1, in_flight=1)
    for turn in range(effort.starts):
        for each in contenders:
            if each.name in SLOW_TO_START and turn >= effort.slow_starts:
                continue
            started = time.perf_counter()
            with connect(each.launch) as connection:
                connection.list_tools()
                figures[each.name].first_list_ms.append((time.perf_counter() - started) * 1000)
                time.sleep(0.1)  # Work that was put off until after the reply counts too.
                figures[each.name].idle_megabytes.append(connection.megabytes())
    return figures


def _measure_calls(contenders: Sequence[Contender], figures: dict[str, Figures], effort: Effort) -> None:
    with ExitStack() as stack:
        running = [(each, stack.enter_context(connect(each.launch)), figures[each.name]) for each in contenders]
        for each, connection, _ in running:
            connection.list_tools()
            each.make_calls(connection, 1, in_flight=1)
            _spell(each, connection, IN_FLIGHT, 2 * effort.seconds)  # Node compiles hot code as it runs.
        for each, connection, found in running * effort.rounds:
            found.one_by_one.append(_spell(each, connection, 1, effort.seconds / 2))
            found.crowded.append(_spell(each, connection, IN_FLIGHT, effort.seconds))
            found.megabytes_after_calls = connection.megabytes()


def _spell(contender: Contender, connection: Connection, in_flight: int, seconds: float) -> Spell:
    """Its length is set by a trial, so that the calls in flight run down only once, at the end."""
    started = time.perf_counter()
    contender.make_calls(connection, 2 * IN_FLIGHT, in_flight)
    calls = max(LEAST_CALLS, round(seconds * 2 * IN_FLIGHT / (time.perf_counter() - started)))
    parties = [[each.pid for each in group] for group in (connection.own_processes(), connection.upstreams())]
    parties.append([os.getpid()])
    before, started = [sum(map(cpu_seconds, pids)) for pids in parties], time.perf_counter()
    contender.make_calls(connection, calls, in_flight)
    rate = calls / (time.perf_counter() - started)
    used = [sum(map(cpu_seconds, pids)) - earlier for pids, earlier in zip(parties, before, strict=True)]
    return Spell(rate, *(each * 1000 / calls for each in used))


def _is_held_back(spell: Spell) -> bool:
    """Whether the client and the server, not the gateway, set the rate. On two CPUs they have to share one."""
    others = (spell.client_ms, spell.server_ms)
    return (max(others) if len(os.sched_getaffinity(0)) > 2 else sum(others)) >= spell.gateway_ms


def _report(one: dict[str, Figures], many: dict[str, Figures]) -> None:
    gateways = {name: each for name, each in one.items() if name != DIRECT}

    def row(figures: dict[str, Figures], figure: Callable[[Figures], float]) -> list[float | None]:
        return [figure(figures[name]) if name in figures else None for name in one]

    rows = {
        "First list, 1 server, ms": row(one, lambda each: median(each.first_list_ms)),
        f"First list, {MANY_SERVERS} servers, ms": row(many, lambda each: median(each.first_list_ms)),
        "Idle memory, 1 server, MB": row(gateways, lambda each: max(each.idle_megabytes)),
        f"Idle memory, {MANY_SERVERS} servers, MB": row(many, lambda each: max(each.idle_megabytes)),
        "Memory after the calls, MB": row(gateways, lambda each: each.megabytes_after_calls),
        "CPU a call, one at a time, ms": row(gateways, lambda each: each.cpu_ms_a_call),
        f"Calls a second, {IN_FLIGHT} in flight": row(one, lambda each: each.throughput.calls_a_second),
        "  gateway's CPU a call, ms": row(gateways, lambda each: each.throughput.gateway_ms),
        "  server's CPU a call, ms": row(one, lambda each: each.throughput.server_ms),
        "  client's CPU a call, ms": row(one, lambda each: each.throughput.client_ms),
    }
    print_table("", list(one), rows)
    print("agentform has policies, guards and breakers on. The relay has no catalog, so its list waits for the server.")
    if held := [name for name, each in gateways.items() if _is_held_back(each.throughput)]:
        print(f"The client and the server limit the rate of: {', '.join(held)}. Read it as a lower bound.\n")
    else:
        print("Each gateway, and not the client or the server, limits its own rate.\n")


def _budgets(one: dict[str, Figures], many: dict[str, Figures]) -> Budgets:
    def first_list(figures: dict[str, Figures], other: str) -> float:
        return median(figures[OURS].first_list_ms) / median(figures[other].first_list_ms)

    rates = {name: each.throughput.calls_a_second for name, each in one.items()}
    best = max(rates.keys() - {OURS, UNCHECKED, FLOOR, DIRECT}, key=rates.__getitem__)
    return {
        "first list, as a share of mcptoon's": (first_list(one, "mcptoon"), 0.8),
        "first list, as a multiple of the bare relay's": (first_list(one, FLOOR), 1.3),
        f"first list with {MANY_SERVERS} servers, as a share of mcptoon's": (first_list(many, "mcptoon"), 0.8),
        "CPU a call, as a share of FastMCP's": (one[OURS].cpu_ms_a_call / one["FastMCP"].cpu_ms_a_call, 0.2),
        f"calls a second, as a multiple of the best peer's ({best})": (rates[OURS] / rates[best], AtLeast(4)),
        "idle memory, MB": (max(*one[OURS].idle_megabytes, *many[OURS].idle_megabytes), 30),
    }
