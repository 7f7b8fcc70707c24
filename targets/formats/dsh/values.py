"""Values in a dsh patch, where a scalar tagged `!!js` is JavaScript that dsh runs.

Code that only reads variables is presented as text with `${env:NAME}`, and only such text is turned back into code.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from ....schema.loading.yaml_nodes import CORE_TAG, entries, to_value
from ....schema.values import Value, is_list, is_map, lookup
from ..yaml.layout import children, top_level
from ..yaml.render import string

# Other code, and text that only looks like a reference, each stand under a key that no manifest can hold.
_CODE, _TEXT = "!!js\0", "!!str\0"

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(rf"\$\{{env:({_NAME})(?::-([^}}]*))?\}}")
_READ = rf"""process\.env\.({_NAME})(?: \?\? (?:""|'')| \|\| ("(?:[ !#-\[\]-~]|\\["\\bfnrt]|\\u[0-9a-f]{{4}})*"))?"""
_TEMPLATE_PIECE = re.compile(
    rf"\$\{{{_READ}\}}|\\([\\`$])|\\u\{{([0-9a-f]{{1,5}}|10[0-9a-f]{{4}})\}}|([^\\`$]|\$(?!\{{))"
)
_ROW = (("id", "mcp-lazy"), ("name", "dsh-mcp-lazy"))
_PLUGIN_KEYS = ("lifecycle", "idleTimeout", "directTools")
"""dsh's own client has no such settings."""


def read(node: Node) -> Value:
    untyped: Any = node
    if isinstance(node, MappingNode):
        return {name: read(value) for name, (_, value) in entries(node).items()}
    if isinstance(node, SequenceNode):
        return [read(item) for item in untyped.value]
    if untyped.tag == CORE_TAG + "js":
        return _as_text(untyped.value) or {_CODE: untyped.value}
    value = to_value(node)
    return {_TEXT: value} if isinstance(value, str) and _REFERENCE.search(value) else value


def with_stand_ins(value: Value, stand_in: Callable[[str], str]) -> Value:
    """Plain data, in which `stand_in` has replaced each scalar that needs a spelling of its own."""
    if is_map(value) and list(value) == [_TEXT]:
        return value[_TEXT]
    if is_map(value) and list(value) == [_CODE]:
        return stand_in("!!js " + string(value[_CODE], in_flow=True))
    if is_map(value):
        return {key: with_stand_ins(item, stand_in) for key, item in value.items()}
    if is_list(value):
        return [with_stand_ins(item, stand_in) for item in value]
    if isinstance(value, str) and _REFERENCE.search(value):
        return stand_in("!!js " + string(_as_code(value), in_flow=True))
    return value


def _as_code(text: str) -> str:
    if whole := _REFERENCE.fullmatch(text):
        return _variable(whole, "")
    code, done = "", 0
    for reference in _REFERENCE.finditer(text):
        # Without the fallback, an unset variable would read as the word "undefined".
        code += _escaped(text[done : reference.start()]) + "${" + _variable(reference, ' ?? ""') + "}"
        done = reference.end()
    return f"`{code}{_escaped(text[done:])}`"


def _variable(reference: re.Match[str], fallback: str) -> str:
    return f"process.env.{reference[1]}" + (fallback if reference[2] is None else f" || {json.dumps(reference[2])}")


def _escaped(text: str) -> str:
    return "".join(f"\\{c}" if c in "\\`$" else c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in text)


def _as_text(code: str) -> str | None:
    if whole := re.fullmatch(_READ, code):
        pieces = [_reference(whole)]
    elif len(code) > 1 and code[0] == code[-1] == "`":
        found = list(_TEMPLATE_PIECE.finditer(code, 1, len(code) - 1))
        if sum(len(each[0]) for each in found) != len(code) - 2:
            return None
        pieces = [_reference(each) if each[1] else each[3] or each[5] or chr(int(each[4], 16)) for each in found]
    else:
        return None
    text, references = "".join(pieces), [piece for piece in pieces if len(piece) > 1]
    return text if references and references == [each[0] for each in _REFERENCE.finditer(text)] else None


def _reference(found: re.Match[str]) -> str:
    return f"${{env:{found[1]}}}" if found[2] is None else f"${{env:{found[1]}:-{json.loads(found[2])}}}"


def lazy_servers(text: str) -> dict[str, Value]:
    """Those in a row for the dsh-mcp-lazy plugin, by name, as entries of dsh's own rows. They are only read."""
    found: dict[str, Value] = {}
    for patch in map(read, children(top_level(text, SequenceNode, "list", "Write `- insert:` items there."))):
        for row in inserted if is_list(inserted := lookup(patch, ("insert",))) else [patch]:
            listed = lookup(row, ("config", "servers"))
            if not (is_list(listed) and any(row.get(key) == value for key, value in _ROW)):
                continue
            for entry in listed:
                if is_map(entry) and isinstance(name := entry.get("serverName"), str):
                    found[name] = {
                        "type" if k == "transport" else k: v for k, v in entry.items() if k not in _PLUGIN_KEYS
                    }
    return found
