"""Private SQLite files that all gateways share, and whose content can be had again."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Generator
from pathlib import Path

from ..core.private_files import make_private_folder

_DAY = 24 * 3600


@contextlib.contextmanager
def opened(store: Path, tables: str, patience: float = 5.0) -> Generator[sqlite3.Connection]:
    """A damaged file is removed, so that the next use starts a new one. Raises OSError and sqlite3.Error."""
    if not store.exists():
        make_private_folder(store.parent)
        # Only a new file is opened here: closing one that SQLite has open would drop this process's locks on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(store, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    address = f"{store.absolute().as_uri()}?mode=rw"
    try:
        with contextlib.closing(sqlite3.connect(address, timeout=patience, uri=True)) as database, database:
            database.executescript(tables)
            yield database
    except sqlite3.DatabaseError as problem:
        if getattr(problem, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            store.unlink(missing_ok=True)
        raise


def today() -> int:
    return int(time.time() // _DAY)
