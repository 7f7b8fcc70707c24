"""What a manifest's skills and plugins bring to a plan. Their code is imported only if the manifest has any."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Refusal
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.stored.lock import LockSection
from ..engine.forcing import NO_FORCING, Forcing
from ..kinds.servers.claims import DeclaredServer
from ..kinds.skills.skill import Skill
from ..workspace.archive import Archive
from ..workspace.store import digest
from ..workspace.workspace import Workspace


@frozen
class Content:
    lock: LockSection
    """With its pins and ledger brought up to date."""
    archive: Archive
    skills: Sequence[Skill] = ()
    servers: Sequence[DeclaredServer] = ()
    data_folders: Sequence[Path] = ()
    diagnostics: Sequence[Diagnostic] = ()
    inputs: Mapping[str, str | None] = field(default_factory=dict[str, str | None])


def no_content(workspace: Workspace) -> Content:
    return Content(workspace.lock_section, Archive.last_used(workspace))


def gather_content(
    source: ManifestSource,
    workspace: Workspace,
    profile: str | None,
    *,
    forcing: Forcing = NO_FORCING,
    gate: bool = True,
    base: str | None = None,
) -> Content:
    lock = workspace.lock_section
    if source.manifest.skills is None and not source.manifest.plugins:
        return Content(lock.replacing(pins={}), Archive.last_used(workspace))
    from ..kinds.plugins.gather import gather_plugins
    from ..kinds.skills.gate import check_base
    from ..kinds.skills.gather import gather_skills
    from ..sources.locate import Locator

    locator = Locator(source, workspace.machine, profile, lock.pins)
    plugins = gather_plugins(source, locator, workspace.machine)
    found = gather_skills(
        source,
        locator,
        lock,
        bundled=plugins.skills,
        force=forcing.everything,
        overwrite=forcing.covers_skill,
        gate=gate,
    )
    diagnostics = [*plugins.diagnostics, *found.diagnostics]
    archive = Archive.last_used(workspace)
    try:
        archive = Archive.of(workspace, source, locator)
        diagnostics += check_base(source, found, base) if base is not None else []
    except Refusal as refusal:
        diagnostics += refusal.diagnostics
    skills = [(skill.name, skill.tree.digest, sorted(skill.tree.runnable)) for skill in found.skills]
    return Content(
        found.lock.replacing(pins=locator.pins),
        archive,
        found.skills,
        plugins.servers,
        plugins.data_folders,
        diagnostics,
        {"skills": digest(repr(skills).encode()), "plugins": plugins.digest},
    )
