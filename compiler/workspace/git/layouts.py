"""Where a dotfiles repository keeps a file of the home: behind a link, or as a copy that a tool puts in place."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ....schema.files import to_text
from ....schema.stored.lock import Kept
from ....targets.agents import AGENTS
from ....targets.spec.machine import Machine
from ..host import MANIFEST_NAME, real
from .home_places import agent_places
from .tracking import Tracking

_SOURCE_NAME = re.compile(
    r"(?P<attributes>(?:(?:create|modify|symlink|encrypted|external|exact|private|readonly|empty|executable)_)*)"
    r"(?:literal_|(?P<dot>dot[_-]))?(?P<name>.*?)(?:\.literal|(?P<template>\.tmpl))?(?P<cipher>\.age|\.asc)?",
    re.DOTALL,
)
"""chezmoi writes `private_dot_codex`, and `stow --dotfiles` reads `dot-codex`."""


class Layout:
    """The repository of one manifest, seen from one home."""

    def __init__(self, tracking: Tracking, manifest: Path, home: Path, recorded: Collection[str] = ()) -> None:
        self.tracking, self.manifest, self.home, self.recorded = tracking, manifest, home, recorded
        self.top = tracking.work_tree(manifest)

    def reaches_git(self, path: Path) -> bool:
        """Whether what is written at this path of the home is likely to be committed."""
        if self.tracking.is_shared(real(path)) or self.tracking.is_tracked_from(self.home, path):
            return True
        if not path.is_relative_to(self.home):
            return False
        name = path.relative_to(self.home)
        is_recorded = bool(self.recorded) and self._keys.get(name, f"~/{name.as_posix()}") in self.recorded
        return is_recorded or bool(self.named_as(name))

    def path_of(self, row: Kept) -> Path:
        return Path(os.path.normpath(self.manifest.parent / row.path))

    def holds(self, path: Path) -> bool:
        """Git tracks it in this repository, and it does not lead out of it."""
        return self.top is not None and real(path).is_relative_to(self.top) and self.tracking.is_tracked(real(path))

    def named_as(self, name: Path) -> list[Path]:
        """The files or folders that have this path below some folder of the repository; of those, the topmost."""
        if not name.parts:
            return []
        found = self._by_home_name.get(name.parts[0], [])
        for part in name.parts[1:]:
            found = [child for folder in found for child in self._children(folder) if home_name(child.name) == part]
        found = [path for path in found if self.tracking.is_tracked(path)]
        depth = min((len(path.parts) for path in found), default=0)
        return [path for path in found if len(path.parts) == depth]

    @cached_property
    def _keys(self) -> dict[Path, str]:
        places = agent_places(AGENTS.values(), Machine("linux", self.home, {}))
        return {name: place.key for place in places for name in place.names}

    def _children(self, folder: Path) -> list[Path]:
        return sorted(folder.iterdir()) if self.holds(folder) and folder.is_dir() else []

    @cached_property
    def _by_home_name(self) -> dict[str, list[Path]]:
        """All that could stand directly in a home, by the name that it would have there."""
        if (top := self.top) is None:
            return {}
        names = self.tracking.tracked_names(top)
        root = self._chezmoi_root
        found: dict[str, list[Path]] = {}
        seen: set[str] = set()
        for name in sorted(names):
            while name and name not in seen:
                seen.add(name)
                folder, _, last = name.rpartition("/")
                # chezmoi passes over a source name that starts with a dot, so that one is for the repository itself.
                fits = root is None or (folder == root and not last.startswith("."))
                is_anothers = f"{folder}/{MANIFEST_NAME}".lstrip("/") in names and top / folder != self.manifest.parent
                if fits and not is_anothers:
                    found.setdefault(home_name(last), []).append(top / name)
                name = folder
        return found

    @property
    def is_chezmoi(self) -> bool:
        return self._chezmoi_root is not None

    @cached_property
    def _chezmoi_root(self) -> str | None:
        if (top := self.top) is None:
            return None
        names = self.tracking.tracked_names(top)
        if ".chezmoiroot" in names and self.holds(marker := top / ".chezmoiroot") and marker.is_file():
            root = Path(to_text(marker.read_bytes(), "replace").strip()).as_posix()
            return "" if root == "." else root
        return "" if any(name.startswith((".chezmoi", "dot_", "private_dot_")) for name in names) else None


def home_name(source_name: str) -> str:
    """What a file or folder of the repository is called once it is in the home."""
    if (match := _SOURCE_NAME.fullmatch(source_name)) is None:
        return source_name
    cipher = "" if "encrypted_" in match["attributes"] else match["cipher"] or ""
    return f"{'.' if match['dot'] else ''}{match['name']}{cipher}"


def is_in_chezmoi(folder: Path) -> bool:
    return any("dot_" in part and part[0] != "." and home_name(part).startswith(".") for part in folder.parts)


def made_by_chezmoi(source_name: str) -> str | None:
    """What this is, if it is not itself the text that the agent reads."""
    if (match := _SOURCE_NAME.fullmatch(source_name)) is None:
        return None
    kinds = {"encrypted_": "an encrypted file", "modify_": "a chezmoi script", "symlink_": "a chezmoi link"}
    kind = next((kind for prefix, kind in kinds.items() if prefix in match["attributes"]), None)
    return kind or ("a template" if match["template"] else None)
