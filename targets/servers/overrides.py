"""Settings that we do not own and that keep an entry from doing what the manifest says."""

from collections.abc import Mapping

from ...schema.values import ABSENT, KeyPath, Value, is_list, lookup, same
from ..spec.agent import McpAgent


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
    if any(dialect.types.values()) and entry.get("type") is not None:
        says_stdio = entry["type"] == (dialect.types.get("stdio") or "stdio")
        if says_stdio != stdio:
            found.append(("type",))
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
