"""A folder's content as digests that are the same on every system."""

import hashlib
import os
import re
import stat
from collections.abc import Container, Mapping
from functools import cached_property
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error
from ...schema.frozen import frozen
from .host import real
from .links import is_link_at

MAX_FILES = 20_000
MAX_BYTES = 1024 * 1024 * 1024
MARK_FILE = ".agentform-copy"
"""In a copy that others get through git: the digest that it was made with, and a word to whoever finds it."""
_PIECE_BYTES = 1024 * 1024
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1"
_LFS_POINTER_SIZES = range(120, 200)

_LITTER = re.compile(r"__pycache__|\.DS_Store|Thumbs\.db|desktop\.ini|\.(?:pytest|ruff|mypy)_cache|.*\.pyc")
"""Made by tools, and made again when needed."""
_LOCAL = re.compile(r"\.git|node_modules|\.venv|\.env|\.env\.local|\..*\.sw[a-p]|.*~|\.#.*|\..*\.agentform-(?:new|old)")
"""Differs from clone to clone, so it is no part of the content; but it may be someone's only copy."""


@frozen
class Tree:
    files: Mapping[str, str]
    """Digests by relative path with `/`, in order."""
    runnable: frozenset[str] = frozenset()
    has_local_files: bool = False
    """It also holds something that is not counted, and that must not be thrown away."""
    mark: str | None = None
    """The digest in its MARK_FILE, which is no part of the content."""
    pointers: frozenset[str] = frozenset()
    """Files that only stand for content in Git LFS."""

    @cached_property
    def digest(self) -> str:
        listing = "".join(f"{name}\0{digest}\n" for name, digest in self.files.items())
        return hashlib.sha256(listing.encode("utf-8", "surrogateescape")).hexdigest()


def is_counted(name: str) -> bool:
    """Whether a file or folder of this name is part of the content."""
    return not _LITTER.fullmatch(name) and not _LOCAL.fullmatch(name)


def content_digest(data: bytes) -> str:
    """Line ends do not count in text, since git may convert them on checkout."""
    return hashlib.sha256(data if b"\0" in data else data.replace(b"\r\n", b"\n")).hexdigest()[:32]


def file_digest(path: Path | str, size: int) -> str:
    """`content_digest` of a file, which is read in pieces if it is large."""
    with open(path, "rb") as file:
        if size <= _PIECE_BYTES:
            return content_digest(file.read())
        as_binary, as_text, is_binary, held = hashlib.sha256(), hashlib.sha256(), False, b""
        while piece := file.read(_PIECE_BYTES):
            as_binary.update(piece)
            if not (is_binary := is_binary or b"\0" in piece):
                text, held = held + piece, b"\r" if piece.endswith(b"\r") else b""
                as_text.update(text.removesuffix(held).replace(b"\r\n", b"\n"))
    as_text.update(held)
    return (as_binary if is_binary else as_text).hexdigest()[:32]


def read_tree(folder: Path, *, within: Path | None = None, without: Container[str] = ()) -> Tree:
    """Links count as what they point to, which must lie `within` that real folder if one is given."""
    files: dict[str, str] = {}
    runnable: set[str] = set()
    pointers: set[str] = set()
    has_local_files, mark = False, None
    size = 0
    pending: list[tuple[str, str, tuple[str, ...]]] = [(str(folder), "", (str(real(folder)),))]
    while pending:
        path, prefix, above = pending.pop()
        for entry in list(os.scandir(path)):
            if _LITTER.fullmatch(entry.name):
                continue
            name = prefix + entry.name
            if name == MARK_FILE and entry.is_file():
                mark = Path(entry).read_bytes()[:64].decode(errors="replace")
                continue
            if _LOCAL.fullmatch(entry.name) or name in without:
                has_local_files = True
                continue
            target = _followed(entry.path, within) if is_link_at(entry) else os.path.join(above[-1], entry.name)
            status = entry.stat()
            if stat.S_ISDIR(status.st_mode):
                if any(f"{place}{os.sep}".startswith(f"{target}{os.sep}") for place in above):
                    raise _refusal("link-loop", "this link leads back to a folder above it", "Remove it.", entry.path)
                pending.append((entry.path, f"{name}/", (*above, target)))
            elif not stat.S_ISREG(status.st_mode):
                has_local_files = True
            elif (size := size + status.st_size) > MAX_BYTES or len(files) >= MAX_FILES:
                message = f"this folder holds more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GiB"
                raise _refusal("too-large", message, "Keep bulk data outside the skill.", str(folder))
            else:
                files[name] = file_digest(entry.path, status.st_size)
                if status.st_mode & stat.S_IXUSR and os.name != "nt":
                    runnable.add(name)
                if status.st_size in _LFS_POINTER_SIZES and Path(entry).read_bytes().startswith(_LFS_POINTER):
                    pointers.add(name)
    return Tree(dict(sorted(files.items())), frozenset(runnable), has_local_files, mark, frozenset(pointers))


def mark_text(digest: str) -> bytes:
    return f"{digest}\nagentform made this copy. Edit the skill's source, and run `agentform apply`.\n".encode()


def _followed(link: str, within: Path | None) -> str:
    target = real(Path(link))
    if within is not None and not target.is_relative_to(within):
        raise _refusal("link-escapes", "this link leads out of its source", "Have the source hold the file.", link)
    if not os.path.exists(link):
        raise _refusal("link-loop", "this link leads nowhere, or in a circle", "Correct it, or remove it.", link)
    return str(target)


def _refusal(code: str, message: str, remedy: str, path: str) -> Refusal:
    return Refusal(error(code, message, remedy, Location(path)))
