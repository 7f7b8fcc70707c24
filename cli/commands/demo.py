"""`demo`: the real commands, run against a scratch home that is thrown away. And its server."""

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import CHANGES_FOUND, Commands
from ..views.terminal import Json, line, note

commands = Commands()

_MANIFEST = """\
version: 1
name: demo
agents: [claude-code, codex, gemini]
servers:
  notes:
    command: notes-mcp
    args: [--read-only]
    env: {NOTES_TOKEN: "${NOTES_TOKEN}"}
skills: {sources: ./skills}
commands: ./commands
instructions: ./AGENTS.md
settings: {claude-code: {model: opus}}
policies:
  - {shell: "git push --force*", access: deny}
"""
_GATEWAY_MANIFEST = """\
version: 1
name: demo
agents: [claude-code, codex, gemini]
servers:
  demo: {{command: {python}, args: [-m, agentform.gateway.demo_server]}}
gateway: {{}}
"""
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_DEADLINE_SECONDS = 60
_NEEDED_TO_START = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "LD_LIBRARY_PATH")
_CLAUDE = ".claude.json"
_CODEX = ".codex/config.toml"
_SOURCES = {
    "skills/review/SKILL.md": "---\nname: review\ndescription: Reviews a change.\n---\nRead the tests first.\n",
    "commands/ship.md": "Write release notes for $ARGUMENTS.\n",
    "AGENTS.md": "Run the tests before you say that a change works.\n",
}
_LIVED_IN = {
    _CLAUDE: '{\n  "numStartups": 41,\n  "mcpServers": {\n    "mine": {"command": "my-server"}\n  }\n}\n',
    _CODEX: '# Tuned by hand.\nmodel_reasoning_effort = "high"  # worth the wait\n',
    ".gemini/settings.json": '{\n    // Easier on the eyes.\n    "ui": {"theme": "Dracula"}\n}\n',
}


@commands.define("demo")
def demo(options: Options) -> None:
    """Take a tour in a scratch home.

    It plans, applies, drifts, checks, calls a tool through the gateway and rolls back. Your own files are not touched.
    """
    import tempfile

    with tempfile.TemporaryDirectory(prefix="agentform-demo-") as scratch:
        _tour(Path(scratch))


@commands.define("demo-server", "wrap -- agentform demo-server", name="demo-server")
def demo_server(options: Options) -> None:
    """Run a small, harmless MCP server on stdio.

    Its tools are echo, add, count (reports progress), greet (asks a question) and erase_notes (only pretends to).
    """
    if sys.stdin.isatty():
        note("Waiting for an MCP client on stdin. Ctrl-C ends it.")
    api.serving.serve_demo()


def _tour(home: Path) -> None:
    for name, text in {**_LIVED_IN, **_SOURCES, "agentform.yaml": _MANIFEST}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())
    _heading("A scratch home has three agents with settings of their own, and this agentform.yaml")
    for text in _MANIFEST.splitlines():
        line("    ", text)

    _heading("1. See what would change, and save that plan")
    _run(home, "plan", "--out", "demo.plan")
    _heading("2. Make exactly those edits, and see which agent has what")
    _run(home, "apply", "demo.plan", only="Applied")
    _run(home, "status")
    _heading("3. Someone takes --read-only out of Codex's config; check notices")
    codex = home / _CODEX
    codex.write_bytes(codex.read_bytes().replace(b'["--read-only"]', b"[]"))
    _run(home, "check", expected=CHANGES_FOUND)
    _heading("4. Roll back")
    _run(home, "rollback", "--yes", only="Rolled back")

    _heading("5. Put the demo server behind the gateway, with `gateway: {}`")
    (home / "agentform.yaml").write_bytes(
        _GATEWAY_MANIFEST.format(python=json.dumps(sys.executable, ensure_ascii=False)).encode()
    )
    _run(home, "apply", "--yes", only="Applied")
    _heading(f"6. Start the entry now in {_CLAUDE}, as the agent would, and use it")
    _use_gateway(home)
    _heading("7. Roll back again")
    _run(home, "rollback", "--yes", only="Rolled back")

    if changed := [name for name, text in _LIVED_IN.items() if (home / name).read_bytes() != text.encode()]:
        raise _bug(f"not restored: {', '.join(changed)}")
    _heading("All three files are as they were, byte for byte. To start on your own: agentform import")


def _use_gateway(home: Path) -> None:
    with _started(json.loads((home / _CLAUDE).read_bytes())["mcpServers"]["agentform"], home) as request:

        def call(name: str, /, **arguments: object) -> str:
            line((f"> {name} {json.dumps(arguments)}", "cyan"))
            return request("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"]

        line(("> tools/list", "cyan"))
        line(", ".join(tool["name"] for tool in request("tools/list", {})["tools"]))
        found = re.findall(r"demo__\w+", call("find_tools", query="sum of two numbers", limit=1))
        if not found:
            raise _bug("the search found no tool")
        line(found[0], (" (with its description and schema)", "dim"))
        line(call("call_tool", name=found[0], arguments={"a": 19, "b": 23}))


def _heading(text: str) -> None:
    line()
    line((text, "bold"))


def _run(home: Path, *arguments: str, expected: int = 0, only: str | None = None) -> None:
    """With `only`, a command that succeeds shows just the lines that start with it."""
    line((f"$ agentform {' '.join(arguments)}", "cyan"))
    sys.stdout.flush()
    command = [sys.executable, "-m", "agentform.cli", *arguments, "--home", str(home)]
    # The commands' notes are part of the story, so they join it on stdout.
    output = subprocess.PIPE if only else None
    done = subprocess.run(
        command, cwd=home, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, check=False
    )
    code = done.returncode
    if only:
        for text in _COLOUR.sub("", done.stdout.decode(errors="replace")).splitlines():
            if code != expected or text.startswith(only):
                line(text)
    if code != expected:
        raise _bug(f"`{arguments[0]}` exited with {code}")
    if code:
        line((f"(exit code {code})", "dim"))


@contextmanager
def _started(entry: Json, home: Path) -> Generator[Callable[[str, Json], Json]]:
    """Stands in for an agent, and starts its entry. Gives a function that sends a request and returns its result."""
    env = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    env |= {"HOME": str(home), "USERPROFILE": str(home), **entry.get("env", {})}
    command = [entry["command"], *entry.get("args", ())]
    with subprocess.Popen(command, cwd=home, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        ids = count(1)

        def send(**message: object) -> None:
            assert process.stdin
            process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            process.stdin.flush()

        def request(method: str, params: Json) -> Json:
            send(id=next(ids), method=method, params=params)
            replies = (message for message in map(json.loads, process.stdout or ()) if "method" not in message)
            reply: Json = next(replies, Json())
            if "result" not in reply or reply["result"].get("isError"):
                message = f"the gateway failed at {method}: {reply or 'it stopped'}"
                raise _bug(message)
            return reply["result"]

        deadline = threading.Timer(_DEADLINE_SECONDS, process.kill)
        deadline.start()
        try:
            info = {"name": "agentform-demo", "version": "1"}
            request("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info})
            send(method="notifications/initialized")
            yield request
        finally:
            process.communicate()
            deadline.cancel()


def _bug(message: str) -> Refusal:
    return Refusal(error("demo", message, "This is a bug; please report it."))
