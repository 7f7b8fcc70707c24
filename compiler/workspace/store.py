"""The layout of the state folder, and reading from it.

apply.lock                          held by the one writing command
journal/                            the transaction in progress; it commits by being renamed to a generation
manifests/OWNER/state.json          a Record
manifests/OWNER/generations/N/      generation.json, and a backup of each file that it changed
manifests/OWNER/kept/N/             our own copies of skills that generation N replaced
archive/DATE/                       folders of the user's that were in the way; never emptied
"""

import hashlib
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error
from ...schema.frozen import frozen
from ...schema.stored.format import parse, read_bytes
from ...schema.stored.state import Generation, Record

GENERATION_FILE = "generation.json"


def digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def backup_file(folder: Path, content_digest: str) -> Path:
    return folder / f"{content_digest[:16]}.backup"


def read_backup(folder: Path, content_digest: str) -> bytes | None:
    """None if the backup was pruned or is not intact; the inverse edits then do the job."""
    data = read_bytes(backup_file(folder, content_digest))
    return data if digest(data) == content_digest else None


def read_generation(folder: Path) -> Generation | None:
    path = folder / GENERATION_FILE
    if (data := read_bytes(path)) is None:
        return None
    remedy = "The backups beside it hold each file as it was. Check your configs against them, then move that folder."
    return parse(Generation, data, path, what="this record of an apply", remedy=remedy)


@frozen
class Store:
    root: Path

    @property
    def journal(self) -> Path:
        return self.root / "journal"

    @property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def interrupted(self) -> bool:
        return (self.journal / GENERATION_FILE).exists()

    def record_file(self, owner: str) -> Path:
        return self.root / "manifests" / owner / "state.json"

    def generation_folder(self, owner: str, number: int) -> Path:
        return self.root / "manifests" / owner / "generations" / str(number)

    def kept_folder(self, owner: str, number: int) -> Path:
        return self.root / "manifests" / owner / "kept" / str(number)

    def generation_numbers(self, owner: str) -> list[int]:
        """Newest first."""
        folders = self.generation_folder(owner, 0).parent.glob("*")
        return sorted((int(folder.name) for folder in folders if folder.name.isdecimal()), reverse=True)

    def generations(self, owner: str) -> list[Generation]:
        found = (read_generation(self.generation_folder(owner, n)) for n in self.generation_numbers(owner))
        return [generation for generation in found if generation is not None]

    def owners(self) -> list[str]:
        folder = self.root / "manifests"
        return sorted(entry.name for entry in folder.iterdir() if entry.is_dir()) if folder.is_dir() else []

    def records(self) -> dict[str, Record]:
        return {owner: record for owner in self.owners() if (record := self.record(owner)) is not None}

    def record(self, owner: str) -> Record | None:
        path = self.record_file(owner)
        remedy = (
            "Restore it from a backup, or move its folder away: "
            "the next apply then adopts the entries that equal the manifest, and removes nothing."
        )
        if (data := read_bytes(path)) is not None:
            return parse(Record, data, path, what="agentform's state", remedy=remedy)
        if self.generation_numbers(owner):
            raise Refusal(error("damaged", "agentform's state is missing", remedy, Location(str(path))))
        return None
