"""An agent's entry as a manifest's server: the inverse of `render_entry`, proved by rendering the result."""

import json
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from ....schema.manifest.fields import ServerName
from ....schema.manifest.model import Server
from ....schema.references import BadReference, PlanRef, Text, join_text, parse_references
from ....schema.secrets import mask_text, quoted_name
from ....schema.values import ABSENT, KeyPath, Value, is_list, is_map, lookup, same
from ...spec.agent import McpAgent
from ...spec.machine import OperatingSystem
from .. import launch
from ..entries import render_entry
from ..respelling import defeating_keys, in_spelling_of, kind_of, nested_path, type_key, unnested
from ..routes import choose_route
from ..server import PROJECT_MARK, Field, Inexpressible, ResolvedServer, Scope
from .fields import BuiltIn, EntryReader, NotPortable, ReadServer, VariableFor
from .text import in_current_words

__all__ = ["BuiltIn", "NotPortable", "ReadServer", "VariableFor", "read_entry"]

_SERVER_NAME: TypeAdapter[str] = TypeAdapter(ServerName)
_BUILT_IN_TYPES = ("builtin", "platform", "frontend")


def read_entry(
    agent: McpAgent, name: str, entry: Value, scope: Scope, os: OperatingSystem, *, variable_for: VariableFor
) -> ReadServer:
    """Raises NotPortable. `variable_for(suggested name, secret)` names the variable that replaces a pasted secret."""
    _check_name(name)
    if not is_map(entry):
        raise NotPortable("it is not a map of settings")
    try:
        if "\\u0000" in json.dumps(entry, allow_nan=False):
            raise NotPortable("it holds a NUL character")
    except (TypeError, ValueError):
        raise NotPortable("it holds a value that is not plain data") from None
    flat = unnested(agent, in_current_words(agent.mcp.dialect, entry))
    if (kind := kind_of(agent, flat)) is None:
        raise _unreachable(agent, flat)
    reader = _faithful(EntryReader(agent, name, flat, kind, scope, os, (), (), None))
    # A trial first, so that the caller hears only of secrets that are really replaced.
    reader = _routable(replace(reader, variable_for=_as_suggested))
    reader = _routable(replace(reader, variable_for=variable_for))
    result = reader.result
    return replace(result, left=[nested_path(agent, entry, path) for path in dict.fromkeys(result.left)])


def _as_suggested(suggested: str, _secret: str) -> str:
    return suggested


def _check_name(name: str) -> None:
    if mask_text(name) != name:
        raise NotPortable("its name looks like a secret")
    try:
        _SERVER_NAME.validate_python(name)
    except ValidationError as invalid:
        raise NotPortable(f"its name {_complaint(invalid)}") from None


def _complaint(invalid: ValidationError) -> str:
    return invalid.errors()[0]["msg"].removeprefix("Value error, ")


def _unreachable(agent: McpAgent, entry: dict[str, Value]) -> NotPortable:
    dialect, key = agent.mcp.dialect, type_key(agent)
    if entry.get(key) in _BUILT_IN_TYPES:
        return BuiltIn(f"it is part of {agent.id}")
    if not any(entry.get(each) for each in (dialect.command, dialect.url, *dialect.other_urls)):
        return NotPortable(f"it has no command or URL that {agent.id} reads: it is an extension's, or incomplete")
    if entry.get(key) is not None:
        return NotPortable(f"its `{key}` is not one that {agent.id} has for such a server")
    lacking = f"it has no `{key}`, which {agent.id} needs"
    return NotPortable(lacking if len(dialect.types) > 1 else f"{agent.id} reads no URLs")


def _faithful(reader: EntryReader) -> EntryReader:
    """Moves into `extra` whatever the manifest's own settings would change, until rendering gives the entry back."""
    agent, entry = reader.agent, reader.entry
    while True:
        server = _resolved(reader, reader.read())
        try:
            rendered = render_entry(agent, replace(server, enabled=True), reader.scope, reader.os) or {}
        except Inexpressible as refusal:
            changed = {_native_path(reader, problem.field) for problem in refusal.problems}
            reason = f"{agent.id} cannot take it as it is written: {refusal.problems[0].reason}"
        else:
            if not server.enabled:
                rendered = render_entry(agent, server, reader.scope, reader.os) or {}
            fields = in_spelling_of(agent, rendered, entry, reader.os)
            changed = {path for path, value in fields.items() if not _holds(agent, entry, path, value)}
            changed |= _unlisted_names(agent, entry, fields)
            if not changed:
                if defeating := defeating_keys(agent, entry, fields):
                    raise NotPortable(f"its {quoted_name(defeating[0][0])} works against its other settings")
                return reader
            reason = f"its {quoted_name(min(changed)[0])} is missing, or would not keep its meaning"
        if changed <= set(reader.native):
            raise NotPortable(reason)
        reader = replace(reader, native={*reader.native, *changed})


