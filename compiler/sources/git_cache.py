"""The store of git sources: one tree for each commit, with the parts that some source has asked for.

Files are written from git's objects, not checked out, so no attribute, filter, hook or line-end setting touches them.
Each arrives by one rename, and a part counts only once its receipt is there.
"""

import hashlib
import json
import os
import posixpath
import re
import shutil
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ..apply import disk
from ..workspace.host import real
from ..workspace.trees import MAX_BYTES, is_counted
from .fetch import Fetcher, TreeEntry
from .remote import Remote, RemoteError
from .store import Part, Receipt, files_in

MAX_REPOSITORY_FILES = 200_000
_SEARCHED_COMMITS = 500
_NOT_ON_WINDOWS = re.compile(r'(?is).*[\\:*?"<>|\x00-\x1f].*|.*[. ]|(?:con|prn|aux|nul|com\d|lpt\d)(?:\..*)?')


def fetch_part(part: Part, remote: Remote, commit: str | None) -> str:
    """Store that part of the commit, or else of the remote's ref, and return the commit."""
    with _scratch(part, remote) as scratch, Fetcher(remote, scratch) as fetcher:
        commit = commit or fetcher.resolve()
        if part.receipt(commit) is None:
            commit = fetcher.fetch(commit)
            entries, submodules = fetcher.entries(commit)
            _extract(fetcher, _used(fetcher, entries, part), scratch / "tree")
            _publish(scratch / "tree", part, commit, submodules)
        return commit


def list_refs(part: Part, remote: Remote, *, tags: bool = False) -> tuple[str, list[str]]:
    """The commit that the ref stands for now and, if asked for, the repository's tags."""
    with _scratch(part, remote) as scratch, Fetcher(remote, scratch) as fetcher:
        return fetcher.resolve(), fetcher.tags() if tags else []


def find_folder(part: Part, remote: Remote, name: str, files: Mapping[str, Path]) -> tuple[str, str] | None:
    """The newest commit that has these files, and their folder there: one of that name, or the top."""
    contents = {file: path.read_bytes() for file, path in files.items()}
    blobs = {file: hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() for file, data in contents.items()}
    with _scratch(part, remote) as scratch, Fetcher(remote, scratch) as fetcher:
        for depth in (1, _SEARCHED_COMMITS):
            for commit in fetcher.history(depth):
                held = {entry.path: entry.blob for entry in fetcher.entries(commit)[0]}
                named = {above for path in held for above in _above(path) if posixpath.basename(above) == name}
                for folder in sorted({"", *named}, key=len):
                    if all(held.get(posixpath.join(folder, file)) == blob for file, blob in blobs.items()):
                        return commit, folder
    return None


def remove_commit(store: Path, commit: str) -> None:
    """Its receipts go first, so that a tree which is half gone never counts as stored."""
    for receipt in store.glob(f"{commit}.*.json"):
        receipt.unlink()
    if os.name == "nt":  # Windows removes no read-only file.
        for name, status in files_in(store / commit):
            (store / commit / name).chmod(status.st_mode | 0o200)
    shutil.rmtree(store / commit)


def take_over(part: Part, remote: Remote, commit: str, tree: Path) -> None:
    """Store a tree that 0.1.0 left in the cache."""
    with _scratch(part, remote) as scratch:
        _publish(Path(shutil.copytree(tree, scratch / "tree", symlinks=True)), part, commit, [])


@contextmanager
def _scratch(part: Part, remote: Remote) -> Generator[Path]:
    try:
        disk.make_own_folder(part.store.parent)
        part.store.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fetch-", dir=part.store, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)
    except OSError as problem:
        message = f"cannot store {remote.shown} in {part.store}: {problem.strerror or problem}"
        remedy = "Check that folder's permissions and space, and that this system allows the repository's file names."
        raise RemoteError("git-cache", message, remedy) from None


def _publish(staged: Path, part: Part, commit: str, submodules: list[str]) -> None:
    sizes = {name: status.st_size for name, status in files_in(staged)}
    (part.store / commit).mkdir(exist_ok=True)
    for name, size in sizes.items():
        path = part.store / commit / name
        if not real(path.parent).is_relative_to(real(part.store) / commit):
            raise OSError(f"{name} lies behind a link")
        if os.path.lexists(path):
            if path.lstat().st_size == size:
                continue
            if os.name == "nt":
                path.chmod(0o644)  # Windows replaces no read-only file.
        path.parent.mkdir(parents=True, exist_ok=True)
        os.replace(staged / name, path)
    written = staged.with_name("receipt")
    written.write_bytes(json.dumps(asdict(Receipt(sizes, submodules))).encode())
    os.replace(written, part.receipt_path(commit))


