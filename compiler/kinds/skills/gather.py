"""The skills that a manifest distributes, with everything that is wrong with them."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.loading.loader import ManifestSource
from ....schema.stored.lock import LockSection
from ...sources.locate import Locator
from ...workspace.git.tracking import Tracking, ask_git
from ...workspace.host import real
from ...workspace.links import is_link_at
from ...workspace.progress import tracked
from ...workspace.trees import read_tree
from .bundled import Bundled
from .discover import discover_skills
from .gate import run_gate, without_ignored
from .skill import Found, Skill, SkillSet
from .walk import SKILL_FILE, unreadable


def gather_skills(
    source: ManifestSource,
    locator: Locator,
    lock: LockSection,
    *,
    bundled: Sequence[Bundled] = (),
    overwrite: Callable[[str], bool] = lambda _: False,
    gate: bool = True,
) -> SkillSet:
    """The lock keeps only the pins that `locator` has used, so plugins are located first."""
    discovery = discover_skills(source, locator, lock, bundled=bundled)
    problems = list(discovery.diagnostics)
    skills: list[Skill] = []
    active = list(_one_for_each_name((found for found in discovery.found if found.status == "active"), problems))
    tracking = Tracking()
    ignored = _ignored_in(active, tracking)
    for found in tracked("Reading skills", active):
        try:
            skills.append(skill := read_skill(found, ignored))
            problems += _left_in_lfs(skill)
        except Refusal as refusal:
            problems += refusal.diagnostics
        except OSError as failure:
            problems.append(unreadable(failure, found.folder))
    ledger = lock.skills
    if gate and source.manifest.skills is not None and source.manifest.skills.version_gate:
        counted = without_ignored(ledger, skills, tracking)
        updated, verdicts = run_gate(skills, counted, force=overwrite)
        ledger = {name: ledger[name] if new == counted.get(name) else new for name, new in updated.items()}
        problems += verdicts
    return SkillSet(tuple(skills), lock.replacing(skills=ledger, pins=locator.pins), tuple(dict.fromkeys(problems)))


def read_skill(found: Found, ignored: Mapping[Path, set[str]] | None = None) -> Skill:
    """Whoever reads many skills asks git once, and gives `ignored`. Raises Refusal and OSError."""
    ignored = _ignored_in([found], Tracking()) if ignored is None else ignored
    within = found.root if found.fetched or found.bundled else None
    return Skill(**vars(found), tree=read_tree(found.folder, within=within, without=ignored.get(found.folder, ())))


def _one_for_each_name(active: Iterable[Found], problems: list[Diagnostic]) -> Iterable[Found]:
    chosen: dict[str, Found] = {}
    for found in active:
        key = _as_any_file_system_sees(found.name)
        first = chosen.setdefault(key, found)
        if first is found:
            continue
        if first.name == found.name and real(first.folder) == real(found.folder):
            on_demand = first.on_demand | (found.on_demand - first.agents)
            copied = first.copied or found.copied
            chosen[key] = replace(first, agents=first.agents | found.agents, on_demand=on_demand, copied=copied)
            continue
        if first.name == found.name:
            message = f"two skills are named `{found.name}`: {_whereabouts(first)} and {_whereabouts(found)}"
        else:
            message = (
                f"the skills `{first.name}` ({_whereabouts(first)}) and `{found.name}` ({_whereabouts(found)}) "
                "differ only by case, and would be one folder on macOS and Windows"
            )
        remedy = "Rename one, or leave it out with its source's `exclude`."
        problems.append(error("skill-collision", message, remedy, found.location))
    return chosen.values()


def _as_any_file_system_sees(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _whereabouts(found: Found) -> str:
    if found.folder == found.root or not found.folder.is_relative_to(found.root):
        return f"`{found.origin}`"
    return f"{found.folder.relative_to(found.root).as_posix()} in `{found.origin}`"


def _left_in_lfs(skill: Skill) -> list[Diagnostic]:
    if not (names := sorted(skill.tree.pointers)):
        return []
    more = f" and {len(names) - 1} more" if len(names) > 1 else ""
    message = f"the skill `{skill.name}` has only a Git LFS pointer for {names[0]}{more}"
    remedy = "Run `git lfs pull` there."
    if skill.fetched:
        remedy = f"Clone {skill.origin} with Git LFS, and name that folder as the source."
    return [warning("skill-incomplete", message, remedy, Location(str(skill.folder / names[0])))]


def _ignored_in(skills: Iterable[Found], tracking: Tracking) -> dict[Path, set[str]]:
    """What git ignores in each folder is one machine's own. Nothing, if it ignores the skill itself."""
    by_top: dict[Path, dict[Path, list[Path]]] = {}
    resolved = cache(real)
    for folder in (skill.folder for skill in skills if not skill.fetched):
        place = real(folder) if is_link_at(folder) else resolved(folder.parent) / folder.name
        if (top := tracking.top(place)) is not None:
            by_top.setdefault(top, {}).setdefault(place, []).append(folder)
    found: dict[Path, set[str]] = {}
    for top, places in by_top.items():
        above = {top if place == top else place.parent for place in places}
        options = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--")
        inner = sorted(folder.relative_to(top).as_posix() for folder in above)
        for path in (top / name for name in ask_git(top, "--literal-pathspecs", *options, *inner)):
            for place in path.parents:
                for folder in places.get(place, ()):
                    found.setdefault(folder, set()).add(path.relative_to(place).as_posix())
    return {folder: names for folder, names in found.items() if SKILL_FILE not in names}
