"""A manifest together with what was last applied from it: its record, its lock, and its neighbours."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..schema.diagnostics import Diagnostic, Location, Refusal, error, suggestion, warning
from ..schema.frozen import frozen
from ..schema.loader import ManifestSource, load_manifest
from ..schema.lock import LOCK_NAME, Lock, LockSection, parse_lock
from ..schema.ownership import Ownership
from ..schema.state import Record
from ..schema.stored import read_bytes
from ..targets.machine import Machine
from .host import Options, Places, find_manifest, real, state_folder, this_machine
from .layouts import Layout
from .store import Store, digest
from .tracking import Tracking


@frozen
class Neighbour:
    """Another manifest that may reach the same files."""

    label: str
    places: Places
    owns: Ownership


@frozen
class Workspace:
    machine: Machine
    store: Store
    manifest_path: Path
    lock: Lock
    lock_bytes: bytes | None
    records: dict[str, Record]
    owner: str
    """This manifest's folder in the store."""
    record: Record
    """As stored; serial 0 if nothing was ever applied."""
    name: str
    in_project: bool

    @property
    def lock_path(self) -> Path:
        return self.manifest_path.with_name(LOCK_NAME)

    @property
    def lock_section(self) -> LockSection:
        return self.lock.section(self.manifest_path)

    @property
    def identity(self) -> dict[str, str]:
        """The fields of a record that follow the manifest when it is moved or renamed."""
        path = Places(self.machine.home).name(self.manifest_path)
        return {"name": self.name, "manifest": path, "scope": "project" if self.in_project else "user"}

    @cached_property
    def places(self) -> Places:
        return Places(self.machine.home, self.manifest_path.parent if self.in_project else None)

    @cached_property
    def tracking(self) -> Tracking:
        return Tracking()

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.tracking, self.manifest_path, self.machine.home)

    @cached_property
    def owns(self) -> Ownership:
        return self.lock_section.owns.with_private(self.record.owns) if self.in_project else self.record.owns

    @cached_property
    def neighbours(self) -> list[Neighbour]:
        """A manifest that no longer exists holds nothing: its entries count as hand-written."""
        home, folder = self.machine.home, self.manifest_path.parent
        found: dict[Path, Neighbour] = {}
        for name, section in self.lock.manifests.items():
            found[folder / name] = Neighbour(name, Places(home, folder), section.owns)
        for owner, record in self.records.items():
            path = real(Places(home).path(record.manifest))
            if record.scope == "project" and path.parent == folder:
                if path in found:
                    found[path] = replace(found[path], owns=found[path].owns.with_private(record.owns))
            elif owner != self.owner:
                places = Places(home, path.parent if record.scope == "project" else None)
                found[path] = Neighbour(f"`{record.name}` ({record.manifest})", places, record.owns)
        return [neighbour for path, neighbour in found.items() if path != self.manifest_path and path.exists()]

    def notices(self) -> list[Diagnostic]:
        if not self.store.interrupted:
            return self._former_selves()
        message = "an apply was interrupted, or is still running, so some files may be ahead of others"
        remedy = "Run `agentform apply`: it first undoes what was left unfinished."
        return [warning("interrupted", message, remedy)]

    def _former_selves(self) -> list[Diagnostic]:
        """The default name changes with the folder, so a manifest that moved without one looks new."""
        if self.record.serial or self.in_project:
            return []
        return [
            warning(
                "orphaned",
                f"the manifest `{record.name}` still owns entries, but is no longer at {record.manifest}",
                f"If it has moved here, set `name: {record.name}` before you apply. "
                f"If it is gone, `agentform destroy -f {record.manifest}` removes them.",
            )
            for record in self.records.values()
            if record.scope == "user" and record.owns and not self.places.path(record.manifest).exists()
        ]


