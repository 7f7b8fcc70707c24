"""A skill: its source, as it is found there, and with its files read."""

from pathlib import Path
from typing import Literal

from ....schema.diagnostics import Diagnostic, Location
from ....schema.frozen import frozen
from ....schema.stored.lock import LockSection
from ...workspace.trees import Tree

Status = Literal["active", "deselected", "tombstoned", "skipped"]


@frozen
class Provenance:
    root: Path
    """The real folder of the source."""
    origin: str
    """The source, for people: as the manifest names it, without credentials."""
    fetched: bool
    """It lies in the store of git sources, and so cannot be edited or moved."""
    agents: frozenset[str]
    """The listed agents that should have it."""
    location: Location
    """Where the manifest names the source."""
    pin: str | None
    bundled: bool
    copied: bool
    """Its source has `mode: copy`."""
    on_demand: frozenset[str]
    """Those of `agents` whose source has `mode: gateway`."""


@frozen
class Found(Provenance):
    name: str
    """Its folder's name in every view."""
    folder: Path
    """Absolute, as reached through its source: a link at its end is not resolved."""
    description: str
    version: str | None
    status: Status
    problems: tuple[Diagnostic, ...]
    """What is wrong with it; for a skipped skill, the reason."""


@frozen
class Skill(Found):
    tree: Tree


@frozen
class SkillSet:
    skills: tuple[Skill, ...]
    """By name. Skipped, deselected and tombstoned skills are not here."""
    lock: LockSection
    """The lock with its pins and ledger brought up to date."""
    diagnostics: tuple[Diagnostic, ...] = ()
