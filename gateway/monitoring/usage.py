"""The usage file: one private table of counts, which all gateways add to under a lock."""

import contextlib
from collections.abc import Generator
from pathlib import Path

from ..core.private_files import make_private_folder, read_json, write_json
from .usage_counts import MAX_ROWS, OTHER, Counts, Key

USAGE_VERSION = 1
LOCK_SECONDS = 2.0


def usage_file(cache: Path) -> Path:
    return cache / "usage" / f"counts-{USAGE_VERSION}.json"


def read_usage(cache: Path, manifest: str | None = None) -> dict[Key, Counts]:
    """One manifest's rows, or all. The file is replaced whole, so reading needs no lock. A damaged one is empty."""
    rows: dict[Key, Counts] = {}
    with contextlib.suppress(TypeError, ValueError, KeyError):
        for owner, server, tool, way, numbers in read_json(usage_file(cache))["rows"]:
            if manifest in (None, owner):
                rows[str(owner), str(server), str(tool), str(way)] = Counts.unpacked(numbers)
    return rows


def add_usage(cache: Path, batch: dict[Key, Counts]) -> None:
    """Raises OSError if the lock cannot be had."""
    if not batch:
        return
    with _locked(cache):
        rows = read_usage(cache)
        for key, counts in batch.items():
            rows.setdefault(key, Counts()).merge(counts)
        _fold_oldest(rows)
        _write(cache, rows)


def reset_usage(cache: Path, manifest: str | None) -> int:
    """Forget one manifest's counts, or all. Returns how many calls were forgotten."""
    if not usage_file(cache).exists():
        return 0
    with _locked(cache):
        rows = read_usage(cache)
        usage_file(cache).unlink(missing_ok=True)
        if kept := {key: counts for key, counts in rows.items() if manifest not in (None, key[0])}:
            _write(cache, kept)
    return sum(counts.calls for key, counts in rows.items() if key not in kept)


def rename_usage(cache: Path, manifest: str, server: str, new_name: str) -> None:
    """Counts that the new name already has are added to. Raises OSError if the lock cannot be had."""
    if not usage_file(cache).exists():
        return
    with _locked(cache):
        rows = read_usage(cache)
        for key in [key for key in rows if key[:2] == (manifest, server)]:
            counts = rows.pop(key)
            rows.setdefault((manifest, new_name, key[2], key[3]), Counts()).merge(counts)
        _write(cache, rows)


def _write(cache: Path, rows: dict[Key, Counts]) -> None:
    write_json(usage_file(cache), {"rows": [[*key, counts.packed()] for key, counts in rows.items()]})


def _fold_oldest(rows: dict[Key, Counts]) -> None:
    """Rows that were unused for longest lose their names, so totals stay right. Only then are any dropped."""
    for key in sorted(rows, key=lambda key: rows[key].last_used):
        if len(rows) <= MAX_ROWS:
            return
        counts = rows.pop(key)
        rows.setdefault((key[0], OTHER, OTHER, key[3]), Counts()).merge(counts)
    for key in sorted(rows, key=lambda key: rows[key].last_used)[:-MAX_ROWS]:
        del rows[key]


@contextlib.contextmanager
def _locked(cache: Path) -> Generator[None]:
    """The system drops the lock with its holder. The wait is bounded, since a holder may be suspended."""
    from filelock import FileLock, Timeout

    folder = usage_file(cache).parent
    make_private_folder(cache, folder)
    try:
        with FileLock(folder / "lock", mode=0o600).acquire(LOCK_SECONDS, poll_interval=0.01):
            yield
    except Timeout:
        raise TimeoutError("another process holds the lock on the usage counts") from None
