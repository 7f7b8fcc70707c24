"""Ranking tools for a query, and showing them to a model."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.service import Json, is_object, object_at
from ..core.tools import Tool, ToolError, compact, whole_sentences
from .brief import DETAILS, brief

if TYPE_CHECKING:
    from .hybrid import Hybrid
    from .text import Entry, Index

REGEX_SECONDS = 3.0
_MAX_DESCRIPTION = 300
_MAX_BRIEF = 1000
_SHOWN = ("title", "inputSchema", "outputSchema", "annotations")
# Python's `re` cannot be interrupted, so it runs in a process. The alarm ends that even if we are killed first.
_MATCHER = """
import json, re, signal, sys
getattr(signal, "alarm", int)(10)
pattern, rows = json.load(sys.stdin)
try:
    matches = re.compile(pattern, re.IGNORECASE).search
except Exception as problem:
    json.dump(str(problem), sys.stdout)
else:
    by_name = [at for at, row in enumerate(rows) if matches(row[0]) or matches(row[1])]
    json.dump(list(dict.fromkeys(by_name + [at for at, row in enumerate(rows) if matches(row[2])])), sys.stdout)
"""


class Ranker:
    """Keeps its index for as long as it is given the same tools. Its arguments are the bundle's, and the cache."""

    def __init__(self, search: str = "text", model: str | None = None, cache: Path | None = None) -> None:
        self.note: str | None = None
        """Why the search that just returned used only words, though it is hybrid. Read it before the next `await`."""
        self._indexed: tuple[list[Tool], Index] | None = None
        self._hybrid: Hybrid | None = None
        if search == "hybrid":
            from . import hybrid as search_hybrid

            self._hybrid = search_hybrid.Hybrid(model, cache)

    async def rank(self, tools: list[Tool], query: str) -> list[Tool]:
        indexed = self._indexed
        # Lists compare their items by identity first, so this is quick where nothing has changed.
        if indexed is None or indexed[0] != tools:
            indexed = tools, await asyncio.to_thread(_index, tools)
        index = indexed[1]
        self._indexed = tools, index
        found, self.note = await self._hybrid.search(index, query) if self._hybrid else (index.search(query), None)
        return [tools[position] for position in found]


def search_entry(server: str, definition: Json, examples: Sequence[str] = ()) -> "Entry":
    """The text by which a tool is found."""
    from .text import Entry

    properties = object_at(object_at(definition, "inputSchema"), "properties")
    details = (f"{name} {each.get('description', '') if is_object(each) else ''}" for name, each in properties.items())
    description = str(definition.get("description") or "")
    return Entry(definition["name"], server, description, " ".join(details), tuple(examples))


async def matching(tools: list[Tool], pattern: str) -> list[Tool]:
    """Those whose name matches, then those whose description does."""
    rows = [(tool.name, tool.definition["name"], tool.description) for tool in tools]
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    matcher = await asyncio.create_subprocess_exec(
        sys.executable, "-I", "-S", "-c", _MATCHER, stdin=pipe, stdout=pipe, stderr=nowhere
    )
    try:
        output, _ = await asyncio.wait_for(matcher.communicate(json.dumps([pattern, rows]).encode()), REGEX_SECONDS)
        found: list[int] | str = json.loads(output)
    except (TimeoutError, ValueError):
        raise ToolError("That regex takes too long. Simplify it, or search by keywords.") from None
    finally:
        if matcher.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                matcher.kill()
            await matcher.wait()
    if isinstance(found, str):
        raise ToolError(f"That is not a valid regex: {found[:200]}. Correct it, or search by keywords.")
    return [tools[position] for position in found]


def is_brief(arguments: Json) -> bool:
    return arguments.get("detail") in DETAILS


def window(arguments: Json, usual: int, most: int) -> tuple[int, int]:
    """Which of the matches `find_tools` shows. A brief listing is cheap enough to come whole."""
    if is_brief(arguments):
        usual, most = usual if _is_search(arguments) else _MAX_BRIEF, _MAX_BRIEF
    start = max(int(arguments.get("offset", 0)), 0)
    return start, start + min(max(int(arguments.get("limit") or usual), 1), most)


def brief_reply(page: list[Tool], arguments: Json, total: int, extras: Json) -> str:
    """Lines of text, and as the last one what the JSON reply has besides its tools."""
    lines = brief(page, arguments["detail"], described=_is_search(arguments))
    return "\n".join([*lines, compact({"total": total, **extras})])


def _is_search(arguments: Json) -> bool:
    return arguments["query"].strip() not in ("", "*")


def shown(tool: Tool, *, in_full: bool) -> Json:
    if in_full:
        entry = tool.typed
    else:
        entry = {"name": tool.name, "description": whole_sentences(tool.description, _MAX_DESCRIPTION)}
        entry |= {key: tool.definition[key] for key in _SHOWN if key in tool.definition}
    return {**entry, "destructive": True} if tool.destructive else entry


def _index(tools: list[Tool]) -> "Index":
    from .text import Index

    return Index(search_entry(tool.server, tool.definition, tool.rules.examples) for tool in tools)