def _holds(agent: McpAgent, entry: dict[str, Value], path: KeyPath, value: Value) -> bool:
    now = lookup(entry, path)
    return same(agent.mcp.implied.get(path, ABSENT) if now is ABSENT else now, value)


def _unlisted_names(agent: McpAgent, entry: dict[str, Value], fields: Value) -> set[KeyPath]:
    forwarding = agent.mcp.dialect.forwarding
    is_lost = forwarding is not None and entry.get(forwarding.env) and (forwarding.env,) not in fields
    return {(forwarding.env,)} if forwarding is not None and is_lost else set()


def _routable(reader: EntryReader) -> EntryReader:
    """With references in the place of secrets, some route must still be open. A header can stay as it is instead."""
    while True:
        server = _resolved(reader, reader.read())
        # Only a direct entry can be switched off.
        server = replace(server, enabled=True, route="auto" if server.enabled else "direct")
        try:
            choose_route(reader.agent, server, reader.scope, reader.os, gateway=False)
        except Inexpressible as refusal:
            headers = {_native_path(reader, each.field) for each in refusal.problems if each.field[:1] == ("headers",)}
            if headers <= set(reader.unowned):
                reason = refusal.problems[0].reason
                raise NotPortable(f"it holds a secret that no reference can replace there: {reason}") from None
            reader = replace(reader, unowned=sorted({*reader.unowned, *headers}))
        else:
            return reader


def _native_path(reader: EntryReader, field: Field) -> KeyPath:
    dialect = reader.agent.mcp.dialect
    if field[:1] in (("env",), ("headers",)):
        return (dialect.env if field[0] == "env" else dialect.headers, str(field[1]))
    keys = {
        "command": dialect.command,
        "args": dialect.args or dialect.command,
        "cwd": dialect.cwd,
        "url": reader.kind.address_key,
        "timeout": dialect.timeout and dialect.timeout.key,
    }
    return (key,) if field and (key := keys.get(str(field[0]))) else ()


def _resolved(reader: EntryReader, read: ReadServer) -> ResolvedServer:
    """As the compiler would resolve it, except that a path which it would move gets a folder that matches nothing."""
    try:
        server = Server.model_validate(read.settings)
    except ValidationError as invalid:
        raise NotPortable(f"its `{invalid.errors()[0]['loc'][0]}` {_complaint(invalid)}") from None
    if len({header.lower() for header in server.headers}) < len(server.headers):
        raise NotPortable("it has the same header twice")
    command, cwd = _text(server.command or ""), None if server.cwd is None else _text(server.cwd)
    in_user_scope = reader.scope == "user"
    if cwd is not None and (_starts(cwd, "~") or (in_user_scope and launch.is_relative(cwd))):
        cwd = ("/\0",)
    elif _starts(command, "~/", "~\\") or (
        in_user_scope and cwd is None and _starts(command, "./", "../", ".\\", "..\\")
    ):
        command = command if (reader.agent.mcp.dialect.command,) in reader.native else ("/\0",)
    return ResolvedServer(
        name=reader.name,
        transport=reader.kind.transport,
        command=command,
        args=tuple(map(_text, server.args)),
        env={key: _text(value) for key, value in server.env.items()},
        cwd=cwd,
        url=_text(server.url or ""),
        headers={key: _text(value) for key, value in server.headers.items()},
        timeout=server.timeout,
        enabled=server.enabled,
        extra={reader.agent.id: _texts(read.extra)},
    )


def _starts(text: Text, *prefixes: str) -> bool:
    return bool(text) and isinstance(text[0], str) and text[0].startswith(prefixes)


def _text(source: str) -> Text:
    try:
        return join_text([PROJECT_MARK if isinstance(part, PlanRef) else part for part in parse_references(source)])
    except BadReference as problem:
        raise NotPortable(str(problem)) from None


def _texts(value: Value) -> Value:
    if is_map(value):
        return {key: _texts(item) for key, item in value.items()}
    if is_list(value):
        return [_texts(item) for item in value]
    return _text(value) if isinstance(value, str) else value
