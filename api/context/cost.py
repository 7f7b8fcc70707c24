"""The tokens that tool definitions take in each agent: for a plan, and against the budget."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from ...compiler.commands.declared import Loadout, loadouts, present_loadouts
from ...compiler.engine.plan import Plan, Setup
from ...compiler.report.shapes import AgentBudget, AgentContext, BudgetReport, ContextReport
from ...compiler.report.wording import profile_note, some_names
from ...gateway.bundle import rules_for
from ...gateway.core.service import Json
from ...gateway.core.tools import compact
from ...schema.diagnostics import Diagnostic, warning
from ...schema.stored.lock import LockSection
from .tokens import ENCODING, ESTIMATE, Tokenizer, best_tokenizer

Catalog = Mapping[str, list[Json]]


@dataclass
class Cost:
    parts: Counter[str] = field(default_factory=Counter[str])
    """Tokens by the agent's entry."""
    unknown: set[str] = field(default_factory=set[str])
    """The agent's servers that are not in the catalog."""

    @property
    def tokens(self) -> int:
        return self.parts.total()


class Meter:
    def __init__(self, catalog: Catalog, tokenizer: Tokenizer) -> None:
        self.catalog = catalog
        # Agents mostly list the same tools, before as after.
        self.text = cache(tokenizer.count)

    def definitions(self, tools: Iterable[Json]) -> int:
        return sum(self.text(compact(tool)) for tool in tools)

    def cost(self, agent: str, loadout: Loadout) -> Cost:
        cost, policies = Cost(), loadout.bundle.policies
        for server in loadout.entries:
            tools = self.catalog.get(server, ())
            allowed = (tool for tool in tools if rules_for(policies, server, tool["name"]).access != "deny")
            cost.parts[server] = self.definitions(allowed)
        shown = set(loadout.entries)
        if loadout.has_gateway:
            from ...gateway.hub.preview import Preview

            gateway = Preview(loadout.bundle, agent, self.catalog)
            cost.parts[loadout.bundle.name] = self.definitions(gateway.listed) + self.text(gateway.instructions)
            shown.update(gateway.servers)
        cost.unknown = shown - self.catalog.keys()
        return cost


def pinned_catalog(lock: LockSection) -> dict[str, list[Json]]:
    return {
        server: [{"name": name, **definition} for name, definition in pinned.tools.items()]
        for server, pinned in lock.servers.items()
    }


def plan_context(plan: Plan) -> ContextReport:
    tokenizer = best_tokenizer(plan.workspace.machine)
    old, new = (Meter(pinned_catalog(lock), tokenizer) for lock in (plan.workspace.lock_section, plan.lock))
    new.text = old.text
    before = {agent: each and old.cost(agent, each) for agent, each in present_loadouts(plan).items()}
    after = {agent: new.cost(agent, each) for agent, each in loadouts(plan.setups[0]).items()}
    rows: list[AgentContext] = []
    for agent in {**after, **before}:
        was, will_be = before.get(agent, Cost()), after.get(agent, Cost())
        unknown = will_be.unknown | (was.unknown if was else set[str]())
        rows.append(
            {"agent": agent, "before": was and was.tokens, "after": will_be.tokens, "unpinned": sorted(unknown)}
        )
    return {"exact": tokenizer.exact, "encoding": ENCODING, "agents": rows}


def judge_budget(
    plan: Plan, limit: int, severity: Literal["error", "warning"]
) -> tuple[BudgetReport, list[Diagnostic]]:
    """Always by the estimate and the lock, so that every machine gives the same verdict."""
    at, meter = plan.setups[0].source.locate("budget", "tokens"), Meter(pinned_catalog(plan.lock), ESTIMATE)
    dearest: dict[str, tuple[Cost, Setup]] = {}
    unpinned: set[str] = set()
    for setup in plan.setups:
        for agent, loadout in loadouts(setup).items():
            cost = meter.cost(agent, loadout)
            unpinned |= cost.unknown
            if agent not in dearest or cost.tokens > dearest[agent][0].tokens:
                dearest[agent] = cost, setup
    # Agents that are over for the same reason share one message.
    excesses: dict[tuple[str, str], list[str]] = {}
    for agent, (cost, setup) in dearest.items():
        if cost.tokens > limit:
            under = profile_note({"profile": setup.profile, "system": setup.system})
            excesses.setdefault((f"{cost.tokens:,} tokens{under}", _remedy(cost, setup)), []).append(agent)
    diagnostics = [
        Diagnostic(
            severity,
            "over-budget",
            f"tool definitions take an estimated {tokens} in {', '.join(agents)}; the budget is {limit:,}",
            remedy,
            at,
        )
        for (tokens, remedy), agents in excesses.items()
    ]
    if unpinned:
        message = f"not pinned, so not counted against the budget: {some_names(unpinned)}"
        diagnostics.append(warning("unpinned-budget", message, "Run `agentform lock`, and commit the lock.", at))
    agents: list[AgentBudget] = [{"agent": agent, "tokens": cost.tokens} for agent, (cost, _) in dearest.items()]
    return {"tokens": limit, "exceeded": bool(excesses), "agents": agents, "unpinned": sorted(unpinned)}, diagnostics


def _remedy(cost: Cost, setup: Setup) -> str:
    largest = ", ".join(f"`{name}` {tokens:,}" for name, tokens in cost.parts.most_common(3) if tokens)
    bundle = setup.desired.bundle
    if setup.source.manifest.gateway is None:
        advice = "Add `gateway: {}`"
    elif cost.parts.most_common(1)[0][0] != bundle.name:
        advice = "Move servers behind the gateway"
    elif bundle.surface == "full":
        advice = "Use `surface: search`"
    else:
        advice = "List fewer `direct_tools` and `auto_approve` tools"
    return f"Largest: {largest}. {advice}, deny unused tools, narrow a server's `agents`, or raise the budget."