def _used(fetcher: Fetcher, entries: list[TreeEntry], part: Part) -> list[TreeEntry]:
    """The part and all that its links lead to. Beside skills, what some system could not hold is left out on all."""
    used: dict[str, TreeEntry] = {}
    links = {entry.path: entry for entry in entries if entry.is_link}
    wanted, asked = [part.path], {part.path}
    while wanted:
        path = wanted.pop()
        on_the_way = [links[above] for above in _above(path) if above in links]
        below = [each for each in entries if path in (".", each.path) or each.path.startswith(f"{path}/")]
        used.update((entry.path, entry) for entry in (*on_the_way, *below))
        for link in (entry for entry in (*on_the_way, *below) if entry.is_link):
            rest = path.removeprefix(link.path) if link in on_the_way else ""
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link.path), _target(fetcher, link)) + rest)
            if target not in asked and len(asked) <= 8 * len(links):  # A circle of links can make ever new paths.
                asked.add(target)
                wanted.append(target)
    skills = {posixpath.dirname(path) or "." for path in used if posixpath.basename(path) == "SKILL.md"}
    needed = asked if part.is_whole else skills | (asked - {part.path})
    spellings = Counter(map(_folded, {name for path in used for name in (path, *_above(path))}))

    def is_kept(path: str) -> bool:
        if "." in needed or not needed.isdisjoint((path, *_above(path))):
            return True
        return spellings[_folded(path)] == 1 and not any(map(_NOT_ON_WINDOWS.fullmatch, path.split("/")))

    return [entry for path, entry in used.items() if is_kept(path)]


def _above(path: str) -> Iterable[str]:
    return (path[: slash.start()] for slash in re.finditer("/", path))


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _target(fetcher: Fetcher, link: TreeEntry) -> str:
    return os.fsdecode(fetcher.content(link).partition(b"\0")[0])


def _extract(fetcher: Fetcher, entries: list[TreeEntry], top: Path) -> None:
    _refuse_unsafe(entries, fetcher.remote)
    top.mkdir()
    # Folders first and links last, each made only if absent, so that nothing is written through a link.
    for folder in {(top / entry.path).parent for entry in entries}:
        folder.mkdir(parents=True, exist_ok=True)
    links: dict[Path, str] = {}
    for entry in entries:
        path = top / entry.path
        if entry.is_link:
            links[path] = _target(fetcher, entry)
        else:
            with path.open("xb") as file:
                file.write(fetcher.content(entry))
            path.chmod(0o555 if entry.is_runnable else 0o444)
    _make_links(links, top)


def _refuse_unsafe(entries: list[TreeEntry], remote: Remote) -> None:
    if len(entries) > MAX_REPOSITORY_FILES or sum(entry.size for entry in entries) > MAX_BYTES:
        message = f"{remote.shown} holds more than {MAX_REPOSITORY_FILES:,} files or {MAX_BYTES >> 30} GiB"
        raise RemoteError("too-large", message, "Clone it yourself, and name the folder as a local source.")
    unsafe = r"(?i)[. ]*|\.git[. ]*|git~1|.*[\\:].*" if os.name == "nt" else r"(?i)\.{0,2}|\.git"
    for entry in entries:
        if any(re.fullmatch(unsafe, part) for part in entry.path.split("/")):
            message = f"{remote.shown} holds the path {entry.path!r}, which is not safe to write"
            raise RemoteError("path-escapes", message, "Use another commit, or another source.")


def _make_links(links: dict[Path, str], top: Path) -> None:
    for path, target in links.items():
        try:
            path.symlink_to(target, target_is_directory=os.path.isdir(path.parent / target))
        except OSError:
            # Windows lets few accounts make links.
            original = real(path.parent / target)
            if os.name != "nt" or not original.is_relative_to(top) or path.is_relative_to(original):
                raise
            (shutil.copytree if original.is_dir() else shutil.copy)(original, path)
    # Reading a skill reports the links that leave the tree, but it does not look among uncounted files.
    uncounted = [path for path in links if not all(map(is_counted, path.relative_to(top).parts))]
    for path in [path for path in uncounted if not real(path).is_relative_to(top)]:
        path.unlink()
