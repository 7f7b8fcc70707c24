"""What git ignores in a skill's folder is one machine's own, and so no part of the skill."""

from collections.abc import Iterable
from pathlib import Path

from ....schema.stored.lock import Baseline
from ...workspace.git.tracking import Tracking, ask_git
from ...workspace.host import real
from ...workspace.trees import Tree
from .walk import SKILL_FILE


def ignored_in(folders: Iterable[Path], tracking: Tracking) -> dict[Path, set[str]]:
    """For each folder, the files and folders in it that git ignores. Nothing, if it ignores the skill itself."""
    by_top: dict[Path, dict[Path, list[Path]]] = {}
    for folder in folders:
        if (top := tracking.top(place := real(folder))) is not None:
            by_top.setdefault(top, {}).setdefault(place, []).append(folder)
    found: dict[Path, set[str]] = {}
    for top, places in by_top.items():
        above = {top if place == top else place.parent for place in places}
        options = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--")
        inner = sorted(folder.relative_to(top).as_posix() for folder in above)
        for path in (top / name for name in ask_git(top, "--literal-pathspecs", *options, *inner)):
            for place in path.parents:
                for folder in places.get(place, ()):
                    found.setdefault(folder, set()).add(path.relative_to(place).as_posix())
    return {folder: names for folder, names in found.items() if SKILL_FILE not in names}


def without_ignored(baseline: Baseline, folder: Path, tree: Tree, tracking: Tracking) -> Baseline:
    """0.1.0 counted ignored files. A fresh clone lacks them, but git can still tell that it would ignore them."""
    gone = {real(folder) / name: name for name in baseline.files.keys() - tree.files.keys()}
    if not (ignored := {gone[path] for path in tracking.ignored(gone)}) or tracking.is_ignored(folder / SKILL_FILE):
        return baseline
    files = {name: digest for name, digest in sorted(baseline.files.items()) if name not in ignored}
    return baseline.model_copy(update={"files": files, "digest": Tree(files).digest})
