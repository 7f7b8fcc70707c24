"""The text of `instructions:`, and the files that give it to each agent once."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ..schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ..schema.files import encoding_of, read_file, refuse_conflict_markers
from ..schema.frozen import frozen
from ..targets.agents.agent import Agent
from ..targets.formats.document import MEGABYTE, decode
from ..targets.formats.markdown import MARKER_LINE, MarkdownSyntax
from ..targets.formats.syntax import FormatError, position
from ..targets.machine import Machine
from .host import Places, real

_SIZE_LIMIT = MEGABYTE
_IMPORT = r"(?<!\S)@(\S+?)[.,;:)]*(?!\S)"
_CODE = r"(?s)```.*?```|`[^`\n]*`"


@frozen
class Instructions:
    path: Path
    text: str
    """With LF line ends, and no blank lines around it."""
    digest: str


def read_instructions(path: Path, named_at: Location) -> Instructions:
    if (data := read_file(path, _SIZE_LIMIT)) is None:
        raise Refusal(error("no-instructions", f"there is no file {path}", "Create it, or mend the path.", named_at))
    text = re.sub(r"\r+\n?", "\n", _decoded(path, data))
    refuse_conflict_markers(text, path)
    if marker := MARKER_LINE.search(text):
        message = "the source of the instructions holds a marker of agentform's, and blocks cannot nest"
        remedy = "Delete the marker, or indent it by four spaces if it is an example."
        raise Refusal(error("bad-instructions", message, remedy, Location(str(path), *position(text, marker.start()))))
    return Instructions(real(path), text.strip("\n") if text.strip() else "", hashlib.sha256(data).hexdigest())


def _decoded(path: Path, data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding).lstrip("\ufeff")
        if "\0" not in text:
            return text
        before = text.partition("\0")[0]
    except UnicodeDecodeError as problem:
        before = data[: problem.start].decode(encoding)
    location = Location(str(path), *position(before, len(before)))
    raise Refusal(error("bad-encoding", "this is neither UTF-8 nor UTF-16 text", "Save the file as UTF-8.", location))


class Placement:
    """The file that gets the block, for each agent that needs one. Files that it makes do not change the answer."""

    def __init__(
        self, source: Path, block: str, agents: Sequence[Agent], machine: Machine, project: Path | None, at: Location
    ) -> None:
        self.files: dict[Agent, Path] = {}
        self.warnings: list[Diagnostic] = []
        self._source, self._block, self._at = source, block, at
        self._places = Places(machine.home, project)
        self._made: set[Path] = set()
        self._candidates = {
            agent: agent.instructions.user(machine)
            if project is None
            else [project / name for name in agent.instructions.project]
            for agent in agents
        }
        # Agents with little choice go first, so that the others can share their files.
        ordered = sorted(agents, key=lambda each: (each.instructions.reads_all, len(self._candidates[each]), each.id))
        for agent in ordered:
            if not self._read_by(agent):
                self._make_file(agent)
        for agent in ordered:
            self._choose(agent)
        # Only now is it known which files hold the text, and so which imports bring it in.
        self.files = {agent: path for agent, path in self.files.items() if not self._imports_text(agent, path)}

    def _read_by(self, agent: Agent) -> list[Path]:
        found = [path for path in self._candidates[agent] if path in self._made or os.path.lexists(path)]
        return found if agent.instructions.reads_all else found[:1]

    def _make_file(self, agent: Agent) -> None:
        if not (candidates := self._candidates[agent]):
            scope = "user" if self._places.project is None else "project"
            message = f"{agent.id} has no instruction file in {scope} scope, so it does not get the instructions"
            self._warn("no-instruction-file", message, "Paste them into its own settings if it needs them.")
            return
        new = next((path for path in candidates if path.name == agent.instructions.usual_name), candidates[0])
        for other in self._candidates:
            if (hidden := self._hidden_by(new, other)) is not None:
                made, old = self._places.name(new), self._places.name(hidden)
                message = f"{agent.id} does not get the instructions: a new {made} would hide {old} from {other.id}"
                self._warn("would-shadow", message, f"Create {made} yourself, perhaps as a link to {old}.")
                return
        self._made.add(new)

    def _hidden_by(self, path: Path, agent: Agent) -> Path | None:
        """A file with text of the user's that the agent reads only while `path` is missing."""
        candidates = self._candidates[agent]
        if agent.instructions.reads_all or path not in candidates:
            return None
        read = next((each for each in candidates if each != path and os.path.lexists(each)), None)
        if read is None or candidates.index(read) < candidates.index(path) or real(read) == self._source:
            return None
        return read if self._users_text(read).strip() else None

    def _choose(self, agent: Agent) -> None:
        read = self._read_by(agent)
        if not read or self._source in map(real, read):
            return
        chosen = set(map(real, self.files.values()))
        path = self.files[agent] = next((path for path in read if real(path) in chosen), read[0])
        if (hidden := self._hidden_by(path, agent)) is not None and not self._users_text(path).strip():
            ours, theirs = self._places.name(path), self._places.name(hidden)
            message = f"{ours} holds no text of yours, and hides {theirs} from {agent.id}"
            self._warn("shadowing", message, f"Delete {ours}, and apply again.")

    def _imports_text(self, agent: Agent, path: Path) -> bool:
        if not agent.instructions.follows_imports:
            return False
        # A file that has imports of its own may go without the block, so it cannot be relied on.
        holders = {real(file) for other, file in self.files.items() if not other.instructions.follows_imports}
        names: list[str] = re.findall(_IMPORT, re.sub(_CODE, "", self._users_text(path)))
        imported = {real(self._places.path(name) if name.startswith("~/") else path.parent / name) for name in names}
        return not imported.isdisjoint({self._source, *holders} - {real(path)})

    def _users_text(self, path: Path) -> str:
        try:
            text = decode(read_file(path, _SIZE_LIMIT) or b"")[1]
            return MarkdownSyntax(text).outside(self._block)
        except (Refusal, FormatError):
            return "unreadable"  # It holds something; if it is a target, observing it says what is wrong.

    def _warn(self, code: str, message: str, remedy: str) -> None:
        self.warnings.append(warning(code, message, remedy, self._at))
