"""A manifest together with what was last applied from it: its record, its lock, and its neighbours."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, suggestion, warning
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource, load_manifest
from ...schema.stored.lock import LOCK_NAME, Lock, LockSection
from ...schema.stored.ownership import Ownership
from ...schema.stored.state import Record
from ...targets.spec.machine import Machine
from .git.layouts import Layout
from .git.lock_file import CLASH, Unmerged, read_lock
from .git.tracking import Tracking, ask_git
from .host import Options, Places, find_manifest, real, state_folder, this_machine
from .store import Store, digest

_COPY = "name-taken"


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
    unmerged: Unmerged | None = None
    """Set while the lock's file is as a merge left it; `lock` is then the two sides merged."""
    copy_of: Record | None = None
    """The applied manifest that this one is a copy of, as in a worktree. A copy is only read."""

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
        return Layout(self.tracking, self.manifest_path, self.machine.home, self.lock_section.tracked)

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
        merging = self.unmerged.notices(self.lock_path) if self.unmerged else []
        return [*merging, *self._copy_notices(), *self._unfinished()]

    def obstacles(self) -> list[Diagnostic]:
        """What leaves reading possible, and stops every command that writes."""
        return [replace(each, severity="error") for each in self.notices() if each.code in (CLASH, _COPY)]

    def _copy_notices(self) -> list[Diagnostic]:
        if (record := self.copy_of) is None:
            return []
        message = f"`{record.name}` is applied from {record.manifest}, so this copy can be read but not applied"
        remedy = (
            f"Bring your changes there, and run `agentform apply -f {record.manifest}`. If this one replaces it, "
            f"move the old file away and set `name: {record.name}` here. "
            "If it is another manifest, give it its own `name`."
        )
        return [warning(_COPY, message, remedy, Location(str(self.manifest_path)))]

    def _unfinished(self) -> list[Diagnostic]:
        if not self.store.interrupted:
            return self._orphans()
        message = "an apply was interrupted, or is still running, so some files may be ahead of others"
        remedy = "Run `agentform apply`: it first undoes what was left unfinished."
        return [warning("interrupted", message, remedy)]

    def _orphans(self) -> list[Diagnostic]:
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
    workspace = _open(machine, source.path, source, stateless=stateless)
    if not any(diagnostic.severity == "error" for diagnostic in source.diagnostics):
        _refuse_changed_scope(source, workspace)
    return source, workspace


def open_draft(source: ManifestSource, machine: Machine) -> Workspace:
    """For a manifest that need not be on disk yet."""
    _refuse_changed_scope(source, workspace := _open(machine, source.path, source))
    return workspace


def open_history(options: Options) -> Workspace:
    """For undoing, which must work when the manifest is broken or gone."""
    machine = this_machine(options.home)
    workspace = _open(machine, path := find_manifest(options.manifest, machine), None)
    return workspace if workspace.record.serial or workspace.owns else _open(machine, path, load_manifest(path))


def _open(machine: Machine, path: Path, source: ManifestSource | None, *, stateless: bool = False) -> Workspace:
    store = Store(state_folder(machine))
    records = {} if stateless else store.records()
    places = Places(machine.home)
    lock_bytes, lock, unmerged = read_lock(path.with_name(LOCK_NAME))
    original = None
    paths = {owner: real(places.path(record.manifest)) for owner, record in records.items()}
    owner = next((owner for owner in records if paths[owner] == path), None)
    if owner is None and (locked := lock.section(path).owns):
        # A project that has moved is known by its lock, and keeps the originals that only this machine remembers.
        owner = next((key for key, r in records.items() if r.owns.public() == locked and not paths[key].exists()), None)
    if source is not None:
        name, scope = source.manifest.name or path.parent.name, source.manifest.scope
        namesakes = [key for key, r in records.items() if (r.name, r.scope, scope) == (name, "user", "user")]
        applied = [key for key, r in records.items() if key != owner and r.owns and paths[key].exists()]
        original = next((key for key in applied if key in namesakes), None)
        owner = owner or original or next((key for key in namesakes if not paths[key].exists()), None)
        if owner is None and source.manifest.name is None and scope == "user":
            # The default name is the folder's, and a worktree has another.
            clones = (key for key in applied if records[key].scope == "user" and _is_clone(path, paths[key]))
            owner = original = next(clones, None)
            name = records[owner].name if owner else name
    elif owner is not None:
        name, scope = records[owner].name, records[owner].scope
    else:
        name, scope = path.parent.name, "project" if lock.section(path).owns else "user"
    record = records[owner] if owner else Record(name=name, manifest=places.name(path), scope=scope)
    owner = owner or _new_owner(name, path, records)
    copy_of = records[original] if original else None
    in_project = scope == "project"
    return Workspace(
        machine, store, path, lock, lock_bytes, records, owner, record, name, in_project, unmerged, copy_of
    )


def _is_clone(path: Path, other: Path) -> bool:
    """The same file, in two work trees with the same first commit."""
    here, there = map(Tracking().locate, (path, other))
    if here is None or there is None or here[1] != there[1]:
        return False
    first, second = ("".join(ask_git(top, "rev-list", "--max-parents=0", "HEAD")).split() for top, _ in (here, there))
    return not set(first).isdisjoint(second)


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
