"""The lock's record of which places of the home lead into the repository."""

import os
from dataclasses import replace
from pathlib import Path

from ..schema.diagnostics import Diagnostic, Location, warning
from ..schema.lock import LOCK_NAME, Kept
from .home_places import home_places
from .host import real
from .plan import Plan
from .skills.dotfiles import Dotfiles


def with_tracked(plan: Plan) -> Plan:
    """With a row for each place that leads into the repository here. A row stays for as long as git has its file."""
    workspace, setup = plan.workspace, plan.setups[0]
    layout, tracking = workspace.layout, workspace.tracking
    if workspace.in_project or (top := layout.top) is None:
        return plan
    coming = {*(file.path for file in plan.files if file.after), *(node.path for node in plan.nodes if node.after)}

    def is_kept(path: Path) -> bool:
        if tracking.work_tree(path) != top:
            return False
        if tracking.is_tracked(path):
            return True
        held = [each for each in coming if path in (each, each.parent)]
        held += list(path.iterdir()) if path.is_dir() else [path] if path.exists() else []
        return bool(set(held) - tracking.ignored(held))

    rows = {key: row for key, row in plan.lock.tracked.items() if is_kept(layout.path_of(row))}
    remarks: list[Diagnostic] = []
    home, dotfiles = real(workspace.machine.home), Dotfiles(workspace, ())
    for place in home_places(setup.source, workspace.machine, setup.desired.targets):
        # Stow may fold a folder on one machine and not on the next, and both must write the same rows.
        path = (place.is_folder and dotfiles.stow_twin(place.path)) or real(place.path)
        # Where the home is the work tree, names say it all, and much that git would pick up is never committed.
        if any(path == home / name for name in place.names) and home.is_relative_to(top):
            continue
        if not is_kept(path):
            continue
        row = Kept(path=Path(os.path.relpath(path, workspace.manifest_path.parent)).as_posix())
        if plan.force:
            rows[place.key] = row
        elif rows.setdefault(place.key, row) != row:
            message = f"{place.key} leads to {row.path} here, but `check --repo` compares {rows[place.key].path}"
            remedy = "If this one should be checked instead, run `agentform apply --force`."
            remarks.append(warning("tracked-elsewhere", message, remedy, Location(str(workspace.lock_path))))
    if rows and tracking.is_ignored(workspace.lock_path) and not tracking.is_ignored(workspace.manifest_path):
        message = "git ignores the lock, so `check --repo` will not learn from it where the agents' files are"
        remedy = f"Add the line `!{LOCK_NAME}` to .gitignore."
        remarks.append(warning("lock-ignored", message, remedy, Location(str(workspace.lock_path))))
    return replace(plan, lock=plan.lock.replacing(tracked=rows), diagnostics=(*plan.diagnostics, *remarks))
