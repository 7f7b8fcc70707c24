"""The entries through which an agent starts our runtime: one for the gateway, and one for each wrapped server."""

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...schema.frozen import frozen
from ...schema.manifest.model import Gateway
from ...schema.references import EnvRef, Text
from ...schema.values import KeyPath, Value, is_list, is_map, lookup
from ..servers.entries import render_entry
from ..servers.launch import CMD_SWITCHES, problems_under_cmd
from ..servers.server import PROJECT_MARK, Inexpressible, ResolvedServer, Scope
from ..spec.agent import McpAgent
from ..spec.machine import OperatingSystem
from .bundling import LAUNCHERS, POINTER_SUFFIX, PROJECT_VARIABLE

_TIMEOUT_MARGIN = 5
"""Seconds by which the agent outwaits the runtime, so that the model gets the runtime's own message."""

_OUR_LINE = (
    r"(?:cmd\n/c\n(?:call\n)?)?[^\n]*[/\\]agentform[/\\]gateways[/\\][0-9a-f]{12}[/\\]launch(?:\.cmd)?\n--agent\n.*"
    rf"|/bin/sh\n-c\nexec ~/{re.escape(LAUNCHERS)}/.*|agentform\nserve\n--launcher[=\n].*"
)

_LOCATING_STATE = ("XDG_CACHE_HOME", "XDG_STATE_HOME")
_ANY_PROXY = ("ALL_PROXY", "all_proxy")
_REACHING_THE_NETWORK = (
    *_ANY_PROXY,
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "SSL_CERT_DIR",
    "http_proxy",
    "https_proxy",
    "no_proxy",
)
_REACHING_PASSWORD_STORES = (
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "GNUPGHOME", "PASSWORD_STORE_DIR", "SSH_AUTH_SOCK"),
    *("WAYLAND_DISPLAY", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"),
)


@frozen
class Launch:
    """How the runtime is started for one manifest."""

    scope: Scope
    os: OperatingSystem
    launcher: str
    """User scope only: a project's entries hold no path of any machine."""
    manifest_file: str
    is_default_file: bool
    name: str | None = None
    """For a user's file that git tracks: what the launcher is called on every machine."""
    from_path: bool = False
    """Such an entry finds agentform on PATH, which Windows gives even to desktop apps."""

    @property
    def is_portable(self) -> bool:
        return self.scope == "project" or self.name is not None

    @property
    def is_posix_only(self) -> bool:
        """Every machine that shares the file has `sh` and `HOME`."""
        return self.name is not None and not self.from_path

    @property
    def alias(self) -> str | None:
        """The file under `launchers/`: a script, or for `serve --launcher` the path of the bundle."""
        return self.name and self.name + POINTER_SUFFIX * self.from_path


def is_runtime_entry(agent: McpAgent, entry: Value) -> bool:
    """Whether agentform wrote it for a user's manifest, on whatever machine. Nobody writes one by hand."""
    parts = [lookup(entry, (key,)) for key in (agent.mcp.dialect.command, agent.mcp.dialect.args or "")]
    words = [word for part in parts for word in (part if is_list(part) else [part]) if isinstance(word, str)]
    return re.fullmatch(_OUR_LINE, "\n".join(words), re.DOTALL) is not None


def with_earlier_names(
    agent: McpAgent, fields: Mapping[KeyPath, Value], actual: Value, env: Mapping[str, str] | None
) -> Mapping[KeyPath, Value]:
    """Entries of 0.1.0 do not pass ALL_PROXY on. Where that is not set, this is no reason to rewrite one.

    What git tracks must not depend on the machine: a project's entry has no `env`, and a user's gains the names
    along with its portable command.
    """
    if (forwarding := agent.mcp.dialect.forwarding) is None:
        return fields
    command = (agent.mcp.dialect.command,)
    if env is not None and (any(map(env.get, _ANY_PROXY)) or fields.get(command) != lookup(actual, command)):
        return fields
    wanted, names = fields.get(key := (forwarding.env,)), lookup(actual, key)
    if is_list(wanted) and is_list(names) and _reaches_the_network(wanted):
        earlier = [name for name in wanted if name in names or name not in _ANY_PROXY]
        return {**fields, key: earlier} if earlier == names else fields
    return fields


def without_later_names(value: Value) -> Value:
    """An entry or a field as 0.1.0 would have written it, which is what its saved plans digested."""
    if is_map(value):
        return {key: without_later_names(item) for key, item in value.items()}
    if is_list(value) and _reaches_the_network(value):
        return [name for name in value if name not in _ANY_PROXY]
    return value


def _reaches_the_network(names: Sequence[Value]) -> bool:
    return all(name in names for name in _REACHING_THE_NETWORK)


def wrap_entry(agent: McpAgent, launch: Launch, server: ResolvedServer) -> dict[KeyPath, Value] | None:
    return _entry(agent, launch, server.name, [server], wrapped=server)


