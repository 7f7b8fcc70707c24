"""The lock's record of which places of the home lead into the repository."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, warning
from ...schema.stored.lock import Kept, LockSection
from ..engine.plan import Plan
from ..kinds.kind import Context
from ..kinds.registry import kinds_of
from ..workspace.dotfiles import Dotfiles, listing
from ..workspace.git.tracking import ask_git
from ..workspace.host import real
from ..workspace.links import is_link_at
from .pipeline import places_in_home


def with_tracked(context: Context, plan: Plan) -> Plan:
    """With a row for each place that leads into the repository here. A row stays for as long as git has its file."""
    workspace = plan.workspace
    layout, tracking = workspace.layout, workspace.tracking
    if workspace.in_project or (top := layout.top) is None:
        return plan
    changed = {file.path: file.after is not None for file in plan.files if file.writes}
    changed |= {node.path: node.after is not None for node in plan.nodes if node.writes}

    def is_kept(path: Path) -> bool:
        """Whether a commit made after this apply would hold it, so that the next machine comes to the same rows."""
        if tracking.work_tree(path) != top:
            return False
        here = [path / name for name in listing(path) if not _is_empty_folder(path / name)]
        here += [path] if path.is_file() else []
        planned = (each for each in changed if path in (each, each.parent))
        held = {each for each in (*here, *planned) if changed.get(each, True)}
        if any(map(tracking.is_tracked, held)) or held - tracking.ignored(held):
            return True
        return not path.exists() and tracking.is_tracked(path) and _is_left_out_of_checkout(top, path)

    rows = {key: row for key, row in plan.lock.tracked.items() if is_kept(layout.path_of(row))}
    remarks: list[Diagnostic] = []
    home, dotfiles = real(workspace.machine.home), Dotfiles(workspace, ())
    for place in places_in_home(context, plan.setups[0].desired.docs):
        # Stow may fold a folder on one machine and not on the next, and both must write the same rows.
        path = (place.is_folder and dotfiles.stow_twin(place.path)) or real(place.path)
        # Where the home is the work tree, names say it all, and much that git would pick up is never committed.
        if any(path == home / name for name in place.names) and home.is_relative_to(top):
            continue
        if not is_kept(path):
            continue
        row = Kept(path=Path(os.path.relpath(path, workspace.manifest_path.parent)).as_posix())
        if plan.forcing.everything:
            rows[place.key] = row
        elif rows.setdefault(place.key, row) != row:
            message = f"{place.key} leads to {row.path} here, but `check --repo` compares {rows[place.key].path}"
            remedy = "If this one should be checked instead, run `agentform apply --force`."
            remarks.append(warning("tracked-elsewhere", message, remedy, Location(str(workspace.lock_path))))
    return replace(plan, lock=plan.lock.replacing(tracked=rows), diagnostics=(*plan.diagnostics, *remarks))


def ignored_own_files(plan: Plan) -> list[Diagnostic]:
    """A rule such as `*.lock`, or a list of the only names allowed, would keep them from every other machine."""
    workspace, source = plan.workspace, plan.setups[0].source
    shared, manifest = (source.shared or source).manifest, workspace.manifest_path
    named = [name for kind in kinds_of(shared).values() for name in kind.sources(shared)]
    sources = (Path(os.path.normpath(manifest.parent / name)) for name in named if name)
    paths = [manifest, *(path for path in sources if path.is_relative_to(manifest.parent) and path.exists())]
    paths += [workspace.lock_path] * (plan.lock != LockSection())
    ignored = workspace.tracking.ignored(paths) if len(paths) > 1 else set[Path]()
    if not ignored or (manifest in ignored and not plan.lock.tracked):  # It may be meant for this machine alone.
        return []
    names = sorted(path.relative_to(manifest.parent).as_posix() for path in ignored)
    message = f"git ignores {' and '.join(names)}, which other machines and `check --repo` need"
    remedy = f"After the apply, run `git add -f {shlex.join(names)}`."
    return [warning("ignored-input", message, remedy, Location(str(min(ignored))))]


def _is_empty_folder(path: Path) -> bool:
    return not is_link_at(path) and path.is_dir() and not listing(path)


def _is_left_out_of_checkout(top: Path, path: Path) -> bool:
    """By a sparse checkout, rather than deleted."""
    listed = ask_git(top, "--literal-pathspecs", "ls-files", "-z", "-t", "--", path.relative_to(top).as_posix())
    return any(line.startswith("S ") for line in listed)
