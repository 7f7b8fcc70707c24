"""Servers outside the files that agentform manages. Each is named, and `--only` takes it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .....schema.diagnostics import Diagnostic, Refusal
from .....schema.secrets import mask_text
from .....schema.stored.ownership import Format
from .....schema.values import KeyPath, Value, is_list, is_map, lookup
from .....targets.agents import AGENTS
from .....targets.formats.dsh.lazy import lazy_servers
from ....engine.observe import Snapshot, snapshot
from ....importing.findings import Findings, LeftAlone
from ....workspace.host import Places, real
from ....workspace.workspace import Workspace
from .sources import AgentFile

MCPTOON = "mcptoon"
_CLAUDE, _DSH = AGENTS["claude-code"], AGENTS["dsh"]


def is_mcptoon_file(path: Path) -> bool:
    return path.absolute().parent.name == ".mcptoon" or path.stem == ".mcptoon"


def mcptoon_file(path: Path, shown: str) -> AgentFile:
    read = snapshot(real(path), "toml" if path.suffix == ".toml" else "json")
    servers = {name: _as_claude_code(entry) for name, entry in _map(read, ("servers",)).items()}
    return AgentFile(_CLAUDE, shown, read, is_live=False, servers=servers, tool=MCPTOON)


def _as_claude_code(entry: Value) -> Value:
    if not is_map(entry):
        return entry
    entry = {"type" if key == "transport" else key: value for key, value in entry.items()}
    if is_list(line := entry.get("command")) and line and is_list(args := entry.get("args", [])):
        entry |= {"command": line[0], "args": [*line[1:], *args]}
    return {"type": "http" if "url" in entry else "stdio"} | entry


def _map(read: Snapshot, path: KeyPath) -> dict[str, Value]:
    return found if is_map(found := lookup(read.document.value, path)) else {}


class Elsewhere:
    """`agents` are those that were asked for by name; none stands for all."""

    def __init__(
        self, workspace: Workspace, files: Sequence[AgentFile], agents: Sequence[str], findings: Findings
    ) -> None:
        self.workspace, self.findings, self.agents = workspace, findings, agents
        self.machine, self.project, self.home = (
            workspace.machine,
            workspace.places.project,
            Places(workspace.machine.home),
        )
        self.known = {file.snapshot.path for file in files}
        self.unread: list[Diagnostic] = []

    def files(self) -> list[tuple[AgentFile, str]]:
        """Each with the reason why it is not taken unasked."""
        found = [*self._claude_code(), *self._dsh(), *self._mcptoon()]
        self.findings.diagnostics += [replace(each, severity="warning") for each in self.unread]
        return [(file, reason) for file, reason in found if file.entries]

    def _read(self, owner: str, path: Path, format: Format) -> Snapshot | None:
        if (self.agents and owner not in self.agents) or not path.is_file():
            return None
        try:
            return snapshot(real(path), format)
        except Refusal as refusal:
            if real(path) not in map(real, (*_CLAUDE.user_files(self.machine), *_DSH.user_files(self.machine))):
                self.unread += refusal.diagnostics
            return None

    def _claude_code(self) -> Iterator[tuple[AgentFile, str]]:
        in_home = self.machine.home / ".mcp.json"
        if (
            self.project is None
            and real(in_home) not in self.known
            and (read := self._read(_CLAUDE.id, in_home, "json"))
        ):
            reason = "Claude Code reads this file as a project's, in folders under your home"
            yield AgentFile(_CLAUDE, self.home.name(in_home), read, is_live=False), reason
        path = _CLAUDE.user_files(self.machine)[0]
        if (read := self._read(_CLAUDE.id, path, "json")) is None:
            return
        for folder in _map(read, ("projects",)):
            if self.project is None or real(Path(folder)) == self.project:
                servers = _map(read, ("projects", folder, "mcpServers"))
                shown = f"{self.home.name(path)}, for {mask_text(self.home.name(Path(folder)))}"
                reach = "every folder" if self.project is None else "everyone who has the project"
                reason = f"it is yours in one project only, and the manifest would give it to {reach}"
                yield AgentFile(_CLAUDE, shown, read, is_live=False, servers=servers), reason

    def _dsh(self) -> Iterator[tuple[AgentFile, str]]:
        patch = _DSH.user_files(self.machine)[0]
        for path in (patch, *sorted(patch.parent.glob(f"profiles/*/{patch.name}"))) if self.project is None else ():
            if read := self._read(_DSH.id, path, "dsh"):
                servers = lazy_servers(read.document.text)
                reason = "dsh-mcp-lazy serves it; once it is imported, take it out of that row"
                yield AgentFile(_DSH, self.home.name(path), read, is_live=False, servers=servers), reason

    def _mcptoon(self) -> Iterator[tuple[AgentFile, str]]:
        stem = self.machine.home / ".mcptoon/config" if self.project is None else self.project / ".mcptoon"
        for path in (stem.with_name(f"{stem.name}.json"), stem.with_name(f"{stem.name}.toml")):
            if self._read(MCPTOON, path, "toml" if path.suffix == ".toml" else "json"):
                reason = "it is in mcptoon's own list, and the manifest would give it to every agent"
                yield mcptoon_file(path, self.workspace.places.name(path)), reason


def project_files_here(workspace: Workspace) -> list[LeftAlone]:
    """For a user's import that is run in a project. A dotfiles repository that mirrors the home is none."""
    here, machine, found = Path.cwd(), workspace.machine, list[LeftAlone]()
    if workspace.in_project or real(here) == real(machine.home):
        return found
    for agent in AGENTS.values():
        for name in agent.project_files:
            path = here / name
            if (
                not path.is_file()
                or real(path) == real(machine.home / name)
                or any(each.where == name for each in found)
            ):
                continue
            if real(path) in map(real, agent.user_files(machine)):
                continue
            try:
                servers = _map(snapshot(real(path), agent.format), agent.key)
            except Refusal:
                continue
            is_taken = workspace.manifest_path.parent == real(here) and workspace.manifest_path.exists()
            command = f"agentform import --scope project{' -f project.agentform.yaml' * is_taken} --write"
            reason = "it belongs to this project, not to your home"
            found += [LeftAlone("server", mask_text(each), name, reason, command) for each in servers]
    return found
