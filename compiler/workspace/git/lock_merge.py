"""Merging two people's locks, row by row. Pure."""

from collections.abc import Callable, Mapping
from typing import Literal

from ....schema.frozen import frozen
from ....schema.stored.format import Stored
from ....schema.stored.lock import Baseline, Lock, LockSection, Pin, PinnedTools, Tombstone
from ....schema.stored.ownership import Ownership
from ....schema.values import ABSENT, Value, is_map, same
from ..version_order import is_higher

Side = Literal["ours", "theirs"]

_KINDS = {"skills": "skill", "tombstones": "skill", "pins": "git source", "servers": "server"}
"""The tables that record someone's decision. The next apply works the others out again, so they cannot clash."""
_IDENTITIES = {"files": "paths", "entries": "path", "containers": "path", "views": "path"}
"""The lists of an ownership, and the field that tells their members apart."""


@frozen
class Sides:
    base: Lock | None
    """None if it is not known. Then a row that only one side has counts as added."""
    ours: Lock
    theirs: Lock


@frozen
class Clash:
    """Something that both sides changed, each in its own way."""

    manifest: str
    kind: str
    name: str
    ours: str
    theirs: str


Chooser = Callable[[Clash], Side | None]
"""None leaves a clash open. It is then read as our side has it, but with no baseline for the gate to hold against."""


def merge(sides: Sides, choose: Chooser) -> Lock:
    locks = (sides.base or Lock(), sides.ours, sides.theirs)
    sections: dict[str, LockSection] = {}
    for name in sorted({*sides.ours.manifests, *sides.theirs.manifests}):
        base, ours, theirs = (lock.manifests.get(name, LockSection()) for lock in locks)
        sections[name] = _section(name, base, ours, theirs, choose)
    return Lock(manifests=sections)


def repeats_itself(owns: Ownership) -> bool:
    """As a merge of the text can leave it, where both sides added the same thing."""
    lists = [
        owns.folders,
        [file.paths for file in owns.files],
        [view.path for view in owns.views],
        *([each.path for each in members] for file in owns.files for members in (file.entries, file.containers)),
    ]
    return any(len(set(members)) < len(members) for members in lists)


def _section(manifest: str, base: LockSection, ours: LockSection, theirs: LockSection, choose: Chooser) -> LockSection:
    tables: dict[str, dict[str, Stored]] = {}
    clashes: dict[tuple[str, str], Clash] = {}
    for table in (name for name in LockSection.model_fields if name != "owns"):
        tables[table] = {}
        for key in sorted({*getattr(ours, table), *getattr(theirs, table)}):
            old, mine, other = (getattr(section, table).get(key) for section in (base, ours, theirs))
            row = _row(old, mine, other)
            if row is ABSENT and table in _KINDS:
                clash = Clash(manifest, _KINDS[table], key, _said(mine, other), _said(other, mine))
                clashes.setdefault((clash.kind, key), clash)
            elif row is not None:
                tables[table][key] = (mine or other) if row is ABSENT else row
    for (kind, key), clash in clashes.items():
        chosen = {"ours": ours, "theirs": theirs, None: ours.replacing(skills={})}[choose(clash)]
        # A skill's baseline and its tombstone come from the same side.
        for table in (table for table in _KINDS if _KINDS[table] == kind):
            tables[table].pop(key, None)
            tables[table].update({key: rows[key]} if key in (rows := getattr(chosen, table)) else {})
    owns = _merged(*(_keyed(section.owns.model_dump()) for section in (base, ours, theirs)))
    return LockSection(owns=Ownership.model_validate(_listed(owns))).replacing(**tables)


def _row(base: Stored | None, ours: Stored | None, theirs: Stored | None) -> Value:
    """None if the row goes, and ABSENT if it is a clash."""
    if (row := _either(base, ours, theirs)) is not ABSENT:
        return row
    if isinstance(ours, Baseline) and isinstance(theirs, Baseline):
        # The gate then holds the merged skill against the later of the two.
        if theirs.version is None or (ours.version is not None and is_higher(ours.version, theirs.version)):
            return ours
        return theirs if ours.version is None or is_higher(theirs.version, ours.version) else ABSENT
    if isinstance(ours, PinnedTools) and isinstance(theirs, PinnedTools):
        sides = (base if isinstance(base, PinnedTools) else PinnedTools(), ours, theirs)
        names = sorted({*ours.tools, *theirs.tools})
        # Each definition is taken whole: a mixture of two would be one that nobody has reviewed.
        tools = {name: _either(*(side.tools.get(name) for side in sides)) for name in names}
        if all(tool is not ABSENT for tool in tools.values()):
            return PinnedTools(tools={name: tool for name, tool in tools.items() if tool is not None})
    return ABSENT


def _either(base: Value, ours: Value, theirs: Value) -> Value:
    """The side that changed. ABSENT if both did."""
    return ours if same(theirs, base) or same(theirs, ours) else theirs if same(ours, base) else ABSENT


def _said(row: Stored | None, other: Stored | None) -> str:
    if isinstance(row, Baseline):
        return f"has version {row.version or 'none'} with content {row.digest.rpartition(':')[2][:8]}"
    if isinstance(row, Tombstone):
        return f"removed version {row.version or 'none'}" + (f" from {row.folder}" if row.folder else "")
    if isinstance(row, Pin):
        return f"pins {row.commit[:12]}"
    if isinstance(row, PinnedTools):
        rival = other.tools if isinstance(other, PinnedTools) else {}
        own = [name for name, tool in row.tools.items() if not same(tool, rival.get(name))]
        return f"pins its own {', '.join(own)}" if own else "pins fewer tools"
    return "restored it" if isinstance(other, Tombstone) else "removed it"


def _merged(base: Value, ours: Value, theirs: Value) -> Value:
    """For ownership, which says only what was last applied. In doubt a thing stays owned, and the manifest decides."""
    if same(theirs, base) or same(theirs, ours) or same(ours, base):
        return _either(base, ours, theirs)
    if not (is_map(ours) and is_map(theirs)):
        return theirs if ours is ABSENT else ours
    sides = (base if is_map(base) else {}, ours, theirs)
    members = {key: _merged(*(side.get(key, ABSENT) for side in sides)) for key in {**ours, **theirs}}
    return {key: value for key, value in members.items() if value is not ABSENT}


def _keyed(record: Mapping[str, Value]) -> dict[str, Value]:
    """With maps in place of the lists, so that their members merge one by one."""
    keyed = dict(record)
    for name in keyed.keys() & {"folders", "agents"}:
        keyed[name] = dict.fromkeys(record[name], True)
    for name in keyed.keys() & _IDENTITIES.keys():
        keyed[name] = {}
        for member in record[name]:
            identity = member[_IDENTITIES[name]]
            keyed[name][identity] = _merged(ABSENT, keyed[name].get(identity, ABSENT), _keyed(member))
    return keyed


def _listed(keyed: Mapping[str, Value]) -> dict[str, Value]:
    record = dict(keyed)
    for name in record.keys() & {"folders", "agents"}:
        record[name] = sorted(keyed[name])
    for name in record.keys() & _IDENTITIES.keys():
        record[name] = [_listed(keyed[name][identity]) for identity in sorted(keyed[name])]
    return record
