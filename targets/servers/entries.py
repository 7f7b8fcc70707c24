"""One server as the fields of one agent's entry. What the agent cannot honour is refused, never dropped."""

import re
from typing import cast

from ...schema.references import EnvRef, Text, literal
from ...schema.values import KeyPath, Value, dotted, flatten, is_list, is_map
from ..spec.agent import McpAgent
from ..spec.machine import OperatingSystem
from . import launch
from .agent_only import give_way_to_extra
from .overrides import defeating_keys, switched_off
from .problems import LEAVE_OUT, Field, Inexpressible, Problem
from .server import PROJECT_MARK, ResolvedServer, Scope
from .strings import Speller

__all__ = ["Inexpressible", "Problem", "defeating_keys", "render_entry", "switched_off"]


def render_entry(
    agent: McpAgent, server: ResolvedServer, scope: Scope, os: OperatingSystem
) -> dict[KeyPath, Value] | None:
    """The fields that we own, by path within the entry and in writing order; None if the entry is left out."""
    if not server.enabled and agent.mcp.dialect.switch is None:
        return None
    entry = _Entry(agent, server, scope, os)
    entry.render()
    if not entry.problems:
        root = agent.mcp.dialect.project_root
        return entry.fields if root is None else {path: _rooted(each, root) for path, each in entry.fields.items()}
    if not server.enabled:
        return None
    raise Inexpressible(entry.problems)


