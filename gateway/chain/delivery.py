"""The last change to a server's result: its form, its size and our notices, put so that the model gets them."""

from typing import TYPE_CHECKING

from ..bundle import Rules
from ..core.service import Json, array_at
from ..core.tools import compact
from .connections import AGENTS_ROOM, Connection
from .structured import STRUCTURE, as_text, texts_of

if TYPE_CHECKING:
    from ..monitoring.monitor import CallRecord

_ROOM_FOR_BLOCKS = 11_000
"""Past this an agent may drop the later blocks, and so a notice, while it keeps both ends of a single one."""


def delivered(
    whole: Json,
    rules: Rules,
    connection: Connection,
    record: "CallRecord",
    *,
    notices: list[Json],
    is_warned: bool,
    keeps_structure: bool,
) -> Json:
    """`notices` are the breakers'. A guard's warning is already the first block, where it outlasts a cut."""
    is_shaped, is_noted = rules.output != "raw" or bool(rules.limit), is_warned or bool(notices)
    if not (is_shaped or is_noted) or whole.get("resultType") == "input_required":
        return whole
    has_structure = STRUCTURE in whole
    text = as_text(whole) if has_structure and not keeps_structure else whole
    result = connection.shaped(text, rules) if is_shaped else text
    if result is whole and not notices:
        return whole
    if has_structure and result is text and not is_noted and not _is_over(rules, whole[STRUCTURE]):
        return whole
    if is_shaped and not (has_structure and keeps_structure and connection.is_for_model):
        record.characters_after = _length(result)
        record.characters_before = _unshaped_length(whole, record.characters_after, connection)
    if notices:
        record.trip = "stagnation"
        blocks = array_at(result, "content")
        result = {**result, "content": [*notices, *blocks] if _outgrows_agents(blocks) else [*blocks, *notices]}
    if connection.is_agent and result is not text and _length(result) > _ROOM_FOR_BLOCKS:
        return {**result, "content": _joined(result["content"])}
    return result


def _joined(blocks: list[Json]) -> list[Json]:
    others = [block for block in blocks if not texts_of([block])]
    return [{"type": "text", "text": "\n".join(texts_of(blocks))}, *others]


def _is_over(rules: Rules, structure: object) -> bool:
    """Its escapes can take a structure past a limit that the same text keeps."""
    most = rules.limit.get("bytes", 0) if rules.limit else 0
    return most > 0 and len(compact(structure).encode("utf-8", "surrogatepass")) > most


def _outgrows_agents(blocks: list[Json]) -> bool:
    texts = texts_of(blocks)
    # A few characters and lines past the room are our own notice of a cut.
    is_long = sum(map(len, texts)) > AGENTS_ROOM["bytes"] + 1_000
    return is_long or sum(text.count("\n") for text in texts) > AGENTS_ROOM["lines"] + 10


def _length(result: Json) -> int:
    return sum(map(len, texts_of(array_at(result, "content"))))


def _unshaped_length(whole: Json, shaped: int, connection: Connection) -> int:
    """A model would have got the text or the structure. Only what it saves in both cases counts: hence the median."""
    length = _length(whole)
    if STRUCTURE in whole and connection.is_for_model:
        length = sorted((length, len(compact(whole[STRUCTURE])), shaped))[1]
    return min(length, max(AGENTS_ROOM["bytes"], shaped)) if connection.is_agent else length
