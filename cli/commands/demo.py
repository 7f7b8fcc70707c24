"""`demo`: the real commands, run against a scratch home that is thrown away. And its server."""

import json
import re
import subprocess
import sys
from pathlib import Path

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import CHANGES_FOUND, Commands
from ..views.terminal import line, note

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
_CLAUDE = ".claude.json"
_CODEX = ".codex/config.toml"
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
    for name, text in {**_LIVED_IN, "agentform.yaml": _MANIFEST}.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(text.encode())
    _heading("A scratch home has three agents with settings of their own, and this agentform.yaml")
    for text in _MANIFEST.splitlines():
        line("    ", text)

    _heading("1. See what would change, and save that plan")
    _run(home, "plan", "--out", "demo.plan")
    _heading("2. Make exactly those edits")
    _run(home, "apply", "demo.plan", "--diff")
    _heading("3. Someone takes --read-only out of Codex's config; check notices")
    codex = home / _CODEX
    codex.write_bytes(codex.read_bytes().replace(b'["--read-only"]', b"[]"))
    _run(home, "check", expected=CHANGES_FOUND)
    _heading("4. Roll back")
    _run(home, "rollback", "--yes")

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
        raise Refusal(error("demo", f"not restored: {', '.join(changed)}", "This is a bug; please report it."))
    _heading("All three files are as they were, byte for byte. To start on your own: agentform import")


def _use_gateway(home: Path) -> None:
    from .demo_client import started

    with started(json.loads((home / _CLAUDE).read_bytes())["mcpServers"]["agentform"], home) as request:

        def call(name: str, /, **arguments: object) -> str:
            line((f"> {name} {json.dumps(arguments)}", "cyan"))
            return request("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"]

        line(("> tools/list", "cyan"))
        line(", ".join(tool["name"] for tool in request("tools/list", {})["tools"]))
        found = re.findall(r"demo__\w+", call("find_tools", query="sum of two numbers", limit=1))
        if not found:
            raise Refusal(error("demo", "the search found no tool", "This is a bug; please report it."))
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
        raise Refusal(error("demo", f"`{arguments[0]}` exited with {code}", "This is a bug; please report it."))
    if code:
        line((f"(exit code {code})", "dim"))
