"""The files that give each part of the instructions to its agents once."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.files import read_file
from ....targets.formats.document import decode
from ....targets.formats.markdown import MarkdownSyntax
from ....targets.formats.syntax import FormatError
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ...workspace.git.layouts import home_name, is_in_chezmoi
from ...workspace.host import Places, real
from .imports import SIZE_LIMIT, mentions, named_file
from .texts import Part


def candidates(agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
    files = agent.instructions
    return files.user(machine) if project is None else [project / name for name in files.project]


class Placement:
    """Files that it makes do not change its answers."""

    def __init__(
        self,
        parts: Sequence[Part],
        agents: Sequence[Agent],
        block: str,
        machine: Machine,
        project: Path | None,
        warn: Callable[[str, str, str, Part], None] = lambda _code, _message, _remedy, _part: None,
    ) -> None:
        self._block, self._warn = block, warn
        self._places = Places(machine.home, project)
        self._made: set[Path] = set()
        self._files: dict[tuple[Path | None, frozenset[str]], dict[Agent, Path]] = {}
        self._texts: dict[Path, str] = {}
        self._candidates = {agent: candidates(agent, machine, project) for agent in agents}
        self._parts = {agent: [part for part in parts if agent.id in part.agents] for agent in agents}
        # Agents with little choice go first, so that the others can share their files.
        self.agents = sorted(
            agents, key=lambda each: (each.instructions.reads_all, len(self._candidates[each]), each.id)
        )
        for agent in self.agents:
            if self._parts[agent] and not self.read_by(agent):
                self._make_file(agent)
        for agent in self.agents:
            self._step_aside(agent)

    def read_by(self, agent: Agent) -> list[Path]:
        found = [path for path in self._candidates[agent] if path in self._made or os.path.lexists(path)]
        return found if agent.instructions.reads_all else found[:1]

    def reading(self, path: Path) -> list[Agent]:
        """The agents that have this real file among their own."""
        return [agent for agent in self.agents if path in map(real, self.read_by(agent))]

    def reached_by(self, path: Path) -> list[Agent]:
        """Those, and the agents whose files import it."""
        readers = self.reading(path)
        return [
            agent
            for agent in self.agents
            if agent in readers or any(path in self._imported(agent, each) for each in self.read_by(agent))
        ]

    def files(self, part: Part) -> dict[Agent, Path]:
        """The file that gets the part, for each agent that needs one."""
        # Many rules have the same agents, and so the same answer.
        if (key := (part.source, part.agents)) not in self._files:
            self._files[key] = self._choose(part)
        return self._files[key]

    def _choose(self, part: Part) -> dict[Agent, Path]:
        files: dict[Agent, Path] = {}
        having = [agent for agent in self.agents if any(self._is_copy(path, part) for path in self.read_by(agent))]
        for agent in self.agents:
            if agent.id in part.agents and agent not in having and (read := self.read_by(agent)):
                chosen = set(map(real, files.values()))
                files[agent] = min(read, key=lambda path: (real(path) not in chosen, self._outsiders(path, part)))
                self._warn_if_hiding(agent, files[agent])
                self._warn_of_older_copy(files[agent], part)
        # A file that has imports of its own may go without the block, so it cannot be relied on.
        holders = {real(file) for agent, file in files.items() if not agent.instructions.follows_imports}
        return {
            agent: path
            for agent, path in files.items()
            if self._imported(agent, path).isdisjoint({part.source, *holders} - {real(path)})
        }

    def _is_copy(self, path: Path, part: Part) -> bool:
        """The file is the source, or what chezmoi makes of it, or the user's own text says just the same."""
        if (source := part.source) is None:
            return False
        is_from_chezmoi = is_in_chezmoi(source) and tuple(map(home_name, source.parts[-2:])) == path.parts[-2:]
        return real(path) == source or is_from_chezmoi or self.users_text(path).split() == part.text.split()

    def _warn_of_older_copy(self, path: Path, part: Part) -> None:
        lines = {line.strip() for line in part.text.split("\n")} - {""}
        if part.source and 2 * len(lines & {line.strip() for line in self.users_text(path).split("\n")}) >= len(lines):
            message = f"{self._places.name(path)} has much of {part.name} outside agentform's block, and so twice"
            self._warn("older-copy", message, "Delete that text from it; the block has the current one.", part)

    def _outsiders(self, path: Path, part: Part) -> int:
        return sum(agent.id not in part.agents for agent in self.reading(real(path)))

    def _new_file(self, agent: Agent) -> Path:
        paths = self._candidates[agent]
        return next((path for path in paths if path.name == agent.instructions.usual_name), paths[0])

    def _make_file(self, agent: Agent) -> None:
        first = self._parts[agent][0]
        lost = "the instructions" if first.source else first.name
        if not self._candidates[agent]:
            scope = "user" if self._places.project is None else "project"
            message = f"{agent.id} has no instruction file in {scope} scope, so it does not get {lost}"
            self._warn("no-instruction-file", message, "Paste them into its own settings if it needs them.", first)
            return
        new = self._new_file(agent)
        for other in self._candidates:
            if (hidden := self._hidden_by(new, other)) is not None:
                made, old = self._places.name(new), self._places.name(hidden)
                message = f"{agent.id} does not get {lost}: a new {made} would hide {old} from {other.id}"
                self._warn("would-shadow", message, f"Create {made} yourself, perhaps as a link to {old}.", first)
                return
        self._made.add(new)

    def _step_aside(self, agent: Agent) -> None:
        """An agent that shares a file with one that gets other text takes a file of its own, if that hides nothing."""
        if not self._parts[agent] or agent.instructions.reads_all or not (read := self.read_by(agent)):
            return
        sharing = [other for other in self.reading(real(read[0])) if not other.instructions.reads_all]
        if all(self._parts[other] == self._parts[agent] for other in sharing):
            return
        new = self._new_file(agent)
        if not os.path.lexists(new) and not any(self._hidden_by(new, other) for other in self._candidates):
            self._made.add(new)

    def _hidden_by(self, path: Path, agent: Agent) -> Path | None:
        """A file with text of the user's that the agent reads only while `path` is missing."""
        paths = self._candidates[agent]
        if agent.instructions.reads_all or path not in paths:
            return None
        read = next((each for each in paths if each != path and os.path.lexists(each)), None)
        if read is None or paths.index(read) < paths.index(path):
            return None
        is_delivered = any(part.source == real(read) for part in self._parts[agent])
        return read if not is_delivered and self.users_text(read).strip() else None

    def _warn_if_hiding(self, agent: Agent, path: Path) -> None:
        if (hidden := self._hidden_by(path, agent)) is not None and not self.users_text(path).strip():
            ours, theirs = self._places.name(path), self._places.name(hidden)
            message = f"{ours} holds no text of yours, and hides {theirs} from {agent.id}"
            self._warn("shadowing", message, f"Delete {ours}, and apply again.", self._parts[agent][0])

    def _imported(self, agent: Agent, path: Path) -> set[Path]:
        if not agent.instructions.follows_imports:
            return set()
        return {named_file(each, path.parent, self._places.home) for each in mentions(self.users_text(path))}

    def users_text(self, path: Path) -> str:
        if path not in self._texts:
            try:
                text = decode(read_file(path, SIZE_LIMIT) or b"")[1]
                self._texts[path] = MarkdownSyntax(text).outside(self._block)
            except (Refusal, FormatError):
                return "unreadable"  # It holds something; if it is a target, observing it says what is wrong.
        return self._texts[path]
