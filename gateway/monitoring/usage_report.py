"""Usage counts as the document that `stats --json` prints and `agentform__usage` returns."""

from collections.abc import Callable

from ..core.service import Json
from .usage_counts import BOUNDS_MS, CHARACTERS_PER_TOKEN, DEFINITIONS, Counts, Key, savings

ESTIMATE = (
    "Tokens saved are an estimate: characters of results and tool definitions that models were spared, "
    f"less the searches and pages that they read instead, divided by {CHARACTERS_PER_TOKEN}."
)


def usage_report(rows: dict[Key, Counts], *, histograms: bool) -> Json:
    """Each list has the most called first."""

    def described(counts: Counts) -> Json:
        return counts.summary() | ({"histogram": counts.histogram} if histograms else {})

    calls = {key: counts for key, counts in rows.items() if key[3] != DEFINITIONS}
    hidden = sum(counts.characters_saved for key, counts in rows.items() if key not in calls)

    def grouped(names: Callable[[Key], dict[str, str]], rows: dict[Key, Counts] = calls) -> list[Json]:
        groups: dict[tuple[tuple[str, str], ...], Counts] = {}
        for key, counts in rows.items():
            groups.setdefault(tuple(names(key).items()), Counts()).merge(counts)
        ordered = sorted(groups.items(), key=lambda group: (-group[1].calls, group[0]))
        return [dict(group) | described(counts) for group, counts in ordered]

    return {
        "total": next(iter(grouped(lambda _: {}, rows)), None) or described(Counts()),
        "definitions": savings(hidden),
        "servers": grouped(lambda key: {"server": key[1]}),
        "tools": grouped(lambda key: {"server": key[1], "tool": key[2]}),
        "ways": grouped(lambda key: {"way": key[3]}),
        "estimate": ESTIMATE,
        **({"histogram_bounds_ms": list(BOUNDS_MS)} if histograms else {}),
    }
