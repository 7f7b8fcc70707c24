"""Where a dotfiles repository keeps a file of the home: behind a link, or as a copy that a tool puts in place."""

import re
from functools import cached_property
from pathlib import Path

from .host import real
from .tracking import Tracking

_CHEZMOI_ATTRIBUTES = re.compile(r"^(?:create_|exact_|private_|readonly_|empty_|executable_)+")
_DOT = re.compile(r"^dot[_-]")
"""chezmoi writes `dot_codex`, and `stow --dotfiles` reads `dot-codex`."""


class Layout:
    """The repository of one manifest, seen from one home."""

    def __init__(self, tracking: Tracking, manifest: Path, home: Path) -> None:
        self.tracking, self.home = tracking, home
        self.top = tracking.work_tree(manifest)

    def reaches_git(self, path: Path) -> bool:
        """Whether what is written at this path of the home is likely to be committed."""
        return self.tracking.is_shared(real(path)) or bool(self.copies_of(path))

    def copies_of(self, path: Path) -> list[Path]:
        """The tracked files that are named as this path is below the home, in whatever folder of the repository."""
        if self.top is None or not path.is_relative_to(self.home):
            return []
        wanted = path.relative_to(self.home).parts
        found = self._by_last_name.get(path.name, ())
        return [self.top / name for name, parts in found if parts[-len(wanted) :] == wanted]

    @cached_property
    def _by_last_name(self) -> dict[str, list[tuple[str, tuple[str, ...]]]]:
        found: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
        for name in sorted(self.tracking.tracked_names(self.top)) if self.top else ():
            parts = tuple(_DOT.sub(".", _CHEZMOI_ATTRIBUTES.sub("", part)) for part in name.split("/"))
            found.setdefault(parts[-1], []).append((name, parts))
        return found
