"""From what is wanted and what was observed to a plan, with every foreseeable refusal before the first write."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Refusal, refuse_on_errors
from ...schema.stored.ownership import OwnedView, Ownership
from ...schema.stored.state import RESTORE, Generation
from ...schema.values import same
from ...targets.formats.document import Document
from ...targets.formats.syntax import FormatError
from ..workspace.host import Places
from ..workspace.progress import tracked
from ..workspace.store import digest, read_backup, read_generation
from ..workspace.workspace import Workspace
from .claims import Desired, Terms
from .items import ItemChanges
from .observe import write_obstacles
from .plan import NO_FORCING, FileChange, Forcing, Plan
from .reconcile import reconcile
from .sites import Observed


def compare(
    command: str,
    workspace: Workspace,
    desired: Desired,
    observed: Observed,
    terms_of: Callable[[str], Terms],
    forcing: Forcing = NO_FORCING,
    *,
    only: Callable[[Path], bool] = lambda _: True,
    kept: Callable[[OwnedView, Path], bool] = lambda _, __: False,
) -> Plan:
    """`terms_of` takes a stored kind. `only` chooses among the paths that are owned and no longer wanted."""
    destroy = command == "destroy"
    items = ItemChanges(workspace, desired.archive, terms_of, forcing)
    items.reconcile(desired.items, only, kept, destroy)
    results = [reconcile(site, file, workspace.name, terms_of, forcing, destroy=destroy) for site, file in observed]
    diagnostics = [*(diagnostic for result in results for diagnostic in result.diagnostics), *items.diagnostics]
    refuse_on_errors(d for d in diagnostics if d.code not in ("conflict", "unwritable"))
    files, problems = with_results(workspace, (result.change for result in results), undoing=destroy)
    owned = sorted((result.owned for result in results if result.owned), key=lambda file: file.paths)
    names = [*(name for file in owned for name in file.paths), *(view.path for view in items.owned if view.node)]
    owns = Ownership(files=tuple(owned), views=tuple(items.owned), folders=_folders(workspace, names))
    lock = desired.lock.model_copy(update={"owns": owns.public() if workspace.in_project else Ownership()})
    if lock != workspace.lock_section and command != RESTORE:
        problems += write_obstacles(workspace.lock_path)
    everything = tuple(dict.fromkeys([*workspace.notices(), *diagnostics, *problems]))
    facts = {**workspace.identity, "owns": owns, "archive": desired.archive.stored_name}
    record = workspace.record.model_copy(update=facts)
    return Plan(command, workspace, files, record, lock, everything, forcing=forcing, nodes=tuple(items.changes))


def _folders(workspace: Workspace, names: list[str]) -> tuple[str, ...]:
    """The folders above these paths that we, or a neighbour, made or are about to make."""
    places = workspace.places
    made = {places.path(name) for name in workspace.owns.folders}
    made.update(other.places.path(name) for other in workspace.neighbours for name in other.owns.folders)
    one_per_folder = {name.rpartition("/")[0] or name: name for name in names}.values()
    parents = {parent for name in one_per_folder for parent in places.path(name).parents}
    return tuple(sorted(places.name(parent) for parent in parents if parent in made or not parent.exists()))


def with_results(
    workspace: Workspace, changes: Iterable[FileChange], *, undoing: bool
) -> tuple[tuple[FileChange, ...], list[Diagnostic]]:
    files: list[FileChange] = []
    problems: list[Diagnostic] = []
    generation_in = cache(read_generation)
    for change in tracked("Working out the edits to files", list(changes)):
        if change.writes:
            problems += write_obstacles(change.path)
            try:
                after = change.spliced(change.before).after
            except Refusal as refusal:
                problems += refusal.diagnostics
                after = change.before.document
            if undoing and after is not None:
                after = _earlier_text(workspace, change, after, generation_in) or after
            # An agent's own config may come to hold secrets; a project's is as open as its other files.
            mode = change.mode or (None if workspace.in_project else 0o600)
            change = replace(change, after=after, mode=mode)
        files.append(change)
    return tuple(files), problems


def _earlier_text(
    workspace: Workspace, change: FileChange, wanted: Document, generation_in: Callable[[Path], Generation | None]
) -> Document | None:
    """A backup with the wanted value, if only agentform has written the file since; it also restores order."""
    store, name = workspace.store, Places(workspace.machine.home).name(change.path)
    current = digest(change.before.data)
    for number in store.generation_numbers(workspace.owner):
        folder = store.generation_folder(workspace.owner, number)
        try:
            generation = generation_in(folder)
            write = generation and next((write for write in generation.writes if write.path == name), None)
            if write is None:
                continue
            if write.after != current or write.before is None or (data := read_backup(folder, write.before)) is None:
                return None
            earlier = Document.parse(data, wanted.format)
        except (Refusal, FormatError):
            return None
        if same(earlier.value, wanted.value):
            return earlier
        current = write.before
    return None
