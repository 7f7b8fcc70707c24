"""Usage counts as the document that `stats --json` prints, and as the gateway's own function."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..bundle import rules_for
from ..core.service import Call, Json
from ..core.tools import compact
from ..hub.own_tools import OwnTool
from .usage_counts import BOUNDS_MS, CHARACTERS_PER_TOKEN, Counts, Key

if TYPE_CHECKING:
    from ..hub.hub import Hub

ESTIMATE = (
    f"Tokens saved are an estimate: characters that shaping took from results, divided by {CHARACTERS_PER_TOKEN}."
)

_TOOLS_FOR_A_MODEL = 20


def usage_report(rows: dict[Key, Counts], *, histograms: bool) -> Json:
    """Each list has the most called first."""

    def described(counts: Counts) -> Json:
        return counts.summary() | ({"histogram": counts.histogram} if histograms else {})

    def grouped(names: Callable[[Key], dict[str, str]]) -> list[Json]:
        groups: dict[tuple[tuple[str, str], ...], Counts] = {}
        for key, counts in rows.items():
            groups.setdefault(tuple(names(key).items()), Counts()).merge(counts)
        ordered = sorted(groups.items(), key=lambda group: (-group[1].calls, group[0]))
        return [dict(group) | described(counts) for group, counts in ordered]

    return {
        "total": next(iter(grouped(lambda _: {})), None) or described(Counts()),
        "servers": grouped(lambda key: {"server": key[1]}),
        "tools": grouped(lambda key: {"server": key[1], "tool": key[2]}),
        "ways": grouped(lambda key: {"way": key[3]}),
        "estimate": ESTIMATE,
        **({"histogram_bounds_ms": list(BOUNDS_MS)} if histograms else {}),
    }


def own_tools(_hub: "Hub") -> list[OwnTool]:
    description = "Show usage statistics: calls, errors, latency, breaker trips and tokens saved, by server and tool."
    schema: Json = {"type": "object", "properties": {"server": {"type": "string"}}}
    return [OwnTool("usage", description, schema, _usage, read_only=True)]


async def _usage(hub: "Hub", arguments: Json, _call: Call) -> str:
    from .usage import read_usage

    await hub.monitor.flush()
    bundle, wanted = hub.fleet.bundle, arguments.get("server") or None
    # An agent learns nothing here of servers that it cannot reach, or of tools that are denied.
    rows = {
        key: counts
        for key, counts in read_usage(hub.fleet.cache, bundle.manifest).items()
        if wanted in (None, key[1])
        and key[1] in hub.fleet.members
        and rules_for(bundle.policies, key[1], key[2]).access != "deny"
    }
    report = usage_report(rows, histograms=False)
    if (more := len(report["tools"]) - _TOOLS_FOR_A_MODEL) > 0:
        report |= {"tools": report["tools"][:_TOOLS_FOR_A_MODEL], "tools_left_out": more}
    return compact(report)
