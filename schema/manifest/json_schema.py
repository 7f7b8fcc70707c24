"""The manifest's JSON Schema, for editors: the models' schema, widened to all that the loader accepts."""

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from . import fields
from .agent_options import AGENT_ID
from .hooks import SUBJECTS
from .model import PROMPT_KINDS, VERSION, Manifest
from .safety import SIZE

Schema = dict[str, Any]

_NULL: Schema = {"type": "null"}
_SCALAR = ["string", "number", "boolean", "null"]
_SOURCES = ("SkillSource", "PluginSource", "PromptSource")
_PATH: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: Any) -> Schema:
        # An editor types `8080` and `true` before it validates; the loader takes them as text.
        return {"type": _SCALAR}

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        generated = super().default_schema(schema)
        return {key: value for key, value in generated.items() if key != "default" or value}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def manifest_json_schema(agent_ids: Sequence[str], dialects: Sequence[str], derived: Sequence[str]) -> Schema:
    root = Manifest.model_json_schema(schema_generator=_AsWritten)
    sections: dict[str, Schema] = root["$defs"]
    agent_id: Schema = {"description": "An agent's id.", "enum": list(agent_ids)}
    _describe_manifest(root["properties"], agent_id)
    _describe_server(sections["Server"], agent_id)
    sections["AgentOptions"]["properties"]["dialect"] |= {"enum": list(dialects)}
    sections["Skills"]["properties"]["derived"]["items"] = {"enum": list(derived), "type": "string"}
    _one_or_list(sections["AgentOptions"]["properties"]["key"], minItems=1)
    sections["Profile"]["properties"]["vars"]["propertyNames"] = _whole(fields.VAR_NAME)
    for condition in sections["When"]["properties"].values():
        _one_or_list(condition, minItems=1)
    _describe_skills(sections, agent_id)
    for key in ("plugins", *PROMPT_KINDS):
        _one_or_list(root["properties"][key], one=_PATH)
    _replace(root["properties"]["instructions"], anyOf=root["properties"]["instructions"]["oneOf"])
    sections["InstructionSource"] |= {**_PATH, "type": ["object", *_PATH["type"]]}
    _duration(sections["Gateway"]["properties"]["catalog_max_age"])
    _one_or_list(sections["Gateway"]["properties"]["direct_tools"])
    _switch(sections["Gateway"]["properties"]["admin"])
    _switch(sections["Gateway"]["properties"]["sessions"])
    _one_or_list(sections["OAuth"]["properties"]["scopes"], minItems=1)
    _describe_safety(sections)
    for key in ("p95", "timeout", "time_limit"):
        _duration(sections["Probe"]["properties"][key])
    for section in (root, *sections.values()):
        for key, value in section["properties"].items():
            if key not in section.get("required", ()):
                _allow_null(value)
    for name in ("AgentOptions", "Profile", "When", "Skills", "Selection", "Gateway", "Guards"):
        _allow_null(sections[name])
    for name in _SOURCES:
        sections[name] |= {**_PATH, "type": ["object", *_PATH["type"]]}
    _admit_declared_agents(root, agent_id)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "title": "agentform manifest"}


def _describe_manifest(keys: Schema, agent_id: Schema) -> None:
    _replace(keys["version"], enum=[VERSION, str(VERSION)])
    options = _by_agent(agent_id, {"description": "Options for this agent.", **keys["agents"]["additionalProperties"]})
    listed = {"type": "array", "items": agent_id, "minItems": 1}
    _replace(keys["agents"], anyOf=[listed, {**options, "minProperties": 1}])
    keys["name"] |= {"minLength": 1}
    _one_or_list(keys["include"])
    keys["vars"]["propertyNames"] = _whole(fields.VAR_NAME)
    keys["servers"]["propertyNames"] = {
        **_whole(f"[^{fields.CONTROL_CHARACTERS}]+"),
        "maxLength": fields.MAX_SERVER_NAME,
        "not": {"anyOf": [{"pattern": "__"}, {"const": fields.GATEWAY_NAME}]},
    }


def _admit_declared_agents(root: Schema, agent_id: Schema) -> None:
    """Any id may be named once the manifest declares an agent. Until then, only the known ones."""
    sections, known = root["$defs"], agent_id["enum"]
    declared = {"$ref": "#/$defs/AgentOptions", "type": "object", "required": ["path", "dialect"]}
    root["properties"]["agents"]["anyOf"][1] |= {"additionalProperties": declared, "propertyNames": _whole(AGENT_ID)}
    listed, narrowed, *_ = sections["Skills"]["properties"]["agents"]["anyOf"]
    users = [sections[name]["properties"]["agents"] for name in ("Server", *_SOURCES)]
    for each in (listed, *users):
        each["items"] = {"description": agent_id["description"], "anyOf": [{"enum": known}, _whole(AGENT_ID)]}
        each["items"]["type"] = "string"
    for each in (narrowed, sections["Server"]["properties"]["extra"]):
        each["additionalProperties"] = each["properties"][known[0]]
    names = {"items": {"enum": known}, "propertyNames": {"enum": known}}
    naming = {"properties": {"agents": names, "extra": names}}
    sources = {**naming, "items": naming}
    root["if"] = {"properties": {"agents": names}, "not": {"required": ["include"]}}
    skills = {"properties": {"agents": names, "sources": sources}}
    root["then"] = {"properties": {"servers": {"additionalProperties": naming}, "skills": skills, "plugins": sources}}