def open_manifest(options: Options, *, stateless: bool = False, local: bool = True) -> tuple[ManifestSource, Workspace]:
    machine = this_machine(options.home)
    source = load_manifest(find_manifest(options.manifest, machine), local=local)
    store = Store(state_folder(machine))
    workspace = _open(machine, store, {} if stateless else store.records(), source.path, source)
    if not any(diagnostic.severity == "error" for diagnostic in source.diagnostics):
        _refuse_changed_scope(source, workspace)
    return source, workspace


def open_draft(source: ManifestSource, machine: Machine) -> Workspace:
    """For a manifest that need not be on disk yet."""
    store = Store(state_folder(machine))
    workspace = _open(machine, store, store.records(), source.path, source)
    _refuse_changed_scope(source, workspace)
    return workspace


def open_history(options: Options) -> Workspace:
    """For undoing, which must work when the manifest is broken or gone."""
    machine = this_machine(options.home)
    path = find_manifest(options.manifest, machine)
    store = Store(state_folder(machine))
    records = store.records()
    workspace = _open(machine, store, records, path, None)
    if workspace.record.serial or workspace.owns:
        return workspace
    return _open(machine, store, records, path, load_manifest(path))


def _open(
    machine: Machine, store: Store, records: dict[str, Record], path: Path, source: ManifestSource | None
) -> Workspace:
    places = Places(machine.home)
    lock_bytes = read_bytes(path.with_name(LOCK_NAME))
    lock = parse_lock(lock_bytes, path.with_name(LOCK_NAME))
    paths = {owner: real(places.path(record.manifest)) for owner, record in records.items()}
    owner = next((owner for owner in records if paths[owner] == path), None)
    if owner is None and (locked := lock.section(path).owns):
        # A project that has moved is known by its lock, and keeps the originals that only this machine remembers.
        owner = next((key for key, r in records.items() if r.owns.public() == locked and not paths[key].exists()), None)
    if source is not None:
        name, scope = source.manifest.name or path.parent.name, source.manifest.scope
        namesakes = [key for key, r in records.items() if (r.name, r.scope, scope) == (name, "user", "user")]
        for key in namesakes:
            if key != owner and paths[key].exists() and records[key].owns:
                message = f"the name `{name}` already belongs to the manifest at {records[key].manifest}"
                remedy = "Give this one another `name`. If it replaces that one, delete or move the old file first."
                raise Refusal(error("name-taken", message, remedy, source.locate("name")))
        owner = owner or next((key for key in namesakes if not paths[key].exists()), None)
    elif owner is not None:
        name, scope = records[owner].name, records[owner].scope
    else:
        name, scope = path.parent.name, "project" if lock.section(path).owns else "user"
    record = records[owner] if owner else Record(name=name, manifest=places.name(path), scope=scope)
    owner = owner or _new_owner(name, path, records)
    return Workspace(machine, store, path, lock, lock_bytes, records, owner, record, name, scope == "project")


def _new_owner(name: str, path: Path, records: dict[str, Record]) -> str:
    owner = f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:40]}-{str(digest(bytes(path)))[:8]}"
    while owner in records:  # A manifest that has moved keeps the folder that its first path gave it.
        owner += "x"
    return owner


def _refuse_changed_scope(source: ManifestSource, workspace: Workspace) -> None:
    was = workspace.record.scope if workspace.record.owns else "project" if workspace.lock_section.owns else None
    if was not in (None, source.manifest.scope):
        message = f"this manifest was applied with `scope: {was}` and still owns entries there"
        raise Refusal(error("scope-changed", message, "Run `agentform destroy` first.", source.locate("scope")))


def choose_profile(source: ManifestSource, asked: str | None, last: str | None) -> str | None:
    profile = last if asked is None else asked
    if profile in source.manifest.profiles:
        return profile
    if profile in (None, "", "none"):
        return None
    message = f"there is no profile `{profile}`" + (", which was applied last" if asked is None else "")
    remedy = f"{suggestion(str(profile), source.manifest.profiles)} `--profile none` selects no profile."
    raise Refusal(error("unknown-profile", message, remedy, Location(str(source.path))))
