"""What a plan means for agents and profiles that take servers from a file which is written for another."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from .....schema.diagnostics import Diagnostic, Location, Refusal, warning
from .....schema.values import KeyPath, is_map, lookup
from .....targets.agents import AGENTS
from .....targets.formats.document import Document
from .....targets.spec.agent import McpAgent, with_mcp
from ....engine.observe import snapshot
from ....engine.plan import FileChange
from ....workspace.host import real
from ....workspace.workspace import Workspace
from ..entries import Target
from ..routing import Routed


def other_readers(
    workspace: Workspace, targets: Sequence[Target], routed: Sequence[Routed], files: Sequence[FileChange]
) -> list[Diagnostic]:
    readers = _Readers(workspace, targets, routed)
    return [each for file in files for each in readers.remarks(file)]


class _Readers:
    def __init__(self, workspace: Workspace, targets: Sequence[Target], routed: Sequence[Routed]) -> None:
        self.machine, self.project = workspace.machine, workspace.places.project
        # An agent's first target has its servers; later ones have its rules.
        self.listed = {target.agent.id: target for target in reversed(targets)}
        self.agents = {each.id: each for each in (*with_mcp(AGENTS.values()), *(t.agent for t in self.listed.values()))}
        self.routed = routed

    def remarks(self, file: FileChange) -> Iterator[Diagnostic]:
        writers = [self.agents[name] for name in file.agents if name in self.agents]
        lost = {name for writer in writers for name in _lost(file, writer.mcp.key)}
        here = [agent for agent in writers if agent.id in self.listed and file.path in self._own_files(agent)]
        given = {name for agent in here for name in self._meant_for(agent)}
        for agent in self.agents.values() if lost or given else ():
            if agent in here:
                yield from self._unasked(file, agent, self._with_entries(a for a in here if a.mcp.key == agent.mcp.key))
            elif agent not in writers and (lost or agent.id in self.listed) and self._reads(agent, file.path):
                if lost and (agent.id in self.listed or self._is_installed(agent)):
                    yield from self._losing(file, agent.id, lost - self._has_anyway(agent, file.path), given)
                if agent.id in self.listed:
                    yield from self._twice(file, agent, given)
                    yield from self._unasked(file, agent, given)
        for agent in writers if lost else ():
            for name, own in _profiles(agent, [*self._own_files(agent, follow=False), file.path], file.path).items():
                yield from self._losing(file, f"{agent.id}'s profile `{name}`", lost - _names_in(own, agent), given)

    def _losing(self, file: FileChange, who: str, names: set[str], moved: set[str]) -> Iterator[Diagnostic]:
        if names:
            message = f"{who} also reads this file, and would lose {_listing(names)}"
            remedy = "Give it an entry in a file of its own, if it still needs one."
            if names & moved:
                remedy = "It finds the gateway's entry there instead. To keep a server's own entry, use `route: wrap`."
            yield warning("other-reader", message, remedy, Location(str(file.path)))

    def _twice(self, file: FileChange, agent: McpAgent, given: set[str]) -> Iterator[Diagnostic]:
        if names := given & self._meant_for(agent):
            message = f"{agent.id} also reads this file, so it finds {_listing(names)} here and in its own"
            remedy = f"If it starts both, leave {agent.id} out of the server's `agents`, or out of the manifest's."
            yield warning("served-twice", message, remedy, Location(str(file.path)))

    def _unasked(self, file: FileChange, agent: McpAgent, given: set[str]) -> Iterator[Diagnostic]:
        if names := given - self._meant_for(agent):
            message = f"{agent.id} also reads this file, so it gets {_listing(names)}, which is not meant for it"
            remedy = f"Add {agent.id} to the server's `agents`, or switch the server off in that agent."
            yield warning("not-meant-for", message, remedy, Location(str(file.path)))

    def _meant_for(self, agent: McpAgent) -> set[str]:
        return {each.server.name for each in self.routed if each.agent is agent and each.server.active}

    def _with_entries(self, agents: Iterable[McpAgent]) -> set[str]:
        wanted = set(agents)
        return {each.server.name for each in self.routed if each.agent in wanted and each.route != "gateway"}

    def _own_files(self, agent: McpAgent, *, follow: bool = True) -> list[Path]:
        if agent.id in self.listed:
            paths = [self.listed[agent.id].path]
        elif self.project is None:
            paths = agent.mcp.user_files(self.machine)
        else:
            paths = [self.project / name for name in agent.mcp.project_files]
        return [real(path) for path in paths] if follow else paths

    def _reads(self, agent: McpAgent, path: Path) -> bool:
        others, project = agent.mcp.also_reads, self.project
        paths = others.user(self.machine) if project is None else [project / name for name in others.project]
        return path in map(real, paths) or path in self._own_files(agent)

    def _is_installed(self, agent: McpAgent) -> bool:
        return any(trace.exists() for trace in agent.traces(self.machine)) or any(map(shutil.which, agent.commands))

    def _has_anyway(self, agent: McpAgent, changed: Path) -> set[str]:
        own = (path for path in self._own_files(agent) if path != changed)
        return self._meant_for(agent).union(*(_names_in(path, agent) for path in own))


def _profiles(agent: McpAgent, paths: Sequence[Path], changed: Path) -> dict[str, Path]:
    """The agent's own profiles that build on the changed file, each with the file of its additions."""
    folders = [path.parent for path in paths if real(path) == changed]
    return {name: file for folder in folders for name, file in agent.mcp.profiles(folder).items()}


def _lost(file: FileChange, key: KeyPath) -> set[str]:
    return _names(file.before.document, key) - _names(file.after, key) if file.writes else set()


def _names(document: Document | None, key: KeyPath) -> set[str]:
    entries = document and lookup(document.value, key)
    return set(entries) if is_map(entries) else set()


def _names_in(path: Path, agent: McpAgent) -> set[str]:
    with suppress(Refusal):  # A broken file that we do not write must not stop the plan.
        return _names(snapshot(path, agent.mcp.format).document, agent.mcp.key)
    return set()


def _listing(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))
