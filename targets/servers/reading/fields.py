"""One attempt at putting an agent's entry into a manifest's words."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from ....schema.references import EnvRef
from ....schema.secrets import mask_text, mask_value
from ....schema.values import KeyPath, Value, flatten, is_list, is_map, lookup, nest
from ...spec.agent import McpAgent
from ...spec.machine import OperatingSystem
from ...spec.permissions import TOOL, RulePlace
from ..launch import after_cmd
from ..respelling import Connection, is_shim_under_cmd, type_key
from ..server import Scope
from .secrets import Pasted, is_placeholder, labels, split_secrets
from .text import AgentOnly, Part, escaped, manifest_text, native_parts

VariableFor = Callable[[str, str], str]

_STATE_KEYS = ("oauth",)
_HOLE = "${\0}"
"""Stands for a reference while secrets are looked for."""
Access = Literal["deny", "ask", "allow"]
Rule = tuple[str, Access]


class NotPortable(Exception):
    """An entry that a manifest cannot hold. The reason never quotes a value."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class BuiltIn(NotPortable):
    """An entry that is part of its agent, or of agentform."""


@dataclass
class ReadServer:
    settings: dict[str, Value] = field(default_factory=dict[str, Value])
    """One server of a manifest, without `agents` and `extra`."""
    extra: dict[str, Value] = field(default_factory=dict[str, Value])
    """This agent's own keys, escaped for a manifest."""
    pasted: list[str] = field(default_factory=list[str])
    """The variables that replace pasted secrets."""
    left: list[KeyPath] = field(default_factory=list[KeyPath])
    """What stays in the entry, unowned: secrets that no reference can replace, and the agent's own state."""
    rules: list[Rule] = field(default_factory=list[Rule])
    """Tools and their access, in the order of policies."""


