"""An entry as its agent reads it: spellings that mean the same and need no edit, and settings that defeat it."""

import re
from collections.abc import Mapping
from functools import cache

from ...schema.frozen import frozen
from ...schema.values import ABSENT, KeyPath, Value, is_list, is_map, lookup, nest, same
from ..spec.agent import McpAgent
from ..spec.dialect import Transport
from ..spec.machine import OperatingSystem
from . import launch
from .entries import render_entry
from .reading.text import native_parts
from .server import ResolvedServer

Fields = dict[KeyPath, Value]

NESTED = "transport"
_NESTED_KEYS = ("type", "command", "args", "env", "cwd", "url", "headers")


@frozen
class Connection:
    transport: Transport
    address_key: str
    """The key that holds the command or the URL."""


def is_nested(agent: McpAgent, entry: Value) -> bool:
    return agent.mcp.dialect.may_nest and is_map(lookup(entry, (NESTED,)))


def unnested(agent: McpAgent, entry: dict[str, Value]) -> dict[str, Value]:
    if not is_nested(agent, entry):
        return entry
    inner = {key: value for key, value in entry[NESTED].items() if key in _NESTED_KEYS}
    rest = {key: value for key, value in entry[NESTED].items() if key not in _NESTED_KEYS}
    outer = {key: value for key, value in entry.items() if key not in (NESTED, *_NESTED_KEYS)}
    return {**outer, **inner, **({NESTED: rest} if rest else {})}


def nested_path(agent: McpAgent, entry: Value, path: KeyPath) -> KeyPath:
    return (NESTED, *path) if path[0] in _NESTED_KEYS and is_nested(agent, entry) else path


def type_key(agent: McpAgent) -> str:
    return next((keys[1] for keys in _written_keys(agent).values() if keys[1] is not None), "type")


def kind_of(agent: McpAgent, entry: Mapping[str, Value]) -> Connection | None:
    """How the agent reaches the server of an unnested entry. None if it would not."""
    dialect, said = agent.mcp.dialect, entry.get(type_key(agent))
    written = _written_keys(agent)
    if other := next((key for key in dialect.other_urls if entry.get(key) and key not in _addresses(agent)), None):
        return Connection("sse" if said == "sse" and other != "httpUrl" else "http", other)
    present: list[Transport] = [transport for transport, (key, _) in written.items() if entry.get(key)]
    if "stdio" in present:
        usual = dialect.types["stdio"]
        may_omit = usual is None or (type_key(agent),) in agent.mcp.implied
        return (
            Connection("stdio", dialect.command) if said == (usual or "stdio") or (said is None and may_omit) else None
        )
    if said in dialect.http_aliases:
        said = dialect.types["http"]
    by_type: dict[str, str | None] = {each: dialect.types[each] for each in written if each in present}
    found = [each for each, kind in by_type.items() if said is not None and said == (kind or each)]
    found += [each for each, kind in by_type.items() if kind is None]
    found += [each for each in by_type if said is None and each == dialect.bare_url]
    return next((Connection(each, written[each][0]) for each in present if [each] == found[:1]), None)


def is_shim_under_cmd(line: list[Value]) -> bool:
    """Whether a command line is `cmd /c` before a shim, with nothing that cmd would act on or an agent replace."""
    return (
        (words := launch.after_cmd(line)) is not None
        and all(isinstance(word, str) and "$" not in word and "{" not in word for word in line)
        and launch.is_windows_shim((words[0],))
        and not launch.problems_under_cmd((words[0],), tuple((word,) for word in words[1:]))
    )


def in_spelling_of(
    agent: McpAgent, fields: Mapping[KeyPath, Value], actual: Value, os: OperatingSystem | None
) -> Mapping[KeyPath, Value]:
    """`fields`, written as the `actual` entry writes them wherever that means the same."""
    if not is_map(actual) or any(path[0] == NESTED and len(path) > 1 and path[1] in _NESTED_KEYS for path in fields):
        return fields
    entry = unnested(agent, actual)
    respelled = _with_kind_as_in(agent, dict(fields), entry)
    if os == "windows":
        respelled |= _under_cmd_as_in(agent, respelled, entry)
    for path, wanted in respelled.items():
        if (now := lookup(entry, path)) != wanted and _means_the_same(agent, path, wanted, now):
            respelled[path] = now
    if agent.mcp.dialect.name is not None and agent.mcp.dialect.name not in entry:
        respelled.pop((agent.mcp.dialect.name,), None)
    return {nested_path(agent, actual, path): value for path, value in respelled.items()}