def gateway_entry(
    agent: McpAgent, launch: Launch, gateway: Gateway, servers: Sequence[ResolvedServer]
) -> dict[KeyPath, Value] | None:
    if gateway.url is None:
        return _entry(agent, launch, gateway.name, servers, wrapped=None)
    # The shared gateway has the servers' variables in its own environment, so the agent forwards none.
    timeouts = [ResolvedServer(each.name, "http", timeout=each.timeout) for each in servers]
    if gateway.token is None:
        return _entry(agent, launch, gateway.name, timeouts, wrapped=None)
    headers = {"Authorization": ("Bearer ", EnvRef(gateway.token[2:-1]))}
    entry = ResolvedServer(gateway.name, "http", url=(gateway.url,), headers=headers, timeout=_timeout(agent, timeouts))
    try:
        return render_entry(agent, entry, launch.scope, launch.os)
    except Inexpressible as refusal:
        remedy = "Remove `gateway.token`: every agent can use the local relay."
        raise Inexpressible([replace(problem, remedy=remedy) for problem in refusal.problems]) from None


def _entry(
    agent: McpAgent, launch: Launch, name: str, servers: Sequence[ResolvedServer], wrapped: ResolvedServer | None
) -> dict[KeyPath, Value] | None:
    selection = ["--agent", agent.id]
    if wrapped is not None:
        selection += [f"--server={name}"] if name.startswith("-") else ["--server", name]
    command, args = _command_line(agent, launch, selection)
    default = "" if (references := agent.mcp.dialect.references) and references.fails_if_unset else None
    env: dict[str, Text] = {name: (EnvRef(name, default),) for name in _forwarded(agent, launch, servers)}
    if launch.scope == "user" and agent.mcp.dialect.project_root and any(server.names_project for server in servers):
        env[PROJECT_VARIABLE] = (PROJECT_MARK,)
    entry = ResolvedServer(
        name=name,
        transport="stdio",
        command=(command,),
        args=tuple((argument,) for argument in args),
        env=env,
        timeout=_timeout(agent, servers),
        extra=wrapped.extra if wrapped else {},
    )
    fields = render_entry(agent, entry, launch.scope, launch.os)
    if fields is not None and launch.scope == "project" and (root := agent.mcp.dialect.project_root) is not None:
        # These agents may start a server anywhere. The variable is theirs to expand, so it is added after rendering.
        fields[agent.mcp.dialect.args or agent.mcp.dialect.command,] += ["-f", f"{root}/{launch.manifest_file}"]
    return fields


def _command_line(agent: McpAgent, launch: Launch, selection: list[str]) -> tuple[str, list[str]]:
    if launch.scope == "project":
        is_found = launch.is_default_file or agent.mcp.dialect.project_root is not None
        return "agentform", ["serve", *selection, *(() if is_found else ("-f", f"./{launch.manifest_file}"))]
    if launch.name is not None and launch.from_path:
        return "agentform", ["serve", "--launcher", launch.name, *selection]
    if launch.name is not None:
        # No `$`, which some agents would expand themselves; and nothing that needs PATH.
        return "/bin/sh", ["-c", f"exec ~/{LAUNCHERS}/{launch.name} {shlex.join(selection)}"]
    if launch.os != "windows":
        return launch.launcher, selection
    # cmd may strip the quotes from a line that opens with one, as it would in a home like `C:\Users\Ada L`.
    words = [*(["call"] if " " in launch.launcher else []), launch.launcher, *selection]
    texts: tuple[Text, ...] = tuple((word,) for word in words[1:])
    if problems := problems_under_cmd((words[0],), texts):
        remedy = "Keep those characters out of the server's name and the state's path, which XDG_STATE_HOME moves."
        raise Inexpressible([replace(problem, remedy=remedy) for problem in problems])
    return "cmd", [*CMD_SWITCHES, *words]


def _forwarded(agent: McpAgent, launch: Launch, servers: Sequence[ResolvedServer]) -> list[str]:
    """The variables that the entry must name for the runtime to see them."""
    dialect = agent.mcp.dialect
    if dialect.references is None and dialect.forwarding is None:
        return []
    names = {name for server in servers for name in server.variables}
    commands = [line for server in servers for line in server.runtime.get("env_from", {}).values()]
    names.update(
        name for line in commands if isinstance(line, str) for name in re.findall(r"\$\{?([A-Z_][A-Z0-9_]*)", line)
    )
    if dialect.inherits_all:
        # Naming these gets the entry refused, which is better than a server that starts without its secret.
        return sorted(name for name in names if name.upper() in dialect.never_inherited)
    if dialect.references is None:  # A list of names, in which one that is unset does no harm.
        names.update(_LOCATING_STATE if launch.scope == "project" else ())
        names.update(_REACHING_PASSWORD_STORES if commands else ())
        names.update(_REACHING_THE_NETWORK if any(server.url for server in servers) else ())
    return sorted(name for name in names if name.upper() not in dialect.discarded_env)


def _timeout(agent: McpAgent, servers: Sequence[ResolvedServer]) -> float | None:
    """The runtime enforces each server's timeout; the agent's own must only not come first."""
    longest = max((server.timeout or 0 for server in servers), default=0)
    if (own := agent.mcp.dialect.timeout) is None or longest <= own.default:
        return None
    return max(min(math.ceil(longest) + _TIMEOUT_MARGIN, own.maximum), longest)
