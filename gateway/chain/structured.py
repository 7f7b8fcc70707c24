"""`structuredContent`, which some agents show the model in place of the text, and so in place of what we did to that.

A result that we change therefore travels as text alone. A client rejects that from a tool that has an `outputSchema`,
so a tool whose results may change is listed without one.
"""

import json
from typing import Any

from ..bundle import Bundle, Rules
from ..core.service import Json, array_at, is_object
from ..core.tools import compact

STRUCTURE = "structuredContent"


def may_change(bundle: Bundle, rules: Rules) -> bool:
    """A guard that blocks and a breaker that refuses give errors, to which no schema applies."""
    watched = "stagnation" in bundle.breakers if rules.stagnation is None else rules.stagnation is not False
    guarded = any(action != "block" for action in bundle.guards.values())
    return rules.output != "raw" or bool(rules.limit) or watched or guarded


def as_text(result: Json) -> Json:
    """Nothing is lost: a structure that the blocks do not repeat becomes one more block."""
    value, blocks = result[STRUCTURE], array_at(result, "content")
    if value is not None and not _is_repeated(value, blocks):
        blocks = [*blocks, {"type": "text", "text": compact(value)}]
    return {key: each for key, each in result.items() if key != STRUCTURE} | {"content": blocks}


def texts_of(blocks: list[Any]) -> list[str]:
    return [text for block in blocks if is_object(block) and isinstance(text := block.get("text"), str)]


def _is_repeated(value: object, blocks: list[Any]) -> bool:
    """The SDKs put a value that is no object under one key, and give a list's items a block each."""
    forms = [value, *value.values()] if is_object(value) and len(value) == 1 else [value]
    texts = texts_of(blocks)
    if any(form in texts or form in (texts, blocks) for form in forms):
        return True
    values = [_parsed(text) for text in texts]
    return any(form in values or form == values for form in forms)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
