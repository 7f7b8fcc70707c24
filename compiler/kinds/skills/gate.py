"""The version gate: a skill's content may change only together with a higher version."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.files import to_text
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.fields import as_list
from ....schema.stored.lock import LOCK_NAME, Baseline
from ....schema.values import ABSENT, Value, is_list, lookup
from ....targets.formats.document import Document
from ....targets.formats.syntax import FormatError
from ...workspace.git.lock_file import open_lock
from ...workspace.git.repository import file_at
from ...workspace.git.tracking import Tracking
from ...workspace.host import real
from ...workspace.trees import Tree
from ...workspace.version_order import is_higher
from .mcptoon import Ledgers
from .skill import Skill, SkillSet
from .walk import SKILL_FILE

_FILES_NAMED = 20


def run_gate(
    skills: Iterable[Skill], ledger: Mapping[str, Baseline], *, force: Callable[[str], bool]
) -> tuple[dict[str, Baseline], list[Diagnostic]]:
    """The new ledger keeps absent skills, so that leaving one out for a while does not reset its baseline."""
    updated = dict(ledger)
    problems: list[Diagnostic] = []
    ledgers = Ledgers()
    for skill in skills:
        if (baseline := ledger.get(skill.name)) is not None:
            objection = _objection(skill, baseline, "")
        else:
            objection = _inherited_objection(skill, ledgers)
        if objection and not force(skill.name):
            remedy = f"{_way_forward(skill)} `agentform apply --force` accepts it as it is."
            problems.append(error("version-gate", objection, remedy, _location(skill)))
            continue
        if objection:
            remedy = "--force lets it through, and makes this content the baseline."
            problems.append(warning("version-forced", objection, remedy, _location(skill)))
        elif skill.version is None:
            message = f"the skill `{skill.name}` has no version, so the gate lets every change through"
            remedy = "Ask its author for one." if skill.fetched else f"Run `agentform skill bump {skill.name}`."
            problems.append(warning("no-version", message, remedy, _location(skill)))
        updated[skill.name] = Baseline(version=skill.version, digest=skill.tree.digest, files=dict(skill.tree.files))
    return updated, [*ledgers.problems, *problems]


def check_base(source: ManifestSource, skills: SkillSet, ref: str) -> list[Diagnostic]:
    """The gate against the lock at another commit, since one change can edit both a skill and the lock."""
    path = source.path.with_name(LOCK_NAME)
    try:
        lock, _ = open_lock(file_at(path, ref), Path(f"{ref}:{LOCK_NAME}"))
    except Refusal as refusal:
        return list(refusal.diagnostics)
    if source.manifest.skills is None or not source.manifest.skills.version_gate:
        if not skills.skills or str(_gate_at(source.path, ref, set())).lower() not in ("true", "yes", "on"):
            return []
        message = f"the version gate is on at {ref}, and this change turns it off"
        remedy = "Set `version_gate: true` again. If it is meant to go, merge that alone, past this check."
        return [error("gate-off", message, remedy, source.locate("skills", "version_gate"))]
    ledger = without_ignored(lock.section(source.path).skills, skills.skills, Tracking())
    return [
        error("version-gate", objection, _way_forward(skill), _location(skill))
        for skill in skills.skills
        if skill.name in ledger and (objection := _objection(skill, ledger[skill.name], f" since {ref}"))
    ]


def without_ignored(ledger: Mapping[str, Baseline], skills: Iterable[Skill], tracking: Tracking) -> dict[str, Baseline]:
    """0.1.0 counted ignored files. A fresh clone lacks them, but git can still tell that it would ignore them."""
    counted = dict(ledger)
    for skill in (skill for skill in skills if skill.name in ledger and not skill.fetched):
        old = ledger[skill.name]
        gone = {real(skill.folder) / name: name for name in old.files.keys() - skill.tree.files.keys()}
        ignored = {gone[path] for path in tracking.ignored(gone)}
        if ignored and not tracking.is_ignored(skill.folder / SKILL_FILE):
            files = {name: digest for name, digest in sorted(old.files.items()) if name not in ignored}
            counted[skill.name] = old.model_copy(update={"files": files, "digest": Tree(files).digest})
    return counted


def _objection(skill: Skill, baseline: Baseline, since: str) -> str | None:
    if baseline.digest == skill.tree.digest or (fault := _version_fault(skill.version, baseline.version)) is None:
        return None
    return f"the skill `{skill.name}` changed{since}, but {fault}: {_changed_files(baseline.files, skill.tree.files)}"


def _inherited_objection(skill: Skill, ledgers: Ledgers) -> str | None:
    if (record := None if skill.fetched else ledgers.record(skill.name, skill.root)) is None:
        return None
    if (fault := _version_fault(skill.version, record.version)) is None or record.describes(skill.folder):
        return None
    return f"the skill `{skill.name}` changed since mcptoon recorded it in {record.ledger}, but {fault}"


def _version_fault(now: str | None, before: str | None) -> str | None:
    if before is None or (now is not None and is_higher(now, before)):
        return None
    if now is None:
        return f"its version {before} was removed"
    return f"its version is still {now}" if now == before else f"its version {now} is not above {before}"


def _changed_files(before: Mapping[str, str], now: Mapping[str, str]) -> str:
    changed = [
        name + (" (added)" if name not in before else " (removed)" if name not in now else "")
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
    ]
    more = f" and {len(changed) - _FILES_NAMED} more" if len(changed) > _FILES_NAMED else ""
    return ", ".join(changed[:_FILES_NAMED]) + more or "its digest differs from the lock's"


def _way_forward(skill: Skill) -> str:
    if skill.fetched:
        return f"Have the version raised in {skill.origin}, or keep the earlier pin."
    return f"Raise the version, as `agentform skill bump {skill.name}` does."


def _location(skill: Skill) -> Location:
    return Location(str(skill.folder / SKILL_FILE))


def _gate_at(path: Path, ref: str, seen: set[Path]) -> Value:
    """`version_gate` at another commit. A file overrides those that it includes, and a later one an earlier."""
    seen.add(path)
    written: Value = {}
    # A file that was broken then, or lies in a submodule, says nothing: the change may be the one that fixes it.
    with suppress(Refusal, FormatError, UnicodeError):
        written = Document.parse(to_text(file_at(path, ref) or b"").encode(), "yaml").value
    setting = lookup(written, ("skills", "version_gate"))
    names = as_list(lookup(written, ("include",)))
    for name in reversed(names if is_list(names) else []):
        if setting is ABSENT and (included := real(Path(os.path.normpath(path.parent / str(name))))) not in seen:
            setting = _gate_at(included, ref, seen)
    return setting
