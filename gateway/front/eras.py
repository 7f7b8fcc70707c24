"""What the two protocol eras ask of a message that goes to a client. Values in, values out."""

import json
from typing import Any

from ..core.service import Json, array_at, is_array, is_object, object_at
from ..wire.content import with_blocks
from ..wire.rpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    LOG_LEVELS,
    METHOD_NOT_FOUND,
    MISSING_CAPABILITY,
    RESOURCE_NOT_FOUND,
    UNSUPPORTED_VERSION,
    URL_REQUIRED,
    RpcError,
)

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
MODERN_VERSIONS = ("2026-07-28",)

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
LEVEL_KEY = "io.modelcontextprotocol/logLevel"
SERVER_KEY = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId"

QUESTIONS = {"elicitation/create": "elicitation", "sampling/createMessage": "sampling", "roots/list": "roots"}

_BLOCKS_SINCE = {"audio": "2025-03-26", "resource_link": "2025-06-18"}
_ENVELOPE = frozenset((VERSION_KEY, CAPABILITIES_KEY, CLIENT_KEY, LEVEL_KEY))
_CACHEABLE = frozenset(
    ("server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read")
)


def check_envelope(meta: Json) -> None:
    version = meta.get(VERSION_KEY)
    if not isinstance(version, str):
        raise RpcError(INVALID_PARAMS, f"Send `initialize` first, or give {VERSION_KEY} in `_meta`.")
    if version not in MODERN_VERSIONS:
        versions = {"supported": [*MODERN_VERSIONS, *LEGACY_VERSIONS], "requested": version}
        raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version.", versions)
    if not is_object(meta.get(CAPABILITIES_KEY)):
        raise RpcError(INVALID_PARAMS, f"`_meta` needs the object {CAPABILITIES_KEY}.")
    if meta.get(LEVEL_KEY) is not None:
        check_level(meta[LEVEL_KEY])


def check_level(level: object) -> None:
    if level not in LOG_LEVELS:
        raise RpcError(INVALID_PARAMS, f"The log level must be one of: {', '.join(LOG_LEVELS)}.")


def is_loud_enough(message: Json | None, threshold: str) -> bool:
    level = (message or {}).get("level")
    return level not in LOG_LEVELS or LOG_LEVELS.index(level) >= LOG_LEVELS.index(threshold)


def without_envelope(params: Json, meta: Json) -> Json:
    if _ENVELOPE.isdisjoint(meta):
        return params
    return _with_meta(params, {key: value for key, value in meta.items() if key not in _ENVELOPE})


def check_can_ask(method: str, params: Json | None, capabilities: Json, *, modern: bool) -> None:
    if (name := QUESTIONS.get(method)) is None:
        if modern:
            raise RpcError(METHOD_NOT_FOUND, f"This client cannot be sent {method}.")
        return
    needs_url = name == "elicitation" and (params or {}).get("mode") == "url"
    if capabilities.get(name) is not None and (not needs_url or "url" in object_at(capabilities, name)):
        return
    message = f"The client did not declare the capability for {'URL ' if needs_url else ''}{name}."
    if not modern:
        raise RpcError(METHOD_NOT_FOUND, message)
    required: Json = {name: {"url": {}} if needs_url else {}}
    raise RpcError(MISSING_CAPABILITY, message, {"requiredCapabilities": required})


def modern_result(method: str, result: Json, server_info: Json) -> Json:
    shaped: Json = {"resultType": "complete", **result}
    shaped["_meta"] = {**object_at(result, "_meta"), SERVER_KEY: server_info}
    if method in _CACHEABLE and shaped["resultType"] == "complete":
        # Where the server made no promise, make none for it.
        shaped.setdefault("ttlMs", 0)
        shaped.setdefault("cacheScope", "private")
    return shaped


def legacy_result(method: str, result: Json, version: str = LEGACY_VERSIONS[0]) -> Json:
    if version < _BLOCKS_SINCE["resource_link"]:
        result = with_blocks(result, lambda block: _known_to(version, block))
    if "resultType" in result or method in _CACHEABLE:
        result = {key: value for key, value in result.items() if key not in ("resultType", "ttlMs", "cacheScope")}
    if SERVER_KEY in (meta := object_at(result, "_meta")):
        result = _with_meta(result, _without(meta, SERVER_KEY))
    if method == "tools/call":
        if "structuredContent" in result and not is_object(result["structuredContent"]):
            return _with_structure_as_text(result)
    elif method == "tools/list" and is_array(tools := result.get("tools")):
        return {**result, "tools": [_with_object_output_only(tool) for tool in tools]}
    return result


def modern_error(problem: RpcError) -> RpcError:
    code = {RESOURCE_NOT_FOUND: INVALID_PARAMS, URL_REQUIRED: INTERNAL_ERROR}.get(problem.code)
    return problem if code is None else _recoded(problem, code)


def legacy_error(method: str, problem: RpcError) -> RpcError:
    """Only the `uri` in its data tells a missing resource from other invalid parameters."""
    names_resource = is_object(problem.data) and "uri" in problem.data
    if method == "resources/read" and problem.code == INVALID_PARAMS and names_resource:
        return _recoded(problem, RESOURCE_NOT_FOUND)
    return problem


def _known_to(version: str, block: Json) -> Json:
    """A client rejects a whole result for one block of a type that its revision lacks."""
    if _BLOCKS_SINCE.get(kind := str(block.get("type")), "") <= version:
        return block
    if kind == "audio":
        text = f"[agentform] Audio ({block.get('mimeType')}) was left out, since protocol {version} cannot carry it."
    else:
        text = json.dumps(_without(block, "_meta"), ensure_ascii=False)
    return {"type": "text", "text": text}


def _recoded(problem: RpcError, code: int) -> RpcError:
    return RpcError(code, problem.message, problem.data, body={**problem.body, "code": code})


def _without(holder: Json, unwanted: str) -> Json:
    return {key: value for key, value in holder.items() if key != unwanted}


def _with_meta(holder: Json, meta: Json) -> Json:
    return {**holder, "_meta": meta} if meta else _without(holder, "_meta")


def _with_object_output_only(tool: Any) -> Any:
    if is_object(tool) and "outputSchema" in tool and object_at(tool, "outputSchema").get("type") != "object":
        return _without(tool, "outputSchema")
    return tool


def _with_structure_as_text(result: Json) -> Json:
    """A legacy client rejects structured content that is no object, so the value travels as text alone."""
    value, blocks = result["structuredContent"], array_at(result, "content")
    if value is not None and not any(is_object(block) and _spells(block.get("text"), value) for block in blocks):
        blocks = [*blocks, {"type": "text", "text": json.dumps(value, ensure_ascii=False)}]
    return {**_without(result, "structuredContent"), "content": blocks}


def _spells(text: Any, value: object) -> bool:
    try:
        return text == value or json.loads(text) == value
    except (ValueError, TypeError, RecursionError):
        return False
