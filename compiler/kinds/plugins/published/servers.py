"""Servers as the agents' own plugin formats write them. A fault in an entry skips only that server."""

import os
from collections.abc import Iterator
from typing import NoReturn

from .....gateway.bundle import PROJECT_VARIABLE
from .....schema.diagnostics import Diagnostic
from .....schema.references import EnvRef, Text, join_text, literal
from .....schema.secrets import quoted_name
from .....schema.values import KeyPath, Value, is_list, is_map
from .....targets.servers.server import ResolvedServer
from ..files import JsonFile, losing, read_json
from ..layouts import SERVER_FILES, Declaration
from ..placeholders import Placeholders
from ..servers import EntryReader, Installation

_TRANSPORTS = {
    **dict.fromkeys(("stdio", "local"), "stdio"),
    **dict.fromkeys(("http", "streamable-http", "streamable_http", "streamableHttp"), "http"),
    "sse": "sse",
}
_URLS = ("url", "httpUrl", "serverUrl")
_READ = {
    *("type", "command", "args", "env", "env_vars", "cwd", *_URLS, "headers", "http_headers", "env_http_headers"),
    *(
        "bearer_token_env_var",
        "oauth",
        "oauth_resource",
        "scopes",
        "timeout",
        "tool_timeout_sec",
        "enabled",
        "disabled",
    ),
}
_REMARKS = {"description", "note", "title", "name", "icons", "$comment", "_comment"}
_TOOL_LIMITS = ("includeTools", "excludeTools", "enabled_tools", "disabled_tools")

Entries = dict[str, tuple[JsonFile, KeyPath, Value]]
"""By name: the file, the keys of the entry in it, and the entry."""


def server_entries(declared: Declaration, plugin: str, warnings: list[Diagnostic]) -> Entries:
    """Those of the usual file, and then those that the metadata holds or names. A later one replaces its namesake."""
    entries: Entries = {}
    lost = f"servers of plugin `{plugin}` are disabled"
    given = list(declared.values("mcpServers"))
    for path in [declared.root / name for name in SERVER_FILES if os.path.lexists(declared.root / name)][:1]:
        with losing(lost, "plugin-mcp-disabled", warnings):
            entries.update(_in_file(read_json(path, declared.bounds)))
    for file, value in given:
        with losing(lost, "plugin-mcp-disabled", warnings):
            if is_map(value):
                entries.update((name, (file, ("mcpServers", name), entry)) for name, entry in value.items())
            elif str(value).endswith((".mcpb", ".dxt")):
                file.fail(("mcpServers",), "they come as an MCP bundle", "Unpack it, and add its server to `servers`.")
            else:
                entries.update(_in_file(read_json(declared.path(file, "mcpServers", value), declared.bounds)))
    return entries


def _in_file(file: JsonFile) -> Iterator[tuple[str, tuple[JsonFile, KeyPath, Value]]]:
    keys = tuple(key for key in ("mcpServers", "mcp_servers") if key in file.value)[:1]
    if not is_map(entries := file.value[keys[0]] if keys else file.value):
        file.fail(keys, f"`{keys[0]}` is not an object", "Make it an object of servers by name.")
    return ((name, (file, (*keys, name), entry)) for name, entry in entries.items() if name != "$schema")


def read_published_servers(
    entries: Entries, plugin: Installation, placeholders: Placeholders, warnings: list[Diagnostic], left: list[str]
) -> dict[str, ResolvedServer]:
    """What no agent will get is added to `left`."""
    servers: dict[str, ResolvedServer] = {}
    for key, (file, keys, entry) in entries.items():
        label = f"server {quoted_name(key)}"
        if is_map(entry) and entry.get("url") == "":
            left.append(f"{label}, which has no URL yet")
            continue
        with losing(f"{label} of plugin `{plugin.name}` is skipped", "plugin-server-skipped", warnings):
            servers[key] = _Published(file, plugin, keys, placeholders).read(entry)
            left += (f"{quoted_name(field)} of {label}" for field in entry if field not in _READ | _REMARKS)
    return servers


