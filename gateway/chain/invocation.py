"""What a service hands to the chain."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from ..core.service import Call, Json
from ..core.tools import Tool
from ..upstream.fleet import Member


class Invocation(NamedTuple):
    """A call whose tool is known. It is the same value whichever surface or route it came by."""

    tool: Tool
    params: Json
    """What the server will get: its own name for the tool, the arguments, and all else that the client sent."""
    call: Call
    send: Callable[[str, Json, Call], Awaitable[Json]]
    member: Member | None
    """None for the gateway's own functions."""
    may_destroy: bool = True
    """The agent could see that this call is destructive, and so had the chance to ask its user."""
    checks_arguments: bool = True

    @property
    def key(self) -> str:
        return f"{self.tool.server}/{self.tool.definition['name']}"
