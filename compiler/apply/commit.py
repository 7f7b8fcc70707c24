"""Commit some paths and nothing else, with git's own command, so that hooks and signing are honoured."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ...schema.diagnostics import Location, Refusal, error
from ...schema.frozen import frozen
from ..workspace.git.repository import attempt, repository, run
from ..workspace.host import real

if TYPE_CHECKING:
    from git import Repo

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


@frozen
class Committer:
    repo: "Repo"

    @classmethod
    def of(cls, file: Path, *, instead: str) -> Self:
        """For the repository that holds this file, or else every refusal that can be foreseen."""
        repo = repository(file.parent)
        if repo is None:
            message = "this is not in a git repository, so it cannot be committed"
            raise Refusal(error("no-repository", message, f"Run `git init`, or {instead}.", Location(str(file))))
        committer, place = cls(repo), Location(str(repo.working_dir))
        for marker, operation in _UNFINISHED.items():
            if Path(repo.git_dir, marker).exists():
                message = f"a {operation} is in progress, so git cannot commit just these paths"
                raise Refusal(error("git-busy", message, f"Finish or abort it, or {instead}.", place))
        name = committer.name(file)
        if name is None or repo.ignored(name):
            message = "git ignores this file, so it cannot be committed"
            raise Refusal(error("ignored", message, f"Stop ignoring it, or {instead}.", Location(str(file))))
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            if attempt(repo, "var", role)[0]:
                remedy = f"Set user.name and user.email with `git config`, or {instead}."
                raise Refusal(error("git", "git does not know who you are", remedy, place))
        return committer

    def name(self, path: Path) -> str | None:
        """As git names it, or None if it lies outside. A link at its end is itself the thing to commit."""
        path, root = real(path.parent) / path.name, real(Path(self.repo.working_dir))
        return path.relative_to(root).as_posix() if root in path.parents else None

    def knows(self, path: Path) -> bool:
        """It is in the index or in the last commit."""
        name = self.name(path)
        last_commit = ["--with-tree=HEAD"] if self.repo.head.is_valid() else []
        return name is not None and bool(run(self.repo, "ls-files", *last_commit, "--", name))

    def commit(self, paths: Sequence[Path], message: str, *, retry: str) -> str | None:
        """The new commit's id, or None if the last one has these paths as they are. A failure changes nothing."""
        known = [name for path in paths if self.knows(path) and (name := self.name(path))]
        present = [name for path in paths if os.path.lexists(path) and (name := self.name(path))]
        new = [name for name in present if name not in known]
        if not new and not self._differ(known):
            return None
        try:
            if new:  # `--only` takes no path that git has never heard of.
                run(self.repo, "add", "--intent-to-add", "--", *new)
            # `--literal-pathspecs` would reach the hooks through the environment, and break their patterns.
            paths_only = ("--only", "--message", message, "--", *(f":(literal){name}" for name in (*known, *new)))
            status, output, said = attempt(self.repo, "commit", *paths_only)
            if not status:
                return run(self.repo, "rev-parse", "HEAD")
            cause = " ".join(f"{said} {output}".split()) or f"git or one of its hooks exited with {status}"
        except Refusal as problem:
            cause = str(problem)
        if new:
            attempt(self.repo, "--literal-pathspecs", "update-index", "--force-remove", "--", *new)
        place = Location(str(self.repo.working_dir))
        raise Refusal(error("commit-failed", f"the commit failed: {cause}", retry, place))

    def _differ(self, names: list[str]) -> bool:
        if not (names and self.repo.head.is_valid()):
            return bool(names)
        return bool(run(self.repo, "diff", "--name-only", "HEAD", "--", *names))
