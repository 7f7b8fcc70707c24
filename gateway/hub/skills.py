"""Served skills: as prompts, as functions that search finds, and through one tool that searches and reads them."""

import asyncio
import hashlib
import re
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ..bundle import OWN_SERVER, Bundle, room_beside
from ..chain.connections import Connections
from ..core.policy import Policies
from ..core.service import Call, Json
from ..core.tools import OwnTool, ToolError, nearest, some, whole_sentences
from ..monitoring.monitor import CallRecord
from ..wire.rpc import INTERNAL_ERROR, RpcError
from .skill_files import MAIN_FILE, read_file, whereabouts
from .surfaces import CALL, SKILL, has_skill_tool, skills_of

if TYPE_CHECKING:
    from ..search.text import Index

_PREFIX = f"{OWN_SERVER}__"
_DIGEST_LENGTH = 8
_MATCHES, _MAX_DESCRIPTION = 8, 400
_PAGE_BYTES = 11_000
"""Codex drops the middle of a result of more than about 12,000."""
_TEXT: Json = {"type": "string"}
_READING: Json = {"file": _TEXT, "offset": {"type": "integer"}}


class ServedSkills:
    def __init__(self, bundle: Bundle, agent: str | None, connections: Connections) -> None:
        self._bundle, self._agent, self._connections = bundle, agent, connections
        room = room_beside(bundle.name) - len(_PREFIX)
        self._skills = {_function_name(skill["name"], room): skill for skill in skills_of(bundle, agent)}

    def tools(self) -> list[OwnTool]:
        tools = [
            OwnTool(
                name,
                f"Skill: {skill['description']}",
                {"type": "object", "properties": _READING if "files" in skill else {}},
                partial(self._read, skill),
                read_only=True,
                listed=False,
            )
            for name, skill in self._skills.items()
        ]
        if has_skill_tool(self._bundle, self._agent):
            about = "Search skills (expert instructions) by query. Read one by name, or its file."
            schema: Json = {"type": "object", "properties": {"query": _TEXT, "name": _TEXT, **_READING}}
            tools.append(OwnTool(SKILL.removeprefix(_PREFIX), about, schema, self._search_or_read, read_only=True))
        return tools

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
        try:
            message = {"role": "user", "content": {"type": "text", "text": self._use(skill, read_file(skill))}}
        except ToolError as problem:
            raise RpcError(INTERNAL_ERROR, str(problem)) from None
        return {"description": skill["description"], "messages": [message]}

    @cached_property
    def _offered(self) -> dict[str, tuple[Json, str | None]]:
        """By its own name, each skill that no policy denies; with its function, if a policy asks before that runs."""
        policies = Policies(self._bundle.policies)
        ruled = ((skill, name, policies.own_rules(name).access) for name, skill in self._skills.items())
        return {s["name"]: (s, name if access == "ask" else None) for s, name, access in ruled if access != "deny"}

    @cached_property
    def _index(self) -> "Index":
        from ..search.text import Entry, Index

        return Index(Entry(name, "", skill["description"], "") for name, (skill, _) in self._offered.items())

    async def _search_or_read(self, arguments: Json, call: Call) -> str:
        if not (name := (arguments.get("name") or "").strip()):
            if arguments.get("file"):
                raise ToolError("Give the `name` of the skill that has this file.")
            return _page(self._search((arguments.get("query") or "").strip()), arguments)
        if name not in self._offered:
            close = nearest(name, self._offered)
            hint = f"Did you mean: {some(close)}?" if close else "Search with `query`."
            raise ToolError(f"There is no skill named {name[:128]!r}. {hint}")
        skill, asking = self._offered[name]
        if asking:
            raise ToolError(f"A policy asks the user first. Read this skill with {CALL}, as {_PREFIX}{asking}.")
        return await self._read(skill, arguments, call)

    def _search(self, query: str) -> str:
        names = list(self._offered)
        if query in ("", "*"):
            return " ".join(names)
        found = (self._offered[names[at]][0] for at in self._index.search(query, limit=_MATCHES))
        lines = [f"{s['name']}: {whole_sentences(' '.join(s['description'].split()), _MAX_DESCRIPTION)}" for s in found]
        return "\n".join(lines) or "No skill matches. Try other words; an empty query gives every name."

    async def _read(self, skill: Json, arguments: Json, _call: Call) -> str:
        if "files" not in skill:
            return self._use(skill, skill["text"])
        file = arguments.get("file") or MAIN_FILE
        text = await asyncio.to_thread(read_file, skill, file)
        if file == MAIN_FILE:
            text = self._use(skill, text, is_new=not arguments.get("offset"))
        return _page(text, arguments)

    def _use(self, skill: Json, text: str, *, is_new: bool = True) -> str:
        if is_new:
            record = CallRecord(manifest=self._bundle.manifest, server=OWN_SERVER, tool=skill["name"], way="skill")
            self._connections.monitor.record(record)
        return f"{text.rstrip()}\n\n{whereabouts(skill)}"


def _page(text: str, arguments: Json) -> str:
    start = max(int(arguments.get("offset") or 0), 0)
    fitting = text[start : start + _PAGE_BYTES].encode(errors="replace")[:_PAGE_BYTES].decode(errors="ignore")
    if (end := start + len(fitting)) >= len(text):
        return text[start:]
    end = text.rfind("\n", end - len(fitting) // 10, end) + 1 or end
    return (
        f"{text[start:end]}\n[agentform] {len(text) - end} characters remain. To read on, call again with offset: {end}"
    )


def _function_name(skill: str, room: int) -> str:
    plain = f"skill_{skill}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", plain)
    if safe == plain and len(plain) <= room:
        return plain
    digest = hashlib.sha256(skill.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
    return f"{safe[: room - _DIGEST_LENGTH - 1]}_{digest}"
