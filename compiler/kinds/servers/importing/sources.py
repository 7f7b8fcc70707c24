"""The agents' files that an import reads."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from .....schema.diagnostics import Location, Refusal, error, refuse_on_errors
from .....schema.frozen import frozen
from .....schema.loading.loader import ManifestSource
from .....schema.stored.ownership import OwnedEntry
from .....schema.values import ABSENT, KeyPath, Value, dotted, is_map, lookup
from .....targets.agents import AGENTS
from .....targets.servers.server import Scope
from .....targets.spec.agent import Agent
from ....engine.observe import Snapshot, snapshot
from ....engine.sites import Sites
from ....importing.draft import bare
from ....importing.findings import Findings
from ....workspace.host import real
from ....workspace.workspace import Workspace
from ..claims import Target
from ..resolve import resolve


@frozen
class AgentFile:
    agent: Agent
    shown: str
    snapshot: Snapshot
    managed: Mapping[KeyPath, OwnedEntry] = field(default_factory=dict[KeyPath, OwnedEntry])
    """Entries that this manifest owns."""
    holders: Mapping[KeyPath, str] = field(default_factory=dict[KeyPath, str])
    """For an entry that another manifest owns, its name."""
    is_live: bool = True
    """False for a file that the agent does not read, in which nothing can be adopted."""
    servers: dict[str, Value] | None = None
    """Where they are not under the agent's usual key."""
    tool: str | None = None
    """A tool that is no agent, whose servers are read in this agent's dialect and are meant for every agent."""

    @property
    def owner(self) -> str:
        return self.tool or self.agent.id

    @property
    def entries(self) -> dict[str, Value]:
        if self.servers is not None:
            return self.servers
        return servers if is_map(servers := lookup(self.snapshot.document.value, self.agent.key)) else {}


def read_agents(
    source: ManifestSource, workspace: Workspace, agents: Sequence[str], file: Path | None, findings: Findings
) -> list[AgentFile]:
    desired = resolve(bare(source, agents), workspace.machine, None)
    refuse_on_errors(desired.diagnostics)
    if file is not None and real(file) != real(desired.targets[0].path):
        target = desired.targets[0]
        return [AgentFile(target.agent, str(file), snapshot(real(file), target.format), is_live=False)]
    found: dict[tuple[Path, KeyPath], AgentFile] = {}
    # Of agents that share a file, one is enough, and one that the manifest lists is best.
    for target in sorted(desired.targets, key=lambda each: each.agent.id not in source.manifest.agents):
        try:
            read = _read(workspace, target)
            found.setdefault((read.snapshot.path, read.agent.key), read)
        except Refusal as refusal:
            if len(agents) == 1:
                raise
            findings.diagnostics += [
                replace(each, severity="warning", message=f"{target.agent.id} is skipped: {each.message}")
                for each in refusal.diagnostics
            ]
    return list(found.values())


def _read(workspace: Workspace, target: Target) -> AgentFile:
    sites = Sites(workspace, [target])
    if (site := sites.by_path.get(real(target.path))) is None:
        raise Refusal(*sites.problems)
    before, key = snapshot(site.path, site.format), target.agent.key
    if (servers := lookup(before.document.value, key)) not in (ABSENT, None) and not is_map(servers):
        raise Refusal(error("bad-config", f"`{dotted(key)}` is not a map", "Make it a map.", before.locate(key)))
    managed = {path: entry for path, entry in site.owned.items() if entry.value is not None}
    holders = {path: holder for path, (holder, _) in site.held.items()}
    return AgentFile(target.agent, workspace.places.name(target.path), before, managed, holders)


def agent_by_shape(file: Path, scope: Scope) -> str:
    """Several agents use `mcpServers`, so the file's own name and folder decide between those that fit."""
    fitting: list[Agent] = []
    for agent in AGENTS.values():
        try:
            servers = lookup(snapshot(real(file), agent.format).document.value, agent.key)
        except Refusal:
            continue
        if is_map(servers) and servers and (scope == "user" or agent.project_files):
            fitting.append(agent)
    if not fitting:
        remedy = "Name its agent with --from, which also shows where a broken file goes wrong."
        raise Refusal(error("unknown-shape", "this is no agent's list of servers", remedy, Location(str(file))))
    named = (agent for agent in fitting if any(file.absolute().match(name) for name in agent.project_files))
    return next(named, fitting[0]).id
