"""Reading a lock as git may have left it. What a merge ran together is merged here, and written by the next apply."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, warning
from ....schema.frozen import frozen
from ....schema.stored.format import read_bytes
from ....schema.stored.lock import Lock, parse_lock
from ....schema.values import Value, is_map
from ..host import real
from .lock_merge import Clash, Side, Sides, merge, repeats_itself
from .tracking import Tracking, ask_git

_MARKER = re.compile(rb"([<|=>])\1{6,}(?: .*)?")
_BASE, _OURS, _THEIRS = range(3)
_SIDES_AFTER = {b"<": (_OURS,), b"|": (_BASE,), b"=": (_THEIRS,), b">": (_BASE, _OURS, _THEIRS)}

Texts = tuple[bytes | None, ...]
"""Base, ours and theirs; None where there was no lock."""

CLASH = "lock-clash"


@frozen
class Unmerged:
    """A lock whose file still has to be written as merged."""

    sides: Sides
    clashes: tuple[Clash, ...]

    def notices(self, path: Path) -> list[Diagnostic]:
        place = Location(str(path))
        message = "git could not merge the lock, so agentform has merged it row by row"
        if self.sides.base is None:
            message += "; what both sides began from is not known, so a row that only one has is kept"
        merged = warning("lock-unmerged", message, "`agentform apply` writes that. Then `git add` the lock.", place)
        return [_clash_notice(clash, place, alone=len(self.clashes) == 1) for clash in self.clashes] or [merged]


def read_lock(path: Path) -> tuple[bytes | None, Lock, Unmerged | None]:
    data = read_bytes(path)
    return data, *open_lock(data, path, in_git=Tracking().work_tree(real(path)) is not None)


def open_lock(data: bytes | None, path: Path, *, in_git: bool = False) -> tuple[Lock, Unmerged | None]:
    try:
        lock = parse_lock(data, path)
    except Refusal as refusal:
        if not (data and data.strip()) or refusal.diagnostics[0].code != "damaged":
            raise
        sides = (in_git and _sides_from_git(data, real(path))) or _sides_from_text(data, path)
        if sides is None:
            raise
        return merged(sides, {})
    if any(repeats_itself(section.owns) for section in lock.manifests.values()):
        return merged(Sides(Lock(), Lock(), lock), {})
    if data and in_git and (sides := _sides_of_deletion(data, real(path))):
        return result if (result := merged(sides, {}))[0] != lock else (lock, None)
    return lock, None


def merged(sides: Sides, choices: Mapping[str, Side]) -> tuple[Lock, Unmerged]:
    """`choices` is by a clash's name; the empty name stands for all others."""
    clashes: list[Clash] = []

    def choose(clash: Clash) -> Side | None:
        name = clash.name if clash.name in choices else ""
        if name not in choices:
            clashes.append(clash)
        return choices.get(name)

    lock = merge(sides, choose)
    return lock, Unmerged(sides, tuple(clashes))


def _clash_notice(clash: Clash, place: Location, *, alone: bool) -> Diagnostic:
    message = (
        f"both sides of a merge changed the {clash.kind} `{clash.name}` of {clash.manifest}: "
        f"ours {clash.ours}, and theirs {clash.theirs}"
    )
    remedy = "Run `agentform lock --keep ours`, or `agentform lock --keep theirs`."
    if not alone:
        remedy += f" To decide this one apart, add `--keep {shlex.quote(f'{clash.name}=theirs')}`, or `=ours`."
    return warning(CLASH, message, remedy, place)


def _sides_from_git(data: bytes, path: Path) -> Sides | None:
    """These are better than the markers, outside which git has already mixed the two."""
    for texts in _recent_merges(path):
        if _explains(texts, data) and (sides := _parsed(texts, path)) is not None:
            return sides
    return None


def _sides_of_deletion(data: bytes, path: Path) -> Sides | None:
    """Where one side emptied the lock, and so deleted it, git leaves the other's in place, with no markers."""
    texts = _stages(path, "--unmerged")
    if texts and texts[_BASE] and None in texts and _lines(texts[_OURS] or texts[_THEIRS]) == _lines(data):
        return _parsed(texts, path)
    return None


