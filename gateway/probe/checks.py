"""Judging the evidence. Pure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from .evidence import Observations
from .settings import Thresholds
from .subject import Attempt

Status = Literal["pass", "fail", "inconclusive", "skipped"]
Verdict = Literal["pass", "fail", "inconclusive"]
Example = tuple[str, Attempt]
"""What was tried, and what came of it."""

WEIGHTS = {
    "start": 0,
    "latency": 15,
    "errors": 20,
    "hidden-errors": 10,
    "crashes": 15,
    "schemas": 15,
    "concurrency": 10,
    "recovery": 15,
}


@dataclass(frozen=True)
class ProbeCheck:
    name: str
    status: Status
    summary: str
    credit: float = 0
    """The share of its weight that it earns."""
    examples: list[Example] = field(default_factory=list[Example])


def judge(seen: Observations, limits: Thresholds) -> list[ProbeCheck]:
    if seen.start_problem:
        return [ProbeCheck("start", "fail", seen.start_problem)]
    return [
        ProbeCheck("start", "pass", f"answered in {duration(seen.about['start_ms'])}"),
        _latency(seen, limits),
        _error_rate("errors", seen.timed, limits, limits.calls),
        _none_of("hidden-errors", seen, limits),
        _none_of("crashes", seen, limits),
        _schemas(seen),
        _concurrency(seen, limits),
        _recovery(seen),
    ]


def conclude(checks: list[ProbeCheck], limits: Thresholds) -> tuple[int | None, Verdict]:
    """What could not be judged neither earns nor costs points, but it rules out a pass."""
    statuses = {each.status for each in checks}
    if "inconclusive" in statuses and "fail" not in statuses:
        return None, "inconclusive"
    judged = [each for each in checks if each.status in ("pass", "fail")]
    possible = sum(WEIGHTS[each.name] for each in judged)
    # Rounded down, so that 100 means flawless.
    score = math.floor(100 * sum(WEIGHTS[each.name] * each.credit for each in judged) / (possible or 1) + 1e-9)
    return score, "fail" if "fail" in statuses or score < limits.pass_score else "pass"


def percentile(values: Sequence[float], rank: int) -> float:
    """By nearest rank, so it is always a value that was measured."""
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def timings(outcomes: list[Attempt]) -> list[Attempt]:
    """A quick error is no quick answer. A timeout took at least as long as it shows."""
    return [each for each in outcomes if each.kind in ("ok", "timeout")]


def duration(milliseconds: float) -> str:
    if milliseconds < 10:
        return f"{milliseconds:.2f} ms"
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.2f} s"


def _too_few(name: str, number: int, limits: Thresholds) -> ProbeCheck:
    return ProbeCheck(name, "inconclusive", f"too few samples: {number} of the {limits.min_samples} needed")


def _latency(seen: Observations, limits: Thresholds) -> ProbeCheck:
    samples = timings(seen.timed)
    slow = sorted((each for each in samples if each.seconds > limits.p95), key=lambda each: -each.seconds)
    # A short run is enough if the calls that are missing could not have saved it.
    if len(samples) < limits.min_samples and len(slow) * 20 <= max(limits.calls, limits.min_samples):
        return _too_few("latency", len(samples), limits)
    p50, p95, p99 = (percentile([each.seconds * 1000 for each in samples], rank) for rank in (50, 95, 99))
    limit = limits.p95 * 1000
    summary = f"p50 {duration(p50)}, p95 {duration(p95)}, p99 {duration(p99)}; p95 may be {duration(limit)}"
    if p95 <= limit:
        return ProbeCheck("latency", "pass", summary, 1)
    return ProbeCheck(
        "latency", "fail", summary, limit / p95, [(f"took {duration(e.seconds * 1000)}", e) for e in slow]
    )


def _error_rate(name: str, outcomes: list[Attempt], limits: Thresholds, planned: int) -> ProbeCheck:
    # A rate limit is a sound answer to the traffic that we made.
    samples = [each for each in outcomes if each.kind != "throttled"]
    failed = [each for each in samples if each.kind != "ok"]
    is_short = len(samples) < limits.min_samples
    if is_short and len(failed) * 100 <= limits.error_percent * max(planned, limits.min_samples):
        return _too_few(name, len(samples), limits)
    share = len(failed) / len(samples)
    summary = f"{len(failed)} of {len(samples)} calls failed ({share:.0%}); {limits.error_percent}% may"
    status = "fail" if len(failed) * 100 > limits.error_percent * len(samples) else "pass"
    return ProbeCheck(name, status, summary, 1 - share, [("valid arguments", each) for each in failed])


def _none_of(name: Literal["hidden-errors", "crashes"], seen: Observations, limits: Thresholds) -> ProbeCheck:
    kind, what = ("crash", "lost the server") if name == "crashes" else ("hidden error", "gave an error as a success")
    tried = {id(outcome): f"{case.kind} `{case.parameter}`" for _, case, outcome in seen.cases}
    calls = seen.undisturbed
    found = [(tried.get(id(each), "valid arguments"), each) for each in calls if each.kind == kind]
    if not found and len(calls) < limits.min_samples:
        return _too_few(name, len(calls), limits)
    return ProbeCheck(name, "fail" if found else "pass", f"{len(found)} of {len(calls)} calls {what}", not found, found)


def _schemas(seen: Observations) -> ProbeCheck:
    wrong: list[Example] = []
    refused = 0
    for target, case, outcome in seen.cases:
        if outcome.kind in ("crash", "timeout") or (case.forbidden and outcome.kind == "ok"):
            # A tool that hangs or dies on good arguments too says nothing about its schema.
            if target.works or target.set_aside:
                wrong.append((f"{case.kind} `{case.parameter}`", outcome))
        # Nor does a refusal by a tool that refuses everything.
        elif case.forbidden and target.works and outcome.kind != "throttled":
            refused += 1
    total = refused + len(wrong)
    summary = f"refused {refused} of {total} bad sets of arguments"
    if wrong:
        return ProbeCheck("schemas", "fail", summary, refused / total, wrong)
    if "cases" not in seen.finished:
        return ProbeCheck("schemas", "inconclusive", "not finished")
    if not total:
        return ProbeCheck("schemas", "skipped", "no working tool has a schema that forbids anything")
    return ProbeCheck("schemas", "pass", summary, 1)


def _concurrency(seen: Observations, limits: Thresholds) -> ProbeCheck:
    if limits.concurrency == 1:
        return ProbeCheck("concurrency", "skipped", "`probe.concurrency` is 1")
    outcomes = [each for level in seen.levels if level.width > 1 for each in level.outcomes]
    check = _error_rate("concurrency", outcomes, limits, 0)
    if check.status == "inconclusive" and any(each.kind == "throttled" for each in seen.under_load):
        return ProbeCheck("concurrency", "skipped", "the server limits the rate of calls")
    if check.status != "fail" and "load" not in seen.finished:
        return ProbeCheck("concurrency", "inconclusive", "not finished")
    if check.status == "inconclusive":
        return check
    width = saturation(seen)
    shape = f"saturates at {width} in flight" if width else f"not saturated at {seen.levels[-1].width} in flight"
    examples = [("calls in flight together", outcome) for _, outcome in check.examples]
    return ProbeCheck("concurrency", check.status, f"{shape}; {check.summary}", check.credit, examples)


def saturation(seen: Observations) -> int | None:
    """The narrowest level that has 80% of the best throughput, unless that is the widest. It earns no points."""
    rates = {level.width: sum(each.kind == "ok" for each in level.outcomes) / level.seconds for level in seen.levels}
    width = next((width for width, rate in rates.items() if rate >= 0.8 * max(rates.values())), None)
    return None if width == max(rates, default=None) else width


def _recovery(seen: Observations) -> ProbeCheck:
    failed = [(f"after a {each.fault}", each.last) for each in seen.recoveries if each.recovered is False]
    if not failed and "faults" not in seen.finished:
        return ProbeCheck("recovery", "inconclusive", "not finished")
    total = sum(each.recovered is not None for each in seen.recoveries)
    if not failed and total < len(seen.recoveries):
        return ProbeCheck("recovery", "inconclusive", "the server's rate limit refused the calls after a fault")
    summary = f"recovered from {total - len(failed)} of {total} injected faults"
    return ProbeCheck("recovery", "fail" if failed else "pass", summary, 1 - len(failed) / total, failed)
