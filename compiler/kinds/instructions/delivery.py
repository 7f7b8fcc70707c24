"""The block that each agent's file gets, and what an agent will not read."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, warning
from ....schema.files import read_file
from ....schema.values import lookup
from ....targets.formats.document import Document, decode
from ....targets.formats.markdown import MarkdownSyntax
from ....targets.formats.syntax import FormatError, position
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ...workspace.git.tracking import Tracking
from ...workspace.host import Places, real
from .imports import SIZE_LIMIT, Expansion, LeftOut, mentions, named_file
from .placement import Placement
from .texts import Part, checked, decoded


class Delivery:
    def __init__(self, block: str, machine: Machine, project: Path | None) -> None:
        self.block, self.machine, self.project = block, machine, project
        self._name = Places(machine.home, project).name
        self.blocks: dict[tuple[Agent, Path], str] = {}
        self.warnings: list[Diagnostic] = []
        self.inputs: dict[str, str] = {}

    def plan(self, parts: Sequence[Part], agents: Sequence[Agent], reaches_git: Callable[[Path], bool] | None) -> None:
        parts = [part for part in parts if part.text.strip()]
        placement = Placement(parts, agents, self.block, self.machine, self.project, self.warn)
        # Agents that share a file share its block, so a block is made for the file.
        held: dict[Path, dict[Part, None]] = {}
        users: dict[tuple[Agent, Path], None] = {}
        for part in parts:
            for agent, file in placement.files(part).items():
                held.setdefault(real(file), {})[part] = users[agent, file] = None
        read, tracking = partial(self._read_import, targets=set(held)), Tracking()
        missing: dict[LeftOut, list[str]] = {}
        for agent, file in sorted(users, key=lambda pair: agents.index(pair[0])):
            is_shared = self.project is not None or (reaches_git and reaches_git(file))
            own, present, texts = list(held[real(file)]), {real(file)}, list[str]()
            for part in own:
                if part.source is None:
                    texts.append(part.text.strip("\n"))
                elif part.source not in present:
                    expansion = Expansion(
                        part.source, self.machine.home, self.project, read, tracking if is_shared else None, present
                    )
                    texts.append(expansion.of(part.source, part.text))
                    self.inputs |= {f"imported file {self._name(at)}": each for at, each in expansion.digests.items()}
                    for each in expansion.left_out:
                        if not (each.works_anywhere and agent.instructions.follows_imports):
                            missing.setdefault(each, []).append(agent.id)
            if text := "\n\n".join(filter(None, texts)):
                self.blocks[agent, file] = text
                self._warn_if_cut(agent, file, text, own[0])
        for each, ids in missing.items():
            message = f"{each.message}; that text does not reach {', '.join(ids)}"
            self.warnings.append(warning("unresolved-import", message, each.remedy, each.at))
        for file, own in held.items():
            self._warn_of_sharing(file, list(own), placement.reached_by(file))
        for part in parts:
            if part.source is not None:
                readers = [agent for agent in placement.reading(part.source) if agent.id in part.agents]
                self._warn_of_source(part, part.source, readers)

    def _read_import(self, path: Path, targets: set[Path]) -> str | None:
        """It may be an agent's own file, and then our block is no part of it."""
        try:
            data = read_file(path, SIZE_LIMIT)
            text = decoded(path, data) if data is not None else "" if path in targets else None
        except Refusal:
            return None
        return text and checked(path, text, self.block if path in targets else None)

    def _warn_of_sharing(self, file: Path, parts: Sequence[Part], readers: Sequence[Agent]) -> None:
        strays: dict[str, list[Part]] = {}
        for part in parts:
            if ids := ", ".join(agent.id for agent in readers if agent.id not in part.agents):
                strays.setdefault(ids, []).append(part)
        for ids, (first, *more) in strays.items():
            names = first.name + f" and {len(more)} more" * bool(more)
            message = f"{self._name(file)} holds {names} for other agents, and is also read by {ids}"
            self.warn("instructions-shared", message, "If that matters, give each agent a file of its own.", first)

    def _warn_of_source(self, part: Part, source: Path, readers: Sequence[Agent]) -> None:
        """Of what those agents miss that read the source itself, which is the user's to edit."""
        for agent in readers:
            self._warn_if_cut(agent, source, None, part)
        ids = [agent.id for agent in readers if not agent.instructions.follows_imports]
        folder, home = source.parent, self.machine.home
        found = (each for each in mentions(part.text) if os.path.isfile(named_file(each, folder, home)))
        if ids and (first := next(found, None)):
            message = f"the text of {first[0]} does not reach {', '.join(ids)}: this very file is read, with no imports"
            remedy = "Make the source a file that no agent reads, such as rules.md: each then gets the whole text."
            at = Location(str(source), *position(part.text, first.start()))
            self.warnings.append(warning("unresolved-import", message, remedy, at))

    def _warn_if_cut(self, agent: Agent, file: Path, block_text: str | None, part: Part) -> None:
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
            self.warn("instructions-unread", message, remedy, part)

    def warn(self, code: str, message: str, remedy: str, part: Part) -> None:
        if (found := warning(code, message, remedy, part.named_at)) not in self.warnings:
            self.warnings.append(found)
