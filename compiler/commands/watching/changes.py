"""Noticing what has changed, in the agents' files or in the manifest; and whether a watcher may apply that."""

import os
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.stored.lock import Lock, Pin
from ....schema.stored.state import RESTORE, Record
from ...engine.claims import Content, Copy
from ...engine.plan import Plan
from ...workspace.host import ADMIN_MARKER, Options, gateway_folder
from ...workspace.links import is_link_at
from ...workspace.store import read_generation
from ...workspace.workspace import Workspace
from ..pipeline import gather, open_context, want

PATIENCE_POLLS = 5
"""A file that never comes to rest is read after this many polls anyway."""
_REST_FACTOR = 20
_LONGEST_REST_SECONDS = 30.0

Stamp = tuple[object, ...]


def rest_after(started: float) -> float:
    """The seconds to pause after work that began then, which keeps it to a twentieth of the time."""
    return min((time.monotonic() - started) * _REST_FACTOR, _LONGEST_REST_SECONDS)


def stamp(path: Path | str) -> Stamp:
    """Covers a link and the file behind it, and all that is in a real folder."""
    try:
        own = _facts(os.lstat(path))
        if is_link_at(path):
            return own, _facts(os.stat(path)) if os.path.isfile(path) else os.path.exists(path)
        if os.path.isdir(path):
            return own, *(stamp(os.path.join(path, name)) for name in sorted(os.listdir(path)))
    except OSError as problem:
        return (problem.errno,)
    return own


def _facts(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


class Changes:
    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self._unread: dict[Path, int] = {}
        """For each changed path, the polls since it first changed."""
        self._resting_until: dict[Path, float] = {}

    def due(self, paths: Iterable[Path]) -> set[Path]:
        """One poll. A path that is new counts as changed, and stays due until it is marked as read."""
        before, self._stamps = self._stamps, {path: stamp(path) for path in paths}
        moving = {path for path, now in self._stamps.items() if before.get(path) != now}
        unread = moving | (self._unread.keys() & self._stamps.keys())
        self._unread = {path: self._unread.get(path, 0) + 1 for path in unread}
        now = time.monotonic()
        return {
            path
            for path, polls in self._unread.items()
            if (path not in moving or polls > PATIENCE_POLLS) and self._resting_until.get(path, now) <= now
        }

    def mark_read(self, paths: Iterable[Path], rest: float) -> None:
        for path in paths:
            self._unread.pop(path, None)
            self._resting_until[path] = time.monotonic() + rest


class ManifestInputs:
    def __init__(self, options: Options, manifest: Path) -> None:
        self.options, self.manifest = options, manifest
        self.contents: dict[str, dict[Path, Content]] = {}
        """Only ever added to, so that a copy or a generated file can be restored while the manifest is broken."""
        self.digest: str | None = None
        self.is_settled = False
        """The last two readings agree."""
        self._pins: dict[str, Pin] = {}
        self._stamp: Stamp = ()
        self._next_reading = 0.0

    def poll(self) -> bool:
        """Whether they were read. Includes and skills can be anywhere, so all is read again as often as is cheap."""
        started, now = time.monotonic(), stamp(self.manifest)
        if self.is_settled and now == self._stamp and started < self._next_reading:
            return False
        try:
            found = self._read()
        except Refusal as refusal:
            found = repr(refusal.diagnostics)
        self.is_settled, self.digest, self._stamp = found == self.digest, found, now
        self._next_reading = time.monotonic() + rest_after(started)
        return True

    def _read(self) -> str:
        context = open_context(self.options)
        workspace = context.workspace
        # A source that the lock does not pin yet would otherwise be fetched at every reading.
        section = workspace.lock_section.replacing(pins=self._pins | workspace.lock_section.pins)
        pinned = replace(workspace, lock=Lock(manifests={workspace.manifest_path.name: section}))
        desired = want(context := gather(replace(context, workspace=pinned, needs_items=True)))
        self._pins |= desired.lock.pins
        # What was applied may be a copy that the manifest no longer asks for, though its source is still there.
        for skill in context.gathered_by("skills"):
            self.contents.setdefault(skill.tree.digest, {})[skill.folder] = Copy(skill.folder, skill.tree)
            for name, digest in skill.tree.files.items():
                self.contents.setdefault(digest, {})[skill.folder / name] = Copy(skill.folder / name, digest)
        for item in desired.items:
            self.contents.setdefault(item.node.content, {})[item.path] = item.content
        return repr(desired.inputs)


def is_news(plan: Plan) -> bool:
    """Whether the plan does more than fix drift."""

    def wanted(record: Record) -> object:
        entries = {(file.paths, e.path): e.value for file in record.owns.files for e in file.entries if e.value}
        views = {view.path: view.node for view in record.owns.views if view.node}
        return entries, views, record.served and record.served.bundle, record.profile, record.manifest

    return wanted(plan.record) != wanted(plan.workspace.record) or bool(plan.summary()["lock"])


def reason_to_hold(workspace: Workspace, serial_before_change: int) -> str | None:
    """Why a person has to apply. Ask after the manifest was read: the admin marker is written before the edit."""
    if (gateway_folder(workspace.machine, workspace.manifest_path) / ADMIN_MARKER).exists():
        return "a model has edited it"
    if any(entry.pasted for file in workspace.owns.files for entry in file.entries):
        return "imported secrets are still to be replaced"
    store, owner = workspace.store, workspace.owner
    generations = (read_generation(store.generation_folder(owner, n)) for n in store.generation_numbers(owner))
    last = next((each for each in generations if each is not None and each.command != RESTORE), None)
    if last is None or last.command == "destroy":
        return "it is not applied on this machine"
    if last.undoes is not None and last.number > serial_before_change:
        return "that could redo what was rolled back"
    return None
