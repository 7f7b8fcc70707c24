"""What a kind does in an import. The steps are in the order in which they are called, each for all kinds."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from ...schema.loading.loader import ManifestSource
from ...schema.stored.ownership import Ownership
from ..editing.manifest_text import ManifestText
from ..engine.plan import OwnFile
from ..workspace.host import Places
from .choices import Choices
from .findings import Conflict, Definition, Difference, LeftAlone, Taken
from .search import Search


class Importer(ABC):
    kind: ClassVar[str]
    """As in `--only KIND/NAME`."""
    is_usual: ClassVar[bool] = False
    """It is taken without being asked for."""

    def __init__(self, search: Search) -> None:
        """A kind that has to `search.skip` some agents does so here."""
        self.search, self.workspace, self.findings = search, search.workspace, search.findings
        self.findings.taken.setdefault(self.kind, [])

    @abstractmethod
    def names(self) -> Iterable[str]:
        """Of all that the agents have."""

    @abstractmethod
    def choose(self, choices: Choices) -> Iterable[str]:
        """Decides what to take, and notes that in the findings. Returns the agents that had it."""

    @abstractmethod
    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        """Adds what was chosen, and keeps what the manifest had from the agents that join it."""

    def finish(self, text: ManifestText) -> ManifestText:
        """For what can be judged only against the whole new manifest."""
        return text

    def copies(self) -> list[OwnFile]:
        """Sources to be made beside the manifest."""
        return []

    def adopted(self) -> Ownership:
        """What the next apply may change as its own."""
        return Ownership()

    @property
    def source(self) -> ManifestSource:
        return self.search.source

    def take(self, name: str, agents: list[str]) -> None:
        self.findings.taken[self.kind].append(Taken(name, agents))

    def keep_in_place(self, folder: Path) -> str:
        """Notes that it becomes a source, and returns it as the manifest names it."""
        self.findings.sources.setdefault(self.kind, []).append(written := self.written(folder))
        return written

    def written(self, path: Path) -> str:
        """From the manifest where its repository has the path, and so the same on every machine."""
        folder = self.source.path.parent
        if path.is_relative_to(self.workspace.layout.top or folder):
            text = Path(os.path.relpath(path, folder)).as_posix()
            text = text if text.partition("/")[0] in (".", "..") else f"./{text}"
        else:
            text = Places(self.workspace.machine.home).name(path)
        return text.replace("${", "$${")

    def leave(self, name: str, where: str, reason: str, remedy: str = "", *, on_request: bool = False) -> None:
        self.findings.left.append(LeftAlone(self.kind, name, where, reason, remedy, on_request))

    def winner(self, choices: Choices, name: str, rivals: list[Definition], rows: list[Difference]) -> int | None:
        """The index of the chosen definition. Where nothing chooses, the conflict is noted."""
        if (index := choices.winner(self.kind, name, rivals)) is None:
            self.findings.conflicts.append(Conflict(self.kind, name, rivals, rows))
        return index