@dataclass
class EntryReader:
    agent: McpAgent
    name: str
    entry: dict[str, Value]
    kind: Connection
    scope: Scope
    os: OperatingSystem
    native: Collection[KeyPath]
    """Paths to carry in `extra`, as they are written."""
    unowned: Collection[KeyPath]
    variable_for: VariableFor | None
    """None keeps the secrets, so that the result can be compared with the entry."""

    def read(self) -> ReadServer:
        dialect = self.agent.mcp.dialect
        self.result = ReadServer(left=list(self.unowned))
        self.extra: dict[KeyPath, Value] = {}
        self.rest = {key: value for key, value in self.entry.items() if key not in (type_key(self.agent), dialect.name)}
        self.listed = self._forwarded_names()
        if self.kind.transport == "stdio":
            self._command_line()
            self._env()
            self._cwd()
        else:
            self._remote()
        self._timeout()
        self._switch()
        self._others()
        self.result.extra = nest(self.extra)
        self.result.settings = {key: value for key, value in self.result.settings.items() if value not in ([], {})}
        return self.result

    def _forwarded_names(self) -> list[str]:
        forwarding = self.agent.mcp.dialect.forwarding
        if forwarding is None or (forwarding.env,) in self.native:
            return []
        names: Value = self.rest.pop(forwarding.env, None) or []
        if not _are_variables(names):
            raise NotPortable(f"`{forwarding.env}` is not a list of variable names")
        return names

    def _command_line(self) -> None:
        dialect, settings = self.agent.mcp.dialect, self.result.settings
        given = self.rest.pop(dialect.command)
        args: Value = [] if dialect.args is None else self.rest.pop(dialect.args, None) or []
        line: Value = given if dialect.args is None else [given, *args] if is_list(args) else None
        if not (is_list(line) and all(isinstance(word, str) for word in line)):
            raise NotPortable("its command and arguments are not all text, in the form that the agent reads")
        command_path, args_path = (dialect.command,), (dialect.args or dialect.command,)
        args_are_native = args_path in self.native or command_path in self.native
        if not args_are_native and self._has_needless_cmd(line):
            line = after_cmd(line) or line
        command, *args = line
        words = [self._text(command, "command", "", native=command_path in self.native)]
        words += [
            self._text(word, "args", label, native=args_are_native)
            for word, label in zip(args, labels(args, ""), strict=True)
        ]
        settings["command"] = words[0]
        if command_path in self.native:
            self.extra[command_path] = words if dialect.args is None else words[0]
        elif "/" in (relative := self._in_project(command, "./")) and relative != command:
            settings["command"] = self._text(relative, "command", "")
        if not args_are_native:
            settings["args"] = words[1:]
        elif dialect.args is not None and (args or self.os == "windows"):
            self.extra[args_path] = words[1:]

    def _has_needless_cmd(self, line: list[str]) -> bool:
        """Whether this `cmd /c` only starts a shim, which rendering sees to where an agent needs it."""
        return (self.os, self.scope) == ("windows", "user") and is_shim_under_cmd(line) and mask_value(line) == line

    def _in_project(self, path: str, start: str) -> str:
        root = self.agent.mcp.dialect.project_root
        if self.scope != "project" or root is None:
            return path
        return "." if path == root else start + path.removeprefix(f"{root}/") if path.startswith(f"{root}/") else path

    def _env(self) -> None:
        env = self._map(self.agent.mcp.dialect.env, "env")
        self.result.settings["env"] = env | {name: f"${{{name}}}" for name in self.listed if name not in env}

    def _cwd(self) -> None:
        key = self.agent.mcp.dialect.cwd
        if key is not None and (key,) not in self.native and isinstance(self.rest.get(key), str):
            self.result.settings["cwd"] = self._text(self._in_project(self.rest.pop(key), ""), "cwd", "")

    def _remote(self) -> None:
        settings, forwarding, key = self.result.settings, self.agent.mcp.dialect.forwarding, self.kind.address_key
        if not isinstance(url := self.rest.pop(key), str):
            raise NotPortable(f"`{key}` is not text")
        settings["url"] = self._text(url, "url", "", native=(key,) in self.native)
        if (key,) in self.native:
            self.extra[key,] = settings["url"]
        if self.kind.transport != "http":
            settings["transport"] = self.kind.transport
        headers = settings["headers"] = self._map(self.agent.mcp.dialect.headers, "headers")
        if forwarding is None:
            return
        # A header that is given twice keeps its second source in `extra`.
        taken = {header.lower() for header in self.entry.get(self.agent.mcp.dialect.headers) or ()}
        if (key := forwarding.bearer) and _are_variables([self.rest.get(key)]) and "authorization" not in taken:
            headers["Authorization"] = f"Bearer ${{{self.rest.pop(key)}}}"
            taken.add("authorization")
        if (key := forwarding.headers) and is_map(named := self.rest.get(key)):
            usable = {h: name for h, name in named.items() if h.lower() not in taken and _are_variables([name])}
            headers |= {header: f"${{{name}}}" for header, name in usable.items()}
            self.rest[key] = {header: name for header, name in named.items() if header not in usable}

    def _map(self, key: str, place: str) -> dict[str, Value]:
        given: Value = self.rest.pop(key, None) or {}
        if not is_map(given):
            raise NotPortable(f"`{key}` is not a map")
        read: dict[str, Value] = {}
        for name, value in given.items():
            if mask_text(name) != name:
                raise NotPortable(f"a name in `{key}` looks like a secret")
            if (key, name) in self.unowned:
                continue
            if not isinstance(value, str):
                self._unmodelled((key, name), value)
            elif (key, name) in self.native:
                self.extra[key, name] = self._text(value, place, name, native=True)
            else:
                read[name] = self._text(value, place, name)
        return read

    def _timeout(self) -> None:
        timeout = self.agent.mcp.dialect.timeout
        if timeout is None or (timeout.key,) in self.native:
            return
        if type(amount := self.rest.get(timeout.key)) in (int, float) and amount and 0 < amount < 10**9:
            milliseconds = round(amount * (1 if timeout.unit == "milliseconds" else 1000))
            if milliseconds != timeout.default * 1000 or not timeout.writes_default:
                whole = f"{milliseconds // 1000}s"
                self.result.settings["timeout"] = f"{milliseconds}ms" if milliseconds % 1000 else whole
            del self.rest[timeout.key]

    def _switch(self) -> None:
        switch = self.agent.mcp.dialect.switch
        if switch and isinstance(self.rest.get(switch.key), bool) and self.rest.pop(switch.key) is not switch.on:
            self.result.settings["enabled"] = False

    def _others(self) -> None:
        self.result.rules, ruled = rules_in(self.agent, self.entry)
        self.result.left += [(key,) for key in _STATE_KEYS if is_map(self.rest.get(key))]
        for path, value in flatten(self.rest).items():
            says_nothing = value in (None, [], {}) and not (
                value == [] and path == (self.agent.mcp.permissions.allow_list,)
            )
            is_label = path[0] in self.agent.mcp.dialect.labels
            if not (says_nothing or is_label or path in ruled or path[:1] in self.result.left):
                self._unmodelled(path, value)

    def _unmodelled(self, path: KeyPath, value: Value) -> None:
        if any(mask_text(key) != key for key in path):
            self.result.left.append(path[:1])
        elif mask_value(value, path[-1]) != value or mask_value(nest({path: value})) != nest({path: value}):
            self.result.left.append(path)
        else:
            self.extra[path] = _escaped_value(value)

    def _text(self, text: str, place: str, label: str, *, native: bool = False) -> str:
        parts = native_parts(self.agent.mcp.dialect, text, place, self.listed)
        root = self.agent.mcp.dialect.project_root
        if self.variable_for is None:
            return escaped(text) if native else manifest_text(parts, root)
        cleaned = self._without_secrets(parts, place, label, self.variable_for)
        return escaped(text) if native and cleaned == parts else manifest_text(cleaned, root)

    def _without_secrets(self, parts: list[Part], place: str, label: str, variable_for: VariableFor) -> list[Part]:
        def replacing(secret: Pasted) -> EnvRef:
            if (name := variable_for(secret.variable, secret.value)) not in self.result.pasted:
                self.result.pasted.append(name)
            return EnvRef(name)

        def without_default(part: EnvRef | AgentOnly) -> Part:
            if isinstance(part, AgentOnly):
                if mask_text(part.text) != part.text:
                    raise NotPortable(f"a reference in its {place} holds a secret")
            elif part.default and mask_value(str(part), label) != str(part) and not is_placeholder(part.default):
                return replacing(Pasted(part.default, part.name))
            return part

        references = iter([without_default(part) for part in parts if not isinstance(part, str)])
        text = "".join(part if isinstance(part, str) else _HOLE for part in parts)
        cleaned: list[Part] = []
        for piece in split_secrets(text, self.name, label, is_variable=place == "env"):
            if isinstance(piece, Pasted) and not is_placeholder(piece.value):
                if "\0" in piece.value:
                    raise NotPortable(f"a secret in its {place} is mixed with a reference")
                cleaned.append(replacing(piece))
                continue
            for run in re.split(f"({re.escape(_HOLE)})", piece if isinstance(piece, str) else piece.value):
                if run == _HOLE:
                    cleaned.append(next(references))
                elif cleaned and isinstance(cleaned[-1], str):
                    cleaned[-1] += run
                elif run:
                    cleaned.append(run)
        return cleaned


def _are_variables(names: Value) -> bool:
    """Those that look like a secret are values in the wrong place."""
    return is_list(names) and all(
        isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and mask_text(name) == name
        for name in names
    )


def _escaped_value(value: Value) -> Value:
    if is_map(value):
        return {key: _escaped_value(item) for key, item in value.items()}
    if is_list(value):
        return [_escaped_value(item) for item in value]
    return escaped(value) if isinstance(value, str) else value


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
