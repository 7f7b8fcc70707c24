"""A probe's report beside an earlier one."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ...gateway.core.service import Json
from ...schema.diagnostics import Location, Refusal, error
from ...schema.files import read_file
from ...schema.stored.format import MAX_STORED_BYTES


class _Check(BaseModel):
    name: str
    status: str


class _Tool(BaseModel):
    name: str
    arguments: Json


class _Figures(BaseModel):
    p95_ms: float | None


class _Server(BaseModel):
    server: str
    verdict: str
    score: int | None
    checks: list[_Check]
    tools: list[_Tool]
    timed: _Figures


class Earlier(BaseModel):
    """The part of a report that is compared."""

    version: Literal[1]
    seed: int
    thresholds: Json
    servers: list[_Server]


def read_earlier(path: Path) -> Earlier:
    try:
        return Earlier.model_validate_json(read_file(path, MAX_STORED_BYTES, absent=()) or b"")
    except ValidationError:
        remedy = "Write one with `agentform probe ... --output FILE.json`."
        raise Refusal(error("bad-report", "this is not a probe's JSON report", remedy, Location(str(path)))) from None


def compared(report: Json, earlier: Earlier) -> Json:
    """Each server gains `earlier`, which is null if that report does not have it."""
    by_name = {each.server: each for each in earlier.servers}
    # A command or a URL may well have changed between two probes of one server.
    only = earlier.servers[0] if len(earlier.servers) == len(report["servers"]) == 1 else None
    servers: list[Json] = []
    for now in report["servers"]:
        then = by_name.get(now["server"], only)
        servers.append(now | {"earlier": _changes(now, then, report, earlier) if then else None})
    return report | {"servers": servers}


def _changes(now: Json, then: _Server, report: Json, earlier: Earlier) -> Json:
    statuses = {each.name: each.status for each in then.checks}
    conditions = {
        "server": (now["server"], then.server),
        "seed": (report["seed"], earlier.seed),
        "thresholds": (report["thresholds"], earlier.thresholds),
        "tools or arguments": (
            {each["name"]: each["arguments"] for each in now["tools"]},
            {each.name: each.arguments for each in then.tools},
        ),
    }
    return {
        "verdict": then.verdict,
        "score": then.score,
        "p95_ms": then.timed.p95_ms,
        "changed_checks": [
            {"name": each["name"], "was": was, "now": each["status"]}
            for each in now["checks"]
            if (was := statuses.get(each["name"], "not run")) != each["status"]
        ],
        "differs_in": [name for name, (ours, theirs) in conditions.items() if ours != theirs],
    }
