"""A scratch home whose places lead into a checkout as its owner's do, so that the planner needs no real home."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, warning
from ...targets.spec.machine import Machine
from ..engine.nodes import is_marked
from ..engine.plan import FileChange, Plan
from ..workspace.git.home_places import Place
from ..workspace.git.layouts import home_name, made_by_chezmoi
from ..workspace.host import cache_folder, data_folder, real, state_folder
from ..workspace.links import is_link_at
from ..workspace.store import Store
from ..workspace.workspace import Workspace
from .nodes import link


def in_scratch_home(workspace: Workspace, home: Path) -> Workspace:
    """Only agentform's own downloads are shared with the real home, so that a hook need not fetch them each time."""
    here = workspace.machine
    machine = Machine(here.os, home, {"XDG_CACHE_HOME": str(cache_folder(here).parent)})
    if data_folder(here).is_dir():
        _link(data_folder(machine), data_folder(here))
    top = workspace.layout.top
    # A manifest may name its own files as `~/dotfiles/...`.
    if top and real(here.home) in top.parents and not (twin := home / top.relative_to(real(here.home))).exists():
        _link(twin, top)
    return replace(workspace, machine=machine, store=Store(state_folder(machine)))


class CheckoutHome:
    """What is known of the places once they are linked. With no places, the home is taken as it is."""

    def __init__(self, workspace: Workspace, places: Iterable[Place] = ()) -> None:
        self.workspace, self.layout, self.home = workspace, workspace.layout, workspace.machine.home
        self.unreadable: dict[Path, tuple[str, str]] = {}
        """For a place that git has in a form that cannot be compared, its name in the repository and the reason."""
        self.stand_ins: dict[Path, Path] = {}
        """For a place that is compared but is no link, the path in the repository that it stands for."""
        self.recorded: set[Path] = set()
        """What the owner is known to link: by the lock, or by the views that an apply has put there."""
        self.warnings: list[Diagnostic] = []
        self.differs_by_system = False
        for place in places:
            self._furnish(place)

    def _furnish(self, place: Place) -> None:
        found = {name: paths for name in place.names if (paths := self.layout.named_as(name))}
        row = self.workspace.lock_section.tracked.get(place.key)
        if row is not None and self.layout.holds(kept := self.layout.path_of(row)) and kept.exists():
            self.recorded.add(real(kept))
            own = [name for name in place.names if tuple(map(home_name, kept.parts[-len(name.parts) :])) == name.parts]
            free = [name for name in place.names if name not in found]
            found |= {name: [kept] for name in own or free or place.names}
        elif row is not None:
            self._missing(place, self.layout.path_of(row), has_moved=bool(found))
        self.differs_by_system |= bool(found) and len(place.names) > 1
        for name, paths in found.items():
            if (reason := self._why_unreadable(paths)) is not None:
                self.unreadable[self.home / name] = (", ".join(map(self._shown, paths)), reason)
                self._make_empty(self.home / name, place)
            elif self._is_free(self.home / name) and not _link(self.home / name, real(paths[0])):
                self.stand_ins[self.home / name] = real(paths[0])
                shutil.copyfile(paths[0], self.home / name)
            elif place.is_folder and any(map(is_marked, paths[0].glob("*"))):
                self.recorded.add(real(paths[0]))

    def _why_unreadable(self, paths: list[Path]) -> str | None:
        if len(paths) > 1:
            return "each could be the agent's file; an apply where one is linked records which"
        if (kind := made_by_chezmoi(paths[0].name)) is not None:
            return f"it is {kind}"
        if not self.layout.holds(paths[0]):
            return "it is a link to something that git does not track here"
        return None if paths[0].exists() else "it is not in the work tree"

    def _missing(self, place: Place, kept: Path, *, has_moved: bool) -> None:
        message = f"the lock says that {place.key} is kept at {self._shown(kept)}, and git tracks nothing there"
        remedy = "Commit it. If it has moved or is gone for good, run `agentform apply` and commit the lock."
        self.warnings.append(warning("tracked-missing", message, remedy, Location(str(self.workspace.lock_path))))
        inside = self.layout.top is not None and real(kept).is_relative_to(self.layout.top)
        if inside and not has_moved and not os.path.lexists(kept) and not self.workspace.tracking.is_ignored(kept):
            for name in place.names:  # Its owner's link leads nowhere, so the agent has lost all that was in it.
                self.stand_ins[self.home / name] = kept
                self._make_empty(self.home / name, place)

    def _make_empty(self, path: Path, place: Place) -> None:
        """So that it is still the one in use among an agent's candidates."""
        if self._is_free(path):
            (path if place.is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            if not place.is_folder:
                path.touch()
            os.utime(path, (0, 0))  # A new empty file would be taken for one that an agent is still writing.

    def _is_free(self, path: Path) -> bool:
        """Below a link lies the checkout itself, where a check makes nothing."""
        above = (folder for folder in path.parents if self.home in folder.parents)
        return not os.path.lexists(path) and not any(is_link_at(folder) or folder.is_file() for folder in above)

    def _shown(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.layout.top or self.home)).as_posix()

    def origin(self, path: Path) -> Path:
        """Where a real path of the scratch home is in the checkout."""
        if path.parent in self.stand_ins:
            return self.stand_ins[path.parent] / path.name
        return self.stand_ins.get(path, path)

    def reworded(self, each: Diagnostic) -> Diagnostic:
        def plain(text: str) -> str:
            return text.replace(str(self.home), "~")

        at = each.location and replace(each.location, file=plain(str(self.origin(Path(each.location.file)))))
        return replace(each, message=plain(each.message), remedy=plain(each.remedy), location=at)

    def _as_committed(self, file: FileChange) -> FileChange:
        """Under its name in the repository. A clone cannot tell who wrote an entry, only that it differs."""
        entries = tuple(
            replace(each, cause="manifest", fields=tuple(replace(field, cause="manifest") for field in each.fields))
            for each in file.entries
        )
        path = self.origin(file.path)
        return replace(file, shown=self._shown(path), before=replace(file.before, path=path), entries=entries)

    def as_in_checkout(self, plan: Plan) -> Plan:
        """With no word of the scratch home, which is gone by the time that anyone reads the report."""
        return replace(
            plan,
            files=tuple(map(self._as_committed, plan.files)),
            nodes=tuple(replace(each, path=self.origin(each.path)) for each in plan.nodes),
            unmanaged=tuple(replace(each, path=self.origin(each.path)) for each in plan.unmanaged),
            diagnostics=(*map(self.reworded, plan.diagnostics), *self.warnings),
        )


def _link(path: Path, target: Path) -> bool:
    """False for a file on a Windows that allows no symbolic links."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        link(path, str(target))
    except OSError:
        return False
    return True
