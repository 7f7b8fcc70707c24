"""Probing servers: from what the user asked for to the masked JSON report, and that beside an earlier one."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from ..compiler.commands.declared import Declared, declared_servers
from ..compiler.report.masking import hidden_fragments
from ..compiler.workspace.host import Options, cache_folder, find_manifest, state_folder, this_machine
from ..gateway.bundle import Bundle, ServerSpec, as_template
from ..gateway.core.service import Json
from ..gateway.probe.checks import duration as duration
from ..gateway.probe.report import describe
from ..gateway.probe.settings import CannotProbe, Settings, Thresholds
from ..gateway.probe.stages import gather_evidence
from ..schema.diagnostics import Location, Refusal, error
from ..schema.files import read_file
from ..schema.manifest.probe import Probe
from ..schema.secrets import mask_value
from ..schema.stored.format import MAX_STORED_BYTES

REPORT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ProbeRequest:
    names: list[str]
    """Servers of the manifest, or URLs."""
    command: list[str]
    every: bool
    tools: list[str]
    arguments: Json | None
    allow_mutating: bool
    consents: bool
    seed: int


def run_probes(request: ProbeRequest, options: Options, on_start: Callable[[str], None]) -> Json:
    _check_usage(request)
    machine = this_machine(options.home)
    needs_manifest = request.every or not all(map(_is_url, request.names)) or options.profile is not None
    declared = declared_servers(options) if needs_manifest or _has_manifest(options) else None
    bundle = declared.bundle if declared else Bundle()
    bundle = replace(bundle, tokens=bundle.tokens or str(state_folder(machine) / "tokens"))
    section = (declared.source.manifest.probe if declared else None) or Probe.model_validate({})
    typed = [request.arguments, request.command, request.names]
    settings = Settings(
        thresholds=Thresholds(**section.model_dump()),
        seed=request.seed,
        tools=request.tools,
        arguments=request.arguments,
        allow_mutating=request.allow_mutating,
        consents=request.consents,
        secrets=list(hidden_fragments(typed, mask_value(typed))),
    )
    # One after another, or each would be timed under the others' load.
    servers = [_probe(spec, bundle, cache_folder(machine), settings, on_start) for spec in _specs(request, declared)]
    verdicts = {each["verdict"] for each in servers}
    return {
        "version": REPORT_VERSION,
        "verdict": next(each for each in ("fail", "inconclusive", "pass") if each in verdicts),
        "seed": request.seed,
        "thresholds": asdict(settings.thresholds),
        "servers": servers,
    }


def _probe(spec: ServerSpec, bundle: Bundle, cache: Path, settings: Settings, on_start: Callable[[str], None]) -> Json:
    on_start(spec.name)
    try:
        evidence = asyncio.run(gather_evidence(spec, bundle, cache, settings))
    except CannotProbe as problem:
        raise Refusal(error(problem.code, f"{problem.message}, so no tool was called", problem.remedy)) from None
    return mask_value(describe(spec.name, evidence, settings.thresholds))


def _check_usage(request: ProbeRequest) -> None:
    if bool(request.names) + bool(request.command) + request.every != 1:
        raise Refusal(error("usage", "say in one way what to probe", "Give a server's name, a URL, `-- CMD` or --all."))
    if request.tools and (request.every or len(request.names) > 1):
        raise Refusal(error("usage", "--tool is for one server", "Name one server."))
    if request.arguments is not None and len(request.tools) != 1:
        raise Refusal(error("usage", "--args is for one tool", "Give --tool NAME, once."))
    if request.allow_mutating and not request.tools:
        raise Refusal(error("usage", "--allow-mutating is only for tools that you name", "Add --tool NAME."))


def _has_manifest(options: Options) -> bool:
    with suppress(Refusal):
        return bool(find_manifest(options.manifest, this_machine(options.home)))
    return False


def _specs(request: ProbeRequest, declared: Declared | None) -> list[ServerSpec]:
    known = declared.bundle.servers if declared else []
    if request.command:
        program, *arguments = map(as_template, request.command)
        # The manifest's name for the same server brings its policies along.
        twin = next((each.name for each in known if [each.command, *each.args] == [program, *arguments]), None)
        return [ServerSpec(name=twin or Path(request.command[0]).stem or "server", command=program, args=arguments)]
    specs = list(known) if request.every else []
    for name in dict.fromkeys(request.names):
        specs += [_remote(name, known)] if _is_url(name) or not declared else declared.select([name])
    if not specs:
        raise Refusal(error("no-servers", "the manifest has no active server", "Add one, or give a URL or `-- CMD`."))
    return specs


def _remote(url: str, known: list[ServerSpec]) -> ServerSpec:
    if twin := next((each for each in known if each.url == as_template(url)), None):
        return twin
    try:
        parts = urlsplit(url)
    except ValueError:
        raise Refusal(error("usage", "the URL is not valid", "Write it like https://example.com/mcp.")) from None
    # Only the host names it, since the rest can hold a secret.
    name = parts.netloc.rpartition("@")[2] or "server"
    return ServerSpec(name=name, url=as_template(url), transport="sse" if parts.path.endswith("/sse") else "http")


def _is_url(word: str) -> bool:
    return re.match(r"(?i)https?://", word) is not None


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
