"""A tool as the services see it, and the results that they write themselves."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple

from ..bundle import OWN_SERVER, Rules
from .service import Call, Json, object_at

DESTRUCTIVE_WORDS = "delete del drop remove rm rmdir unlink destroy purge erase wipe truncate kill terminate uninstall"
READING_WORDS = "get list read search find show describe"
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_SENTENCE_END = r"[.!?](?=\s)|[。！？]|\S(?=[ \t\r]*\n[ \t\r]*(?:\n|[-*•#]+ |\d+[.)] ))"
"""A line break ends a sentence only before an empty line, an item or a heading: long descriptions are often wrapped."""


class ToolError(Exception):
    """A mistake or a failure that the model can act on. It becomes an `isError` result with this message."""


class Refused(ToolError):
    """By a policy or a guard. It names the tool where the call was refused before it was resolved."""

    def __init__(self, message: str, server: str = "", own_name: str = "") -> None:
        super().__init__(message)
        self.server, self.own_name = server, own_name


class Withheld(Refused):
    """The tool is not as the lock pins it."""

    def __init__(self, server: str, own_name: str, cause: str, remedy: str) -> None:
        self.reason, self.remedy = f"{f'{server}/{own_name[:128]}'!a} {cause}, so it is withheld", remedy
        super().__init__(f"{self.reason} and was not called. Only the user may accept it. {remedy}", server, own_name)


class Tool(NamedTuple):
    name: str
    """As the client calls it."""
    server: str
    definition: Json
    """As the server gave it, with the server's own `name`."""
    destructive: bool
    rules: Rules = Rules()

    @property
    def description(self) -> str:
        description = self.definition.get("description")
        return description if isinstance(description, str) else ""

    @property
    def typed(self) -> Json:
        """Its entry in `tools/list`."""
        return {"inputSchema": {"type": "object"}, **self.definition, "name": self.name}


class OwnTool(NamedTuple):
    """A function of the gateway itself."""

    name: str
    """Without the `agentform__` prefix."""
    description: str
    schema: Json
    run: Callable[[Json, Call], Awaitable[str]]
    """Takes the arguments. Raises ToolError."""
    read_only: bool = False
    destructive: bool = False
    listed: bool = True
    """If not, it is only found by search, even on the `full` surface."""

    def as_tool(self, rules: Rules) -> Tool:
        hints = {"readOnlyHint": self.read_only, "destructiveHint": self.destructive}
        entry = {"name": self.name, "description": self.description, "inputSchema": self.schema, "annotations": hints}
        return Tool(f"{OWN_SERVER}__{self.name}", OWN_SERVER, entry, self.destructive, rules)

    async def send(self, _method: str, params: Json, call: Call) -> Json:
        return text_result(await self.run(params["arguments"], call))


def name_words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(_WORD, name)]


def is_destructive(definition: Json) -> bool:
    """By its annotations, and where they say nothing, by its name."""
    if (hints := object_at(definition, "annotations")).get("readOnlyHint") is True:
        return False
    if isinstance(hint := hints.get("destructiveHint"), bool):
        return hint
    words = name_words(definition["name"])
    only_reads = bool(words) and words[0] in READING_WORDS.split() and "and" not in words
    return not only_reads and not set(words).isdisjoint(DESTRUCTIVE_WORDS.split())


def whole_sentences(text: str, limit: int) -> str:
    """As many as fit. A first sentence that alone is too long is cut at a word, and shows it."""
    text = text.strip()
    if len(text) <= limit:
        return text
    ends = [match.end() for match in re.finditer(_SENTENCE_END, text[: limit + 40]) if match.end() <= limit]
    ends = [end for end in ends if not re.search(r"(?:e\.g\.|i\.e\.|[:,]|\n\s*\d+\.)$", text[:end])]
    return text[: ends[-1]] if ends else text[: limit - 1].rsplit(" ", 1)[0] + "…"


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


def error_result(text: str) -> Json:
    return {**text_result(text), "isError": True}


def nearest(name: str, known: Iterable[str], count: int = 5) -> list[str]:
    from difflib import get_close_matches

    spellings: dict[str, list[str]] = {}
    for each in known:
        for spelling in {each.casefold(), each.casefold().partition("__")[2]} - {""}:
            spellings.setdefault(spelling, []).append(each)
    close = get_close_matches(name[:128].casefold(), spellings, count, 0.6)
    return list(dict.fromkeys(each for spelling in close for each in spellings[spelling]))[:count]


def some(names: Iterable[str], count: int = 20) -> str:
    listed = list(names)
    return ", ".join(listed[:count]) + (f" and {len(listed) - count} more" if len(listed) > count else "")
