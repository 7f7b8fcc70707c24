"""Reading a lock as git may have left it. What a merge ran together is merged here, and written by the next apply."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, warning
from ....schema.frozen import frozen
from ....schema.stored.format import read_bytes
from ....schema.stored.lock import Lock, parse_lock
from ..host import real
from .lock_merge import Clash, Side, Sides, merge, repeats_itself
from .lock_sides import sides_from_git, sides_from_text, sides_of_deletion
from .tracking import Tracking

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
        sides = (in_git and sides_from_git(data, real(path))) or sides_from_text(data, path)
        if sides is None:
            raise
        return merged(sides, {})
    if any(repeats_itself(section.owns) for section in lock.manifests.values()):
        return merged(Sides(Lock(), Lock(), lock), {})
    if data and in_git and (sides := sides_of_deletion(data, real(path))):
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
