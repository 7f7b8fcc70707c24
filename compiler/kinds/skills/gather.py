"""The skills that a manifest distributes, with everything that is wrong with them."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.loading.loader import ManifestSource
from ....schema.stored.lock import LockSection
from ...sources.locate import Locator
from ...workspace.git.tracking import Tracking
from ...workspace.host import real
from ...workspace.progress import tracked
from ...workspace.trees import read_tree
from .discover import Bundled, Discovery, Found, discover_skills
from .gate import check_base, run_gate
from .ignored import ignored_in, without_ignored
from .skill import Skill, SkillSet
from .walk import unreadable

__all__ = ["Bundled", "Discovery", "Found", "check_base", "discover_skills", "gather_skills"]


def gather_skills(
    source: ManifestSource,
    locator: Locator,
    lock: LockSection,
    *,
    bundled: Sequence[Bundled] = (),
    force: bool = False,
    overwrite: Callable[[str], bool] = lambda _: False,
    gate: bool = True,
) -> SkillSet:
    """The lock keeps only the pins that `locator` has used, so plugins are located first."""
    discovery = discover_skills(source, locator, lock, bundled=bundled)
    problems = list(discovery.diagnostics)
    skills: list[Skill] = []
    active = list(_one_for_each_name((found for found in discovery.found if found.status == "active"), problems))
    tracking = Tracking()
    ignored = ignored_in((found.folder for found in active if not found.fetched), tracking)
    for found in tracked("Reading skills", active):
        try:
            skills.append(skill := _with_content(found, ignored.get(found.folder, set())))
            problems += _left_in_lfs(skill)
        except Refusal as refusal:
            problems += refusal.diagnostics
        except OSError as failure:
            problems.append(unreadable(failure, found.folder))
    ledger = lock.skills
    if gate and source.manifest.skills is not None and source.manifest.skills.version_gate:
        local = (skill for skill in skills if skill.name in ledger and not skill.fetched)
        counted = {each.name: without_ignored(ledger[each.name], each.folder, each.tree, tracking) for each in local}
        updated, verdicts = run_gate(skills, {**ledger, **counted}, force=lambda name: force or overwrite(name))
        ledger = {name: ledger[name] if new == counted.get(name) else new for name, new in updated.items()}
        problems += verdicts
    return SkillSet(tuple(skills), lock.replacing(skills=ledger, pins=locator.pins), tuple(dict.fromkeys(problems)))


def _one_for_each_name(active: Iterable[Found], problems: list[Diagnostic]) -> Iterable[Found]:
    chosen: dict[str, Found] = {}
    for found in active:
        key = _as_any_file_system_sees(found.name)
        first = chosen.setdefault(key, found)
        if first is found:
            continue
        if first.name == found.name and real(first.folder) == real(found.folder):
            chosen[key] = replace(first, agents=first.agents | found.agents)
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


def _with_content(found: Found, ignored: set[str]) -> Skill:
    return Skill(
        name=found.name,
        folder=found.folder,
        root=found.root,
        origin=found.origin,
        fetched=found.fetched,
        description=found.description,
        version=found.version,
        tree=read_tree(found.folder, within=found.root if found.fetched or found.bundled else None, without=ignored),
        agents=found.agents,
    )
