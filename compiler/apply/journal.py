"""The record of a transaction in progress. It reaches the disk before any file of the user's is touched."""

import contextlib
import shutil

from ...schema.frozen import frozen
from ...schema.stored.format import dump
from ...schema.stored.state import RESTORE, Generation
from ..workspace.store import GENERATION_FILE, Store, backup_file, digest
from . import disk

_KEEP = "keep"
_RESTORE_MARK = "restore"
KEPT_GENERATIONS = 50
KEPT_BACKUP_BYTES = 256 * 1024 * 1024


@frozen
class Journal:
    store: Store

    def begin(self) -> None:
        self.discard()
        disk.make_folders(self.store.journal, disk.PRIVATE_FOLDER)

    def back_up(self, data: bytes | None) -> None:
        if data is not None and not (backup := backup_file(self.store.journal, str(digest(data)))).exists():
            disk.create(backup, data)

    def keep_for_good(self) -> None:
        disk.create(self.store.journal / _KEEP, b"These backups may hold the only copy of a secret.\n")

    def record(self, generation: Generation) -> None:
        disk.write(self.store.journal / GENERATION_FILE, dump(generation))

    def prepare_commit(self, generation: Generation) -> None:
        if generation.command == RESTORE:
            disk.create(self.store.journal / _RESTORE_MARK, b"")
        disk.make_folders(self.store.generation_folder(generation.owner, generation.number).parent, disk.PRIVATE_FOLDER)

    def commit(self, generation: Generation) -> None:
        """This one rename is the commit: before it recovery undoes everything, and after it nothing."""
        folder = self.store.generation_folder(generation.owner, generation.number)
        disk.replace(self.store.journal, folder)
        with contextlib.suppress(OSError):  # The apply stands, whatever becomes of the tidying.
            disk.sync_folder(folder.parent)
            disk.sync_folder(self.store.root)
            self.prune(generation.owner)

    def discard(self) -> None:
        if self.store.journal.exists():
            # The record goes first: backups without it are only litter, but it would be misread without them.
            (self.store.journal / GENERATION_FILE).unlink(missing_ok=True)
            shutil.rmtree(self.store.journal)

    def prune(self, owner: str) -> None:
        """A generation can be rolled back without its backups; they only make the bytes exact."""
        numbers = self.store.generation_numbers(owner)
        restores = [n for n in numbers if (self.store.generation_folder(owner, n) / _RESTORE_MARK).exists()]
        # Apart, so that an agent that keeps undoing our entries cannot push out a person's history.
        self._prune(owner, restores)
        self._prune(owner, [number for number in numbers if number not in restores])

    def _prune(self, owner: str, numbers: list[int]) -> None:
        size = 0
        for age, number in enumerate(numbers):
            folder = self.store.generation_folder(owner, number)
            if (folder / _KEEP).exists():
                continue
            if age >= KEPT_GENERATIONS:
                shutil.rmtree(self.store.kept_folder(owner, number), ignore_errors=True)
                shutil.rmtree(folder)
                continue
            for backup in folder.glob("*.backup"):
                size += backup.stat().st_size
                if age and size > KEPT_BACKUP_BYTES:
                    backup.unlink()
