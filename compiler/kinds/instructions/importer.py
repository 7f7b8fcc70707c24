"""The agents' files of instructions as sources. One that git has stays in place; any other is copied."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.values import Value
from ....targets.formats.markdown import MARKER_LINE
from ...editing.manifest_text import ManifestText
from ...engine.plan import OwnFile
from ...importing.choices import Choices
from ...importing.importer import Importer
from ...importing.kept import kept_by_git
from ...importing.search import Search
from ...workspace.host import real
from ..filling import Filler
from .placement import Placement
from .texts import named_sources


@dataclass
class _Original:
    file: Path
    text: str
    agents: list[str]
    kept: Path | None = None


class InstructionImporter(Importer):
    kind = "instruction"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.chosen: dict[Path, _Original] = {}
        """By the source that each becomes."""

    def names(self) -> Iterable[str]:
        return (each.file.name for each in self._originals)

    def choose(self, choices: Choices) -> Iterable[str]:
        filler = Filler.here(self.source, self.workspace.machine, self.search.profile)
        known = {
            real(path)
            for keys, given, _ in named_sources(self.source.manifest)
            if (path := filler.local_path(given, keys))
        }
        texts = {self._placement.users_text(path).strip() for path in known}
        for each in (each for each in self._originals if choices.wants(self.kind, each.file.name)):
            name, shown = each.file.name, self.workspace.places.name(each.file)
            if real(each.file) in known or each.text.strip() in texts:
                continue
            try:
                each.kept, reservation = kept_by_git(self.workspace, each.file)
            except Refusal as refusal:
                self.leave(name, shown, refusal.diagnostics[0].message, refusal.diagnostics[0].remedy)
                continue
            if MARKER_LINE.search(each.text):
                self.leave(name, shown, "it holds the block of another manifest")
            elif reservation and not choices.names(self.kind, name):
                self.leave(name, shown, reservation, on_request=True)
            else:
                self._add(each)
        for each in self.chosen.values():
            self.take(each.file.name, each.agents)
        return [agent for each in self.chosen.values() for agent in each.agents]

    def _add(self, new: _Original) -> None:
        """Copies with one text become one source."""
        for old in self.chosen.values():
            if old.text.strip() == new.text.strip() and new.kept in (None, old.kept):
                old.agents += [agent for agent in new.agents if agent not in old.agents]
                return
        folder = self.source.path.parent / "instructions"
        places = (folder / f"{new.agents[0]}{f'-{n}' * (n > 1)}.md" for n in count(1))
        self.chosen[new.kept or next(p for p in places if not os.path.lexists(p) and p not in self.chosen)] = new

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        everyone, added = [*self.source.manifest.agents, *newcomers], list[Value]()
        for source, each in self.chosen.items():
            path = self.keep_in_place(source) if each.kept else self.written(source)
            agents = [agent for agent in everyone if agent in each.agents]
            added.append(path if agents == everyone else {"path": path, "agents": agents})
        return text.edit([text.extending(("instructions",), added)]) if added else text

    def copies(self) -> list[OwnFile]:
        return [OwnFile(path, None, each.text.encode(), None) for path, each in self.chosen.items() if not each.kept]

    @cached_property
    def _placement(self) -> Placement:
        name, workspace = self.source.manifest.name or "instructions", self.workspace
        return Placement([], self.search.readers, name, workspace.machine, workspace.places.project)

    @cached_property
    def _originals(self) -> list[_Original]:
        found: dict[Path, _Original] = {}
        for agent in self._placement.agents:
            for file in self._placement.read_by(agent):
                if os.path.isfile(file) and (text := self._placement.users_text(file)).strip():
                    found.setdefault(real(file), _Original(file, text, [])).agents.append(agent.id)

        def is_loose(each: _Original) -> bool:
            with suppress(Refusal):
                return kept_by_git(self.workspace, each.file)[0] is None
            return True

        return sorted(found.values(), key=is_loose)
