"""The text of `instructions:`, and the files that give it to each agent once."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.files import read_file, refuse_conflict_markers, text_before, to_text
from ....schema.values import lookup
from ....targets.formats.document import Document, decode
from ....targets.formats.markdown import MARKER_LINE, MarkdownSyntax
from ....targets.formats.syntax import FormatError, position
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ...workspace.git.tracking import Tracking
from ...workspace.host import Places, real
from .imports import SIZE_LIMIT, Expansion, LeftOut, mentions, named_file


def read_markdown(path: Path, named_at: Location) -> tuple[str, str]:
    """Its text with LF line ends, and the digest of its bytes."""
    if (data := read_file(path, SIZE_LIMIT)) is None:
        raise Refusal(error("no-instructions", f"there is no file {path}", "Create it, or mend the path.", named_at))
    return _checked(path, _decoded(path, data)), hashlib.sha256(data).hexdigest()


def _checked(path: Path, text: str) -> str:
    refuse_conflict_markers(text, path)
    if marker := MARKER_LINE.search(text):
        message = "the source of the instructions holds a marker of agentform's, and blocks cannot nest"
        remedy = "Delete the marker, or indent it by four spaces if it is an example."
        raise Refusal(error("bad-instructions", message, remedy, Location(str(path), *position(text, marker.start()))))
    return text


def _decoded(path: Path, data: bytes) -> str:
    try:
        text = to_text(data)
        if "\0" not in text:
            return re.sub(r"\r+\n?", "\n", text)
        before = text.partition("\0")[0]
    except UnicodeDecodeError as problem:
        before = text_before(problem)
    location = Location(str(path), *position(before, len(before)))
    raise Refusal(error("bad-encoding", "this is neither UTF-8 nor UTF-16 text", "Save the file as UTF-8.", location))


class Delivery:
    """What each agent's file gets of the instructions, and what an agent will not read."""

    def __init__(self, source: Path, block: str, machine: Machine, project: Path | None, named_at: Location) -> None:
        self.source, self.block, self.machine, self.project, self.named_at = source, block, machine, project, named_at
        self._name = Places(machine.home, project).name
        self.blocks: dict[Agent, tuple[Path, str]] = {}
        self.warnings: list[Diagnostic] = []
        self.inputs: dict[str, str] = {}

    def plan(self, agents: Sequence[Agent], reaches_git: Callable[[Path], bool] | None) -> None:
        whole, self.inputs["instructions"] = read_markdown(self.source, self.named_at)
        if not whole.strip():
            return
        placement = Placement(self, agents)
        files = {agent: placement.files[agent] for agent in agents if agent in placement.files}
        read = partial(self._read_import, targets=set(map(real, files.values())))
        expansion_for = partial(Expansion, self.source, self.machine.home, self.project, read)
        tracking = Tracking()
        missing: dict[LeftOut, list[str]] = {}
        for agent, file in files.items():
            is_shared = self.project is not None or (reaches_git and reaches_git(file))
            expansion = expansion_for(tracking if is_shared else None, {real(file)})
            if text := expansion.of(self.source, whole):
                self.blocks[agent] = file, text
                self._warn_if_cut(agent, file, text)
            self.inputs |= {f"imported file {self._name(each)}": digest for each, digest in expansion.digests.items()}
            for each in expansion.left_out:
                if not (each.works_anywhere and agent.instructions.follows_imports):
                    missing.setdefault(each, []).append(agent.id)
        for each, ids in missing.items():
            message = f"{each.message}; that text does not reach {', '.join(ids)}"
            self.warnings.append(warning("unresolved-import", message, each.remedy, each.at))
        self._warn_of_source(whole, placement.reading_source)

    def _read_import(self, path: Path, targets: set[Path]) -> str | None:
        """It may be an agent's own file, and then our block is no part of it."""
        try:
            data = read_file(path, SIZE_LIMIT)
            text = _decoded(path, data) if data is not None else "" if path in targets else None
        except Refusal:
            return None
        if text is not None and path in targets:
            with suppress(FormatError):
                text = MarkdownSyntax(text).outside(self.block)
        return text and _checked(path, text)

    def _warn_of_source(self, text: str, readers: Sequence[Agent]) -> None:
        """Of what those agents miss that read the source itself, which is the user's to edit."""
        for agent in readers:
            self._warn_if_cut(agent, self.source, None)
        ids = [agent.id for agent in readers if not agent.instructions.follows_imports]
        folder, home = self.source.parent, self.machine.home
        found = (each for each in mentions(text) if os.path.isfile(named_file(each, folder, home)))
        if ids and (first := next(found, None)):
            message = f"the text of {first[0]} does not reach {', '.join(ids)}: this very file is read, with no imports"
            remedy = "Make the source a file that no agent reads, such as rules.md: each then gets the whole text."
            at = Location(str(self.source), *position(text, first.start()))
            self.warnings.append(warning("unresolved-import", message, remedy, at))

    def _warn_if_cut(self, agent: Agent, file: Path, block_text: str | None) -> None:
        """`block_text` is None for the source itself, all of which counts."""
        if self.project is None or agent.mcp is None or (limit := agent.instructions.project_limit) is None:
            return
        config = self.project / agent.mcp.project_files[0]
        try:
            text = decode(read_file(file, SIZE_LIMIT) or b"")[1]
            setting = lookup(Document.parse(read_file(config, SIZE_LIMIT) or b"", agent.mcp.format).value, (limit.key,))
            needed = len(
                (text if block_text is None else MarkdownSyntax(text).through(self.block, block_text)).encode()
            )
        except (Refusal, FormatError):
            return  # Observing the file says what is wrong with it.
        if needed > (most := setting if type(setting) is int else limit.bytes):
            message = (
                f"{agent.id} reads the first {most:,} bytes of {self._name(file)}, "
                f"and the instructions end at byte {needed:,}"
            )
            remedy = f"Put `{limit.key} = {2 * needed}` at the top of {self._name(config)}"
            can_move = block_text is not None and len(block_text.encode()) < most
            remedy += ", or move the block to the top of its file." if can_move else ", or shorten the text."
            self.warn("instructions-unread", message, remedy)

    def warn(self, code: str, message: str, remedy: str) -> None:
        self.warnings.append(warning(code, message, remedy, self.named_at))


class Placement:
    """The file that gets the block, for each agent that needs one. Files that it makes do not change the answer."""

    def __init__(self, delivery: Delivery, agents: Sequence[Agent]) -> None:
        machine, project = delivery.machine, delivery.project
        self.files: dict[Agent, Path] = {}
        self.reading_source: list[Agent] = []
        self._source, self._block, self._warn = delivery.source, delivery.block, delivery.warn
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
        if self._source in map(real, read):
            self.reading_source.append(agent)
        if not read or agent in self.reading_source:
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
        imported = {named_file(each, path.parent, self._places.home) for each in mentions(self._users_text(path))}
        return not imported.isdisjoint({self._source, *holders} - {real(path)})

    def _users_text(self, path: Path) -> str:
        try:
            text = decode(read_file(path, SIZE_LIMIT) or b"")[1]
            return MarkdownSyntax(text).outside(self._block)
        except (Refusal, FormatError):
            return "unreadable"  # It holds something; if it is a target, observing it says what is wrong.
