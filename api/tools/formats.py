"""Tools as their consumers want them: signatures for a reader, and documents for MCP, OpenAI and OpenAPI."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from ...gateway.core.service import Json, is_array, is_object
from ...gateway.search.brief import brief as brief

_MAX_SHOWN_CHOICES = 6
_MAX_TYPE_DEPTH = 3
_NOT_AT_OPENAI_ROOT = ("anyOf", "oneOf", "allOf", "enum", "const", "not", "$schema")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_PLAIN_VALUES = ("default", "const", "enum", "examples")


def properties_of(schema: object) -> dict[str, Json]:
    found = schema.get("properties") if is_object(schema) else None
    return {name: each if is_object(each) else {} for name, each in found.items()} if is_object(found) else {}


def required_of(schema: object) -> list[Any]:
    return found if is_object(schema) and is_array(found := schema.get("required")) else []


def description_of(tool: Json) -> str:
    return text if isinstance(text := tool.get("description"), str) else ""


def signature(tool: Json) -> str:
    """`files__read(path: string, lines?: integer = 100)`"""
    schema = tool.get("inputSchema")
    parameters = (
        f"{name}{'' if name in required_of(schema) else '?'}: {type_name(each)}"
        + (f" = {_literal(each['default'])}" if "default" in each else "")
        for name, each in properties_of(schema).items()
    )
    return f"{tool['name']}({', '.join(parameters)})"


def type_name(schema: object, depth: int = 0) -> str:
    if not is_object(schema) or depth > _MAX_TYPE_DEPTH:
        return "any"
    if is_array(choices := [schema["const"]] if "const" in schema else schema.get("enum")):
        return "|".join([*map(_literal, choices[:_MAX_SHOWN_CHOICES]), *["..."] * (len(choices) > _MAX_SHOWN_CHOICES)])
    if is_array(options := schema.get("anyOf") or schema.get("oneOf")):
        return "|".join(dict.fromkeys(type_name(option, depth + 1) for option in options))
    kind = schema.get("type") or str(schema.get("$ref", "any")).rpartition("/")[2]
    if kind == "array":
        item = type_name(schema.get("items"), depth + 1)
        return f"({item})[]" if "|" in item else f"{item}[]"
    return "|".join(map(str, kind)) if is_array(kind) else str(kind)


def as_mcp(tools: Sequence[Json]) -> Json:
    return {"tools": [{**tool, "inputSchema": _input_schema(tool)} for tool in tools]}


def as_openai(tools: Sequence[Json]) -> list[Json]:
    """The `tools` of a Chat Completions request. The gateway's names already fit its limits."""
    return [{"type": "function", "function": _openai_function(tool)} for tool in tools]


def as_openapi(tools: Sequence[Json]) -> Json:
    schemas: Json = {}

    def body(key: str, schema: Json) -> Json:
        """A schema's own `#/...` references must follow it to its place in the document."""
        place = f"#/components/schemas/{key}"

        def moved(part: Json) -> Json:
            is_local = isinstance(target := part.get("$ref"), str) and (target == "#" or target.startswith("#/"))
            return {**part, "$ref": place + part["$ref"][1:]} if is_local else part

        schemas[key] = _rewritten({name: value for name, value in schema.items() if name != "$id"}, moved)
        return {"content": {"application/json": {"schema": {"$ref": place}}}}

    paths: Json = {}
    for tool in tools:
        name = tool["name"]
        output = body(f"{name}.output", schema) if is_object(schema := tool.get("outputSchema")) else {}
        operation = {
            "operationId": name,
            "description": description_of(tool),
            "requestBody": {"required": True, **body(f"{name}.input", _input_schema(tool))},
            "responses": {"200": {"description": "The tool's result.", **output}},
        }
        paths[f"/tools/{name}"] = {"post": operation}
    info = {"title": "agentform tools", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": schemas}}


def _input_schema(tool: Json) -> Json:
    return {**(schema if is_object(schema := tool.get("inputSchema")) else {}), "type": "object"}


def _openai_function(tool: Json) -> Json:
    """OpenAI refuses alternatives at the root, and an array that does not say what it holds."""
    schema = _input_schema(tool)
    properties: Json = {}
    for key in ("allOf", "anyOf", "oneOf"):
        for branch in branches if is_array(branches := schema.get(key)) else ():
            properties |= properties_of(branch)
    root = {key: value for key, value in schema.items() if key not in _NOT_AT_OPENAI_ROOT}
    parameters = _rewritten({**root, "properties": properties | properties_of(schema)}, _with_items)
    return {"name": tool["name"], "description": description_of(tool), "parameters": parameters}


def _with_items(schema: Json) -> Json:
    kind = schema.get("type")
    return {"items": {}, **schema} if kind == "array" or (is_array(kind) and "array" in kind) else schema


def _rewritten(schema: Any, change: Callable[[Json], Json]) -> Any:
    """Change a schema and every schema inside it, but no default or example that happens to look like one."""
    if is_array(schema):
        return [_rewritten(each, change) for each in schema]
    if not is_object(schema):
        return schema
    parts: Json = {}
    for key, value in schema.items():
        if key in _SCHEMA_MAPS and is_object(value):
            parts[key] = {name: _rewritten(each, change) for name, each in value.items()}
        else:
            parts[key] = value if key in _PLAIN_VALUES else _rewritten(value, change)
    return change(parts)


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
