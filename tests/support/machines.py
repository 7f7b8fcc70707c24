"""Several machines, each with its own home and its own clone of one repository."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import AGENTFORM, Sandbox, git


@dataclass
class Machine(Sandbox):
    """`folder` is the clone."""

    @classmethod
    def cloning(cls, origin, home, folder):
        home.mkdir(parents=True, exist_ok=True)
        git(home, "clone", "-q", origin, folder)
        return cls(home, folder)

    @property
    def env(self):
        return {"HOME": str(self.home), "USERPROFILE": str(self.home)}

    def run(self, *args, env=None, **options):
        return super().run(*args, env=self.env | (env or {}), **options)

    def git(self, *args):
        return git(self.folder, *args)

    def commit(self, message):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def uncommitted(self):
        return self.git("status", "--porcelain", "--untracked-files=all").splitlines()

    def merge(self):
        """Pull, and give the files that git could not merge."""
        self.git("fetch", "-q")
        try:
            self.git("merge", "-q", "--no-edit", "@{upstream}")
        except subprocess.CalledProcessError:
            if not (unmerged := self.git("diff", "--name-only", "--diff-filter=U").splitlines()):
                raise
            return unmerged
        return []

    def in_ci(self):
        """A fresh clone of what is committed, beside an empty home."""
        root = Path(tempfile.mkdtemp(prefix="ci-", dir=Path(os.environ["HOME"]).parent))
        return Machine.cloning(self.folder, root / "runner", root / "work" / "checkout")

    def require_portable_history(self, *secrets):
        """No commit names a home, a clone or the installation, and each link stays inside the repository."""
        history = self.git("log", "--patch", "--format=", "--text")
        for text in (Path(os.environ["HOME"]).parent, AGENTFORM.parents[1], *secrets):
            assert str(text) not in history, [line for line in history.splitlines() if str(text) in line]
        for path in (self.folder / name for name in self.git("ls-files").splitlines()):
            if path.is_symlink():
                assert not path.readlink().is_absolute(), path
                assert path.resolve().is_relative_to(self.folder), path


def publish(folder):
    """Commit a folder, and give a bare repository of it to clone from."""
    git(folder, "init", "-q")
    Machine(folder, folder).commit("Start")
    git(folder, "clone", "-q", "--bare", ".", origin := folder.with_name("origin.git"))
    return origin
