"""What a gateway would list if its servers had the given tools. It starts nothing, and reads no catalog."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..bundle import Bundle
from ..catalog.catalog import TOOLS
from ..core.service import Json
from .hub import Hub
from .surfaces import instructions


class Preview:
    """The real hub does the work, so that what is counted cannot drift from what is served."""

    def __init__(self, bundle: Bundle, agent: str | None, tools: Mapping[str, list[Json]]) -> None:
        # The given tools are taken as accepted, so there is nothing to withhold or to warn of.
        self._hub = hub = Hub(replace(bundle, pins="off"), agent, Path(os.devnull))
        self.servers = list(hub.fleet.members)
        for name, member in hub.fleet.members.items():
            if name in tools:
                hub.listings.entry(member).items[TOOLS] = tools[name]

    @property
    def instructions(self) -> str:
        return instructions(self._hub.fleet, self._hub.listings.entry, self._hub.agent)

    @property
    def listed(self) -> list[Json]:
        """The first `tools/list` of a connection."""
        return self._hub.surface(self._hub.typed_members(None), None)

    @property
    def reachable(self) -> list[Json]:
        """Every server's tools, under the gateway's names."""
        return [tool.typed for tool in self._hub.directory.known()]
