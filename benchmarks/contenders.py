"""The gateways to compare, each set up in a scratch home in front of the same servers."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from installs import MCPTOON_SETTINGS, node_command, python_program
from measure import Home
from stdio_client import UPSTREAM, Connection, Json, Launch, result_of

OURS, UNCHECKED, FLOOR, DIRECT = "agentform", "unchecked", "bare relay", "direct"

_call_numbers = count()
_POLICIES: list[Json] = [
    {"match": "*/*", "limit": True},
    {"match": "*/erase_notes", "access": "deny"},
    {"match": "*/greet", "access": "ask"},
    {"match": "s0/echo", "output": "auto"},
]
_FASTMCP_PROXY = """
import json, sys
from fastmcp.server import create_proxy
create_proxy({"mcpServers": json.loads(sys.argv[1])}).run()
"""


@dataclass(frozen=True)
class Contender:
    name: str
    launch: Launch
    echo: Callable[[Json], Json]
    """The parameters of a `tools/call` that reaches the first server's `echo` with these arguments."""

    def make_calls(self, connection: Connection, calls: int, in_flight: int) -> None:
        """No two calls are equal, so that no cache can answer one and no loop breaker stops one."""
        awaited: dict[int, str] = {}
        for step in range(calls + in_flight):
            if step >= in_flight:
                reply = connection.next_reply()
                if not self._echoes(result_of(reply), awaited.pop(reply["id"])):
                    sys.exit(f"{self.name} did not echo: {reply}")
            if step < calls:
                text = f"hello {next(_call_numbers)}."
                awaited[connection.send("tools/call", self.echo({"text": text}))] = text

    def _echoes(self, result: Json, text: str) -> bool:
        """A peer may wrap the text. Ours must add nothing: a notice would mean that a guard or a breaker went off."""
        if self.name == OURS:
            return result["content"] == [{"type": "text", "text": text}]
        return any(text in block.get("text", "") for block in result["content"])


def through_gateway(tool: str, arguments: Json) -> Json:
    """The parameters of a `tools/call` that reaches a tool of the first server through our gateway."""
    return {"name": "call_tool", "arguments": {"name": f"s0__{tool}", "arguments": arguments}}


def agentform(home: Home, servers: int) -> Contender:
    return agentform_for(home, _servers(servers))


def unchecked(home: Home) -> Contender:
    """Ours without the policies, guards and breakers that the peers lack too."""
    return replace(agentform_for(home, _servers(1), checks=False), name=UNCHECKED)


def agentform_for(home: Home, servers: Json, *, checks: bool = True) -> Contender:
    """Started by the very entry that `apply` writes."""
    manifest: Json = {"version": 1, "name": "bench", "agents": ["cursor"], "gateway": {}, "servers": servers}
    if checks:
        manifest |= {"policies": _POLICIES, "guards": {}, "breakers": {}}
    home.write("agentform.yaml", json.dumps(manifest))
    home.run("apply", "--yes")
    entry = json.loads((home.path / ".cursor/mcp.json").read_bytes())["mcpServers"]["agentform"]
    launch = _launch(home, [entry["command"], *entry.get("args", ())], **entry.get("env", {}))
    return Contender(OURS, launch, lambda given: through_gateway("echo", given))


def mcptoon(home: Home, servers: int) -> Contender:
    """`serve` makes no update check. Its catalog would expire after five minutes, and so slow a late start."""
    entries = {name: {"transport": "stdio", "command": list(UPSTREAM)} for name in _servers(servers)}
    home.write("mcptoon.json", json.dumps({"servers": entries}))
    settings = {"MCPTOON_CONFIG_FILE": str(home.path / "mcptoon.json"), "MCPTOON_CACHE_TTL": "3600"}
    launch = _launch(home, [python_program("mcptoon"), "serve"], **settings, **MCPTOON_SETTINGS)
    return Contender("mcptoon", launch, lambda given: {"name": "s0_echo", "arguments": given})


def fastmcp(home: Home, servers: int) -> Contender:
    settings = {
        "FASTMCP_CHECK_FOR_UPDATES": "off",
        "FASTMCP_TELEMETRY_MODE": "off",
        "FASTMCP_SHOW_SERVER_BANNER": "false",
    }
    command = [python_program("python"), "-c", _FASTMCP_PROXY, json.dumps(_servers(servers))]
    name = "echo" if servers == 1 else "s0_echo"
    return Contender("FastMCP", _launch(home, command, **settings), lambda given: {"name": name, "arguments": given})


def mcporter(home: Home, servers: int) -> Contender:
    """It serves only keep-alive servers, through a daemon that counts as part of it. Each start has a new daemon."""
    entries = {name: {**entry, "lifecycle": "keep-alive"} for name, entry in _servers(servers).items()}
    home.write("mcporter.json", json.dumps({"mcpServers": entries, "imports": []}))
    command = [*node_command("mcporter"), "--config", str(home.path / "mcporter.json"), "serve", "--stdio"]
    return Contender("mcporter", _launch(home, command), lambda given: {"name": "s0__echo", "arguments": given})


def bare_relay(home: Home) -> Contender:
    command = [sys.executable, str(Path(__file__).with_name("relay.py")), *UPSTREAM]
    return Contender(FLOOR, _launch(home, command), lambda given: {"name": "echo", "arguments": given})


def direct(home: Home) -> Contender:
    """No gateway: the most that the client and the server can do."""
    return Contender(DIRECT, _launch(home, list(UPSTREAM)), lambda given: {"name": "echo", "arguments": given})


def _servers(number: int) -> Json:
    return {f"s{index}": {"command": UPSTREAM[0], "args": UPSTREAM[1:]} for index in range(number)}


def _launch(home: Home, command: list[str], **settings: str) -> Launch:
    return Launch(command, home.environment(**settings), home.path)
