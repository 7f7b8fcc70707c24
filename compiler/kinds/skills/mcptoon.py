"""The baselines in mcptoon's ledger, for skills that the lock does not know yet."""

import hashlib
import json
import os
import re
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, warning
from ....schema.frozen import frozen
from ....schema.values import Value, is_map

LEDGER_NAME = "skill_versions.json"

_UNHASHED_PART = r"\..*|_index|__pycache__|node_modules"
_UNHASHED_FILES = (LEDGER_NAME, "sync_log.json")


@frozen
class LedgerRow:
    ledger: Path
    hash: str
    version: str | None

    def describes(self, folder: Path) -> bool:
        """mcptoon's hash depends on the system's separator and line ends, so each reading is tried."""
        try:
            files = _hashed_files(folder)
        except OSError:
            return False
        unix = {name: data if b"\0" in data else data.replace(b"\r\n", b"\n") for name, data in files.items()}
        windows = {name: data if b"\0" in data else data.replace(b"\n", b"\r\n") for name, data in unix.items()}
        return any(self.hash == _hash(each, separator) for each in (files, unix, windows) for separator in "/\\")


class Ledgers:
    def __init__(self) -> None:
        self.problems: list[Diagnostic] = []
        self._ledgers: dict[Path, list[tuple[Path, dict[str, Value]]]] = {}

    def record(self, name: str, root: Path) -> LedgerRow | None:
        if root not in self._ledgers:
            # mcptoon's source is the folder of skills, or the one that holds `skills/`.
            folders = (root, root.parent)
            paths = [folder / below / LEDGER_NAME for folder in folders for below in ("tongbu-skills", "")]
            self._ledgers[root] = [(path, self._read(path)) for path in paths if os.path.isfile(path)]
        for path, entries in self._ledgers[root]:
            if is_map(entry := entries.get(name)) and isinstance(digest := entry.get("hash"), str):
                # mcptoon takes the rest of the line as the version, with any comment.
                version = str(entry.get("version") or "").partition(" #")[0].strip(" \"'")
                return LedgerRow(path, digest, version or None)
        return None

    def _read(self, path: Path) -> dict[str, Value]:
        try:
            entries = json.loads(path.read_bytes())
        except (OSError, ValueError, RecursionError):
            entries = None
        if is_map(entries):
            return entries
        message = "cannot read mcptoon's ledger, so its baselines are not taken over"
        self.problems.append(warning("mcptoon-ledger", message, "Correct it before you apply.", Location(str(path))))
        return {}


def _hashed_files(folder: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not re.fullmatch(_UNHASHED_PART, name)]
        for path in (Path(parent, name) for name in names):
            if not re.fullmatch(_UNHASHED_PART, path.name) and path.name not in _UNHASHED_FILES and path.is_file():
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _hash(files: dict[str, bytes], separator: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(files, key=lambda name: name.replace("/", separator)):
        digest.update(name.encode("utf-8", "surrogateescape") + files[name])
    return digest.hexdigest()
