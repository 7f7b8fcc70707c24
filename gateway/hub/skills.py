"""Skills for agents that have no skill folder: as prompts, and as functions that search finds.

The hub adds `skill_prompts(hub)` to its answer to `prompts/list`. For `prompts/get` it tries `skill_prompt(hub, name)`
first, and asks the servers only if that gives None. Uses are recorded here, with the way `skill`.
"""

import hashlib
import re
from functools import partial
from typing import TYPE_CHECKING

from ..core.names import OWN_SERVER, room_beside
from ..core.service import Call, Json
from ..monitoring.monitor import CallRecord
from .own_tools import OwnTool

if TYPE_CHECKING:
    from .hub import Hub

_PREFIX = f"{OWN_SERVER}__"
_DIGEST_LENGTH = 8


def own_tools(hub: "Hub") -> list[OwnTool]:
    schema: Json = {"type": "object", "properties": {}}
    return [
        OwnTool(name, f"Skill: {skill['description']}", schema, partial(_run, skill), read_only=True, listed=False)
        for name, skill in _served(hub).items()
    ]


def skill_prompts(hub: "Hub") -> list[Json]:
    """They have the functions' names, which no server's prompt can have."""
    return [
        {"name": _PREFIX + name, "title": skill["name"], "description": skill["description"]}
        for name, skill in _served(hub).items()
    ]


def skill_prompt(hub: "Hub", name: object) -> Json | None:
    """The result of `prompts/get`, or None if the name is no skill's."""
    skill = next((skill for own, skill in _served(hub).items() if _PREFIX + own == name), None)
    if skill is None:
        return None
    message = {"role": "user", "content": {"type": "text", "text": _use(hub, skill)}}
    return {"description": skill["description"], "messages": [message]}


def _served(hub: "Hub") -> dict[str, Json]:
    bundle = hub.fleet.bundle
    room = room_beside(bundle.name) - len(_PREFIX)
    return {
        _function_name(skill["name"], room): skill
        for skill in bundle.skills
        if hub.agent is None or hub.agent in skill["agents"]
    }


def _function_name(skill: str, room: int) -> str:
    plain = f"skill_{skill}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", plain)
    if safe == plain and len(plain) <= room:
        return plain
    digest = hashlib.sha256(skill.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
    return f"{safe[: room - _DIGEST_LENGTH - 1]}_{digest}"


async def _run(skill: Json, hub: "Hub", _arguments: Json, _call: Call) -> str:
    return _use(hub, skill)


def _use(hub: "Hub", skill: Json) -> str:
    manifest = hub.fleet.bundle.manifest
    hub.monitor.record(CallRecord(manifest=manifest, server=OWN_SERVER, tool=skill["name"], way="skill"))
    return f"{skill['text'].rstrip()}\n\nThe files that this skill names are in {skill['folder']}"
