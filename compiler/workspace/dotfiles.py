"""The folder of a dotfiles repository that stow or chezmoi turns into one of an agent's folders."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from .git.layouts import home_name, is_in_chezmoi
from .host import real
from .links import is_link_at, link_text
from .workspace import Workspace


class Dotfiles:
    """Folders are given as the agents name them, below the home."""

    def __init__(self, workspace: Workspace, sources: Iterable[Path]) -> None:
        self.home, self.tracking, self.top = workspace.machine.home, workspace.tracking, workspace.layout.top
        usual = workspace.machine.folder("XDG_DATA_HOME", ".local", "share") / "chezmoi"
        tops = {self.top, *(self.tracking.top(real(folder)) for folder in (*sources, usual) if folder.is_dir())}
        self.tops = [] if workspace.in_project else sorted(top for top in tops if top is not None)

    def stow_twin(self, folder: Path) -> Path | None:
        """Where the folder lies on a machine on which stow has folded it, if here stow links only what is in it."""
        parts = self._parts(folder)
        if self.top not in self.tops or self.tracking.top(real(folder)) == self.top:
            return None
        for depth in range(len(parts), 0, -1):
            here = self.home.joinpath(*parts[:depth])
            kept = (place for place, names in self._hidden if _ends_with(names, parts[:depth]))
            twins = [place for place in kept if self.tracking.top(place) == self.top and _is_stowed(place, here)]
            if twins:  # Stow cannot fold what two packages share.
                return real(twins[0].joinpath(*parts[depth:])) if len(twins) == 1 else None
        return None

    def chezmoi_skills(self, folder: Path) -> dict[str, Path]:
        """What chezmoi puts into the folder, by name."""
        kept = self.chezmoi_source(folder)
        return {home_name(name): kept / name for name in listing(kept)} if kept else {}

    def chezmoi_source(self, folder: Path) -> Path | None:
        kept, whole = self._chezmoi_folder(folder)
        return kept if whole else None

    def swept_by_chezmoi(self, folder: Path) -> Path | None:
        """The `exact_` folder for whose sake `chezmoi apply` would delete a view."""
        kept, _ = self._chezmoi_folder(folder)
        return kept if kept and kept.name.startswith("exact_") else None

    def _chezmoi_folder(self, folder: Path) -> tuple[Path | None, bool]:
        """The source of the folder, or else of the nearest folder above it; and whether it is the former."""
        parts = self._parts(folder)
        for depth in range(len(parts), 0, -1):
            for place, names in self._hidden:
                if _ends_with(names, parts[:depth]) and is_in_chezmoi(Path(*place.parts[-depth:])):
                    return place, depth == len(parts)
        return None, False

    def _parts(self, folder: Path) -> tuple[str, ...]:
        return folder.relative_to(self.home).parts if folder.is_relative_to(self.home) else ()

    @cached_property
    def _hidden(self) -> list[tuple[Path, tuple[str, ...]]]:
        """The tracked folders that are, or lie in, one that is hidden in the home; each with its names there."""
        return [
            (top / folder, names)
            for top in self.tops
            for folder in sorted(self.tracking.tracked_folders(top))
            if re.search(r"(?:^|/)\.|dot[_-]", folder)
            for names in [tuple(map(home_name, folder.split("/")))]
        ]


def _ends_with(names: tuple[str, ...], tail: tuple[str, ...]) -> bool:
    return names[-len(tail) :] == tail


def _is_stowed(kept: Path, here: Path) -> bool:
    """Something of the repository's folder is in the home's by a relative link, the only kind that stow makes."""
    for name in listing(kept) & listing(here):
        if is_link_at(here / name):
            if not os.path.isabs(link_text(here / name)) and real(here / name) == real(kept / name):
                return True
        elif _is_stowed(kept / name, here / name):
            return True
    return False


def listing(folder: Path) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()
