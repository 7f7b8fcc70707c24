"""Policies as an agent's own rules, where those mean exactly the same."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...gateway.bundle import matches, qualified, room_beside, rules_for, split_glob
from ...schema.values import KeyPath, Value, element
from ..spec.agent import McpAgent
from ..spec.permissions import TOOL, RuleKind

__all__ = ["NativeRules", "Policies", "access_rules", "approval_rules", "policies_of", "rules_for", "runtime_only"]

Policies = Sequence[dict[str, Value]]

_PLAIN_NAME = r"[A-Za-z0-9_-]+"
_DEFAULTS: dict[str, Value] = {"access": "allow", "auto_approve": False, "output": "raw", "limit": False}
_BREAKERS = ("echo", "cycle", "stagnation")


@dataclass
class NativeRules:
    rules: dict[KeyPath, Value] = field(default_factory=dict[KeyPath, Value])
    """By path: within the entry, or within the file if the agent's rules have a prefix."""
    unmet: list[int] = field(default_factory=list[int])
    """Places in the list of policies that the agent has no equal rule for."""


def policies_of(policies: Policies, server: str) -> list[tuple[int, str, dict[str, Value]]]:
    """Those that may match a tool of this server, each with its place and the tool's part of its glob."""
    parts = ((index, *split_glob(policy["match"]), policy) for index, policy in enumerate(policies))
    return [(index, tool, policy) for index, glob, tool, policy in parts if matches(glob, server)]


def runtime_only(policies: Policies, server: str) -> list[int]:
    """Policies with a setting that no agent has. Examples only help a search, and so ask for no route."""
    return [
        index
        for index, _, policy in policies_of(policies, server)
        if any(
            value is not False if key in _BREAKERS else value != _DEFAULTS.get(key)
            for key, value in policy.items()
            if key not in ("match", "access", "auto_approve", "examples")
        )
    ]


def access_rules(agent: McpAgent, policies: Policies, server: str) -> NativeRules:
    native = NativeRules()
    for index, tool, access, is_exact in _decisions(policies, server, "access"):
        _add(native, agent, index, access, server, tool, is_exact)
    return native


def approval_rules(agent: McpAgent, policies: Policies, server: str, gateway: str | None) -> NativeRules:
    """Behind the `gateway`, a rule names the typed tool, and always starts with the server: never a generic tool."""
    native = NativeRules()
    limited = [tool for _, tool, _, _ in _decisions(policies, server, "access")]
    for index, tool, _, is_exact in _decisions(policies, server, "auto_approve"):
        if not _is_glob(tool) and rules_for(list(policies), server, tool).access != "allow":
            continue
        # An agent that takes the last matching rule would let a wide approval outrank a deny.
        is_exact = is_exact and not (_is_glob(tool) and gateway is None and any(_overlap(tool, t) for t in limited))
        if gateway is not None:
            tool = f"{server}__{tool}" if _is_glob(tool) else qualified(server, tool, room_beside(gateway))
        _add(native, agent, index, "approve", gateway or server, tool, is_exact)
    return native


def _decisions(policies: Policies, server: str, setting: str) -> Iterator[tuple[int, str, Value, bool]]:
    """Each tool or glob whose setting ends up other than the default, and whether no later policy cuts into it."""
    giving = [
        (index, tool, policy[setting]) for index, tool, policy in policies_of(policies, server) if setting in policy
    ]
    for index, tool, value in giving:
        later = [(other, given) for place, other, given in giving if place > index]
        is_overruled = any(other in (tool, "*") or (not _is_glob(tool) and matches(other, tool)) for other, _ in later)
        if value != _DEFAULTS[setting] and not is_overruled:
            yield index, tool, value, not any(given != value and _overlap(tool, other) for other, given in later)


def _add(
    native: NativeRules, agent: McpAgent, index: int, kind: RuleKind, server: str, tool: str, is_exact: bool
) -> None:
    permissions = agent.mcp.permissions
    place = permissions.places.get(kind) if permissions.writable else None
    is_plain = re.fullmatch(_PLAIN_NAME, tool.replace("*", "_") if permissions.wildcards else tool)
    if permissions.prefix is None:
        is_nameable = not _is_glob(tool)
    else:  # These agents replace other characters, so that two tools may come to share a name.
        is_nameable = bool(is_plain and re.fullmatch(_PLAIN_NAME, server))
    if place is None or not (is_exact and is_nameable):
        native.unmet.append(index)
        return
    name = (permissions.prefix or "").format(server=server) + tool
    if place.value is None:
        native.rules[(*place.path, element(name))] = True
    else:
        native.rules[tuple(name if key == TOOL else key for key in place.path)] = place.value


def _is_glob(tool: str) -> bool:
    return re.search(r"[*?[]", tool) is not None


def _overlap(left: str, right: str) -> bool:
    """Whether some name may match both. Between two globs it errs towards yes."""
    if not (_is_glob(left) and _is_glob(right)):
        return matches(left, right) or matches(right, left)
    starts = sorted((re.split(r"[*?[]", glob)[0] for glob in (left, right)), key=len)
    return starts[1].startswith(starts[0])
