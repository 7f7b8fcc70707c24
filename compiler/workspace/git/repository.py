"""Questions to git. GitPython is imported on need, since its import fails where git is missing."""

from pathlib import Path
from typing import TYPE_CHECKING

from ....schema.diagnostics import Location, Refusal, error
from ..host import real

if TYPE_CHECKING:
    from git import Repo


def repository(folder: Path) -> "Repo | None":
    """The repository that holds a folder, which need not exist yet."""
    try:
        import git
    except ImportError:
        raise Refusal(error("no-git", "this needs git, which is not on PATH", "Install git.")) from None
    existing = next(place for place in (folder, *folder.parents) if place.is_dir())
    try:
        repo = git.Repo(existing, search_parent_directories=True, expand_vars=False)
    except git.InvalidGitRepositoryError:
        return None
    return None if repo.bare else repo


def attempt(repo: "Repo", *arguments: str) -> tuple[int, str, str]:
    """The exit status, the output, and what git said beside it."""
    return repo.git.execute(["git", *arguments], with_extended_output=True, with_exceptions=False)  # type: ignore


def run(repo: "Repo", *arguments: str) -> str:
    status, output, said = attempt(repo, "--literal-pathspecs", *arguments)
    if status:
        remedy = "Do what git asks, and run this again."
        raise Refusal(error("git", f"git {arguments[0]} failed: {said}", remedy, Location(str(repo.working_dir))))
    return output


def file_at(path: Path, ref: str) -> bytes | None:
    """A file as a commit has it, or None if it has no such file."""
    at = Location(str(path.parent))
    if (repo := repository(path.parent)) is None:
        raise Refusal(error("no-repository", f"`{ref}` needs a git repository", "Run this in a clone.", at))
    try:
        commit = run(repo, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except Refusal:
        remedy = "Check its spelling. A shallow clone, as CI makes, must fetch it first."
        raise Refusal(error("bad-ref", f"this repository has no commit `{ref}`", remedy, at)) from None
    name = path.relative_to(real(Path(repo.working_dir))).as_posix()
    listed = run(repo, "ls-tree", commit, "--", name).split()
    return run(repo, "cat-file", "blob", listed[2]).encode("utf-8", "surrogateescape") if listed else None
