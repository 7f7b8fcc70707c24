"""The agents' files that an import reads."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from .....schema.diagnostics import Refusal, error, refuse_on_errors
from .....schema.frozen import frozen
from .....schema.loading.loader import ManifestSource
from .....schema.manifest.model import Server
from .....schema.stored.ownership import OwnedEntry
from .....schema.values import ABSENT, KeyPath, Value, dotted, is_list, is_map, lookup
from .....targets.agents import REFERENCE_AGENT
from .....targets.spec.agent import McpAgent
from ....engine.observe import Snapshot, snapshot
from ....engine.sites import Sites
from ....importing.search import Search, is_mcptoon_file, with_sections
from ....workspace.host import real
from ....workspace.workspace import Workspace
from ..claims import Target
from ..resolve import resolve

MCPTOON = "mcptoon"


@frozen
class AgentFile:
    agent: McpAgent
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
        return map_at(self.snapshot, self.agent.mcp.key) if self.servers is None else self.servers

    @property
    def where(self) -> str:
        return f"{self.owner} ({self.shown})"


def map_at(read: Snapshot, path: KeyPath) -> dict[str, Value]:
    return found if is_map(found := lookup(read.document.value, path)) else {}


def only_servers(search: Search, agents: Sequence[str], servers: Mapping[str, Server]) -> ManifestSource:
    """For these agents, without all that would move a server behind the runtime or add to the agents' files."""
    nothing = dict.fromkeys(("gateway", "guards", "breakers", "instructions"))
    return replace(with_sections(search.source_for(agents), servers=servers, policies=[], **nothing), diagnostics=())


def read_agents(search: Search) -> list[AgentFile]:
    """An agent whose file cannot be read, or is another's too, is skipped."""
    source, workspace, agents, file = search.source, search.workspace, search.agents, search.request.file
    if file is not None and is_mcptoon_file(file):
        return [mcptoon_file(file, str(file))]
    desired = resolve(only_servers(search, agents, {}), workspace.machine, None)
    refuse_on_errors(desired.diagnostics)
    if file is not None and desired.targets and real(file) != real((target := desired.targets[0]).path):
        return [AgentFile(target.agent, str(file), snapshot(real(file), target.format), is_live=False)]
    found: dict[tuple[Path, KeyPath], AgentFile] = {}
    # Of agents that share a file, one is enough, and one that the manifest lists is best.
    for target in sorted(desired.targets, key=lambda each: each.agent.id not in source.manifest.agents):
        try:
            read = _read(workspace, target)
            found.setdefault((read.snapshot.path, read.agent.mcp.key), read)
        except Refusal as refusal:
            if len(agents) == 1:
                raise
            search.findings.diagnostics += [
                replace(each, severity="warning", message=f"{target.agent.id} is skipped: {each.message}")
                for each in refusal.diagnostics
            ]
    if desired.targets and not found:
        unread = error("no-agent", "no agent's file could be read", "Mend one of them.")
        raise Refusal(*search.findings.diagnostics, unread)
    search.skip({each.agent.id for each in desired.targets} - {each.agent.id for each in found.values()})
    return list(found.values())


def _read(workspace: Workspace, target: Target) -> AgentFile:
    sites = Sites(workspace, [target])
    if (site := sites.by_path.get(real(target.path))) is None:
        raise Refusal(*sites.problems)
    before, key = snapshot(site.path, site.format), target.agent.mcp.key
    if (servers := lookup(before.document.value, key)) not in (ABSENT, None) and not is_map(servers):
        raise Refusal(error("bad-config", f"`{dotted(key)}` is not a map", "Make it a map.", before.locate(key)))
    managed = {path: entry for path, entry in site.owned.items() if entry.value is not None}
    holders = {path: holder for path, (holder, _) in site.held.items()}
    return AgentFile(target.agent, workspace.places.name(target.path), before, managed, holders)


def mcptoon_file(path: Path, shown: str) -> AgentFile:
    read = snapshot(real(path), "toml" if path.suffix == ".toml" else "json")
    servers = {name: _in_usual_words(entry) for name, entry in map_at(read, ("servers",)).items()}
    return AgentFile(REFERENCE_AGENT, shown, read, is_live=False, servers=servers, tool=MCPTOON)


def _in_usual_words(entry: Value) -> Value:
    if not is_map(entry):
        return entry
    entry = {"type" if key == "transport" else key: value for key, value in entry.items()}
    if is_list(line := entry.get("command")) and line and is_list(args := entry.get("args", [])):
        entry |= {"command": line[0], "args": [*line[1:], *args]}
    return {"type": "http" if "url" in entry else "stdio"} | entry
