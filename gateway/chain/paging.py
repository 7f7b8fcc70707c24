"""The way to the rest of a result that was cut: `agentform__page` behind the hub, and the file itself elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.service import Call, Json
from ..hub.own_tools import OwnTool
from .spill import Spill

if TYPE_CHECKING:
    from ..hub.hub import Hub


class _FileOnly(Spill):
    """No tool may be added to a wrapped server, and a `tool` command has ended by the time of the next page."""

    def keep(self, whole: bytes, shown: int, limit: dict[str, int]) -> str | None:
        notice = super().keep(whole, shown, limit)
        line = whole.count(b"\n", 0, shown) + 1
        return notice and f"{notice}\nFor more, search that file, or read it from line {line}, with a file tool."


def new_spill(cache: Path, *, pageable: bool) -> Spill:
    return Spill(cache, True) if pageable else _FileOnly(cache, False)


def own_tools(_hub: "Hub") -> list[OwnTool]:
    properties = {"id": {"type": "string"}, "offset": {"type": "integer", "description": "In bytes."}}
    schema: Json = {"type": "object", "properties": properties, "required": ["id"]}
    return [OwnTool("page", "Read the next page of a long result that was cut.", schema, _page, read_only=True)]


async def _page(hub: "Hub", arguments: Json, call: Call) -> str:
    return hub.connections.of(call.client).spill.page(arguments["id"], int(arguments.get("offset") or 0))
