"""The `mcp.json` of Agent Plugins. A fault at its top level disables all servers; one in an entry skips that one."""

import ipaddress
import os
import re
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from ....schema.diagnostics import Diagnostic, suggestion
from ....schema.frozen import frozen
from ....schema.references import Text
from ....schema.secrets import quoted_name
from ....schema.values import KeyPath, Value, is_list, is_map
from ....targets.servers.server import ResolvedServer
from ...workspace.host import real
from .files import JsonFile, losing
from .metadata import server_name

_FIELDS = {
    "stdio": ("type", "command", "args", "env", "cwd"),
    "streamable-http": ("type", "url", "headers"),
    "sse": ("type", "url", "headers"),
}
_PLACEHOLDER = re.compile(r"\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}")
_CWD_START = re.compile(r"\./|\$\{(PLUGIN_ROOT|PLUGIN_DATA)\}(?:/|\Z)")
_BARE_COMMAND = re.compile(r"(?!\.\.?\Z)[^\s/\\:]+")
_NOT_PASSABLE = re.compile("[\0\ud800-\udfff]")
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e\x80-\xff]*")


@frozen
class Installation:
    """What a plugin's servers need to know of it. Both folders are absolute, and `root` is real."""

    name: str
    root: Path
    data: Path
    ignores_case: bool
    """Whether this system does so in the names of environment variables."""


def read_servers(file: JsonFile, plugin: Installation, warnings: list[Diagnostic]) -> dict[str, ResolvedServer]:
    """The valid servers by their names in the file. Each other one gets a warning. Raises `Invalid`."""
    file.require_schema("mcp")
    for key in file.value:
        if key not in ("$schema", "mcpServers"):
            file.fail((key,), f"the key {quoted_name(key)} is unknown", "Keep only `$schema` and `mcpServers`.")
    entries = file.value.get("mcpServers")
    if not is_map(entries):
        file.fail(("mcpServers",), "`mcpServers` is missing or not an object", "Make it an object of servers by name.")
    servers: dict[str, ResolvedServer] = {}
    for key, entry in entries.items():
        lost = f"server {quoted_name(key)} of plugin `{plugin.name}` is skipped"
        with losing(lost, "plugin-server-skipped", warnings):
            servers[key] = _Entry(file, plugin, ("mcpServers", key)).read(entry)
    return servers


class EntryReader:
    """What reading one server takes in any format."""

    def __init__(self, file: JsonFile, plugin: Installation, keys: KeyPath) -> None:
        self.file, self.plugin, self.keys = file, plugin, keys
        self.name = server_name(plugin.name, keys[-1])
        self.variables = {"PLUGIN_ROOT": str(plugin.root), "PLUGIN_DATA": str(plugin.data)}

    def _fail(self, field: str, cause: str, remedy: str) -> NoReturn:
        self.file.fail((*self.keys, field), cause, remedy)

    def _string(self, value: Value, field: str) -> str:
        if not isinstance(value, str):
            self._fail(field, f"`{field}` lacks a string where one belongs", "Write the value, in quotes.")
        if _NOT_PASSABLE.search(value):
            self._fail(field, f"`{field}` holds a NUL or half a surrogate pair", "Remove that character.")
        return value

    def _strings(self, entry: dict[str, Value], field: str) -> dict[str, str]:
        if not is_map(members := entry.get(field, {})):
            self._fail(field, f"`{field}` is not an object", 'Write {"NAME": "value"}.')
        return {self._string(key, field): self._string(value, field) for key, value in members.items()}

    def _header_strings(self, entry: dict[str, Value], field: str) -> dict[str, str]:
        headers = self._strings(entry, field)
        if not all(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(text) for name, text in headers.items()):
            self._fail(field, "a header holds a character that HTTP does not allow", "Remove that character.")
        if len({name.lower() for name in headers}) < len(headers):
            self._fail(field, "two headers differ only by case", "Keep one of them.")
        return headers


