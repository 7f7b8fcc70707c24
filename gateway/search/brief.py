"""Tools in as few tokens as will do: by name, or by name and parameters. Each server is named once."""

import re
from collections.abc import Sequence
from itertools import groupby

from ..bundle import OWN_SERVER
from ..core.service import array_at, is_array, is_object, object_at
from ..core.tools import Tool, compact, whole_sentences

DETAILS = ("names", "summary")
_LEGENDS = {
    "names": "Call as server__tool.",
    "summary": "Call as server__tool. ? optional, ! destructive, no type: string.",
}
_SHORT_TYPES = {"integer": "int", "boolean": "bool"}
_PLAIN = r"[\w./-]+"
_MAX_DEPTH, _MAX_SENTENCES = 3, 120


def brief(tools: Sequence[Tool], detail: str, *, described: bool = False) -> list[str]:
    """The lines, in the tools' order. `described` adds the start of each description to a summary."""
    lines = [_LEGENDS[detail]] if tools else []
    for server, group in groupby(tools, lambda tool: _split(tool)[0]):
        if detail == "names":
            lines.append(f"{server}: {' '.join(_split(tool)[1] for tool in group)}")
        else:
            lines += [f"{server}:", *(_summary(tool, described) for tool in group)]
    return lines


def _split(tool: Tool) -> tuple[str, str]:
    """Two parts that name the tool once they are joined: the whole ones where they can, and not a digest."""
    server, own = tool.server, tool.definition["name"]
    if server != OWN_SERVER and "__" not in f"{server}_" and re.fullmatch(_PLAIN, server + own):
        return server, own
    server, _, own = tool.name.partition("__")
    return server, own


def _summary(tool: Tool, described: bool) -> str:
    schema = object_at(tool.definition, "inputSchema")
    required = array_at(schema, "required")
    parameters = (
        (name if re.fullmatch(_PLAIN, name) else compact(name))
        + "?" * (name not in required)
        + ("" if (kind := _type(each)) == "string" else f":{kind}")
        for name, each in object_at(schema, "properties").items()
    )
    about = whole_sentences(" ".join(tool.description.split()), _MAX_SENTENCES) if described else ""
    return f"{_split(tool)[1]}({' '.join(parameters)}){'!' * tool.destructive} {about}".rstrip()


def _type(schema: object, depth: int = 0) -> str:
    """`null` is left out, since it stands for no more than an absent parameter."""
    if not is_object(schema) or depth > _MAX_DEPTH:
        return "any"
    given = schema.get("type")
    options = [{**schema, "type": each} for each in given] if is_array(given) else []
    if options := options or ([] if given else array_at(schema, "anyOf") or array_at(schema, "oneOf")):
        kinds = dict.fromkeys(_type(option, depth + 1) for option in options)
        return "|".join(kind for kind in kinds if kind != "null") or "null"
    if given == "array":
        item = _type(schema.get("items"), depth + 1)
        return f"({item})[]" if "|" in item else f"{item}[]"
    return _SHORT_TYPES.get(given, given) if isinstance(given, str) and given.isalpha() else "any"