class _Entry:
    def __init__(self, agent: McpAgent, server: ResolvedServer, scope: Scope, os: OperatingSystem) -> None:
        self.agent = agent
        self.dialect = agent.mcp.dialect
        self.server = server
        self.scope = scope
        self.os = os
        self.fields: dict[KeyPath, Value] = {}
        self.problems: list[Problem] = []
        self.speller = Speller(self.dialect, os, self.problems, _variable_names(server), scope)

    def render(self) -> None:
        dialect, server = self.dialect, self.server
        self._name()
        if server.transport not in dialect.types:
            self._refuse_transport()
            return
        if (kind := dialect.types[server.transport]) is not None:
            self.fields["type",] = kind
        if server.transport == "stdio":
            self._command_line()
            self._cwd()
            self._env()
        else:
            self.fields[dialect.url_key(server.transport),] = self.speller.spell(server.url, ("url",))
            for header, text in server.headers.items():
                self._header(header, text)
        if dialect.forwarding is not None and self.speller.listed:
            self.fields[dialect.forwarding.env,] = sorted(self.speller.listed)
        if server.timeout is not None:
            self._timeout(server.timeout)
        if (switch := dialect.switch) is not None and (switch.mandatory or not server.enabled):
            self.fields[switch.key,] = switch.on == server.enabled
        self._extra()

    def _refuse(self, field: Field, reason: str, way_out: str) -> None:
        self.problems.append(Problem(field, reason, f"{way_out}, or {LEAVE_OUT}."))

    def _name(self) -> None:
        name, allowed = self.server.name, self.dialect.name_characters
        if allowed is not None and not re.fullmatch(f"[{allowed}]+", name):
            self._refuse((), f"its server names may hold only {allowed}", "Rename the server")
        if (longest := self.dialect.longest_name) is not None and len(name) > longest:
            self._refuse((), f"its server names may have at most {longest} characters", "Rename the server")
        if name in self.dialect.reserved_names:
            self._refuse((), "it keeps that name for a server of its own", "Rename the server")
        if self.dialect.name is not None:
            self.fields[self.dialect.name,] = name

    def _refuse_transport(self) -> None:
        if "http" in self.dialect.types:
            self._refuse(("transport",), "it has no SSE transport", "Use the server's streamable HTTP address")
        else:
            self._refuse(("url",), "its config file holds only servers that it starts itself", "Use a local `command`")

    def _command_line(self) -> None:
        server = self.server
        command = self.speller.spell(server.command, ("command",))
        args = [self.speller.spell(argument, ("args", index)) for index, argument in enumerate(server.args)]
        if self.scope == "project":
            command = self._from_project_root(command) if launch.is_relative_command(server.command) else command
        elif self.os == "windows" and self.dialect.needs_cmd and launch.is_windows_shim(server.command):
            self.problems.extend(launch.problems_under_cmd(server.command, server.args))
            command, args = "cmd", ["/c", command, *args]
        if self.dialect.args is None:
            self.fields[self.dialect.command,] = [command, *args]
        else:
            self.fields[self.dialect.command,] = command
            self.fields[self.dialect.args,] = args

    def _from_project_root(self, command: str) -> str:
        if self.dialect.project_root is not None:
            return launch.under(self.dialect.project_root, command)
        if self.server.cwd is None or self.dialect.cwd is None:
            return command
        if (rebased := launch.seen_from(self.server.cwd, command)) is None:
            reason = "it looks for a relative command in `cwd`, from where the way back to the project is unknown"
            self._refuse(("command",), reason, "Give a `cwd` inside the project")
        return rebased or command

    def _cwd(self) -> None:
        if (cwd := self.server.cwd) is None:
            return
        if self.dialect.cwd is None:
            way_out = "Remove `cwd` and give the folder in `args` or `env`"
            self._refuse(("cwd",), "it has no setting for a server's working folder", way_out)
            return
        folder = self.speller.spell(cwd, ("cwd",))
        if self.scope == "project" and self.dialect.project_root is not None and launch.is_relative(cwd):
            folder = launch.under(self.dialect.project_root, folder)
        self.fields[self.dialect.cwd,] = folder

    def _env(self) -> None:
        for name, text in self.server.env.items():
            field = ("env", name)
            if name.upper() in self.dialect.discarded_env:
                self._refuse(field, "it discards this variable", "Set it in a script that starts the server")
            elif self.dialect.forwarding is None or self.speller.expands_in(field) or literal(text) is not None:
                self.fields[self.dialect.env, name] = self.speller.spell(text, field)
            elif (reference := _only_reference(text)) is not None and reference.name == name:
                self.speller.forward(reference, field)
            else:
                reason = "it can pass a variable on only whole and under its own name"
                self._refuse(field, reason, f"Export the value as {name} and write `{name}: ${{{name}}}`")

    def _header(self, header: str, text: Text) -> None:
        field, forwarding = ("headers", header), self.dialect.forwarding
        if forwarding is None or forwarding.headers is None or literal(text) is not None:
            self.fields[self.dialect.headers, header] = self.speller.spell(text, field)
            return
        if forwarding.bearer is not None and header.lower() == "authorization" and text[0] == "Bearer ":
            path, reference = (forwarding.bearer,), _only_reference(text[1:])
        else:
            path, reference = (forwarding.headers, header), _only_reference(text)
        if reference is None:
            reason = "it can read only a header's whole value, or a bearer token, from a variable"
            self._refuse(field, reason, "Put the whole value in one variable and write ${NAME}")
        elif reference.default is not None:
            self.speller.refuse_default(reference, field)
        else:
            self.fields[path] = reference.name

    def _timeout(self, seconds: float) -> None:
        field, timeout = ("timeout",), self.dialect.timeout
        if timeout is None:
            self._refuse(field, "it has no timeout setting for one server", "Remove `timeout`")
            return
        # Rounding removes the binary error of a product such as 1.1 * 1000.
        amount = round(float(seconds) * (1000 if timeout.unit == "milliseconds" else 1), 6)
        if seconds < timeout.minimum:
            self._refuse(field, f"it ignores a timeout below {timeout.minimum:g}s", "Raise it")
        elif seconds > timeout.maximum:
            self._refuse(field, f"it waits no longer than {timeout.maximum:g}s", "Lower it")
        elif not (amount.is_integer() or timeout.fractions):
            self._refuse(field, f"it counts in whole {timeout.unit}", "Round it")
        else:
            self.fields[timeout.key,] = int(amount) if amount.is_integer() else amount

    def _extra(self) -> None:
        give_way_to_extra(self.agent, self.server, self.fields, self.problems)
        rendered = list(self.fields)
        foreign = self.dialect.foreign_keys(stdio=self.server.transport == "stdio")
        for path, value in flatten(self.server.extra.get(self.agent.id, {})).items():
            field = ("extra", self.agent.id, *path)
            if clash := next((own for own in rendered if own[: len(path)] == path[: len(own)]), None):
                reason = f"`{dotted(clash)}` is already written from the server's own settings"
                self.problems.append(Problem(field, reason, "Set it in one place only."))
            elif path[0] in foreign:
                reason = f"`{path[0]}` belongs to another transport than this server's"
                self.problems.append(Problem(field, reason, "Remove the key."))
            else:
                self.fields[path] = self._native(value, field)

    def _native(self, value: Value, field: Field) -> Value:
        if isinstance(value, tuple):
            return self.speller.spell(cast(Text, value), field)
        if is_list(value):
            return [self._native(item, (*field, index)) for index, item in enumerate(value)]
        if is_map(value):
            return {key: self._native(item, (*field, key)) for key, item in value.items()}
        if value is None and self.agent.mcp.format == "toml":
            self.problems.append(Problem(field, "its file is TOML, which has no null", "Remove it or give a value."))
        return value


def _rooted(value: Value, root: str) -> Value:
    if is_list(value):
        return [_rooted(item, root) for item in value]
    if is_map(value):
        return {key: _rooted(item, root) for key, item in value.items()}
    return value.replace(PROJECT_MARK, root) if isinstance(value, str) else value


def _only_reference(text: Text) -> EnvRef | None:
    return text[0] if len(text) == 1 and isinstance(text[0], EnvRef) else None


def _variable_names(server: ResolvedServer) -> set[str]:
    """All that the entry could set or list."""
    texts = (server.cwd or (), server.url, *server.headers.values())
    return {*server.env, *(part.name for text in texts for part in text if isinstance(part, EnvRef))}
