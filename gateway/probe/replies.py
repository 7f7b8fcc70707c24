"""What became of one call."""

import json
import re
from dataclasses import dataclass
from typing import Literal

from ..core.service import Json, is_array, is_object

Ending = Literal["ok", "error", "hidden error", "timeout", "crash", "throttled"]

_ERROR_OPENING = re.compile(
    r"\s*(?:❌\s*)?(?:(?:[A-Z]\w{0,40})?(?:Error|Exception):|ERROR:|error:|MCP error -?\d|Failed to \w"
    r"|Error (?:\w{1,30}ing|while)\b[^\n:]{0,120}:|An error occurred|Traceback \(most recent call last\))"
)
_LONGEST_ERROR = 20_000


@dataclass(frozen=True)
class Attempt:
    tool: str
    arguments: Json
    kind: Ending
    seconds: float
    detail: str = ""


def judge_reply(result: Json) -> tuple[Ending, str]:
    """Only the start of the first text and the top level of an object count: data may well mention errors."""
    blocks = content if is_array(content := result.get("content")) else []
    text = next((each["text"] for each in blocks if is_object(each) and isinstance(each.get("text"), str)), "")
    if result.get("isError"):
        return "error", text
    structured = result.get("structuredContent")
    if not is_array(content) and structured is None:
        return "error", "The result has no `content`."
    if _reports_failure(structured):
        return "hidden error", json.dumps(structured)
    if len(text) <= _LONGEST_ERROR and (_ERROR_OPENING.match(text) or _reports_failure(_parsed(text))):
        return "hidden error", text
    return "ok", ""


def _reports_failure(value: object) -> bool:
    if not is_object(value):
        return False
    if value.get("success") is False or value.get("ok") is False or value.get("isError") is True:
        return True
    # With an id it is a record, such as that of a job that failed.
    return "id" not in value and (bool(value.get("error")) or value.get("status") == "error")


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
