"""Working out each changed file's new text, so that every foreseeable refusal comes before the first write."""

from collections.abc import Iterable
from dataclasses import replace

from ...schema.diagnostics import Diagnostic, Refusal
from ...schema.values import same
from ...targets.formats.document import Document
from ...targets.formats.syntax import FormatError
from ..workspace.host import Places
from ..workspace.progress import tracked
from ..workspace.store import digest, read_backup, read_generation
from ..workspace.workspace import Workspace
from .observe import format_refusal, write_obstacles
from .plan import FileChange


def with_results(
    workspace: Workspace, changes: Iterable[FileChange], *, undoing: bool
) -> tuple[tuple[FileChange, ...], list[Diagnostic]]:
    files: list[FileChange] = []
    problems: list[Diagnostic] = []
    for change in tracked("Working out the edits to files", list(changes)):
        if change.writes:
            problems += write_obstacles(change.path)
            try:
                after = change.result(change.before.document)
            except FormatError as problem:
                problems += format_refusal(change.path, problem).diagnostics
                after = change.before.document
            if undoing and after is not None:
                after = _earlier_text(workspace, change, after) or after
            # An agent's own config may come to hold secrets; a project's is as open as its other files.
            mode = change.mode or (None if workspace.in_project else 0o600)
            change = replace(change, after=after, mode=mode)
        files.append(change)
    return tuple(files), problems


def _earlier_text(workspace: Workspace, change: FileChange, wanted: Document) -> Document | None:
    """A backup with the wanted value, if only agentform has written the file since; it also restores order."""
    store, name = workspace.store, Places(workspace.machine.home).name(change.path)
    current = digest(change.before.data)
    for number in store.generation_numbers(workspace.owner):
        folder = store.generation_folder(workspace.owner, number)
        try:
            generation = read_generation(folder)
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
