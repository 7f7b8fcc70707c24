"""The whole of a result that was cut: kept in a private file for a while, and read back a page at a time."""

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ..bundle import DEFAULT_LIMIT
from ..core.private_files import make_private_folder
from ..core.tools import ToolError

KEPT_SECONDS = 6 * 3600
MAX_TOTAL_BYTES = 256 * 1024 * 1024
MAX_FILES = 500

_FOLDER = "results"
_LONGEST_CHARACTER = 4


def to_bytes(text: str) -> bytes:
    """JSON can carry half of a surrogate pair, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")


def head(data: bytes, limit: dict[str, int]) -> bytes:
    """As much as the limit allows, in whole characters."""
    end = min(len(data), limit.get("bytes") or len(data))
    while 0 < end < len(data) and _is_continuation(data[end]):
        end -= 1
    if (lines := limit.get("lines")) and data.count(b"\n", 0, end) >= lines:
        end -= len(data[:end].split(b"\n", lines)[-1])
    return data[:end]


def _is_continuation(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def remove_kept(cache: Path, manifest: str) -> None:
    """Also those of 0.1.0, which kept the files of all manifests together."""
    for pattern in (f"{_folder_of(manifest)}/*.txt", "*.txt"):
        for path in (cache / _FOLDER).glob(pattern):
            path.unlink(missing_ok=True)


def _folder_of(manifest: str) -> str:
    return hashlib.sha256(to_bytes(manifest)).hexdigest()[:8]


class Spill:
    """One connection's files. It pages only those that it wrote itself, so an id is never used as a path."""

    def __init__(
        self, cache: Path, pageable: bool, manifest: str = "", secrets: Callable[[], Sequence[str]] = tuple
    ) -> None:
        self._folder, self._pageable, self._manifest, self._secrets = cache / _FOLDER, pageable, manifest, secrets
        self._kept: dict[str, tuple[Path, dict[str, int]]] = {}
        with contextlib.suppress(OSError):
            self._make_room(0)

    def keep(self, text: str, cut: int, limit: dict[str, int]) -> tuple[int, str] | None:
        """How many characters to show, at most `cut`, and the notice that says where the rest is. None if not kept."""
        from ..guards.credentials import find_credentials, redact

        findings = find_credentials(text, self._secrets())
        cut = next((each.start for each in findings if each.start < cut < each.end), cut)
        whole = to_bytes(redact(text, findings))
        shown = len(to_bytes(redact(text[:cut], [each for each in findings if each.end <= cut])))
        if len(whole) > MAX_TOTAL_BYTES:
            return None
        name = os.urandom(8).hex()
        path = (self._folder / _folder_of(self._manifest) / f"{name}.txt").absolute()
        try:
            make_private_folder(self._folder.parent, self._folder)
            self._make_room(len(whole))
            path.parent.mkdir(0o700, exist_ok=True)
            with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(whole)
        except OSError:
            with contextlib.suppress(OSError):
                path.unlink()
            return None
        self._kept[name] = path, limit
        if len(self._kept) > MAX_FILES:
            del self._kept[next(iter(self._kept))]
        lines = whole.count(b"\n") + (not whole.endswith(b"\n"))
        if self._pageable:
            way_on = _how_to_go_on(name, shown)
        else:  # No tool may be added to a wrapped server, and a `tool` command has ended before the next page.
            line = whole.count(b"\n", 0, shown) + 1
            way_on = f"For more, search that file, or read it from line {line}, with a file tool."
        way_on += " Credentials in the kept text are redacted." if findings else ""
        return cut, (
            f"[agentform] The text was cut after {shown} of {len(whole)} bytes ({lines} lines in all). "
            f"The whole is kept for up to {KEPT_SECONDS // 3600} hours in {path}\n{way_on}"
        )

    def page(self, name: str, offset: int) -> str:
        """The text from a byte offset, within the limit that cut it, then a line that says how to go on."""
        gone = ToolError("No result with that id is kept for this connection. It may have expired: call the tool anew.")
        if name not in self._kept:
            raise gone
        path, limit = self._kept[name]
        size = max(limit.get("bytes") or DEFAULT_LIMIT["bytes"], _LONGEST_CHARACTER)
        try:
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_mtime < time.time() - KEPT_SECONDS:
                raise gone
            if not 0 <= offset < status.st_size:
                raise ToolError(f"`offset` must be from 0 to {status.st_size - 1}.")
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read(size + _LONGEST_CHARACTER)
            start = next((place for place, byte in enumerate(data) if not _is_continuation(byte)), len(data))
            shown = head(data[start:], {**limit, "bytes": size})
            text = shown.decode("utf-8", "surrogatepass")
        except (OSError, UnicodeDecodeError):
            raise gone from None
        end = offset + start + len(shown)
        onward = _how_to_go_on(name, end) if end < status.st_size else "That is the end."
        return f"{text}\n[agentform] Bytes {offset + start} to {end} of {status.st_size}. {onward}"

    def _make_room(self, needed: int) -> None:
        """Remove what has expired, then the oldest. Other gateways share the folder, and may do so at once."""
        folder = self._folder.lstat()
        if not stat.S_ISDIR(folder.st_mode) or (os.name != "nt" and folder.st_uid != os.getuid()):
            raise PermissionError(self._folder)
        if folder.st_mode & 0o077:
            self._folder.chmod(0o700)
        files: list[tuple[float, int, Path]] = []
        for path in self._folder.rglob("*.txt"):
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                files.append((status.st_mtime, status.st_size, path))
        total, oldest = needed, time.time() - KEPT_SECONDS
        for count, (written, size, path) in enumerate(sorted(files, reverse=True), 2 if needed else 1):
            total += size
            if written < oldest or total > MAX_TOTAL_BYTES or count > MAX_FILES:
                path.unlink(missing_ok=True)


def _how_to_go_on(name: str, offset: int) -> str:
    return f'For more, call agentform__page with {{"id":"{name}","offset":{offset}}}.'
