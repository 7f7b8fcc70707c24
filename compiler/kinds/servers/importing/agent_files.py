"""The files of servers that an import reads: those that agentform manages, and others, which `--only` takes from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path

from .....schema.diagnostics import Refusal, error, refuse_on_errors
from .....schema.frozen import frozen
from .....schema.loading.loader import ManifestSource
from .....schema.manifest.model import Server
from .....schema.secrets import mask_text
from .....schema.stored.ownership import Format, OwnedEntry
from .....schema.values import ABSENT, KeyPath, Value, dotted, is_list, is_map, lookup
from .....targets.agents import AGENTS, REFERENCE_AGENT
from .....targets.formats.dsh.values import lazy_servers
from .....targets.spec.agent import McpAgent, with_mcp
from ....engine.observe import Snapshot, snapshot
from ....engine.sites import Sites
from ....importing.findings import LeftAlone
from ....importing.search import Search, is_mcptoon_file, with_sections
from ....workspace.host import Places, real
from ....workspace.workspace import Workspace
from ..entries import Target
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
        return _map_at(self.snapshot, self.agent.mcp.key) if self.servers is None else self.servers

    @property
    def where(self) -> str:
        return f"{self.owner} ({self.shown})"


def _map_at(read: Snapshot, path: KeyPath) -> dict[str, Value]:
    return found if is_map(found := lookup(read.document.value, path)) else {}


def only_servers(search: Search, agents: Sequence[str], servers: Mapping[str, Server]) -> ManifestSource:
    """For these agents, without all that would move a server behind the runtime or add to the agents' files."""
    nothing = dict.fromkeys(("gateway", "guards", "breakers", "instructions"))
    return replace(with_sections(search.source_for(agents), servers=servers, policies=[], **nothing), diagnostics=())


def read_agents(search: Search) -> list[AgentFile]:
    """An agent whose file cannot be read, or is another's too, is skipped."""
    source, workspace, agents, file = search.source, search.workspace, search.agents, search.request.file
    if file is not None and is_mcptoon_file(file):
        return [_mcptoon_file(file, str(file))]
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
        unread = error("no-agent", "no agent's file could be read", "Correct one of them.")
        raise Refusal(*search.findings.diagnostics, unread)
    search.skip({each.agent.id for each in desired.targets} - {each.agent.id for each in found.values()})
    return list(found.values())


def _read(workspace: Workspace, target: Target) -> AgentFile:
    sites = Sites(workspace, [target.doc])
    if (site := sites.by_path.get(real(target.path))) is None:
        raise Refusal(*sites.problems)
    before, key = snapshot(site.path, site.format), target.agent.mcp.key
    if (servers := lookup(before.document.value, key)) not in (ABSENT, None) and not is_map(servers):
        raise Refusal(error("bad-config", f"`{dotted(key)}` is not a map", "Make it a map.", before.locate(key)))
    managed = {path: entry for path, entry in site.owned.items() if entry.value is not None}
    holders = {path: holder for path, (holder, _) in site.held.items()}
    return AgentFile(target.agent, workspace.places.name(target.path), before, managed, holders)


def _mcptoon_file(path: Path, shown: str) -> AgentFile:
    read = snapshot(real(path), "toml" if path.suffix == ".toml" else "json")
    servers = {name: _in_usual_words(entry) for name, entry in _map_at(read, ("servers",)).items()}
    return AgentFile(REFERENCE_AGENT, shown, read, is_live=False, servers=servers, tool=MCPTOON)


def _in_usual_words(entry: Value) -> Value:
    if not is_map(entry):
        return entry
    entry = {"type" if key == "transport" else key: value for key, value in entry.items()}
    if is_list(line := entry.get("command")) and line and is_list(args := entry.get("args", [])):
        entry |= {"command": line[0], "args": [*line[1:], *args]}
    return {"type": "http" if "url" in entry else "stdio"} | entry


Stray = tuple[AgentFile, str]
"""With the reason why it is not taken unasked."""


