"""The rules about tools that an agent keeps inside a server's entry."""

import re
from typing import Literal

from ....schema.values import KeyPath, Value, is_list, is_map, lookup
from ...spec.agent import McpAgent
from ...spec.permissions import TOOL, RulePlace

Access = Literal["deny", "ask", "allow"]
Rule = tuple[str, Access]


def rules_in(agent: McpAgent, entry: dict[str, Value]) -> tuple[list[Rule], list[KeyPath]]:
    """The rules, in an order in which the last wins, and the paths that they account for."""
    permissions = agent.mcp.permissions
    rules: list[Rule] = []
    paths: list[KeyPath] = []
    allowed: Value = lookup(entry, (permissions.allow_list or "",))
    if permissions.allow_list is not None:
        if allowed == ["*"] or (allowed == [] and permissions.empty_allows_all):
            paths.append((permissions.allow_list,))
        elif _are_tools(allowed):
            rules.append(("*", "deny"))
            rules.extend((tool, "allow") for tool in allowed)
            paths.append((permissions.allow_list,))
    for access in ("ask", "deny"):
        if permissions.prefix is None and (place := permissions.places.get(access)) is not None:
            for path, tools in _named(entry, place):
                # Asking must not let through what the allow-list keeps out.
                is_kept_out = access == "ask" and is_list(allowed) and tools[0] not in allowed
                if _are_tools(tools) and not is_kept_out:
                    rules.extend((tool, access) for tool in tools)
                    paths.append(path)
    return rules, paths


def _named(entry: dict[str, Value], place: RulePlace) -> list[tuple[KeyPath, Value]]:
    if place.value is None:
        return [(place.path, tools)] if is_list(tools := lookup(entry, place.path)) and tools else []
    split = place.path.index(TOOL)
    settings = lookup(entry, place.path[:split])
    paths = [(*place.path[:split], tool, *place.path[split + 1 :]) for tool in (settings if is_map(settings) else ())]
    return [(path, [path[split]]) for path in paths if lookup(entry, path) == place.value]


def _are_tools(names: Value) -> bool:
    """Plain names only: a policy would read others as globs."""
    return is_list(names) and all(isinstance(name, str) and re.fullmatch(r"[\w.-]+", name) for name in names)
