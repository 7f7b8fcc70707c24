"""Servers outside the files that agentform manages. Each is named, and `--only` takes it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .....schema.diagnostics import Refusal
from .....schema.secrets import mask_text
from .....schema.stored.ownership import Format
from .....targets.agents import AGENTS
from .....targets.formats.dsh.values import lazy_servers
from .....targets.spec.agent import McpAgent, with_mcp
from ....engine.observe import Snapshot, snapshot
from ....importing.findings import LeftAlone
from ....importing.search import Search
from ....workspace.host import Places, real
from ....workspace.workspace import Workspace
from .agent_files import MCPTOON, AgentFile, map_at, mcptoon_file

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
        for folder in map_at(read, (key,)):
            if self.project is None or real(Path(folder)) == self.project:
                servers = map_at(read, (key, folder, *agent.mcp.key))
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
                yield mcptoon_file(path, self.search.workspace.places.name(path)), reason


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
                    servers = map_at(snapshot(real(here / name), mcp.format), mcp.key)
                    found += [LeftAlone("server", mask_text(each), name, reason, command) for each in servers]
    return found
