"""Links as agentform sees them: symbolic links, and the junctions of Windows, which Python takes for folders."""

import os
import stat
import sys
from functools import cache
from pathlib import Path

_JUNCTION = 0xA0000003


def is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_link_at(path: Path | str | os.DirEntry[str]) -> bool:
    if isinstance(path, os.DirEntry) and sys.platform != "win32":
        return path.is_symlink()  # Known from the listing.
    try:
        return is_link(os.lstat(path))
    except (OSError, ValueError):
        return False


def link_text(path: Path) -> str:
    """As it was given when the link was made."""
    return from_windows(os.readlink(path)) if sys.platform == "win32" else os.readlink(path)


@cache
def can_make_links(*, relative: bool) -> bool:
    """On Windows a relative link needs Developer Mode, and an absolute one a system that has junctions."""
    if sys.platform != "win32":
        return True
    import _winapi
    import tempfile

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        target, link = Path(tempfile.mkdtemp(dir=scratch)), Path(scratch, "link")
        try:
            if relative:
                os.symlink(target.name, link, target_is_directory=True)
            else:
                _winapi.CreateJunction(str(target), str(link))
        except OSError:
            return False
        return is_link_at(link)


def from_windows(text: str) -> str:
    """Windows puts a prefix on an absolute target. A relative one is kept in the lock, with slashes."""
    text = text.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return text if text.startswith("\\") or text[1:2] == ":" else text.replace("\\", "/")
