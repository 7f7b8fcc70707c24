"""Whether the manifest, or anything that it reads, has changed; and whether a watcher may apply that."""

import time
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.stored.lock import Lock, Pin
from ....schema.stored.ownership import Node
from ....schema.stored.state import RESTORE, Record
from ...engine.claims import Item
from ...engine.plan import Plan
from ...workspace.host import ADMIN_MARKER, Options, gateway_folder
from ...workspace.store import read_generation
from ...workspace.workspace import Workspace
from ..pipeline import gather, open_context, want
from .changes import Stamp, rest_after, stamp


class ManifestInputs:
    def __init__(self, options: Options, manifest: Path) -> None:
        self.options, self.manifest = options, manifest
        self.items: dict[Node, dict[Path, Item]] = {}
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
        desired = want(gather(replace(context, workspace=pinned, needs_items=True)))
        self._pins |= desired.lock.pins
        for item in desired.items:
            self.items.setdefault(item.node, {})[item.path] = item
        return repr(desired.inputs)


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