def _describe_server(server: Schema, agent_id: Schema) -> None:
    keys = server["properties"]
    keys["command"] |= {"pattern": r"\S"}
    keys["url"] |= {"type": "string", "pattern": r"^(?:[Hh][Tt][Tt][Pp][Ss]?://[^/?#:]|\$\{)"}
    keys["env"]["propertyNames"] = _whole(fields.ENV_NAME)
    keys["headers"]["propertyNames"] = _whole(fields.HEADER_NAME)
    keys["headers"]["additionalProperties"] |= {"not": {"type": "string", "pattern": r"[\r\n]"}}
    keys["agents"] |= {"items": agent_id, "minItems": 1}
    for key in ("timeout", "idle_timeout", "start_timeout", "backoff"):
        _duration(keys[key])
    _switch(keys["enabled"])
    _switch(keys["debug"])
    _one_or_list(keys["allow_empty"], minItems=1)
    native = {"description": "Keys in this agent's own format.", "type": ["object", "null"]}
    _replace(keys["extra"], **_by_agent(agent_id, native))
    server["anyOf"] = [
        _launched_by("command", transports=["stdio"], without=["url", "headers", "proxy", "ca_file", "oauth"]),
        _launched_by("url", transports=["http", "sse"], without=["command", "args", "env", "cwd"]),
    ]


def _describe_skills(sections: dict[str, Schema], agent_id: Schema) -> None:
    keys = sections["Skills"]["properties"]
    listed = {"type": "array", "items": agent_id, "minItems": 1}
    narrowed = {"description": "The skills that this agent gets.", "$ref": "#/$defs/Selection"}
    _replace(keys["agents"], anyOf=[listed, _by_agent(agent_id, narrowed)])
    _switch(keys["version_gate"])
    _one_or_list(keys["sources"], one=_PATH)
    _one_or_list(keys["derived"])
    for name in ("Skills", "SkillSource", "PromptSource", "Selection"):
        _one_or_list(sections[name]["properties"]["include"], minItems=1)
        _one_or_list(sections[name]["properties"]["exclude"])
    for name in _SOURCES:
        sections[name]["properties"]["agents"] |= listed
        sections[name]["anyOf"] = [{"required": [key], "properties": {key: {"not": _NULL}}} for key in ("path", "git")]


def _describe_safety(sections: dict[str, Schema]) -> None:
    for key in ("auto_approve", "destructive"):
        _switch(sections["Policy"]["properties"][key])
    about = ("match", *SUBJECTS)
    sections["Policy"]["oneOf"] = [{"required": [key], "properties": {key: {"not": _NULL}}} for key in about]
    _one_or_list(sections["Policy"]["properties"]["accept_gap"])
    _one_or_list(sections["Hook"]["properties"]["tools"], minItems=1)
    _duration(sections["Hook"]["properties"]["timeout"])
    _switch(sections["Breakers"]["properties"]["builtin_tools"])
    _switch(sections["PluginSource"]["properties"]["hooks"])
    for guard in sections["Guards"]["properties"].values():
        guard |= {"enum": [*guard["enum"], False], "type": ["string", "boolean", "null"]}
    _replace(sections["Limit"]["properties"]["bytes"], type=["integer", "string"], **_whole(SIZE))
    for name in ("Limit", "Echo", "Cycle", "Stagnation", "Breakers"):
        keys = sections[name]["properties"]
        _switch(keys["enabled"])
        sections[name] |= {"type": ["object", "boolean", "string", "null"], **_whole("|".join(fields.SWITCH_WORDS))}
        if "reset_after" in keys:
            _duration(keys["reset_after"])


def _one_or_list(schema: Schema, one: Schema | None = None, **limits: int) -> None:
    _replace(schema, anyOf=[one or schema["items"], {"type": "array", "items": schema["items"], **limits}])


def _duration(schema: Schema) -> None:
    seconds = {"type": "number", "minimum": 0.001, "maximum": fields.MAX_DURATION_DAYS * 86_400}
    written_out = {"type": "string", **_whole(fields.DURATION), "not": {"pattern": "^[^1-9]*$"}}
    _replace(schema, anyOf=[seconds, written_out], examples=["60s"])


def _switch(schema: Schema) -> None:
    words = [spelling for word in fields.SWITCH_WORDS for spelling in (word, word.title(), word.upper())]
    _replace(schema, anyOf=[{"type": "boolean"}, {"type": "string", **_whole("|".join(words))}])


def _launched_by(key: str, *, transports: list[str], without: list[str]) -> Schema:
    absent: Schema = {"type": ["null", "array", "object"], "maxItems": 0, "maxProperties": 0}
    keys = {key: {"not": _NULL}, "transport": {"enum": [*transports, None]}, **dict.fromkeys(without, absent)}
    return {"required": [key], "properties": keys}


def _by_agent(agent_id: Schema, value: Schema) -> Schema:
    """Editors complete `properties`, but not all of them `propertyNames`."""
    return {"type": "object", "properties": dict.fromkeys(agent_id["enum"], value), "additionalProperties": False}


def _whole(pattern: str) -> Schema:
    return {"pattern": f"^(?:{pattern})$"}


def _replace(schema: Schema, **form: Any) -> None:
    kept = {key: schema[key] for key in ("description", "default", "examples") if key in schema}
    schema.clear()
    schema.update(kept, **form)


def _allow_null(schema: Schema) -> None:
    if "anyOf" in schema:
        schema["anyOf"].append(_NULL)
    if "enum" in schema:
        schema["enum"].append(None)
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
