"""All of a plan, or none of it.

What a kill leaves after each step, and what the next writing command then does:

    1. backups, then the journal    nothing of the user's has changed; the journal is dropped
    2. stage beside each file       as above; staged files and new folders are removed
    3. swap each view, then file    every file is whole, some old and some new; the new ones are taken back
    4. swap the lock and state      as above, these too
    5. commit the journal           the apply stands

All that takes space comes before the first swap, since taking a swap back needs space too.
"""

import stat
from datetime import UTC, datetime
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors, system_remedy
from ...schema.stored.format import dump, read_bytes
from ...schema.stored.ownership import Spelled
from ...schema.stored.state import RESTORE, Generation, Record, Step, Swap, Write
from ...schema.values import ABSENT, lookup
from ...targets.formats.edits import Put
from ..engine.plan import FileChange, NodeChange, OwnFile, Plan
from ..engine.reconcile import containers_filled
from ..workspace.host import Places, data_folder, real
from ..workspace.progress import tracked
from ..workspace.store import digest
from . import disk, nodes, swap
from .journal import Journal
from .recovery import undo

_AS_IT_WAS = "Every file is as it was."


def execute(plan: Plan) -> Generation:
    """Carry out a plan. The caller holds the lock."""
    refuse_on_errors(plan.diagnostics)
    for change in plan.files:
        swap.refuse_if_stale(change)
    transaction = _Transaction(plan)
    try:
        transaction.run()
    except BaseException as problem:
        if transaction.committed():
            if isinstance(problem, KeyboardInterrupt):
                return transaction.generation  # Too late to stop: only tidying was left.
            raise
        stuck = _undone(plan)
        if isinstance(problem, KeyboardInterrupt):
            raise Refusal(*stuck or [error("cancelled", "stopped by Ctrl-C", _AS_IT_WAS)]) from None
        if isinstance(problem, OSError):
            raise Refusal(_write_error(problem, transaction.at, undone=not stuck), *stuck) from None
        if isinstance(problem, Refusal):
            raise Refusal(*problem.diagnostics, *stuck) from None
        raise
    return transaction.generation


