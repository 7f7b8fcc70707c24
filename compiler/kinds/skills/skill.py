"""A skill as found in its source, and all of a manifest's skills together."""

from pathlib import Path

from ....schema.diagnostics import Diagnostic
from ....schema.frozen import frozen
from ....schema.stored.lock import LockSection
from ...workspace.trees import Tree


@frozen
class Skill:
    name: str
    """Its folder's name in every view."""
    folder: Path
    """Absolute, as reached through its source: a link at its end is not resolved."""
    root: Path
    """The real folder of its source."""
    origin: str
    """Its source, for people: as the manifest names it, without credentials."""
    fetched: bool
    """It lies in the store of git sources, and so cannot be edited or moved."""
    description: str
    version: str | None
    tree: Tree
    agents: frozenset[str]
    """The listed agents that should have it."""


@frozen
class SkillSet:
    skills: tuple[Skill, ...]
    """By name. Skipped, deselected and tombstoned skills are not here."""
    lock: LockSection
    """The lock with its pins and ledger brought up to date."""
    diagnostics: tuple[Diagnostic, ...] = ()
