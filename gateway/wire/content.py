"""The content blocks of a result, wherever its method puts them."""

from collections.abc import Callable
from typing import Any

from ..core.service import Json, is_array, is_object


def with_blocks(result: Json, change: Callable[[Json], Json]) -> Json:
    """A tool's or a prompt's result, with each of its blocks changed."""

    def in_message(message: Any) -> Any:
        is_sound = is_object(message) and is_object(message.get("content"))
        return message | {"content": change(message["content"])} if is_sound else message

    if is_array(blocks := result.get("content")):
        return {**result, "content": [change(each) if is_object(each) else each for each in blocks]}
    if is_array(messages := result.get("messages")):
        return {**result, "messages": list(map(in_message, messages))}
    return result