class _Transaction:
    def __init__(self, plan: Plan) -> None:
        workspace = plan.workspace
        self.plan, self.store, self.places = plan, workspace.store, Places(workspace.machine.home)
        self.journal = Journal(self.store)
        self.at = self.store.root
        """The file in hand, to name in an error."""
        self.changes = [change for change in plan.files if change.writes]
        # State that was restored from a backup is behind the generations.
        number = max([workspace.record.serial, *self.store.generation_numbers(workspace.owner)]) + 1
        head = plan.record.head if plan.undoes is not None or plan.command == RESTORE else number
        self.own_files = self._own_files(plan.record.model_copy(update={"serial": number, "head": head}))
        kept = self.store.kept_folder(workspace.owner, number)
        self.nodes = [
            (node, node.leaves_to or (kept / str(index) if node.before and node.before.kind != "link" else None))
            for index, node in enumerate(plan.nodes)
            if node.writes
        ]
        """Each with the place where its old content goes. A link needs none: its text is enough to make it again."""
        needed = {
            *(change.path.parent for change in self.changes if change.after),
            *(change.path.parent for change, _ in self.nodes if change.after),
            *(place.parent for _, place in self.nodes if place),
            *plan.data_folders,
            *(file.path.parent for file in plan.own_files if file.after),
        }
        made = (folder for parent in sorted(needed) for folder in disk.missing_folders(parent))
        self.generation = Generation(
            owner=workspace.owner,
            number=number,
            command=plan.command,
            scope=plan.record.scope,
            at=datetime.now(UTC).isoformat(timespec="seconds"),
            profile=plan.record.profile,
            summary=plan.summary(),
            undoes=plan.undoes,
            writes=(*map(self._config_write, self.changes), *map(self._own_write, self.own_files)),
            swaps=tuple(self._swap(change, place) for change, place in self.nodes),
            folders=tuple(self.places.name(folder) for folder in dict.fromkeys(made)),
            previous=workspace.record,
            previous_lock=workspace.lock_section,
            lock=plan.lock,
        )

    def run(self) -> None:
        self.journal.begin()
        for data in (*(change.before.data for change in self.changes), *(file.before for file in self.own_files)):
            self.journal.back_up(data)
        if self.plan.keeps_backups:
            self.journal.keep_for_good()
        self.journal.record(self.generation)
        self.journal.prepare_commit(self.generation)
        for file in self.own_files:
            self.at = file.path
            if file.after is not None:
                is_state = file.path.is_relative_to(self.store.root)
                disk.make_folders(file.path.parent, disk.PRIVATE_FOLDER if is_state else 0o777)
                disk.stage(file.path, file.after, file.mode)
        for change in tracked("Preparing files", self.changes):
            self.at = change.path
            swap.stage(change)
        nouns = {node.terms and f"{node.terms.noun}s" for node, _ in self.nodes}
        what = (len(nouns) == 1 and nouns.pop()) or "links and files"
        for node, place in tracked(f"Preparing {what}", self.nodes):
            self.at = node.path
            nodes.stage(node, place)
        for folder in self.plan.data_folders:
            self.at = folder
            disk.make_own_folder(data_folder(self.plan.workspace.machine))
            disk.make_folders(folder, disk.PRIVATE_FOLDER)
        for node, place in tracked(f"Putting {what} in place", self.nodes):
            self.at = node.path
            nodes.swap(node, place)
        for folder in sorted({node.path.parent for node, _ in self.nodes}):
            disk.sync_folder(folder)
        # A running agent may start a new entry at once, so the bundle and launcher that it needs come first.
        early = [file for file in self.plan.own_files if file.after is not None]
        for file in early:
            self._replace(file)
        for change in tracked("Putting files in place", self.changes):
            self.at = change.path
            swap.swap(change, self._note_resplice)
        for file in self.own_files:
            if file not in early:
                self._replace(file)
        workspace = self.plan.workspace
        unused = set(workspace.owns.folders) - set(self.plan.record.owns.folders)
        folders = [workspace.places.path(name) for name in unused]
        project = workspace.places.project
        for folder in sorted(folders, reverse=True):
            self.at = folder
            if project is None or real(folder).is_relative_to(project):
                disk.remove_empty_folders([folder])
        ours = (file.path.parent for file in self.plan.own_files if file.path.is_relative_to(self.store.root))
        disk.remove_empty_folders({*self.plan.vacated, *ours})
        self.at = self.store.root
        self.journal.commit(self.generation)

    def committed(self) -> bool:
        return self.store.generation_folder(self.generation.owner, self.generation.number).exists()

    def _own_files(self, record: Record) -> list[OwnFile]:
        workspace = self.plan.workspace
        files = list(self.plan.own_files)
        merges = workspace.unmerged and self.plan.command != RESTORE
        is_given = any(file.path == real(workspace.lock_path) for file in files)
        if (self.plan.lock != workspace.lock_section or merges) and not is_given:
            lock = workspace.lock.dump_with(workspace.manifest_path, self.plan.lock)
            files.append(OwnFile(real(workspace.lock_path), workspace.lock_bytes, lock, None))
        state = self.store.record_file(workspace.owner)
        return [*files, OwnFile(state, read_bytes(state), dump(record), disk.PRIVATE_FILE)]

    def _replace(self, file: OwnFile) -> None:
        self.at = file.path
        if not disk.swap_if_unchanged(file.path, file.before, remove=file.after is None):
            message = "this file changed while agentform was at work"
            raise Refusal(error("stale", message, "Run the command again.", Location(str(file.path))))

    def _note_resplice(self, change: FileChange) -> None:
        """After the swap, to keep the race short. Until then the journal's inverse edits cover this file."""
        write = self._config_write(change)
        self.journal.back_up(change.before.data)
        writes = tuple(write if other.path == write.path else other for other in self.generation.writes)
        self.generation = self.generation.model_copy(update={"writes": writes})
        self.journal.record(self.generation)

    def _swap(self, change: NodeChange, leaves_to: Path | None) -> Swap:
        return Swap(
            path=self.places.name(change.path),
            shown=change.shown,
            agents=change.agents,
            before=change.before,
            after=change.after,
            left_to=leaves_to and self.places.name(leaves_to),
            came_from=change.arrives_from and self.places.name(change.arrives_from),
        )

    def _own_write(self, file: OwnFile) -> Write:
        name = self.places.name(file.path)
        return Write(path=name, before=digest(file.before), after=digest(file.after), mode=_mode(file.path))

    def _config_write(self, change: FileChange) -> Write:
        document = change.before.document
        steps = [
            Step(
                path=edit.path,
                depth=len(entry.path),
                before=None if was is ABSENT else Spelled(value=was, spelling=document.spelling(edit.path)),
                after=Spelled(value=edit.value) if isinstance(edit, Put) else None,
            )
            for entry in change.entries
            for edit in entry.edits()
            for was in [lookup(document.value, edit.path)]
        ]
        return Write(
            path=self.places.name(change.path),
            before=digest(change.before.data),
            after=digest(change.after and change.after.encode()),
            mode=_mode(change.path),
            format=document.format,
            agents=change.agents,
            steps=tuple(steps),
            containers=tuple(containers_filled(document, change.entries)),
        )


def _mode(path: Path) -> int | None:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else None


def _undone(plan: Plan) -> tuple[Diagnostic, ...]:
    """Take everything back; returns what stood in the way."""
    try:
        undo(plan.workspace.store, plan.workspace.machine.home)
    except Refusal as refusal:
        return refusal.diagnostics
    return ()


def _write_error(problem: OSError, path: Path, *, undone: bool) -> Diagnostic:
    remedy = system_remedy(problem) + (f" {_AS_IT_WAS}" if undone else "")
    return error("write-failed", f"cannot write: {problem.strerror or problem}", remedy, Location(str(path)))
