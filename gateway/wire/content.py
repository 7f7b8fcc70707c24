"""The content blocks of a result, wherever its method puts them."""

from collections.abc import Callable
from typing import Any

from ..core.service import Json, is_array, is_object


def with_blocks(result: Json, change: Callable[[Json], Json]) -> Json:
    """A tool's or a prompt's result, with each of its blocks changed."""
    if is_array(blocks := result.get("content")):
        return {**result, "content": [change(each) if is_object(each) else each for each in blocks]}
    if is_array(messages := result.get("messages")):
        return {**result, "messages": [_in_message(each, change) for each in messages]}
    return result


def _in_message(message: Any, change: Callable[[Json], Json]) -> Any:
    is_sound = is_object(message) and is_object(message.get("content"))
    return message | {"content": change(message["content"])} if is_sound else message
