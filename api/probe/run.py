"""From what the user asked for to the masked JSON report."""

import asyncio
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from ...cli.views.terminal import note
from ...compiler.commands.declared import Declared, declared_servers
from ...compiler.report.masking import hidden_fragments
from ...compiler.workspace.host import Options, cache_folder, find_manifest, state_folder, this_machine
from ...gateway.bundle import Bundle, ServerSpec, as_template
from ...gateway.core.service import Json
from ...gateway.probe.report import describe
from ...gateway.probe.settings import CannotProbe, Settings, Thresholds
from ...gateway.probe.stages import gather_evidence
from ...schema.diagnostics import Refusal, error
from ...schema.manifest.probe import Probe
from ...schema.secrets import mask_value

REPORT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Request:
    names: list[str]
    """Servers of the manifest, or URLs."""
    command: list[str]
    every: bool
    tools: list[str]
    arguments: Json | None
    allow_mutating: bool
    consents: bool
    seed: int


def run_probes(request: Request, options: Options) -> Json:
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
    servers = [_probe(spec, bundle, cache_folder(machine), settings) for spec in _specs(request, declared)]
    verdicts = {each["verdict"] for each in servers}
    return {
        "version": REPORT_VERSION,
        "verdict": next(each for each in ("fail", "inconclusive", "pass") if each in verdicts),
        "seed": request.seed,
        "thresholds": asdict(settings.thresholds),
        "servers": servers,
    }


def _probe(spec: ServerSpec, bundle: Bundle, cache: Path, settings: Settings) -> Json:
    note((f"Probing {spec.name} ...", "dim"))
    try:
        evidence = asyncio.run(gather_evidence(spec, bundle, cache, settings))
    except CannotProbe as problem:
        raise Refusal(error(problem.code, f"{problem.message}, so no tool was called", problem.remedy)) from None
    return mask_value(describe(spec.name, evidence, settings.thresholds))


def _check_usage(request: Request) -> None:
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


def _specs(request: Request, declared: Declared | None) -> list[ServerSpec]:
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
