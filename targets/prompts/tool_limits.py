"""A subagent's `tools` and `disallowedTools` in another agent's terms. Where those cannot say as much, it is told."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ...schema.values import Value, is_list, is_map
from ..spec.prompts import ToolLimit
from ..spec.tools import ToolNames

_OLDER_NAMES = {"Task": "Agent", "MultiEdit": "Edit", "LS": "Glob", "NotebookRead": "Read"}
_WRITING = {"Bash", "Edit", "Write", "NotebookEdit"}
_WORTH_NAMING = {*_WRITING, "Read", "Grep", "Glob", "WebFetch", "WebSearch", "Agent", "Skill"} - {"NotebookEdit"}
"""The others serve the reference agent's own housekeeping."""
_MCP = re.compile(r"mcp__([\w.:-]+?)(?:__([\w.:-]*[^\W_][\w.:-]*|\*))?", re.ASCII)


@dataclass
class Limited:
    header: dict[str, Value] = field(default_factory=dict[str, Value])
    lost: list[str] = field(default_factory=list[str])
    wider: str | None = None
    """How the subagent can do more than its source allows."""
    advice: str | None = None
    """For the model, where nothing else holds it to the limit."""


def listed(value: Value) -> list[str]:
    """From a list, or from text with commas or spaces outside any brackets."""
    if is_list(value):
        return [str(item).strip() for item in value]
    words = re.findall(r"(?:[^,\s({]|\([^)]*\)?|\{[^}]*\}?)+", value) if isinstance(value, str) else []
    return [word.strip("\"'") for word in words]


def limited(header: Mapping[str, Value], limit: ToolLimit, names: ToolNames, rules: Mapping[str, str]) -> Limited:
    """`rules` are the manifest's own decisions about servers' tools, which a subagent's file must not undo."""
    allowed = None if header.get("tools") is None else list(map(_current, listed(header["tools"])))
    allowed = None if allowed and "*" in allowed else allowed
    denied = [_current(each.partition("(")[0]) for each in listed(header.get("disallowedTools"))]
    if allowed is None and not denied:
        return Limited()
    if limit.key is None:
        is_read_only = _WRITING.isdisjoint(each.partition("(")[0] for each in allowed or ()) and allowed is not None
        advice = "" if allowed is None else f"Use only tools that do what these do: {', '.join(allowed) or 'none'}. "
        advice += f"Use no tool that does what these do: {', '.join(denied)}." * bool(denied)
        fields: dict[str, Value] = {limit.read_only_key: True} if limit.read_only_key and is_read_only else {}
        return Limited(
            fields, wider="it has no such limit, so the model is only asked to keep to it", advice=advice.strip()
        )
    found, barred = Limited(), {name for each in denied for name in _own(each, names)}
    granted: dict[str, None] = {}
    for each in names.own if allowed is None else allowed:
        if own := [name for name in _own(each, names) if name not in barred]:
            granted |= dict.fromkeys(own)
        elif each not in denied and (each.partition("(")[0] in _WORTH_NAMING or each.startswith("mcp__")):
            found.lost.append(f"the tool {each}")
    if allowed is not None:
        more = {tool for name in granted for tool in names.doing(name) if tool in _WORTH_NAMING} - set(allowed)
        found.wider = f"one of its tools also does what {', '.join(sorted(more))} does" if more else None
    if limit.is_permissions:
        found.header[limit.key] = _permissions(granted, barred, names, rules, is_closed=allowed is not None)
    elif allowed is None and limit.deny_key:
        found.header[limit.deny_key] = sorted(barred)
    else:
        found.header[limit.key] = list(granted)
        found.lost += ["tools that `disallowedTools` leaves, beyond the common ones"] * (allowed is None)
        if any(name.endswith("*") and each.startswith(name[:-1]) for name in granted for each in barred):
            found.wider = "it cannot leave out one tool of a server"
    return found


def _current(tool: str) -> str:
    return _OLDER_NAMES.get(tool, tool)


def _own(tool: str, names: ToolNames) -> list[str]:
    if names.mcp and (found := _MCP.fullmatch(tool)):
        return [names.mcp.format(server=found[1], tool=found[2] or "*")]
    return names.of(tool)


def _permissions(
    granted: Mapping[str, None], barred: set[str], names: ToolNames, rules: Mapping[str, str], *, is_closed: bool
) -> dict[str, Value]:
    """It denies the rest instead of allowing these, since an `allow` would override what the user's config asks for."""
    builtin = dict.fromkeys(name for tool in names.own for name in names.of(tool))
    decisions: dict[str, Value] = {}
    if is_closed and names.mcp:
        # That pattern also matches the permission to leave the project, which asks by default.
        decisions = {names.mcp.format(server="*", tool="*"): "deny", "external_directory": "ask"}
        if served := [name for name in granted if name not in builtin]:
            decisions |= dict.fromkeys(served, "allow")
            for match, decision in rules.items():
                server, _, tool = match.partition("/")
                decisions.pop(name := names.mcp.format(server=server, tool=tool or "*"), None)
                decisions[name] = decision
    return decisions | dict.fromkeys([*(name for name in builtin if name not in granted), *sorted(barred)], "deny")


def in_reference_form(header: Mapping[str, Value], limit: ToolLimit, names: ToolNames) -> dict[str, Value]:
    """Never wider than the agent's own, so that the subagent can be given to others."""
    value = header.get(limit.key or "")
    if limit.is_permissions:
        switches: dict[str, Value] = header["tools"] if is_map(header.get("tools")) else {}
        decisions = {name: "allow" if on else "deny" for name, on in switches.items()} | (
            value if is_map(value) else {}
        )
        off = [name for name, decision in decisions.items() if "deny" in _decisions(decision)]
        if "*" in off or value == "deny":
            return {"tools": _theirs([name for name in decisions if name not in off], names)}
        return {"disallowedTools": found} if (found := _theirs(off, names)) else {}
    fields: dict[str, Value] = {}
    if value is not None and "*" not in listed(value):
        fields["tools"] = _theirs(listed(value), names)
    if denied := _theirs(listed(header.get(limit.deny_key or "")), names):
        fields["disallowedTools"] = denied
    if header.get(limit.read_only_key or "") is True or header.get("sandbox_mode") == "read-only":
        fields["disallowedTools"] = ["Edit", "Write", "NotebookEdit"]
    return fields


def _decisions(decision: Value) -> list[Value]:
    return list(decision.values()) if is_map(decision) else [decision]


def _theirs(own: Sequence[str], names: ToolNames) -> list[str]:
    return list(dict.fromkeys(tool for name in own for tool in names.doing(name)))