def _sides_from_text(data: bytes, path: Path) -> Sides | None:
    """From conflict markers, or from a merge that ended without them but left a comma wrong or a key twice."""
    views: tuple[list[bytes], ...] = ([], [], [])
    markers, sides = b"", _SIDES_AFTER[b">"]
    for line in _lines(data):
        if marker := _MARKER.fullmatch(line):
            markers += marker[1]
            sides = _SIDES_AFTER[marker[1]]
        else:
            for side in sides:
                views[side].append(line)
    if not re.fullmatch(rb"(<\|?=>)*", markers):
        return None
    ours, theirs = _mended(views[_OURS], path), _mended(views[_THEIRS], path, backwards=True)
    has_base = 0 < markers.count(b"<") == markers.count(b"|")
    base = _mended(views[_BASE], path) if has_base else None
    return None if ours is None or theirs is None else Sides(base, ours, theirs)


def _recent_merges(path: Path) -> Iterator[Texts]:
    """One that has stopped here, one whose markers were staged, one that stopped elsewhere, and a committed one."""
    yield from filter(None, (_stages(path, option) for option in ("--unmerged", "--resolve-undo")))
    for question in (
        ("rev-parse", "HEAD", "MERGE_HEAD", "--"),
        ("log", "-1", "--no-show-signature", "--format=%P", "--", path.name),
    ):
        commits = re.findall(r"\b[0-9a-f]{40,}\b", _answer(path, *question))
        if len(commits) == 2 and (base := _answer(path, "merge-base", *commits).strip()):
            yield tuple(_blob(path, f"{commit}:./{path.name}") for commit in (base, *commits))


def _stages(path: Path, option: str) -> Texts:
    rows = [row.split() for row in ask_git(path.parent, "ls-files", "-z", option, "--", path.name)]
    blobs = {row[2]: _blob(path, row[1]) for row in rows}
    return tuple(map(blobs.get, "123")) if blobs else ()


def _blob(path: Path, name: str) -> bytes | None:
    return os.fsencode(_answer(path, "cat-file", "blob", name)) or None


def _answer(path: Path, *question: str) -> str:
    return "".join(ask_git(path.parent, *question))


def _explains(texts: Texts, data: bytes) -> bool:
    """Whether the file came from that merge, and nobody has begun to settle it by hand."""
    base, ours, theirs, found = (
        {line.rstrip(b",") for line in _lines(text) if not _MARKER.fullmatch(line)} for text in (*texts, data)
    )
    return (ours | theirs) - base <= found <= base | ours | theirs


def _parsed(texts: Texts, path: Path) -> Sides | None:
    """A side may hold markers itself: someone committed them, or git made the base from two others."""
    base, ours, theirs = (Lock() if text is None else _whole(text, path) for text in texts)
    return None if ours is None or theirs is None else Sides(base, ours, theirs)


def _whole(text: bytes, path: Path) -> Lock | None:
    sides = _sides_from_text(text, path)
    clashes: list[object] = []
    merged = sides and merge(sides, clashes.append)
    return None if clashes else merged


def _lines(data: bytes | None) -> list[bytes]:
    lines = (line.strip() for line in (data or b"").removeprefix(b"\xef\xbb\xbf").splitlines())
    return [line for line in lines if line]


def _mended(lines: list[bytes], path: Path, *, backwards: bool = False) -> Lock | None:
    """A lock has one member on each line, so the lines alone say where the commas belong."""
    if not lines:
        return Lock()
    bare = [line.rstrip(b",") for line in lines]
    text = b"".join(
        line + (b"" if line.endswith((b"{", b"[")) or following.startswith((b"}", b"]")) else b",")
        for line, following in zip(bare, [*bare[1:], b"}"], strict=True)
    )
    with suppress(ValueError, RecursionError):
        value = json.loads(text, object_pairs_hook=lambda pairs: _folded(pairs, backwards))
        try:
            return parse_lock(json.dumps(value).encode(), path)
        except Refusal as refusal:
            if refusal.diagnostics[0].code != "damaged":
                raise
    return None


def _folded(pairs: list[tuple[str, Value]], backwards: bool) -> dict[str, Value]:
    """Of two members with one name, each side gets its own, so that the merge compares them. Two tables are joined."""
    folded: dict[str, Value] = {}
    for key, value in pairs:
        first = folded.setdefault(key, value)
        if first is not value and all(is_map(each) and all(map(is_map, each.values())) for each in (first, value)):
            folded[key] = _folded([*first.items(), *value.items()], backwards)
        elif backwards:
            folded[key] = value
    return folded