class _Published(EntryReader):
    def __init__(self, file: JsonFile, plugin: Installation, keys: KeyPath, placeholders: Placeholders) -> None:
        super().__init__(file, plugin, keys)
        self.placeholders = placeholders
        self.names_project = False

    def read(self, entry: Value) -> ResolvedServer:
        if not is_map(entry):
            self._fail("type", "it is not an object", "Make it an object with a `command` or a `url`.")
        entry = {key: value for key, value in entry.items() if value is not None}
        kind = entry.get("type", "stdio" if "command" in entry else "http")
        if not isinstance(kind, str) or kind not in _TRANSPORTS:
            self._fail("type", f"agentform has no transport {quoted_name(str(kind))}", "Use stdio, http or sse.")
        for field in filter(entry.get, _TOOL_LIMITS):
            self._unfit(field, "would be lost, and the server would offer more tools than the plugin allows")
        if entry.get("headersHelper"):
            self._unfit("headersHelper", "signs it in by a command that only Claude Code runs")
        fields = self._local(entry) if _TRANSPORTS[kind] == "stdio" else self._remote(entry)
        return ResolvedServer(
            self.name,
            "stdio" if "command" in fields else "sse" if kind == "sse" else "http",
            timeout=self._seconds(entry, "tool_timeout_sec", 1) or self._seconds(entry, "timeout", 1000),
            enabled=entry.get("enabled") is not False and entry.get("disabled") is not True,
            # Only the runtime can tell every agent's server which project it is in.
            route="wrap" if self.names_project else "auto",
            names_project=self.names_project,
            **fields,
        )

    def _unfit(self, field: str, why: str) -> NoReturn:
        self._fail(field, f"its `{field}` {why}", "Declare the server in the manifest's `servers` instead.")

    def _text(self, value: Value, field: str) -> Text:
        text = self.placeholders.in_server(self._string(value, field))
        self.names_project |= EnvRef(PROJECT_VARIABLE) in text
        return text

    def _texts(self, entry: dict[str, Value], field: str) -> dict[str, Text]:
        return {name: self._text(value, field) for name, value in self._strings(entry, field).items()}

    def _list(self, entry: dict[str, Value], field: str) -> list[str]:
        if not is_list(items := entry.get(field, [])):
            self._fail(field, f"`{field}` is not a list", 'Write ["one", "two"].')
        return [self._string(item, field) for item in items]

    def _variable(self, name: Value, field: str) -> EnvRef:
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            self._fail(field, f"`{field}` holds something other than a variable's name", "Correct it.")
        return EnvRef(name)

    def _seconds(self, entry: dict[str, Value], field: str, per_second: int) -> float | None:
        value = entry.get(field, 0)
        if type(value) not in (int, float) or not 0 <= value < 1e12:
            self._fail(field, f"`{field}` is not a length of time", "Write a number, without quotes.")
        return value / per_second or None

    def _local(self, entry: dict[str, Value]) -> dict[str, Value]:
        if not (command := self._text(entry.get("command"), "command")):
            self._fail("command", "`command` is empty", "Name a program.")
        env = {name: (self._variable(name, "env_vars"),) for name in self._list(entry, "env_vars")}
        env |= self._texts(entry, "env")
        if any(not name or "=" in name for name in env):
            self._fail("env", "a name in `env` is empty or holds `=`", 'Write {"NAME": "value"}.')
        own = {prefix + name: (value,) for prefix in ("", "CLAUDE_") for name, value in self.variables.items()}
        cwd = self._text(entry["cwd"], "cwd") if entry.get("cwd") else None
        return {
            "command": self._in_plugin(command) if (literal(command) or "").startswith("./") and not cwd else command,
            "args": tuple(self._text(arg, "args") for arg in self._list(entry, "args")),
            "env": env | own,
            "cwd": cwd and self._in_plugin(cwd),
        }

    def _in_plugin(self, path: Text) -> Text:
        written = literal(path)
        return path if written is None else (os.path.normpath(self.plugin.root / written),)

    def _remote(self, entry: dict[str, Value]) -> dict[str, Value]:
        field = next(filter(entry.get, _URLS), "url")
        url = self._text(entry.get(field), field)
        if not url or (isinstance(url[0], str) and not url[0].startswith(("http://", "https://"))):
            self._fail(field, f"`{field}` is not an absolute HTTP or HTTPS URL", "Write https://host/path.")
        headers: dict[str, Text] = {}
        for key in ("headers", "http_headers"):
            headers |= {name: self._text(text, key) for name, text in self._header_strings(entry, key).items()}
        for name, variable in self._header_strings(entry, "env_http_headers").items():
            headers[name] = (self._variable(variable, "env_http_headers"),)
        if token := entry.get("bearer_token_env_var"):
            headers["Authorization"] = join_text(["Bearer ", self._variable(token, "bearer_token_env_var")])
        oauth = self._oauth(entry, literal(url))
        return {"url": url, "headers": headers, "runtime": {"oauth": oauth} if oauth else {}}

    def _oauth(self, entry: dict[str, Value], url: str | None) -> dict[str, Value]:
        """Empty where an agent's own sign-in does the same, so that the server need not be wrapped."""
        given: dict[str, Value] = entry["oauth"] if is_map(entry.get("oauth")) else {}
        oauth: dict[str, Value] = {}
        for ours, theirs in (("client_id", "clientId"), ("client_secret", "clientSecret")):
            if value := given.get(theirs) or given.get(ours):
                oauth[ours] = self._text(value, "oauth")
        if type(port := given.get("callbackPort")) is int and 0 < port < 65536:
            oauth["callback_url"] = f"http://localhost:{port}/callback"
        if scopes := given.get("scopes") or entry.get("scopes"):
            oauth["scopes"] = scopes.split() if isinstance(scopes, str) else self._list({"oauth": scopes}, "oauth")
        if (resource := entry.get("oauth_resource", url)) != url:
            oauth["resource"] = self._string(resource, "oauth_resource")
        return oauth
