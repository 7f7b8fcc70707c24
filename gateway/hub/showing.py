"""What one client of the hub is shown: whether its list can grow, and how much context that spares it."""

import asyncio
import contextlib
from collections.abc import Iterable
from functools import cache

from ..bundle import Bundle, Rules, Surface
from ..catalog.catalog import TOOLS
from ..chain.connections import Connections
from ..core.service import WANTS_HANDSHAKE, Client, Json
from ..core.tools import Tool, compact
from .directory import Directory

_RELIST_SECONDS = 1.0
_SETTLE_SECONDS = 0.1
"""For the agent to take in the list that it was just given."""
_SHOWN_KEYS = ("name", "description", "inputSchema")


def surface_for(bundle: Bundle, agent: str | None, client: Client) -> tuple[Surface, str | None]:
    """The surface that this client gets, and if that is not the manifest's, why."""
    if bundle.surface != "progressive":
        return bundle.surface, None
    if bundle.relists.get(agent or "") is False:
        return "search", "this agent keeps its first list of tools"
    if client.modern:
        return "search", "this connection's protocol version forbids a list that grows"
    return "progressive", None


def wants_handshake(bundle: Bundle, agent: str | None, client: Client) -> Json:
    """For a service's description. An agent that would take a growing list is led to a version that allows one."""
    is_wanted = client.modern and bundle.surface == "progressive" and bundle.relists.get(agent or "")
    return {WANTS_HANDSHAKE: True} if is_wanted else {}


class Showing:
    def __init__(self, connections: Connections, directory: Directory) -> None:
        self._connections, self._directory = connections, directory
        self._relisted: dict[int, asyncio.Event] = {}
        self._measured: tuple[list[Tool], int] | None = None

    def listed(self, client: Client, tools: list[Json]) -> list[Json]:
        """A `tools/list`, as this client is to get it."""
        connection = self._connections.of(client)
        tools = connection.listed(tools, self._rules_of)
        shown = cache(lambda: _size(tools))
        connection.hidden_characters = lambda: self._known_size() - shown()
        if relisted := self._relisted.pop(id(client), None):
            relisted.set()
        return tools

    async def announce(self, client: Client) -> None:
        """Of new typed tools. An agent lists them meanwhile, or its model would get them one turn late."""
        client.notify(TOOLS.changed)
        if self._connections.fleet.bundle.relists.get(self._connections.agent or ""):
            relisted = self._relisted.setdefault(id(client), asyncio.Event())
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(relisted.wait(), _RELIST_SECONDS)
                await asyncio.sleep(_SETTLE_SECONDS)
            self._relisted.pop(id(client), None)

    def _known_size(self) -> int:
        """Asked after every search, so it is measured only when the tools have changed."""
        known, last = self._directory.known(), self._measured
        self._measured = known, last[1] if last and last[0] == known else _size(tool.typed for tool in known)
        return self._measured[1]

    def _rules_of(self, name: str) -> Rules:
        tools = (self._directory.of(member).get(name) for member in self._directory.owners(name))
        return next((tool.rules for tool in tools if tool), Rules())


def _size(tools: Iterable[Json]) -> int:
    """Agents give the model no other part of a definition."""
    return len(compact([{key: tool[key] for key in _SHOWN_KEYS if key in tool} for tool in tools]))