class _Entry(EntryReader):
    def read(self, entry: Value) -> ResolvedServer:
        if not is_map(entry):
            self._fail("type", "it is not an object", "Make it an object with a `type`.")
        kind = entry.get("type")
        if not isinstance(kind, str) or kind not in _FIELDS:
            self._fail("type", "`type` is missing or unknown", f"Use one of: {', '.join(_FIELDS)}.")
        for field in entry:
            if field not in _FIELDS[kind]:
                self._fail(field, f"type {kind} has no field {quoted_name(field)}", suggestion(field, _FIELDS[kind]))
        if kind != "stdio":
            transport = "sse" if kind == "sse" else "http"
            headers = {name: _literal(text) for name, text in self._header_strings(entry, "headers").items()}
            return ResolvedServer(self.name, transport, url=self._url(entry), headers=headers)
        return ResolvedServer(
            self.name,
            "stdio",
            command=self._command(entry),
            args=self._args(entry),
            env=self._env(entry),
            cwd=self._cwd(entry),
        )

    def _expanded(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self.variables[match[1]], text)

    def _contained(self, path: Path, base: Path, field: str) -> Text:
        if not real(path).is_relative_to(real(base)):
            where = "the plugin" if base == self.plugin.root else "the plugin's data folder"
            self._fail(field, f"`{field}` leads out of {where}", "Keep it inside, links included.")
        # Not resolved: a program may need to be started through its link, as a virtual environment's Python does.
        return (str(path),)

    def _command(self, entry: dict[str, Value]) -> Text:
        command = self._string(entry.get("command"), "command")
        if command.startswith("./") and command.strip("./"):
            return self._contained(self.plugin.root / command, self.plugin.root, "command")
        if not _BARE_COMMAND.fullmatch(command):
            remedy = "Write a bare name or ./path, without placeholders, and put arguments in `args`."
            self._fail("command", "`command` is not one program's name or a path that starts with ./", remedy)
        return (command,)

    def _args(self, entry: dict[str, Value]) -> tuple[Text, ...]:
        if not is_list(args := entry.get("args", [])):
            self._fail("args", "`args` is not a list", 'Write ["one", "two"].')
        return tuple(_literal(self._expanded(self._string(arg, "args"))) for arg in args)

    def _env(self, entry: dict[str, Value]) -> dict[str, Text]:
        given = self._strings(entry, "env")
        for name in given:
            if name in self.variables:
                self._fail("env", f"`env` sets {name}, which is reserved", "Remove it; agentform sets it.")
            if not name or "=" in name:
                self._fail("env", "a name in `env` is empty or holds `=`", 'Write {"NAME": "value"}.')
        expanded = {
            name: self._expanded(value)
            for name, value in given.items()
            if not (self.plugin.ignores_case and name.upper() in self.variables)
        }
        return {name: _literal(value) for name, value in (expanded | self.variables).items()}

    def _cwd(self, entry: dict[str, Value]) -> Text:
        cwd = self._string(entry.get("cwd", "./"), "cwd")
        if (start := _CWD_START.match(cwd)) is None:
            self._fail("cwd", "`cwd` has no valid start", "Start it with ./, ${PLUGIN_ROOT} or ${PLUGIN_DATA}.")
        base = self.plugin.data if start[1] == "PLUGIN_DATA" else self.plugin.root
        return self._contained(Path(os.path.join(base, self._expanded(cwd))), base, "cwd")

    def _url(self, entry: dict[str, Value]) -> Text:
        url = self._string(entry.get("url"), "url")
        try:
            parts = urlsplit(url)
            host, _ = parts.hostname, parts.port
        except ValueError:
            self._fail("url", "`url` has a bad host or port", "Write https://host/path.")
        if not host or parts.scheme not in ("http", "https") or re.search(r"[\x00-\x20\x7f\\]", url):
            self._fail("url", "`url` is not an absolute HTTP or HTTPS URL", "Write https://host/path.")
        if "@" in parts.netloc or "#" in url:
            self._fail("url", "`url` holds user information or a fragment", "Remove it.")
        if parts.scheme == "http" and not _is_loopback(host):
            self._fail("url", "`url` uses plain HTTP beyond this machine", "Use https://.")
        return (url,)


def _literal(text: str) -> Text:
    return (text,) if text else ()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
