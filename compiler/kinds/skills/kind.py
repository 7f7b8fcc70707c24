"""Skills as a kind. Every plan lists the unmanaged ones, so the rest is imported only if the manifest has any."""

import filecmp
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ....schema.diagnostics import Refusal
from ....schema.manifest.model import Manifest
from ....targets.skill_views import read_folders
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ...engine.claims import Desired, Terms, Wanted
from ...engine.plan import Plan, Unmanaged
from ...engine.sites import Observed
from ...workspace.archive import Archive
from ...workspace.host import real
from ...workspace.links import is_link_at
from ...workspace.store import digest
from ..kind import Context, Gathered, Kind
from .skill import Skill

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search


class Skills(Kind):
    terms = Terms("skills", "skill", main_file="SKILL.md")
    undelivered = frozenset(
        {"skill-skipped", "no-skill-folder", "view-is-source", "no-skills", "linked-skill-file", "skill-incomplete"}
        | {"dotfiles-pending", "shared-skills"}
    )

    def gather(self, context: Context) -> Gathered:
        source, workspace = context.source, context.workspace
        if source.manifest.skills is None and not source.manifest.plugins:
            return Gathered()
        from .discover import archive_folder
        from .gate import check_base
        from .gather import gather_skills

        locator, bundled = context.locator, context.given("skills")
        found = gather_skills(
            source,
            locator,
            workspace.lock_section,
            bundled=bundled,
            overwrite=lambda name: context.forcing.covers(f"skills/{name}"),
            gate=context.gate,
        )
        diagnostics, archive = list(found.diagnostics), None
        try:
            archive = Archive.of(workspace, archive_folder(locator))
            diagnostics += check_base(source, found, context.base) if context.base is not None else []
        except Refusal as refusal:
            diagnostics += refusal.diagnostics
        contents = [(skill.name, skill.tree.digest, sorted(skill.tree.runnable)) for skill in found.skills]
        # A plan that 0.1.0 saved has a digest of the plugins beside that of the skills, even of none.
        inputs = {"skills": digest(repr(contents).encode())} | (
            {} if source.manifest.plugins else {"plugins": hashlib.sha256().hexdigest()}
        )
        lock = {"skills": found.lock.skills, "pins": locator.pins}
        return Gathered(found.skills, lock=lock, inputs=inputs, diagnostics=diagnostics, archive=archive)

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        skills: Sequence[Skill] = gathered.own
        if not skills:
            return Wanted()
        from .served import served_skills

        served, left_out = served_skills(context, skills)
        wanted = Wanted(resources=[skill.name for skill in skills], bundle={"skills": served})
        if not context.needs_items:
            return wanted
        from .views import desired_views

        views, remarks = desired_views(context.source, context.workspace, skills, self.terms, _commands(context))
        return replace(wanted, claims=views, diagnostics=[*left_out, *remarks])

    def review(self, context: Context, desired: Desired, plan: Plan) -> Plan:
        if not desired.bundle.skills:
            return plan
        from .served import unequal_sharers

        return replace(plan, diagnostics=(*plan.diagnostics, *unequal_sharers(context, desired)))

    def found(self, search: "Search") -> "Importer":
        from .importing.importer import SkillImporter

        return SkillImporter(search)

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        return (each.path for each in (manifest.skills.sources if manifest.skills else ()) if each.git is None)

    def folders(self, agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
        return read_folders(agent, machine, project)

    def unmanaged(self, context: Context, desired: Desired, observed: Observed) -> Iterator[Unmanaged]:
        by_name: dict[str, Skill] = {skill.name: skill for skill in context.gathered_by("skills")}
        sources = cache(lambda: {real(skill.folder) for skill in by_name.values()})
        for each in super().unmanaged(context, desired, observed):
            path = each.path
            # A committed link may lead nowhere on this machine.
            is_skill = not os.path.isfile(path) if is_link_at(path) else os.path.lexists(path / "SKILL.md")
            if is_skill and real(path) not in sources() and not _is_twin(path, by_name.get(path.name)):
                yield each


KIND = Skills()


def _commands(context: Context) -> set[tuple[str, str]]:
    """Each agent with the name of a command that it gets."""
    return {(agent, each.prompt.name) for each in context.gathered_by("commands") for agent in each.agents}


def _is_twin(path: Path, skill: Skill | None) -> bool:
    """The manifest's own skill, as stow or chezmoi has put it here."""
    if skill is None:
        return False
    theirs, ours = path / "SKILL.md", skill.folder / "SKILL.md"
    if is_link_at(path) or is_link_at(theirs):
        return real(theirs).parts[-3:] == real(ours).parts[-3:]  # It may lead into another clone.
    return not ours.is_file() or (theirs.is_file() and filecmp.cmp(theirs, ours, shallow=False))
