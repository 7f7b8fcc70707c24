"""One server as the fields of one agent's entry. What the agent cannot honour is refused, never dropped."""

import re
from collections.abc import Collection, Iterator
from typing import cast

from ...schema.references import EnvRef, Text, literal
from ...schema.values import KeyPath, Value, dotted, flatten, is_list, is_map
from ..spec.agent import McpAgent
from ..spec.dialect import Dialect
from ..spec.machine import OperatingSystem
from . import launch
from .reading.text import AgentOnly, native_parts
from .server import LEAVE_OUT, PROJECT_MARK, Field, Inexpressible, Problem, ResolvedServer, Scope


class Speller:
    """Spells the strings of one entry, and gathers their problems and the variables that the entry must list."""

    def __init__(
        self,
        dialect: Dialect,
        os: OperatingSystem,
        problems: list[Problem],
        known_names: Collection[str],
        scope: Scope = "user",
    ) -> None:
        self._dialect = dialect
        self._os = os
        self._scope = scope
        self._problems = problems
        self._known_names = known_names
        self.listed: list[str] = []

    def expands_in(self, field: Field) -> bool:
        references = self._dialect.references
        return references is not None and field[0] in references.places

    def spell(self, text: Text, field: Field) -> str:
        spelled = ""
        reference_spans: set[tuple[int, int]] = set()
        for part in text:
            start = len(spelled)
            spelled += part if isinstance(part, str) else self._reference(part, field)
            if isinstance(part, EnvRef):
                reference_spans.add((start, len(spelled)))
        # Native keys may use the agent's own syntax on purpose.
        if field[0] != "extra" and (
            self._would_expand_literal(spelled, reference_spans, field) or self._second_pass_alters(text, field)
        ):
            self._refuse(
                field,
                "it would replace part of the literal text as if it were a variable, and has no way to escape that",
                f"If a variable is meant, write ${{NAME}}. Otherwise move the text into a script, or {LEAVE_OUT}.",
            )
        return spelled

    def forward(self, reference: EnvRef, field: Field) -> None:
        """List a variable in the entry, for the agent to look up."""
        forwarding = self._dialect.forwarding
        if reference.default is not None:
            self.refuse_default(reference, field)
        elif forwarding is not None and forwarding.upper_case_only and reference.name != reference.name.upper():
            self._refuse(field, "it looks variables up in upper case only", f"Use {reference.name.upper()}.")
        elif reference.name.upper() in self._dialect.discarded_env:
            self._refuse(field, f"it discards the variable {reference.name}", f"Use another variable, or {LEAVE_OUT}.")
        elif reference.name not in self.listed:
            self.listed.append(reference.name)

    def refuse_default(self, reference: EnvRef, field: Field) -> None:
        self._refuse(
            field,
            "its references cannot have a default",
            f"Write ${{{reference.name}}} and set the variable, use `vars` for a fixed value, or {LEAVE_OUT}.",
        )

    def _reference(self, reference: EnvRef, field: Field) -> str:
        references = self._dialect.references
        if references is None or not self.expands_in(field) or field[0] in references.unreliable:
            self._refuse_reference(field)
            return ""
        if references.user_scope_only and self._scope == "project":
            reason = "it drops every server of a project's file that refers to a variable"
            self._refuse(field, reason, f"Declare the server in user scope, or {LEAVE_OUT}.")
        elif references.listed_only:
            self.forward(reference, field)
        elif reference.default is not None and references.form_with_default is None:
            self.refuse_default(reference, field)
        withheld = references.withheld + (references.withheld_from_remote if field[0] in ("url", "headers") else ())
        if reference.name.upper() in withheld:
            self._refuse(
                field,
                f"it keeps the value of {reference.name} from this kind of server",
                f"Give the server a credential of its own, in another variable, or {LEAVE_OUT}.",
            )
        if reference.default is None or references.form_with_default is None:
            return references.form.replace("NAME", reference.name)
        before, after = references.form_with_default.split("DEFAULT")
        return before.replace("NAME", reference.name) + reference.default + after

    def _would_expand_literal(self, spelled: str, reference_spans: set[tuple[int, int]], field: Field) -> bool:
        references = self._dialect.references
        if references is None or not self.expands_in(field):
            return False
        # The whole string is searched, since literal text and a reference can together form something else.
        return any(
            match.span() not in reference_spans
            and (not references.listed_only or match[match.lastindex or 0] in self._known_names)
            for match in re.finditer(references.expanded, spelled)
        )

    def _second_pass_alters(self, text: Text, field: Field) -> bool:
        references = self._dialect.references
        if references is None or (again := references.second_pass) is None or field[0] not in again.places:
            return False
        pattern = f"{again.changes}|{again.on_windows}" if self._os == "windows" else again.changes
        return any(re.search(pattern, part if isinstance(part, str) else part.default or "") for part in text)

    def _refuse_reference(self, field: Field) -> None:
        if self._dialect.forwarding is None and self._dialect.references is None:
            reason = "it has no way to refer to an environment variable"
            way = "" if field[0] in ("url", "headers") else "start the server from a script that reads it, or "
        else:
            reason, way = "it does not read environment variables there", "pass it through `env` or `headers`, or "
        self._refuse(field, reason, f"Use `vars` if the value is no secret; otherwise {way}{LEAVE_OUT}.")

    def _refuse(self, field: Field, reason: str, remedy: str) -> None:
        if (problem := Problem(field, reason, remedy)) not in self._problems:
            self._problems.append(problem)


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
            self.fields[self.dialect.type_key,] = kind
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
            command, args = "cmd", [*launch.CMD_SWITCHES, command, *args]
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
        if value is None and self.agent.mcp.format.startswith("toml"):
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


