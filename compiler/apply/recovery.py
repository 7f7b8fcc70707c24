"""Taking back a transaction that failed or was killed. Every step can be repeated, so this may be killed too."""

import os
from dataclasses import replace
from datetime import date
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error
from ...schema.stored.format import read_bytes
from ...schema.stored.state import Write
from ...schema.values import ABSENT, lookup, same
from ..engine.inverse import inverse
from ..engine.observe import snapshot
from ..workspace.host import Places, real
from ..workspace.store import Store, digest, read_backup, read_generation
from . import disk, nodes, swap
from .journal import Journal


def undo(store: Store, home: Path) -> str | None:
    """Undo what the journal records, and say so. The journal stays until all of that has worked."""
    places = Places(home)
    remarks: list[str] = []
    generation = read_generation(store.journal)
    at = store.journal
    try:
        writes = generation.writes if generation else ()
        swapped = [write for write in writes if not _still_staged(write, places.path(write.path))]
        for write in writes:  # First, since on a full disk this makes room.
            at = places.path(write.path)
            for path in {at, real(at)}:  # The file may have been moved and linked since.
                disk.unstage(path)
        for write in reversed(swapped):
            if copies := _take_back(write, at := real(places.path(write.path)), store):
                remarks.append(
                    f"{write.path} was edited meanwhile, and is kept as {' and '.join(map(places.name, copies))}"
                )
        if generation is not None:
            for swapped_node in reversed(generation.swaps):
                at = places.path(swapped_node.path)
                nodes.take_back(swapped_node, places)
                if (left_to := swapped_node.left_to) and os.path.lexists(places.path(left_to)):
                    remarks.append(f"{swapped_node.shown} was edited meanwhile, so what it replaced stays in {left_to}")
            history = store.generation_folder(generation.owner, generation.number)
            ours = (folder for folder in history.parents if store.root in folder.parents)
            disk.remove_empty_folders([*map(places.path, generation.folders), *ours])
        Journal(store).discard()
    except OSError as problem:
        message = f"cannot undo an unfinished apply: {problem.strerror or problem}"
        remedy = f"Check permissions and space, and run `agentform apply`. Backups are in {places.name(store.journal)}."
        raise Refusal(error("undo-failed", message, remedy, Location(str(at)))) from None
    if generation is None:
        return None
    return "; ".join([f"undid the unfinished {generation.command} of {generation.previous.name}", *remarks])


def _still_staged(write: Write, path: Path) -> bool:
    """Then whatever has changed in the file is someone else's work, even if it equals ours."""
    return write.after is not None and digest(read_bytes(disk.staged_path(path))) == write.after


def _take_back(write: Write, path: Path, store: Store) -> list[Path]:
    """Returns the archived copies of text that could not stay in the file, or go back into it."""
    current = read_bytes(path)
    removed_since = current is None and write.after is not None
    if removed_since or digest(current) == write.before:
        return []
    backup = None if write.before is None else read_backup(store.journal, write.before)
    if digest(current) == write.after and (backup is not None or write.before is None):
        if backup is not None:
            disk.make_folders(path.parent, disk.PRIVATE_FOLDER if path.is_relative_to(real(store.root)) else 0o777)
            disk.stage(path, backup, write.mode)
        if disk.swap_if_unchanged(path, current, remove=backup is None):
            return []
        disk.unstage(path)
    if write.format is None:
        return []
    # Someone has written the file since. Only values that are still exactly ours go back.
    change = inverse(write, snapshot(path, write.format))
    written = {step.path: ABSENT if step.after is None else step.after.value for step in write.steps}
    entries = [
        replace(entry, fields=fields)
        for entry in change.entries
        if (fields := tuple(each for each in entry.fields if same(each.before, written[entry.path + each.field])))
    ]
    returning = {entry.path + each.field for entry in entries for each in entry.fields}
    replaced = ((step.path, step.before.value) for step in write.steps if step.before and step.path not in returning)
    lost = [backup] * any(not same(lookup(change.before.document.value, at), value) for at, value in replaced)
    change = replace(change, entries=tuple(entries))
    if change.writes and write.format != "json":
        lost.append(change.before.data)  # A comment written inside a half-made entry goes with it.
    copies = [_archived(data, path, store) for data in lost if data]
    if change.writes:
        swap.stage(change := change.spliced(change.before))
        swap.swap(change, lambda _: None)
    return copies


def _archived(data: bytes, path: Path, store: Store) -> Path:
    copy = store.archive / date.today().isoformat() / "recovered" / f"{str(digest(data))[:8]}-{path.name}"
    disk.make_folders(copy.parent)
    disk.write(copy, data)
    return copy
