"""Skills for agents that have no skill folder: as prompts, and as functions that search finds."""

import hashlib
import re
from functools import partial

from ..bundle import OWN_SERVER, Bundle, room_beside
from ..chain.connections import Connections
from ..core.service import Call, Json
from ..core.tools import OwnTool
from ..monitoring.monitor import CallRecord

_PREFIX = f"{OWN_SERVER}__"
_DIGEST_LENGTH = 8


class ServedSkills:
    def __init__(self, bundle: Bundle, agent: str | None, connections: Connections) -> None:
        self._manifest, self._connections = bundle.manifest, connections
        room = room_beside(bundle.name) - len(_PREFIX)
        served = (skill for skill in bundle.skills if agent is None or agent in skill["agents"])
        self._skills = {_function_name(skill["name"], room): skill for skill in served}

    def tools(self) -> list[OwnTool]:
        schema: Json = {"type": "object", "properties": {}}
        function = partial(OwnTool, schema=schema, read_only=True, listed=False)
        return [
            function(name, f"Skill: {skill['description']}", run=partial(self._run, skill))
            for name, skill in self._skills.items()
        ]

    def prompts(self) -> list[Json]:
        """They have the functions' names, which no server's prompt can have."""
        return [
            {"name": _PREFIX + name, "title": skill["name"], "description": skill["description"]}
            for name, skill in self._skills.items()
        ]

    def prompt(self, name: object) -> Json | None:
        """The result of `prompts/get`, or None if the name is no skill's."""
        skill = next((skill for own, skill in self._skills.items() if _PREFIX + own == name), None)
        if skill is None:
            return None
        message = {"role": "user", "content": {"type": "text", "text": self._use(skill)}}
        return {"description": skill["description"], "messages": [message]}

    async def _run(self, skill: Json, _arguments: Json, _call: Call) -> str:
        return self._use(skill)

    def _use(self, skill: Json) -> str:
        record = CallRecord(manifest=self._manifest, server=OWN_SERVER, tool=skill["name"], way="skill")
        self._connections.monitor.record(record)
        return f"{skill['text'].rstrip()}\n\nThe files that this skill names are in {skill['folder']}"


def _function_name(skill: str, room: int) -> str:
    plain = f"skill_{skill}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", plain)
    if safe == plain and len(plain) <= room:
        return plain
    digest = hashlib.sha256(skill.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
    return f"{safe[: room - _DIGEST_LENGTH - 1]}_{digest}"
