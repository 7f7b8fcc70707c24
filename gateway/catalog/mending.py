"""Listed items in the shape that strict clients demand. They reject a whole list for one item, whichever server's."""

from ..core.service import Json, array_at, is_array, is_object, object_at

_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "mimeType"), str),
    **dict.fromkeys(("annotations", "_meta", "execution", "outputSchema"), dict),
    **dict.fromkeys(("icons", "arguments"), list),
    **dict.fromkeys(("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint", "required"), bool),
    "size": (int, float),
}


def mended_tool(tool: Json) -> Json:
    tool = mended(tool) | {"inputSchema": _object_schema(object_at(tool, "inputSchema"))}
    if object_at(tool, "outputSchema").get("type") == "object":
        tool["outputSchema"] = _object_schema(tool["outputSchema"])
    return tool


def mended(item: Json) -> Json:
    """Without the optional keys whose values are of the wrong type, such as null."""
    kept = {key: value for key, value in item.items() if isinstance(value, _TYPES.get(key, object))}
    if "annotations" in kept:
        kept["annotations"] = mended(kept["annotations"])
    if "arguments" in kept:
        kept["arguments"] = [mended(each) for each in kept["arguments"] if is_object(each) and "name" in each]
    return kept


def _object_schema(given: Json) -> Json:
    """Arguments are always an object. A part that is no schema at all says nothing, so it allows anything."""
    schema: Json = {**given, "type": "object"}
    if "properties" in schema:
        schema["properties"] = {
            name: each if is_object(each) else {"not": {}} if each is False else {}
            for name, each in object_at(given, "properties").items()
        }
    if is_array(schema.pop("required", None)):
        schema["required"] = [name for name in array_at(given, "required") if isinstance(name, str)]
    return given if schema == given else schema
