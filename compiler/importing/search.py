"""One import: the manifest that it starts or extends, and the agents whose files it reads."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, warning
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource, load_manifest
from ...schema.manifest.agent_options import AgentOptions
from ...schema.manifest.model import PROMPT_KINDS
from ...schema.values import KeyPath, is_map, lookup
from ...targets.agents import AGENTS
from ...targets.declared import agents_of
from ...targets.formats.document import Document
from ...targets.servers.server import Scope
from ...targets.spec.agent import Agent, McpAgent, with_mcp
from ...targets.spec.machine import Machine
from ...targets.templates import render
from ..editing.manifest_text import ManifestText
from ..engine.observe import snapshot
from ..workspace.host import MANIFEST_NAME, Options, find_manifest, real, this_machine
from ..workspace.machines import installed_agents
from ..workspace.workspace import choose_profile, open_draft
from .choices import Resource
from .findings import Definition, Findings


@frozen
class Request:
    file: Path | None
    agents: Sequence[str]
    scope: Scope | None
    kinds: Collection[str] | None = ()
    """Those to take besides the usual ones. None stands for all."""
    prefer: Sequence[str] = ()
    only: Sequence[str] = ()
    picks: Mapping[Resource, Definition] = field(default_factory=dict[Resource, Definition])
    gateway: bool = False
    """For a new manifest."""
    share: bool = False
    """Whether an agent's own hooks and rules are to hold for all."""


class Search:
    def __init__(self, options: Options, request: Request) -> None:
        self.request, self.findings = request, Findings()
        machine = this_machine(options.home)
        path = _manifest_place(options.manifest, machine, request.scope)
        existing = _existing(path, request.scope)
        self.is_new = existing is None
        if request.gateway and existing and existing.manifest.gateway is None:
            remedy = "Leave --gateway out, and add `gateway: {}` to this one."
            raise Refusal(error("manifest-exists", "--gateway is for a new manifest", remedy, Location(str(path))))
        scope = existing.manifest.scope if existing else request.scope or "user"
        self.agents = _agents(request, machine, existing, path, scope, search_path=options.home is None)
        self.owners = set(self.agents)
        """What `--prefer` can name: the agents, and other tools whose files were read."""
        self.claimed: set[tuple[Path, KeyPath]] = set()
        """Keys of real files that a kind has taken, and that `settings` therefore leaves."""
        self.text = ManifestText.read(path) if existing else new_manifest(path, scope, self.agents, request.gateway)
        self.source = existing or self.text.load()
        self.workspace = open_draft(self.source, machine)
        self.profile = choose_profile(self.source, options.profile, self.workspace.record.profile)

    def skip(self, agents: Collection[str]) -> None:
        """No kind is to read these agents, and a new manifest does not list them."""
        self.agents = [agent for agent in self.agents if agent not in agents]
        if self.is_new and agents:
            self.text = new_manifest(self.source.path, self.source.manifest.scope, self.agents, self.request.gateway)
            self.source = self.text.load()

    @property
    def readers(self) -> list[Agent]:
        """The agents whose own files are searched, the manifest's first. None, if a file was named instead."""
        agents = agents_of(self.source_for(self.agents)).values() if self.request.file is None else ()
        return sorted(agents, key=lambda agent: agent.id not in self.source.manifest.agents)

    def source_for(self, agents: Sequence[str]) -> ManifestSource:
        """The manifest, were these its agents."""
        options = {each: self.source.manifest.agents.get(each) or AgentOptions.model_validate({}) for each in agents}
        return with_sections(self.source, agents=options)

    def warnings_for(self, newcomers: Sequence[str]) -> list[Diagnostic]:
        """Of the sections that cannot be kept from agents which join the manifest."""
        sections = [key for key in ("instructions", "plugins", *PROMPT_KINDS) if getattr(self.source.manifest, key)]
        if not (newcomers and sections):
            return []
        message = (
            f"{', '.join(newcomers)} will also get what is for every agent in the manifest's {', '.join(sections)}"
        )
        return [warning("new-agent", message, "`agentform plan` shows what that adds.")]


def new_manifest(path: Path, scope: Scope, agents: Sequence[str], gateway: bool = False) -> ManifestText:
    name = " ".join(path.parent.name.split()) or "agentform"
    text = render("imported.yaml.j2", name=name, scope=scope, agents=agents, gateway=gateway)
    return ManifestText(path, b"", Document.parse(text.encode(), "yaml"))


def with_sections(source: ManifestSource, **sections: object) -> ManifestSource:
    return replace(source, manifest=source.manifest.model_copy(update=sections))


def is_mcptoon_file(path: Path) -> bool:
    return path.absolute().parent.name == ".mcptoon" or path.stem == ".mcptoon"


def _manifest_place(given: Path | None, machine: Machine, scope: Scope | None) -> Path:
    """A project's manifest lies at the project's top, so none is looked for elsewhere."""
    if given is not None:
        given = Path(os.path.expanduser(given))
        return real(given / MANIFEST_NAME if given.is_dir() or not (given.suffix or given.exists()) else given)
    if scope != "project":
        with suppress(Refusal):
            return find_manifest(None, machine)
    return real(Path.cwd() / MANIFEST_NAME)


def _existing(path: Path, scope: Scope | None) -> ManifestSource | None:
    if not os.path.lexists(path):
        return None
    source = load_manifest(path)
    refuse_on_errors(source.diagnostics)
    if scope not in (None, source.manifest.scope):
        message = f"this manifest has `scope: {source.manifest.scope}`"
        raise Refusal(error("wrong-scope", message, "Name another manifest with -f.", source.locate("scope")))
    return source


def _agents(
    request: Request, machine: Machine, existing: ManifestSource | None, path: Path, scope: Scope, *, search_path: bool
) -> list[str]:
    if request.file is not None and not request.file.is_file():
        raise Refusal(error("unreadable", "this is not a file", "Correct the path.", Location(str(request.file))))
    if request.file is not None and not is_mcptoon_file(request.file):
        if len(request.agents) > 1:
            raise Refusal(error("usage", "a file belongs to one agent", "Give --from once."))
        return list(request.agents) or [_agent_by_shape(request.file, scope)]
    if request.agents:
        return list(dict.fromkeys(request.agents))
    detected = installed_agents(machine, path.parent if scope == "project" else None, search_path=search_path)
    if not (agents := list(dict.fromkeys([*(existing.manifest.agents if existing else ()), *detected]))):
        remedy = "Name one with --from, or name a file."
        if scope == "user" and (here := installed_agents(machine, Path.cwd(), search_path=False)):
            remedy = f"This folder has project files of {', '.join(here)}: run `agentform import --scope project`."
        raise Refusal(error("no-agent", "no installed agent was found", remedy))
    return agents


def _agent_by_shape(file: Path, scope: Scope) -> str:
    """Several agents use `mcpServers`, so the file's own name and folder decide between those that fit."""
    fitting: list[McpAgent] = []
    for agent in with_mcp(AGENTS.values()):
        try:
            servers = lookup(snapshot(real(file), agent.mcp.format).document.value, agent.mcp.key)
        except Refusal:
            continue
        if is_map(servers) and servers and (scope == "user" or agent.mcp.project_files):
            fitting.append(agent)
    if not fitting:
        remedy = "Name its agent with --from, which also shows where a broken file goes wrong."
        raise Refusal(error("unknown-shape", "this is no agent's list of servers", remedy, Location(str(file))))
    named = (agent for agent in fitting if any(file.absolute().match(name) for name in agent.mcp.project_files))
    return next(named, fitting[0]).id
