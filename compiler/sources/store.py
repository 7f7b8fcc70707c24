"""What is stored of git sources, and whether all of it is still there."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...schema.frozen import frozen
from .remote import COMMIT

_RENAME_NANOSECONDS = 2_000_000_000


@frozen
class Receipt:
    sizes: dict[str, int]
    """Of each file and link that was unpacked, by its path in the repository."""
    submodules: list[str]


@frozen
class Part:
    """The folder of a repository that a source names."""

    store: Path
    path: str = "."
    is_whole: bool = False
    """Every file in it may be needed, as in a plugin, and not only those in skills."""

    def receipt_path(self, commit: str) -> Path:
        key = hashlib.sha256(os.fsencode(f"{self.is_whole}:{self.path}")).hexdigest()[:12]
        return self.store / f"{commit}.{key}.json"

    def receipt(self, commit: str) -> Receipt | None:
        """None unless it was stored, and no file has since gone or been cut."""
        try:
            receipt, top = Receipt(**json.loads(self.receipt_path(commit).read_bytes())), self.store / commit
            is_whole = all(os.lstat(f"{top}/{name}").st_size == size for name, size in receipt.sizes.items())
        except (OSError, ValueError, TypeError, AttributeError):
            return None
        return receipt if is_whole else None


def files_in(top: Path, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """Files and links at any depth."""
    for entry in list(os.scandir(top / prefix)):
        if entry.is_dir(follow_symlinks=False):
            yield from files_in(top, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, os.lstat(entry)


def unused_commits(store: Path, users: Iterable[Path]) -> dict[str, int]:
    """With their sizes. A commit is in use if any of these files names it, in a pin, a link or a command line."""
    named = {commit for path in users if path.is_file() for commit in re.findall(COMMIT.encode(), path.read_bytes())}
    stored = sorted(path for path in store.glob("*") if re.fullmatch(COMMIT, path.name))
    unused = (path for path in stored if path.name.encode() not in named)
    return {path.name: sum(status.st_size for _, status in files_in(path)) for path in unused}


def is_untouched(tree: Path) -> bool:
    """For a tree of 0.1.0, which has no receipt: deleting a file leaves its folder newer than all that was unpacked.

    Some cleaners put a folder's time of modification back, but none its time of change.
    """
    try:
        files = [status for _, status in files_in(tree)]
        folders = [os.stat(folder) for folder, _, _ in os.walk(tree)]
    except OSError:
        return False
    return bool(files) and (
        max(each.st_mtime_ns for each in folders) <= max(each.st_mtime_ns for each in files)
        and max(each.st_ctime_ns for each in folders) <= max(each.st_ctime_ns for each in files) + _RENAME_NANOSECONDS
    )
