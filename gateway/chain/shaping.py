"""A tool result's text in the form, and within the size, that the policies ask for."""

import json
import re
from decimal import Decimal
from typing import Any, NoReturn, TypeGuard

from ..bundle import Rules
from ..core.service import Json, is_array, is_object
from .spill import Spill, head, to_bytes

_TOON_SHARE = 0.9
_MAX_TOON_CHARACTERS = 512 * 1024
"""Encoding and decoding again is pure Python, and holds up every other call meanwhile."""
_OPENS_AS_JSON = re.compile(r"[ \t\r\n]*+[\[{]")
_NOT_SPACE = r'(?:"(?:[^"\\]++|\\.)*+"|[^" \t\r\n]++)++'


def shape(result: Json, rules: Rules, spill: Spill) -> Json:
    """Only text changes. If none does, the result is returned as the same object."""
    if rules.output == "raw" and not rules.limit:
        return result
    if result.get("resultType") == "input_required" or not is_array(original := result.get("content")):
        return result
    blocks = original
    if rules.output != "raw":
        blocks = [_reformatted(each, rules.output) for each in blocks]
    if rules.limit:
        blocks = _limited(blocks, rules.limit, spill)
    return result if blocks == original else {**result, "content": blocks}


def reformat(text: str, output: str) -> str:
    """Text that is not a JSON object or array is returned as it is."""
    if output == "raw" or not _OPENS_AS_JSON.match(text):
        return text
    try:
        json.loads(text, parse_int=str, parse_float=str, parse_constant=_refuse)
    except (ValueError, RecursionError):
        return text
    # Dropping the space between tokens, unlike writing the value again, keeps every spelling and repeated key.
    minified = "".join(re.findall(_NOT_SPACE, text))
    if output == "json" or (toon := _as_toon(minified)) is None:
        return minified
    return toon if output == "toon" or len(to_bytes(toon)) <= _TOON_SHARE * len(to_bytes(minified)) else minified


def _reformatted(block: object, output: str) -> object:
    if _is_text(block) and (text := reformat(block["text"], output)) is not block["text"]:
        return {**block, "text": text}
    return block


def _as_toon(text: str) -> str | None:
    """None unless it decodes back to an equal value."""
    if len(text) > _MAX_TOON_CHARACTERS:
        return None
    import toon_format

    try:
        toon = toon_format.encode(json.loads(text, object_pairs_hook=_without_repeats))
        decoded = toon_format.decode(toon, parse_int=_exact, parse_float=_exact)
        return toon if toon and decoded == json.loads(text, parse_int=_exact, parse_float=_exact) else None
    except (ValueError, TypeError, ArithmeticError, RecursionError, toon_format.ToonDecodeError):
        return None


def _exact(number: str) -> tuple[Decimal]:
    """A float would hide lost digits, and a bare 1 would equal `true`."""
    return (Decimal(number),)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _refuse("a repeated key")


def _refuse(what: str) -> NoReturn:
    raise ValueError(what)


def _is_text(block: object) -> TypeGuard[Json]:
    return is_object(block) and block.get("type") == "text" and isinstance(block.get("text"), str)


def _text_in(block: object) -> str | None:
    """Of a text block, or of an embedded text resource, which is how some servers return a file."""
    if _is_text(block):
        return block["text"]
    holder = block.get("resource") if is_object(block) and block.get("type") == "resource" else None
    return text if is_object(holder) and isinstance(text := holder.get("text"), str) else None


def _limited(blocks: list[Any], limit: dict[str, int], spill: Spill) -> list[Any]:
    """The limit is for all the texts together, joined by line breaks."""
    texts = [_text_in(block) for block in blocks]
    whole = "\n".join([text for text in texts if text is not None])
    room = len(head(to_bytes(whole), limit).decode("utf-8", "surrogatepass"))
    if room == len(whole) or (outcome := spill.keep(whole, room, limit)) is None:
        return blocks
    room, notice = outcome
    kept: list[Any] = []
    for block, text in zip(blocks, texts, strict=True):
        if text is None:
            kept.append(block)
        elif room > 0:
            cut = {"text": text[:room]}
            kept.append(block | (cut if _is_text(block) else {"resource": block["resource"] | cut}))
            room -= len(text) + 1
    return [*kept, {"type": "text", "text": notice}]
