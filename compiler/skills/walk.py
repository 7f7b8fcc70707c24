"""Finding the skill folders in one source."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ...schema.frozen import frozen
from ..host import real

SKILL_FILE = "SKILL.md"
MAX_FOLDERS = 20_000

_NO_SKILLS = re.compile(r"\..*|_index|_archive|node_modules|__pycache__|__MACOSX")
_NEAR_MISS = re.compile(r"(?i)(?:private_|readonly_)*skill\.(?:md|markdown|md\.txt|md\.md|md\.tmpl)")


@frozen
class Candidate:
    folder: Path
    relative: str
    """From the source's folder, with `/`; empty for that folder itself."""
    problem: Diagnostic | None = None
    """Why it cannot be read as a skill."""


def walk_source(top: Path, *, within: Path | None, archive: Path | None) -> Iterator[Candidate]:
    """In order of path. All three folders are real, and no link may lead out of `within`."""
    pending: list[tuple[Path, str, tuple[Path, ...]]] = [(top, "", (top,))]
    for _ in range(MAX_FOLDERS):
        if not pending:
            return
        folder, relative, above = pending.pop()
        if problem := _link_problem(folder, above, within):
            yield Candidate(folder, relative, problem)
            continue
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as failure:
            yield Candidate(folder, relative, unreadable(failure, folder))
            continue
        if SKILL_FILE in entries:
            yield Candidate(folder, relative)
            continue
        if misnamed := min(filter(_NEAR_MISS.fullmatch, entries), default=None):
            message = f"the skill `{folder.name}` is skipped: agents look for {SKILL_FILE}, not {misnamed}"
            problem = warning("skill-skipped", message, "Rename the file.", Location(str(folder / misnamed)))
            yield Candidate(folder, relative, problem)
        for name, entry in sorted(entries.items(), reverse=True):
            if _NO_SKILLS.fullmatch(name) or not (entry.is_symlink() or entry.is_dir()):
                continue
            target = real(folder / name) if entry.is_symlink() or os.name == "nt" else above[-1] / name
            if target != archive and not (entry.is_symlink() and os.path.isfile(target)):
                pending.append((folder / name, f"{relative}/{name}".removeprefix("/"), (*above, target)))
    message = f"this source holds more than {MAX_FOLDERS:,} folders"
    raise Refusal(error("too-large", message, "Name the folder that holds the skills.", Location(str(top))))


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
        return warning("skill-skipped", f"`{folder.name}` is skipped: its link leads nowhere", "Mend or remove it.", at)
    return None
