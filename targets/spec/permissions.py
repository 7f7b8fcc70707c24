"""An agent's own rules about tools, as data."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, field
from pathlib import Path
from typing import Literal

from ...schema.frozen import frozen
from ...schema.values import KeyPath
from .machine import Machine

RuleKind = Literal["deny", "ask", "approve"]
TOOL = "{tool}"


@frozen
class RulePlace:
    """A list that names tools; or, with a `value`, a setting whose path has `{tool}` as one of its keys."""

    path: KeyPath
    value: str | None = None


@frozen
class Permissions:
    _: KW_ONLY
    places: Mapping[RuleKind, RulePlace] = field(default_factory=dict[RuleKind, RulePlace])
    prefix: str | None = None
    """What stands before a tool's name, with `{server}`. None: the rules are inside the server's entry."""
    wildcards: bool = False
    user_file: Callable[[Machine], Path] | None = None
    project_file: str | None = None
    """Where the rules are, if not in the file with the servers."""
    allow_list: str | None = None
    """A key in the entry that, where it is given, denies every tool that it does not name."""
    empty_allows_all: bool = False
    writable: bool = True
    """False where the meaning is not known well enough to rely on; such rules are only read."""
