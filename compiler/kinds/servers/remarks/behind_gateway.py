"""What an agent's own file holds that works against the gateway: rules that would stop matching, and twin entries."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .....schema.diagnostics import Diagnostic, error, warning
from .....schema.values import ABSENT, KeyPath, Value, element, is_list, is_map, lookup
from .....targets.servers.native_rules import Policies, rules_for
from .....targets.spec.agent import McpAgent
from .....targets.spec.permissions import TOOL, RulePlace
from ....engine.plan import FileChange
from ..routing import Routed

_STRICTNESS = ("allow", "ask", "deny")
_ANY_OTHER_TOOL = "\0"


def stranded_rules(routed: Sequence[Routed], files: Sequence[FileChange], policies: Policies) -> list[Diagnostic]:
    """The gateway renames tools, so an agent's own deny and ask rules must become policies first."""
    found: list[Diagnostic] = []
    for file in files:
        for each in routed:
            if each.route != "gateway" or each.agent.id not in file.agents:
                continue
            server = each.server.name
            rules = list(native_rules(each.agent, server, file.before.document.value, partial(_is_ours, file)))
            if any(is_looser(policies, server, tool, access) for _, tool, access in rules):
                lines = (f"{{match: {json.dumps(f'{server}/{tool}')}, access: {access}}}" for _, tool, access in rules)
                message = f"{each.agent.id}'s own rules for `{server}` would stop matching behind the gateway"
                remedy = "Add these to `policies`, or give the server `route: wrap`:\n" + "\n".join(
                    f"- {x}" for x in lines
                )
                found.append(error("stranded-rules", message, remedy, file.before.locate(rules[0][0])))
    return found


def is_looser(policies: Policies, server: str, tool: str, access: str) -> bool:
    """A glob is tried on a name that only a policy at least as wide can match."""
    ours = rules_for(list(policies), server, tool.replace("*", _ANY_OTHER_TOOL)).access
    return _STRICTNESS.index(ours) < _STRICTNESS.index(access)


def native_rules(
    agent: McpAgent, server: str, value: Value, is_ours: Callable[[KeyPath], bool] = lambda _: False
) -> Iterator[tuple[KeyPath, str, str]]:
    """Where each rule is, its tool or glob, and its access, in an order in which the last may win."""
    permissions, entry = agent.mcp.permissions, (*agent.mcp.key, server)
    if (
        permissions.allow_list
        and is_list(allowed := lookup(value, path := (*entry, permissions.allow_list)))
        and allowed
    ):
        yield from ((path, tool, access) for tool, access in [("*", "deny"), *((str(t), "allow") for t in allowed)])
    base, prefix = (entry, "") if permissions.prefix is None else ((), permissions.prefix.format(server=server))
    for access in ("ask", "deny"):
        if (place := permissions.places.get(access)) is None:
            continue
        for path, name in _named(lookup(value, base), place):
            is_whole_server = bool(prefix) and name == prefix.rstrip("_") and place.value is None
            if (is_whole_server or name.startswith(prefix)) and not is_ours(base + path):
                yield base + place.path[:1], "*" if is_whole_server else name.removeprefix(prefix), access


def _named(value: Value, place: RulePlace) -> Iterator[tuple[KeyPath, str]]:
    if place.value is None:
        names = lookup(value, place.path)
        yield from (((*place.path, element(str(name))), str(name)) for name in (names if is_list(names) else ()))
        return
    split = place.path.index(TOOL)
    settings = lookup(value, place.path[:split])
    for name in settings if is_map(settings) else ():
        if lookup(value, path := (*place.path[:split], name, *place.path[split + 1 :])) == place.value:
            yield path, name


def _is_ours(file: FileChange, path: KeyPath) -> bool:
    """What we wrote leaves in this same plan."""
    return any(
        lookup(version, path[len(entry.path) :]) is not ABSENT
        for entry in file.entries
        if entry.action == "delete" and path[: len(entry.path)] == entry.path
        for version in entry.ours
    )


def native_twins(routed: Sequence[Routed], files: Sequence[FileChange]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for file in files:
        behind = [each for each in routed if each.route == "gateway" and each.agent.id in file.agents]
        if not behind:
            continue
        agent = behind[0].agent
        by_launch = {
            (*map(_plain, (each.server.url or each.server.command, *each.server.args)),): each.server.name
            for each in behind
        }
        names, leaving = {each.server.name for each in behind}, {e.path for e in file.entries if e.action == "delete"}
        managed = {each.server.name for each in routed if each.route != "gateway" and each.agent is agent}
        entries = lookup(file.before.document.value, agent.mcp.key)
        for name, entry in entries.items() if is_map(entries) else ():
            switch = agent.mcp.dialect.switch
            if (
                not is_map(entry)
                or (*agent.mcp.key, name) in leaving
                or name in managed
                or (switch and entry.get(switch.key) is (not switch.on))
            ):
                continue
            parts = (entry.get(key) for key in (agent.mcp.dialect.command, agent.mcp.dialect.args) if key in entry)
            launch = tuple(str(word) for part in parts for word in (part if is_list(part) else [part]))
            launch = launch or (str(entry.get(agent.mcp.dialect.url)),)
            if twin := name if name in names else by_launch.get(launch):
                message = f"`{twin}` is behind the gateway, but {agent.id} also starts it itself, as `{name}`"
                remedy = (
                    "This entry escapes the policies, and its tools stay in the context window. "
                    f"{'Take it over with `agentform import --write`, or remove' if name in names else 'Remove'} it."
                )
                found.append(warning("also-native", message, remedy, file.before.locate((*agent.mcp.key, name))))
    return found


def _plain(text: Sequence[object]) -> str:
    return "".join(map(str, text))
