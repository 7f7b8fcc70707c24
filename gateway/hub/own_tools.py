"""The gateway's own functions. They are found and called like any server's tools, and so cost no context."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from ..catalog.catalog import TOOLS
from ..core.names import OWN_SERVER
from ..core.service import Call, Json
from ..core.tools import Tool, ToolError, compact, text_result
from .surfaces import notice

if TYPE_CHECKING:
    from .hub import Hub

_SERVER: Json = {"type": "object", "properties": {"server": {"type": "string"}}, "required": ["server"]}


@dataclass(frozen=True)
class OwnTool:
    """A feature's module exports `own_tools(hub)`, which gives these. It is asked again after each apply."""

    name: str
    """Without the `agentform__` prefix."""
    description: str
    schema: Json
    run: Callable[["Hub", Json, Call], Awaitable[str | Json]]
    """Gives a text, or a whole tool result. Raises ToolError."""
    read_only: bool = False
    destructive: bool = False
    listed: bool = True
    """If not, it is only found by search, even on the `full` surface."""

    @cached_property
    def tool(self) -> Tool:
        hints = {"readOnlyHint": self.read_only, "destructiveHint": self.destructive}
        definition = {"name": self.name, "description": self.description, "inputSchema": self.schema}
        return Tool(f"{OWN_SERVER}__{self.name}", OWN_SERVER, {**definition, "annotations": hints}, self.destructive)

    async def send(self, hub: "Hub", _method: str, params: Json, call: Call) -> Json:
        answer = await self.run(hub, params["arguments"], call)
        return text_result(answer) if isinstance(answer, str) else answer


def gather_own_tools(hub: "Hub") -> list[OwnTool]:
    """A feature that the bundle does not use is not even imported."""
    bundle = hub.fleet.bundle
    features = {
        "..monitoring.usage_report": True,
        "..chain.paging": any(policy.get("limit") for policy in bundle.policies),
        ".skills": bool(bundle.skills),
        ".admin": bundle.admin,
    }
    modules = [import_module(name, __package__) for name, is_used in features.items() if is_used]
    return [*_basics(), *(each for module in modules for each in module.own_tools(hub))]


def _basics() -> list[OwnTool]:
    status = "Show the gateway's servers, with their state, errors and number of tools."
    return [
        OwnTool("status", status, {"type": "object", "properties": {}}, _status, read_only=True),
        OwnTool("connect", "Start a server now, or retry a failed one, and refresh its tools.", _SERVER, _connect),
        OwnTool("guide", "Read the guide and instructions for using a server.", _SERVER, _guide, read_only=True),
    ]


async def _status(hub: "Hub", _arguments: Json, _call: Call) -> str:
    servers: Json = {}
    pin_notes = hub.directory.pin_notes()
    for name, member in hub.fleet.members.items():
        is_listed = TOOLS in hub.listings.entry(member).items
        servers[name] = {
            **hub.fleet.state_of(member),
            "lifecycle": member.spec.lifecycle,
            "tools": len(hub.directory.of(member)) if is_listed else None,
            **({"description": member.spec.description} if member.spec.description else {}),
            **({"guide": True} if member.spec.guide else {}),
            **({"pins": pin_notes[name]} if name in pin_notes else {}),
        }
    note = notice(hub.fleet)
    return compact({"surface": hub.fleet.bundle.surface, "servers": servers, **({"note": note} if note else {})})


async def _connect(hub: "Hub", arguments: Json, call: Call) -> str:
    member = hub.directory.member(arguments["server"])
    await member.upstream.connect(call.client, retry=True)
    if failure := await hub.listings.refresh(member, TOOLS, call.client):
        raise ToolError(failure)
    return f"{member.spec.name} is running. Tools: {len(hub.directory.of(member))}."


async def _guide(hub: "Hub", arguments: Json, call: Call) -> str:
    member = hub.directory.member(arguments["server"])
    if not member.spec.guide and (missing := await hub.listings.fill([member], TOOLS, call.client)):
        raise ToolError(missing[member.spec.name])
    theirs = hub.listings.entry(member).about.get("instructions")
    texts = (member.spec.guide, hub.fleet.screen.text(theirs, member) if isinstance(theirs, str) else "")
    return "\n\n".join(filter(None, texts)) or f"{member.spec.name} has no guide."
