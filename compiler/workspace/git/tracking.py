"""What git knows of a path: which work tree holds it, and whether it is tracked or would be picked up.

Every plan asks this, so git is run directly (importing GitPython costs more than the answers), and only where a
`.git` stands above the path. Without git, all that lies in a work tree counts as picked up.
"""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ..host import real

_FOR_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX")


class Tracking:
    """Answers are remembered, so each plan has its own. A path's folder is resolved; a link at its end is not."""

    def __init__(self) -> None:
        self.top = cache(self._top)
        self.tracked_names = cache(self._tracked_names)
        self.tracked_folders = cache(self._folders_of_tracked)
        self._in_bare_repositories = cache(_in_bare_repositories)
        self._ignored: dict[Path, bool] = {}

    def work_tree(self, path: Path) -> Path | None:
        """The top of the work tree that holds a path, which need not exist."""
        return self.top(real(path.parent))

    def locate(self, path: Path) -> tuple[Path, str] | None:
        """The work tree's top, and the path as git names it."""
        folder = real(path.parent)
        top = self.top(folder)
        return None if top is None else (top, (folder / path.name).relative_to(top).as_posix())

    def is_tracked(self, path: Path) -> bool:
        """It is in the index, or is a folder with something that is."""
        if (found := self.locate(path)) is None:
            return False
        top, name = found
        return name in self.tracked_names(top) or name in self.tracked_folders(top)

    def is_ignored(self, path: Path) -> bool:
        return bool(self.ignored([path]))

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Those that git would pass over. Ask for many at once: it takes one run of git for each work tree."""
        paths = list(paths)
        asked: dict[Path, dict[str, Path]] = {}
        for path in paths:
            if path not in self._ignored and (found := self.locate(path)) is not None:
                asked.setdefault(found[0], {})[f"./{found[1]}"] = path
        for top, names in asked.items():
            answer = set(ask_git(top, "check-ignore", "-z", "--stdin", feed=names))
            self._ignored.update((path, name in answer) for name, path in names.items())
        return {path for path in paths if self._ignored.get(path)}

    def is_shared(self, path: Path) -> bool:
        """Git tracks it, or `git add -A` would."""
        return self.work_tree(path) is not None and (self.is_tracked(path) or not self.is_ignored(path))

    def is_tracked_from(self, home: Path, path: Path) -> bool:
        """By a bare repository that has the home as its work tree, as with yadm or `git --git-dir`."""
        return path.is_relative_to(home) and path.relative_to(home).as_posix() in self._in_bare_repositories(home)

    def _top(self, folder: Path) -> Path | None:
        if os.path.lexists(folder / ".git"):
            return folder
        return None if folder.parent == folder else self.top(folder.parent)

    def _tracked_names(self, top: Path) -> frozenset[str]:
        return frozenset(ask_git(top, "ls-files", "-z"))

    def _folders_of_tracked(self, top: Path) -> set[str]:
        folders: set[str] = set()
        for name in self.tracked_names(top):
            while (name := name.rpartition("/")[0]) and name not in folders:
                folders.add(name)
        return folders


def _in_bare_repositories(home: Path) -> set[str]:
    """A bare repository has an index only once it has been used with a work tree."""
    places = [*home.glob(".*"), *home.glob("*dot*"), home / ".local/share/yadm/repo.git"]
    found = [f for f in places if f.name != ".git" and os.path.isfile(f / "HEAD") and os.path.isfile(f / "index")]
    return {name for each in found for name in ask_git(home, f"--git-dir={each}", "--work-tree=.", "ls-files", "-z")}


def ask_git(folder: Path, *arguments: str, feed: Iterable[str] = ()) -> list[str]:
    """The NUL-separated answer of a command that only reads. Empty if git is missing or refuses."""
    import subprocess

    # A git hook that runs agentform passes on the variables of its own repository.
    env = {name: value for name, value in os.environ.items() if name not in _FOR_ANOTHER_REPOSITORY}
    if (index := env.get("GIT_INDEX_FILE")) and not real(Path(index)).is_relative_to(folder):
        del env["GIT_INDEX_FILE"]
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    data = b"".join(os.fsencode(name) + b"\0" for name in feed)
    try:
        done = subprocess.run(command, cwd=folder, env=env, input=data, capture_output=True, check=False)
    except OSError:
        return []
    return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]


def in_main_checkout(manifest: Path) -> Path | None:
    """The same file in the main checkout, if this one lies in a linked worktree."""
    if (top := Tracking().work_tree(manifest)) is None:
        return None
    try:
        own = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
        common = real(own / os.fsdecode((own / "commondir").read_bytes()).strip())
    except OSError:
        return None
    return common.parent / manifest.relative_to(top)


def lender_of(manifest: Path) -> Path | None:
    """The main checkout's manifest, if it equals this one. A new worktree borrows what that has applied."""
    try:
        return main if (main := in_main_checkout(manifest)) and main.read_bytes() == manifest.read_bytes() else None
    except OSError:
        return None
