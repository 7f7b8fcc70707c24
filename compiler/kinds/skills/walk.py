"""Finding the skill folders in one source."""

import os
import re
from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.frozen import frozen
from ...workspace.dotfiles import listing
from ...workspace.git.tracking import Tracking, ask_git
from ...workspace.host import real

SKILL_FILE = "SKILL.md"
MAX_FOLDERS = 20_000

_NO_SKILLS = re.compile(r"\..*|_index|_archive|node_modules|__pycache__|__MACOSX")
_NOT_MEANT = re.compile(r"\.git|\.venv|\.system|_index|_archive|node_modules|__pycache__|__MACOSX")
"""Where a skill is not worth a word. Codex keeps its own in `.system`."""
_HIDDEN_DEPTH = 5
_NEAR_MISS = re.compile(r"(?i)(?:private_|readonly_)*skill\.(?:md|markdown|md\.txt|md\.md|md\.tmpl)")


@frozen
class SkillFolder:
    folder: Path
    relative: str
    """From the source's folder, with `/`; empty for that folder itself."""
    problem: Diagnostic | None = None
    """Why it cannot be read as a skill."""


def walk_source(top: Path, *, within: Path | None, archive: Path | None) -> Iterator[SkillFolder]:
    """In order of path. All three folders are real, and no link may lead out of `within`."""
    pending: list[tuple[Path, str, tuple[Path, ...]]] = [(top, "", (top,))]
    for _ in range(MAX_FOLDERS):
        if not pending:
            return
        folder, relative, above = pending.pop()
        if problem := _link_problem(folder, above, within):
            yield SkillFolder(folder, relative, problem)
            continue
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as failure:
            yield SkillFolder(folder, relative, unreadable(failure, folder))
            continue
        if SKILL_FILE in entries:
            yield SkillFolder(folder, relative)
            continue
        if misnamed := min(filter(_NEAR_MISS.fullmatch, entries), default=None):
            message = f"the skill `{folder.name}` is skipped: agents look for {SKILL_FILE}, not {misnamed}"
            problem = warning("skill-skipped", message, "Rename the file.", Location(str(folder / misnamed)))
            yield SkillFolder(folder, relative, problem)
        for name, entry in sorted(entries.items(), reverse=True):
            if _NO_SKILLS.fullmatch(name) or not (entry.is_symlink() or entry.is_dir()):
                continue
            target = real(folder / name) if entry.is_symlink() or os.name == "nt" else above[-1] / name
            if target != archive and not (entry.is_symlink() and os.path.isfile(target)):
                pending.append((folder / name, f"{relative}/{name}".removeprefix("/"), (*above, target)))
    message = f"this source holds more than {MAX_FOLDERS:,} folders"
    raise Refusal(error("too-large", message, "Name the folder that holds the skills.", Location(str(top))))


def hidden_skills(top: Path, skills: Container[Path], archive: Path | None) -> Iterator[str]:
    """The paths of skills that the search passed over for lying in a hidden folder."""
    for folder, folders, files in islice(os.walk(top), MAX_FOLDERS):
        path = Path(folder)
        parts = path.relative_to(top).parts
        if SKILL_FILE in files and any(part.startswith(".") for part in parts):
            yield "/".join(parts)
        searched = SKILL_FILE not in files and path != archive and len(parts) < _HIDDEN_DEPTH
        folders[:] = sorted(n for n in folders if searched and not _NOT_MEANT.fullmatch(n) and path / n not in skills)


def absent_submodules(folder: Path) -> list[Path]:
    """Those of the work tree around a folder that are not checked out."""
    if (top := Tracking().top(folder)) is None or not (top / ".gitmodules").is_file():
        return []
    rows = ask_git(top, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
    paths = (top / row.partition("\n")[2] for row in rows)
    return [path for path in paths if path.is_dir() and not os.path.lexists(path / ".git") and not listing(path)]


def unreadable(failure: OSError, path: Path) -> Diagnostic:
    """An error, since going on without the skill would take it away from every agent."""
    location = Location(str(failure.filename or path))
    return error("unreadable", f"cannot read this: {failure.strerror}", "Check it and its permissions.", location)


def _link_problem(folder: Path, above: tuple[Path, ...], within: Path | None) -> Diagnostic | None:
    *parents, target = above
    if not parents or (str(target) == os.path.join(parents[-1], folder.name) and not os.path.islink(folder)):
        return None
    at = Location(str(folder))
    if within is not None and not target.is_relative_to(within):
        return error("link-escapes", "this link leads out of its source", "Leave it out with `exclude`.", at)
    if os.path.islink(target) or any(parent.is_relative_to(target) for parent in parents):
        return error("link-loop", "this link leads in a circle", "Remove it, or leave it out with `exclude`.", at)
    if not os.path.exists(target):
        return warning(
            "skill-skipped",
            f"`{folder.name}` is skipped: its link leads nowhere",
            "Point the link at a skill, or remove it.",
            at,
        )
    return None
