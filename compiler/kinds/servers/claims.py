"""What resolving a manifest hands on: the entries that each file should hold."""

from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path

from ....schema.frozen import frozen
from ....schema.references import EnvRef
from ....schema.stored.ownership import Format
from ....schema.values import KeyPath, Value
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import Agent
from ....targets.spec.machine import OperatingSystem

Keys = tuple[str | int, ...]

RULE = "(rule)"
"""The one field of a claim on a single value, such as an element of a permission list."""


@frozen
class Claim:
    """The fields that one entry should have."""

    path: KeyPath
    fields: Mapping[KeyPath, Value]
    agent: Agent
    os: OperatingSystem | None = None
    """Where the entry runs, if its file belongs to one machine."""
    resource: str = ""
    """What it is part of, as `KIND/NAME`."""


@frozen
class Target:
    """One agent's config or instruction file, links unresolved."""

    path: Path
    agent: Agent
    format: Format
    claims: list[Claim] = field(default_factory=list[Claim])
    parked: list[KeyPath] = field(default_factory=list[KeyPath])
    """Entries that are left out only because their servers stand behind the gateway."""


@frozen
class DeclaredServer:
    """A server of the manifest or of a plugin, and who gets it."""

    server: ResolvedServer
    agents: frozenset[str] | None
    """None for every listed agent."""
    keys: Keys
    """The place in the manifest at which its errors are reported."""
    causes: Mapping[Keys, frozenset[str]] = field(default_factory=dict[Keys, frozenset[str]])
    """For the server's `varying` fields, the references that make them so."""
    with_paths: Callable[[Mapping[str, str | EnvRef]], ResolvedServer] | None = None
    """Gives the server again, with other values for some of `${path.*}`."""
