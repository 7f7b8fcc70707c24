"""Moving the pins of git sources, and saying what that changes."""

from dataclasses import replace
from functools import partial
from typing import Literal

from ....schema.diagnostics import Refusal, error
from ....schema.frozen import frozen
from ...engine.bookkeeping import plan_bookkeeping
from ...engine.plan import Plan
from ...kinds.skills.skill import Found
from ...sources.locate import Locator
from ...workspace.host import Options
from ...workspace.trees import read_tree
from .catalog import Catalog


@frozen
class SkillChange:
    name: str
    change: Literal["added", "changed", "removed"]
    before: str | None
    after: str | None
    """Versions."""


@frozen
class SourceUpdate:
    source: str
    before: str | None
    after: str
    """Commits."""
    skills: tuple[SkillChange, ...]


def plan_update(options: Options, name: str | None) -> tuple[Plan, list[SourceUpdate]]:
    """The version gate is left to `plan` and `apply`, which are what hand the new content to agents."""
    old = Catalog.open(options)
    lock = old.workspace.lock_section
    chosen = None if name is None else _fetched(old.require(name))
    locator_for = partial(Locator, old.source, old.workspace.machine, old.profile)
    locator = locator_for(lock.pins, refresh=lambda pin: chosen is None or pin == chosen.pin)
    for index, entry in enumerate(skills.sources if (skills := old.source.manifest.skills) else ()):
        keys = ("skills", "sources", index)
        if entry.git is not None and (chosen is None or old.source.locate(*keys) == chosen.location):
            locator.folder(entry, keys)
    pins = {**lock.pins, **locator.pins}
    new = replace(old, locator=locator_for(pins))
    updates: list[SourceUpdate] = []
    for key, pin in locator.pins.items():
        was = lock.pins.get(key)
        changes = () if was == pin else _changes(_pinned_by(key, old) if was else {}, _pinned_by(key, new))
        updates.append(SourceUpdate(key, was and was.commit, pin.commit, changes))
    return plan_bookkeeping(old.workspace, "skill update", lock.replacing(pins=pins)), updates


def _fetched(found: Found) -> Found:
    if found.bundled:
        message = f"the skill `{found.name}` belongs to the plugin at {found.origin}"
        raise Refusal(error("not-fetched", message, "Run `agentform plugin update`."))
    if found.pin is None:
        message = f"the skill `{found.name}` is in the local source `{found.origin}`, which has no pin"
        raise Refusal(error("not-fetched", message, "Edit it there, and run `agentform apply`."))
    return found


def _pinned_by(pin: str, catalog: Catalog) -> dict[str, Found]:
    wanted = ("active", "skipped")
    return {found.name: found for found in catalog.discovery.found if found.pin == pin and found.status in wanted}


def _changes(before: dict[str, Found], after: dict[str, Found]) -> tuple[SkillChange, ...]:
    changes: list[SkillChange] = []
    for name in sorted({*before, *after}):
        old, new = before.get(name), after.get(name)
        if old is None or new is None or not _are_equal(old, new):
            change = "added" if old is None else "removed" if new is None else "changed"
            changes.append(SkillChange(name, change, old and old.version, new and new.version))
    return tuple(changes)


def _are_equal(old: Found, new: Found) -> bool:
    """A skill that cannot be read counts as changed; `plan` says what is wrong with it."""
    try:
        return read_tree(old.folder, within=old.root) == read_tree(new.folder, within=new.root)
    except Refusal:
        return False
