"""A server as the dialects receive it, and what an agent cannot express of it.

Variables are filled in, and environment references still symbolic. No problem holds a value, which may be a secret.
"""

from collections.abc import Mapping
from dataclasses import field
from functools import cached_property
from typing import Literal, cast

from ...gateway.bundle import PROJECT_VARIABLE
from ...schema.frozen import frozen
from ...schema.references import EnvRef, Text
from ...schema.values import Value
from ..spec.dialect import Transport

Scope = Literal["user", "project"]

PROJECT_MARK = "/\U0010fffd"
"""Stands for `${path.project}` until an entry is rendered: the agent's own spelling would read as a stray variable."""
Field = tuple[str | int, ...]
"""A path inside a server of the manifest; empty for its name."""

LEAVE_OUT = "leave this agent out of the server's `agents`"


@frozen
class ResolvedServer:
    name: str
    transport: Transport
    command: Text = ()
    args: tuple[Text, ...] = ()
    env: Mapping[str, Text] = field(default_factory=dict[str, Text])
    cwd: Text | None = None
    """Absolute in user scope; in project scope, a relative one starts at the project's root."""
    url: Text = ()
    headers: Mapping[str, Text] = field(default_factory=dict[str, Text])
    timeout: float | None = None
    """Seconds for one tool call."""
    enabled: bool = True
    extra: Mapping[str, Mapping[str, Value]] = field(default_factory=dict[str, Mapping[str, Value]])
    """Native keys by agent id. Every string in them is a `Text` tuple."""
    route: Literal["auto", "direct", "wrap", "gateway"] = "auto"
    runtime: Mapping[str, Value] = field(default_factory=dict[str, Value])
    """The settings given that only our runtime has, as the bundle names them. Its templates are `Text` here."""
    varying: tuple[tuple[str | int, ...], ...] = ()
    """The fields that differ between machines or profiles."""
    active: bool = True
    """False where `when` rules it out here. Tracked entries must still be the same as where it is active."""
    other_variables: frozenset[str] = frozenset()
    """Those that it may reference under another profile."""
    names_project: bool = False
    """Whether it uses `${path.project}`."""

    @cached_property
    def variables(self) -> frozenset[str]:
        """The environment variables that it references, less those that the runtime supplies."""
        texts = (self.command, *self.args, *self.env.values(), self.cwd or (), self.url, *self.headers.values())
        settings = (*self.runtime.values(), *self.runtime.get("oauth", {}).values())
        texts += tuple(cast(Text, each) for each in settings if isinstance(each, tuple))
        names = {part.name for text in texts for part in text if isinstance(part, EnvRef)}
        return frozenset(names | self.other_variables) - {*self.runtime.get("env_from", ()), PROJECT_VARIABLE}


@frozen
class Problem:
    field: Field
    reason: str
    """Completes "AGENT cannot express FIELD of server NAME: ..."."""
    remedy: str
    in_server: bool = True
    """False where `field` starts at the top of the manifest, as a policy's does."""

    @property
    def subject(self) -> str:
        return f"`{'.'.join(map(str, self.field))}`" if self.field else "the name"


class Inexpressible(Exception):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("; ".join(problem.reason for problem in problems))
        self.problems = problems
