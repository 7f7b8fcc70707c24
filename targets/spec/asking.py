"""How `verify` asks an agent what it has loaded.

In all texts here, <url> and <key> stand for the stand-in model's, and <folder> for a scratch folder.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, field

from ...schema.frozen import frozen
from ...schema.stored.ownership import Format
from ...schema.values import Value

GREETING = "Hello."


@frozen
class Listing:
    """A command of the agent that needs no model."""

    arguments: tuple[str, ...]
    _: KW_ONLY
    server: str | None = None
    """A pattern that its output matches if the server <name> has started."""
    command: str | None = None
    """The same, if the command <name> is loaded."""


@frozen
class BorrowedHome:
    """For an agent that takes the choice of its model from its settings alone. Paths are relative to its home."""

    variable: str
    """The one that names its home."""
    settings: str
    format: Format
    _: KW_ONLY
    changes: Mapping[str, Value]
    """By dotted key."""
    withheld: tuple[str, ...]
    """What lies beside the settings and is not lent: its login and its history."""
    also_read: tuple[str, ...] = ()


@frozen
class Asking:
    session: tuple[str, ...] | None
    """The arguments for one turn without a terminal. They must outrank any setting that names a real model."""
    _: KW_ONLY
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    files: Mapping[str, str] = field(default_factory=dict[str, str])
    """To be written into the scratch folder."""
    home: BorrowedHome | None = None
    trusting: Mapping[str, str] = field(default_factory=dict[str, str])
    """Variables that make it trust the empty folder in which a user's manifest is verified."""
    distrust: str | None = None
    """What it says when it ends because the user has not trusted the project."""
    server: str | None = None
    """A pattern that the request matches if the server <name> has started."""
    requiring: str | None = None
    """An argument that makes it wait for the server <name>, and end if that fails. It goes after the first."""
    lists: Mapping[str, str] = field(default_factory=dict[str, str])
    """By kind, a pattern that the session's output matches if <name> is loaded."""
    listing: Listing | None = None
    keeps_conversation: bool = False
