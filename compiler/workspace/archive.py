"""The archive: whatever is in our way, or removed on request, moves here by date. Nothing ever empties it."""

import os
import re
from collections.abc import Iterable
from datetime import date
from itertools import count
from pathlib import Path

from ...schema.frozen import frozen
from .host import Places, real
from .workspace import Workspace

_DATED = re.compile(r"(\d{4}-\d\d-\d\d)(?:\.(\d+))?")


@frozen
class Archive:
    root: Path
    workspace: Workspace

    @classmethod
    def of(cls, workspace: Workspace, folder: Path | None) -> "Archive":
        return cls(folder or workspace.store.archive, workspace)

    @classmethod
    def last_used(cls, workspace: Workspace) -> "Archive":
        name = workspace.record.archive
        return cls.of(workspace, Places(workspace.machine.home).path(name) if name else None)

    @property
    def stored_name(self) -> str | None:
        return (
            None if self.root == self.workspace.store.archive else Places(self.workspace.machine.home).name(self.root)
        )

    def place(self, path: Path) -> Path:
        today = date.today().isoformat()
        places = (self.root / (f"{today}.{n}" if n > 1 else today) / self._inner(path) for n in count(1))
        return next(place for place in places if not os.path.lexists(place))

    def find(self, path: Path) -> Path | None:
        """The newest archived copy of what stood at `path`."""
        days = [match for folder in self.root.glob("*") if (match := _DATED.fullmatch(folder.name))]
        days.sort(key=lambda day: (day[1], int(day[2] or 1)), reverse=True)
        return next((place for day in days if os.path.lexists(place := self.root / day[0] / self._inner(path))), None)

    def vacated_by(self, places: Iterable[Path]) -> tuple[Path, ...]:
        return tuple({folder for place in places for folder in place.parents if folder.is_relative_to(self.root)})

    def _inner(self, path: Path) -> Path:
        """The path from home, unhidden. An archive beside the manifest may be shared, so there it starts from that."""
        folder, home = self.workspace.manifest_path.parent, real(self.workspace.machine.home)
        bases = [folder] * self.root.is_relative_to(folder) + [home, Path(path.anchor)]
        inner = path.relative_to(next(base for base in bases if path.is_relative_to(base)))
        return Path(*(part.lstrip(".") or "_" for part in inner.parts[:-1]), path.name)