class Elsewhere:
    def __init__(self, search: Search, files: Sequence[AgentFile]) -> None:
        self.search, self.machine, self.project = search, search.workspace.machine, search.workspace.places.project
        self.home, self.known = Places(self.machine.home), {file.snapshot.path for file in files}

    def strays(self) -> list[Stray]:
        finders = (self._above_projects, self._per_folder, self._lazy)
        found = [stray for agent in with_mcp(AGENTS.values()) for find in finders for stray in find(agent)]
        return [(file, reason) for file, reason in (*found, *self._mcptoon()) if file.entries]

    def _read(self, owner: str, path: Path, format: Format, *, is_usual: bool = False) -> Snapshot | None:
        """What is wrong with an agent's usual file has been said already."""
        if owner not in (self.search.request.agents or [owner]) or not path.is_file():
            return None
        try:
            return snapshot(real(path), format)
        except Refusal as refusal:
            if not is_usual:
                self.search.findings.diagnostics += [replace(each, severity="warning") for each in refusal.diagnostics]
            return None

    def _above_projects(self, agent: McpAgent) -> Iterator[Stray]:
        for name in agent.mcp.project_files if agent.mcp.reads_parent_folders and self.project is None else ():
            path = self.machine.home / name
            if real(path) not in self.known and (read := self._read(agent.id, path, agent.mcp.format)):
                reason = f"{agent.title} reads this file as a project's, in folders under your home"
                yield AgentFile(agent, self.home.name(path), read, is_live=False), reason

    def _per_folder(self, agent: McpAgent) -> Iterator[Stray]:
        path, key = agent.mcp.user_files(self.machine)[0], agent.mcp.per_folder_key
        if key is None or (read := self._read(agent.id, path, agent.mcp.format, is_usual=True)) is None:
            return
        for folder in _map_at(read, (key,)):
            if self.project is None or real(Path(folder)) == self.project:
                servers = _map_at(read, (key, folder, *agent.mcp.key))
                shown = f"{self.home.name(path)}, for {mask_text(self.home.name(Path(folder)))}"
                reach = "every folder" if self.project is None else "everyone who has the project"
                reason = f"it is yours in one project only, and the manifest would give it to {reach}"
                yield AgentFile(agent, shown, read, is_live=False, servers=servers), reason

    def _lazy(self, agent: McpAgent) -> Iterator[Stray]:
        if agent.mcp.format != "dsh" or self.project is not None:
            return
        patch = agent.mcp.user_files(self.machine)[0]
        for path in (patch, *agent.mcp.profiles(patch.parent).values()):
            if read := self._read(agent.id, path, "dsh", is_usual=real(path) == real(patch)):
                servers = lazy_servers(read.document.text)
                reason = "dsh-mcp-lazy serves it; once it is imported, take it out of that row"
                yield AgentFile(agent, self.home.name(path), read, is_live=False, servers=servers), reason

    def _mcptoon(self) -> Iterator[Stray]:
        stem = self.machine.home / ".mcptoon/config" if self.project is None else self.project / ".mcptoon"
        for format in ("json", "toml"):
            if self._read(MCPTOON, path := stem.with_name(f"{stem.name}.{format}"), format):
                reason = "it is in mcptoon's own list, and the manifest would give it to every agent"
                yield _mcptoon_file(path, self.search.workspace.places.name(path)), reason


def project_files_here(workspace: Workspace) -> list[LeftAlone]:
    """For a user's import that is run in a project. A dotfiles repository that mirrors the home is none."""
    here, machine, found = Path.cwd(), workspace.machine, list[LeftAlone]()
    if workspace.in_project or real(here) == real(machine.home):
        return found
    is_taken = workspace.manifest_path.parent == real(here) and workspace.manifest_path.exists()
    command = f"agentform import --scope project{' -f project.agentform.yaml' * is_taken} --write"
    reason = "it belongs to this project, not to your home"
    for mcp in (agent.mcp for agent in with_mcp(AGENTS.values())):
        for name in (name for name in mcp.project_files if (here / name).is_file()):
            is_the_users = real(here / name) in map(real, (machine.home / name, *mcp.user_files(machine)))
            if not is_the_users and all(each.where != name for each in found):
                with suppress(Refusal):
                    servers = _map_at(snapshot(real(here / name), mcp.format), mcp.key)
                    found += [LeftAlone("server", mask_text(each), name, reason, command) for each in servers]
    return found
