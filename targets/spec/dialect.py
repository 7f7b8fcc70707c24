"""How an agent spells one server, as data. A key of None means that the agent has no such setting."""

from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Literal

from ...schema.frozen import frozen

Transport = Literal["stdio", "http", "sse"]
Place = Literal["command", "args", "env", "cwd", "url", "headers", "extra"]
EVERYWHERE: tuple[Place, ...] = ("command", "args", "env", "cwd", "url", "headers", "extra")


@frozen
class SecondPass:
    """A further expansion of strings whose references are already replaced, with patterns for what it alters."""

    _: KW_ONLY
    places: tuple[Place, ...]
    changes: str
    on_windows: str


@frozen
class References:
    """The agent's own syntax for reading an environment variable inside a string."""

    _: KW_ONLY
    form: str
    """A reference, with NAME standing for the variable."""
    form_with_default: str | None = None
    """The same, with DEFAULT standing for the fallback text."""
    expanded: str
    """A pattern for all that the agent replaces, whole references included. Such literal text cannot be passed."""
    places: tuple[Place, ...] = EVERYWHERE
    user_scope_only: bool = False
    """A project's file may hold none."""
    listed_only: bool = False
    """Only the variables that the entry lists are replaced. The pattern's last matched group is the name."""
    unreliable: tuple[Place, ...] = ()
    """Of those, the ones where only some releases read a reference."""
    fails_if_unset: bool = False
    """A reference without a default to a variable that is not set stops the whole entry."""
    second_pass: SecondPass | None = None
    withheld: tuple[str, ...] = ()
    """Variables, in upper case, whose value no reference delivers."""
    withheld_from_remote: tuple[str, ...] = ()
    """The same, in a URL or header only."""


@frozen
class Forwarding:
    """Keys that name variables to pass on, for agents that cannot read one inside every string."""

    _: KW_ONLY
    env: str
    """A list of variables that the server receives under their own names."""
    headers: str | None = None
    """A map from header to the variable that holds its whole value."""
    bearer: str | None = None
    """The variable for `Authorization: Bearer`."""
    upper_case_only: bool = False


@frozen
class Timeout:
    """The limit on one tool call. The bounds are in seconds."""

    key: str
    unit: Literal["seconds", "milliseconds"]
    fractions: bool = False
    minimum: float = 0
    maximum: float = float("inf")
    default: float = 60
    """What applies when the key is not written."""
    writes_default: bool = False
    """The agent puts it into every entry, so there it says nothing."""


@frozen
class Switch:
    """A key in the entry that really keeps the server from starting."""

    key: str
    on: bool = True
    mandatory: bool = False


@frozen
class Dialect:
    _: KW_ONLY
    types: Mapping[Transport, str | None]
    """The transports that the agent has, each with its `type`, or None where that key is not written."""
    type_key: str = "type"
    name: str | None = None
    """A key that repeats the server's name."""
    command: str = "command"
    args: str | None = "args"
    """None: the command and its arguments form one list."""
    env: str = "env"
    cwd: str | None = None
    url: str = "url"
    http_url: str | None = None
    """The key for a streamable HTTP address, where `url` always means SSE."""
    headers: str = "headers"
    timeout: Timeout | None = None
    switch: Switch | None = None
    references: References | None = None
    forwarding: Forwarding | None = None
    name_characters: str | None = None
    """The inside of a character class that the whole name must match."""
    longest_name: int | None = None
    reserved_names: tuple[str, ...] = ()
    discarded_env: tuple[str, ...] = ()
    """Variables, in upper case, that the agent will not set for a server."""
    other_urls: tuple[str, ...] = ()
    """Keys that outrank `url` and `command`."""
    project_root: str | None = None
    """Stands for the project's folder, in agents that may start servers elsewhere."""
    inherits_all: bool = False
    """Whether a server gets the agent's whole environment without the entry naming any of it."""
    never_inherited: tuple[str, ...] = ()
    """The exceptions to that, in upper case."""
    needs_cmd: bool = False
    """On Windows it cannot start a `.cmd` shim such as npx by itself."""
    bare_url: Transport | None = None
    """What it takes an address without a `type` for."""
    http_aliases: tuple[str, ...] = ()
    """Other words that it accepts for the `type` of streamable HTTP."""
    may_nest: bool = False
    """Whether it also reads an entry whose launch or address is inside a `transport` map."""
    labels: tuple[str, ...] = ()
    """Keys that it writes for its own list of servers. In `extra` they would keep a server from the gateway."""

    @property
    def lists_remote_variables(self) -> bool:
        """Whether a remote entry uses the environment keys too, to list what its references read."""
        return self.references is not None and self.references.listed_only

    def url_key(self, transport: Transport) -> str:
        return (self.http_url if transport == "http" else None) or self.url

    def foreign_keys(self, *, stdio: bool) -> list[str]:
        """The keys that belong to the other kind of transport."""
        forwarding = self.forwarding
        if stdio:
            keys = [self.url, self.headers, *((forwarding.headers, forwarding.bearer) if forwarding else ())]
        else:
            keys = [self.command, self.args, self.cwd]
            if not self.lists_remote_variables:
                keys += [self.env, forwarding.env if forwarding else None]
        return [key for key in (*keys, *self.other_urls) if key is not None]
