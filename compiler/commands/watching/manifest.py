"""Whether the manifest, or anything that it reads, has changed; and whether a watcher may apply that."""

import time
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.stored.lock import Lock, Pin
from ....schema.stored.state import RESTORE, Record
from ...engine.plan import Plan
from ...kinds.servers.resolve import resolve
from ...workspace.host import ADMIN_MARKER, Options, gateway_folder
from ...workspace.store import read_generation
from ...workspace.workspace import Workspace, choose_profile, open_manifest
from ..content import gather_content
from .changes import Stamp, rest_after, stamp


class ManifestInputs:
    def __init__(self, options: Options, manifest: Path) -> None:
        self.options, self.manifest = options, manifest
        self.skill_sources: dict[str, set[Path]] = {}
        """Only ever added to, so that a copy can be restored while the manifest is broken."""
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
        source, workspace = open_manifest(self.options)
        profile = choose_profile(source, self.options.profile, workspace.record.profile)
        # A source that the lock does not pin yet would otherwise be fetched at every reading.
        section = workspace.lock_section.replacing(pins=self._pins | workspace.lock_section.pins)
        pinned = replace(workspace, lock=Lock(manifests={workspace.manifest_path.name: section}))
        content = gather_content(source, pinned, profile, gate=False)
        self._pins |= content.lock.pins
        for skill in content.skills:
            self.skill_sources.setdefault(skill.tree.digest, set()).add(skill.folder)
            for name, digest in skill.tree.files.items():
                self.skill_sources.setdefault(digest, set()).add(skill.folder / name)
        desired = resolve(source, workspace.machine, profile, more_servers=content.servers)
        return repr((source.digest, desired.inputs, content.inputs))


def is_news(plan: Plan) -> bool:
    """Whether the plan does more than mend drift."""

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
