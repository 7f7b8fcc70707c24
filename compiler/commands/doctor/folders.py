"""Where agentform keeps its own files, and whether git can see them."""

from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, warning
from ...workspace.git.tracking import Tracking, ask_git
from ...workspace.host import own_folders, real
from .subject import Subject, pasteable


def seen_by_git(subject: Subject) -> Iterator[Diagnostic]:
    tracking = Tracking()
    for name, given in own_folders(subject.machine).items():
        folder = real(given)
        if not folder.is_dir() or (found := tracking.locate(folder)) is None:
            continue
        top, inner = found
        if _listed(top, inner, "--cached"):
            message = f"git tracks files in agentform's {name} folder, which may hold secrets"
            untrack = pasteable("git", "-C", str(top), "rm", "-r", "--cached", "--", inner)
            remedy = f"Run {untrack}, and commit. If they were pushed, replace the tokens that your configs held."
            yield warning("tracked-state", message, remedy, Location(str(folder)))
        if _listed(top, inner, "--others", "--exclude-standard"):
            message = f"`git add` would pick up agentform's {name} folder, which may hold secrets"
            remedy = f"Run {subject.command('apply')}, which gives it a .gitignore. If it has one, add the line `*`."
            yield warning("unignored-state", message, remedy, Location(str(folder)))


def _listed(top: Path, name: str, *options: str) -> list[str]:
    return ask_git(top, "--literal-pathspecs", "ls-files", "-z", *options, "--", name)
