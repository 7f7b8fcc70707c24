"""One server's part of the JSON report, from which every view is built."""

from ..core.masking import Masker, masked
from ..core.service import Json
from .checks import WEIGHTS, ProbeCheck, conclude, judge, percentile, saturation, timings
from .evidence import Observations
from .settings import Thresholds
from .subject import Attempt
from .values import LONG

_MOST_EXAMPLES = 8


def describe(server: str, seen: Observations, limits: Thresholds) -> Json:
    checks = judge(seen, limits)
    score, verdict = conclude(checks, limits)
    return {
        "server": server,
        "verdict": verdict,
        "score": score,
        "about": seen.about,
        "calls": seen.calls_made,
        "cut_short": seen.cut_short,
        "checks": [_check(each, seen.mask) for each in checks],
        "tools": [
            {
                "name": target.name,
                "arguments": masked(target.arguments, seen.mask),
                "set_aside": target.set_aside,
                **_figures([each for each in seen.timed if each.tool == target.name]),
            }
            for target in seen.targets
        ],
        "left_alone": [{"name": name, "reason": reason} for name, reason in seen.left_alone.items()],
        "timed": _figures(seen.timed),
        "cases": [
            {
                "tool": target.name,
                "kind": case.kind,
                "parameter": case.parameter,
                "forbidden": case.forbidden,
                "outcome": outcome.kind,
            }
            for target, case, outcome in seen.cases
        ],
        "saturates_at": saturation(seen),
        "load": [
            {
                "tool": level.outcomes[0].tool,
                "in_flight": level.width,
                "calls_per_second": round(len(level.outcomes) / level.seconds, 1),
                **_figures(level.outcomes),
            }
            for level in seen.levels
        ],
        "faults": [
            {"fault": each.fault, "tool": each.last.tool, "recovered": each.recovered, "ms": _ms(each.seconds)}
            for each in seen.recoveries
        ],
    }


def _check(check: ProbeCheck, mask: Masker) -> Json:
    examples: dict[tuple[str, str, str], Json] = {}
    for tried, outcome in check.examples:
        example = {
            "tool": outcome.tool,
            "arguments": masked(outcome.arguments, lambda text: mask(_abridged(text))),
            "tried": tried,
            "outcome": "accepted" if (check.name, outcome.kind) == ("schemas", "ok") else outcome.kind,
            "detail": outcome.detail,
        }
        examples.setdefault((outcome.tool, outcome.kind, "" if check.name == "latency" else tried), example)
    return {
        "name": check.name,
        "status": check.status,
        "summary": check.summary,
        "weight": WEIGHTS[check.name],
        "points": round(WEIGHTS[check.name] * check.credit, 1) if check.status in ("pass", "fail") else None,
        "examples": list(examples.values())[:_MOST_EXAMPLES],
    }


def _figures(outcomes: list[Attempt]) -> Json:
    seconds = [each.seconds for each in timings(outcomes)]
    return {
        "calls": len(outcomes),
        "failed": sum(each.kind not in ("ok", "throttled") for each in outcomes),
        **{f"p{rank}_ms": _ms(percentile(seconds, rank)) if seconds else None for rank in (50, 95, 99)},
    }


def _ms(seconds: float) -> float:
    return round(seconds * 1000, 3)


def _abridged(text: str) -> str:
    return f"<x, {LONG} times>" if text == "x" * LONG else text
