"""The gateway's own functions. They are found and called like any server's tools, and so cost no context."""

from ..bundle import OWN_SERVER, rules_for
from ..catalog.catalog import TOOLS
from ..chain.connections import Connections
from ..core.service import Call, Json
from ..core.tools import OwnTool, ToolError, compact
from ..upstream.fleet import Fleet
from .directory import Directory
from .listings import Listings
from .showing import surface_for
from .surfaces import notice

_ANY_SERVER: Json = {"type": "object", "properties": {"server": {"type": "string"}}}
_SERVER: Json = {**_ANY_SERVER, "required": ["server"]}
_PAGE: Json = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "offset": {"type": "integer", "description": "In bytes."}},
    "required": ["id"],
}
_TOOLS_FOR_A_MODEL = 20


class OwnFunctions:
    def __init__(self, fleet: Fleet, listings: Listings, directory: Directory, connections: Connections) -> None:
        self._fleet, self._listings, self._directory, self._connections = fleet, listings, directory, connections

    def tools(self) -> list[OwnTool]:
        status = "Show the gateway's servers, with their state, errors and number of tools."
        connect = "Start a server now, or retry a failed one, and refresh its tools."
        guide = "Read the guide and instructions for using a server."
        usage = "Show usage statistics: calls, errors, latency, breaker trips and tokens saved, by server and tool."
        page = OwnTool("page", "Read the next page of a long result that was cut.", _PAGE, self._page, read_only=True)
        return [
            OwnTool("status", status, {"type": "object", "properties": {}}, self._status, read_only=True),
            OwnTool("connect", connect, _SERVER, self._connect),
            OwnTool("guide", guide, _SERVER, self._guide, read_only=True),
            OwnTool("usage", usage, _ANY_SERVER, self._usage, read_only=True),
            *([page] if any(policy.get("limit") for policy in self._fleet.bundle.policies) else []),
        ]

    async def _status(self, _arguments: Json, call: Call) -> str:
        servers: Json = {}
        pin_notes = self._directory.pin_notes()
        for name, member in self._fleet.members.items():
            is_listed = TOOLS in self._listings.entry(member).items
            servers[name] = {
                **self._fleet.state_of(member),
                "lifecycle": member.spec.lifecycle,
                "tools": len(self._directory.of(member)) if is_listed else None,
                **({"description": member.spec.description} if member.spec.description else {}),
                **({"guide": True} if member.spec.guide else {}),
                **({"pins": pin_notes[name]} if name in pin_notes else {}),
            }
        surface, reason = surface_for(self._fleet.bundle, self._connections.agent, call.client)
        instead = reason and f"The manifest asks for the progressive surface, but {reason}. Use call_tool."
        note = " ".join(filter(None, (notice(self._fleet), instead)))
        return compact({"surface": surface, "servers": servers, **({"note": note} if note else {})})

    async def _connect(self, arguments: Json, call: Call) -> str:
        member = self._directory.member(arguments["server"])
        await member.upstream.connect(call.client, retry=True)
        if failure := await self._listings.refresh(member, TOOLS, call.client):
            raise ToolError(failure)
        return f"{member.spec.name} is running. Tools: {len(self._directory.of(member))}."

    async def _guide(self, arguments: Json, call: Call) -> str:
        member = self._directory.member(arguments["server"])
        if not member.spec.guide and (missing := await self._listings.fill([member], TOOLS, call.client)):
            raise ToolError(missing[member.spec.name])
        theirs = self._listings.entry(member).about.get("instructions")
        texts = (member.spec.guide, self._fleet.screen.text(theirs, member) if isinstance(theirs, str) else "")
        return "\n\n".join(filter(None, texts)) or f"{member.spec.name} has no guide."

    async def _page(self, arguments: Json, call: Call) -> str:
        return self._connections.of(call.client).spill.page(arguments["id"], int(arguments.get("offset") or 0))

    async def _usage(self, arguments: Json, _call: Call) -> str:
        from ..monitoring.usage import read_usage
        from ..monitoring.usage_counts import DEFINITIONS
        from ..monitoring.usage_report import usage_report

        await self._connections.monitor.flush()
        bundle, wanted = self._fleet.bundle, arguments.get("server") or None
        # An agent learns nothing here of servers that it cannot reach, or of tools that are denied.
        rows = {
            key: counts
            for key, counts in read_usage(self._fleet.cache, bundle.manifest).items()
            if wanted in (None, key[1])
            and (key[1] in self._fleet.members or key[1] == OWN_SERVER or key[3] == DEFINITIONS)
            and rules_for(bundle.policies, key[1], key[2]).access != "deny"
        }
        report = usage_report(rows, histograms=False)
        if (more := len(report["tools"]) - _TOOLS_FOR_A_MODEL) > 0:
            report |= {"tools": report["tools"][:_TOOLS_FOR_A_MODEL], "tools_left_out": more}
        return compact(report)