def _with_kind_as_in(agent: McpAgent, fields: Fields, entry: dict[str, Value]) -> Fields:
    wanted, now = kind_of(agent, nest(fields)), kind_of(agent, entry)
    if wanted is None or now is None or wanted.transport != now.transport:
        return fields
    fields = {((now.address_key,) if path == (wanted.address_key,) else path): value for path, value in fields.items()}
    if (path := (type_key(agent),)) in fields:
        if entry.get(path[0]) is not None:
            fields[path] = entry[path[0]]
        elif agent.mcp.implied.get(path, ABSENT) != fields[path] or path[0] in entry:
            del fields[path]
    return fields


def _under_cmd_as_in(agent: McpAgent, fields: Fields, entry: dict[str, Value]) -> Fields:
    keys = [key for key in (agent.mcp.dialect.command, agent.mcp.dialect.args) if key is not None]
    now, wanted = (_words([source.get(key) for key in keys]) for source in (entry, nest(fields)))
    is_same = is_shim_under_cmd(now) and launch.after_cmd(now) == (launch.after_cmd(wanted) or wanted)
    return {(key,): entry[key] for key in keys if key in entry} if is_same else {}


def _words(values: list[Value]) -> list[Value]:
    return [word for value in values for word in (value if is_list(value) else [value])]


def _means_the_same(agent: McpAgent, path: KeyPath, wanted: Value, now: Value) -> bool:
    dialect = agent.mcp.dialect
    if is_list(wanted) and is_list(now):
        if dialect.forwarding is not None and path == (dialect.forwarding.env,):
            return set(map(repr, wanted)) == set(map(repr, now))
        pairs = zip(wanted, now, strict=False)
        return len(wanted) == len(now) and all(_means_the_same(agent, path, *pair) for pair in pairs)
    if not (isinstance(wanted, str) and isinstance(now, str)):
        return False
    if wanted == now:
        return True
    if path == (dialect.name,):
        return re.sub(r"[\W_]", "", now).lower() == re.sub(r"[\W_]", "", wanted).lower()
    places = {dialect.command: "command", dialect.args: "args", dialect.env: "env", dialect.cwd: "cwd"}
    place = "headers" if path[0] == dialect.headers else places.get(path[0], "url")
    return "$" in now and native_parts(dialect, wanted, place) == native_parts(dialect, now, place)


def _addresses(agent: McpAgent) -> list[str]:
    return [key for key, _ in _written_keys(agent).values()]


@cache
def _written_keys(agent: McpAgent) -> dict[Transport, tuple[str, str | None]]:
    """For each transport, the keys of its address and of its type, as rendering shows them."""
    found: dict[Transport, tuple[str, str | None]] = {}
    address = "address"
    for transport, kind in agent.mcp.dialect.types.items():
        sample = ResolvedServer("sample", transport, command=(address,), url=(address,))
        fields = render_entry(agent, sample, "user", "linux") or {}
        address_key = next(path[-1] for path, value in fields.items() if value in (address, [address]))
        found[transport] = (address_key, next((path[-1] for path, value in fields.items() if value == kind), None))
    return found


def defeating_keys(agent: McpAgent, entry: dict[str, Value], fields: Mapping[KeyPath, Value]) -> list[KeyPath]:
    """Keys of the actual `entry`, other than our `fields`, that switch it off or make it another server."""
    dialect = agent.mcp.dialect
    stdio = (dialect.command,) in fields
    suspects: list[KeyPath] = [(key,) for key in dialect.foreign_keys(stdio=stdio)]
    if stdio and dialect.cwd is not None:
        suspects.append((dialect.cwd,))
    if dialect.forwarding is not None:
        # A fixed value outranks the forwarded variable of the same name.
        suspects += [(dialect.env, name) for name in fields.get((dialect.forwarding.env,), ())]

    found = [path for path in suspects if _has_effect(agent, path, lookup(entry, path))]
    if dialect.switch is not None and entry.get(dialect.switch.key) is (not dialect.switch.on):
        found.append((dialect.switch.key,))
    if any(dialect.types.values()) and entry.get(dialect.type_key) is not None:
        says_stdio = entry[dialect.type_key] == (dialect.types.get("stdio") or "stdio")
        if says_stdio != stdio:
            found.append((dialect.type_key,))
    return [path for path in found if not any(own[: len(path)] == path for own in fields)]


def _has_effect(agent: McpAgent, path: KeyPath, value: Value) -> bool:
    return value not in (ABSENT, None, [], {}) and not same(value, agent.mcp.implied.get(path, ABSENT))


def switched_off(agent: McpAgent, document_value: Value, name: str) -> KeyPath | None:
    """The list outside the entry, if any, that keeps this server from starting."""
    if agent.mcp.excluded_list is not None:
        excluded = lookup(document_value, agent.mcp.excluded_list)
        if is_list(excluded) and name in excluded:
            return agent.mcp.excluded_list
    if agent.mcp.allowed_list is not None:
        allowed = lookup(document_value, agent.mcp.allowed_list)
        if is_list(allowed) and allowed and name not in allowed:
            return agent.mcp.allowed_list
    return None