def give_way_to_extra(
    agent: McpAgent, server: ResolvedServer, fields: dict[KeyPath, Value], problems: list[Problem]
) -> None:
    """A command or URL that `extra` repeats is written from there, as it stands; so are `args` that only it gives."""
    dialect, extra = agent.mcp.dialect, server.extra.get(agent.id, {})
    given = extra.get(dialect.command)
    line: list[Value] = given if is_list(given) and not server.args else [given]
    if server.transport != "stdio":
        for path in [path for path in fields if len(path) == 1 and extra.get(path[0]) == server.url]:
            del fields[path]
            _forget(problems, ("url",))
        return
    is_repeated = line[:1] == [server.command]
    is_under_cmd = fields.get((dialect.args or "",), [])[:1] in (["/c"], ["/d"])
    if is_repeated and (not is_under_cmd or dialect.args in extra):
        fields.pop((dialect.command,), None)
        _forget(problems, ("command",))
    if dialect.args is not None and dialect.args in extra and not server.args and (is_repeated or not is_under_cmd):
        fields.pop((dialect.args,), None)


def ties_to_agent(agent: McpAgent, server: ResolvedServer) -> list[Problem]:
    """Why only the agent itself can start this server. Our runtime would miss these settings, or take them as text."""
    reason = "only this agent can read it, so the server cannot run behind agentform"
    remedy = "Say the same in the server's own settings, or take away what makes agentform start it."
    return [Problem(("extra", agent.id, *path), reason, remedy) for path in _tied_paths(agent, server)]


def _tied_paths(agent: McpAgent, server: ResolvedServer) -> Iterator[KeyPath]:
    dialect = agent.mcp.dialect
    for path, value in flatten(server.extra.get(agent.id, {})).items():
        is_native = isinstance(value, tuple) and _is_native(agent, cast(Text, value))
        if path[0] in (dialect.command, dialect.args, dialect.cwd) or (path[0] == dialect.env and is_native):
            yield path


def _is_native(agent: McpAgent, text: Text) -> bool:
    runs = (run for run in text if isinstance(run, str))
    return any(isinstance(part, AgentOnly) for run in runs for part in native_parts(agent.mcp.dialect, run, "env"))


def _forget(problems: list[Problem], field: Field) -> None:
    problems[:] = [problem for problem in problems if problem.field != field]
