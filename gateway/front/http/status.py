"""What `/health` and `/metrics` say. A token learns only of its own agent's servers."""

from collections import Counter

from ...core.service import Json
from ...monitoring.usage_counts import BOUNDS_MS, Counts
from ...upstream.fleet import Fleet
from .sharing import Sharing


def health(fleet: Fleet, sharing: Sharing) -> Json:
    fleet.reload()
    states = _states(fleet, sharing)
    failed = sum(state == "failed" for state in states.values())
    # A lazy server starts in the course of ordinary work, which must not take a replica out of its balancer.
    awaited = [name for name, each in fleet.members.items() if each.spec.lifecycle in ("eager", "keep-alive")]
    if failed == len(states) and (failed or fleet.problem):
        status = "error"
    elif failed or fleet.problem or "down" in states.values():
        status = "degraded"
    else:
        status = "starting" if any(states[name] == "starting" for name in awaited) else "ok"
    return {"status": status, "servers": states, **({"problem": fleet.problem} if fleet.problem else {})}


def metrics(
    fleet: Fleet, sharing: Sharing, usage: dict[str, Counts], statuses: Counter[int], gauges: dict[str, int]
) -> str:
    lines: list[str] = []

    def family(name: str, kind: str, samples: dict[str, float]) -> None:
        lines.append(f"# TYPE agentform_{name} {kind}")
        lines.extend(f"agentform_{name}{labels} {value}" for labels, value in samples.items())

    family("http_requests_total", "counter", {f'{{status="{code}"}}': total for code, total in statuses.items()})
    for name, value in gauges.items():
        family(name, "gauge", {"": value})
    states = _states(fleet, sharing).items()
    family("server_state", "gauge", {f'{{{_label(name)},state="{state}"}}': 1 for name, state in states})
    for name in ("calls", "errors", "refused", "trips"):
        samples = {f"{{{_label(server)}}}": getattr(counts, name) for server, counts in usage.items()}
        family(f"tool_{name}_total", "counter", samples)
    durations: dict[str, float] = {}
    for server, counts in usage.items():
        total, label = 0, _label(server)
        for bound, calls in zip([*(each / 1000 for each in BOUNDS_MS), "+Inf"], counts.histogram, strict=True):
            durations[f'_bucket{{{label},le="{bound}"}}'] = total = total + calls
        durations |= {f"_sum{{{label}}}": counts.microseconds / 1e6, f"_count{{{label}}}": total}
    family("tool_seconds", "histogram", durations)
    return "\n".join(lines) + "\n"


def _states(fleet: Fleet, sharing: Sharing) -> dict[str, str]:
    """Another agent may be the one that started a server."""
    states: dict[str, str] = {}
    for name, member in fleet.members.items():
        status: Json = upstream.status() if (upstream := sharing.find(member.spec)) else {"state": "idle"}
        states[name] = "down" if status["state"] == "idle" and status.get("error") else status["state"]
    return states


def _label(server: str) -> str:
    return 'server="{}"'.format(server.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n"))
