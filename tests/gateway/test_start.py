"""How `serve` and `wrap` start, what they can read from, and how they end."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from agentform.compiler.workspace.host import gateway_folder, this_machine
from agentform.gateway.bundle import BUNDLE_FILE, Bundle, ServerSpec
from support import AGENTFORM, FIXTURES, posix_only
from support.mcp_client import McpClient, start_runtime, text_of

SERVER = [sys.executable, str(FIXTURES / "servers" / "scripted.py")]
WRAP = [AGENTFORM, "wrap", "--", *SERVER]


def conversation(*calls):
    hello = {"id": 0, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}}}
    requests = [
        {"id": number, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(calls, 1)
    ]
    messages = [hello, {"method": "notifications/initialized"}, *requests]
    return "\n".join(json.dumps({"jsonrpc": "2.0", **each}) for each in messages).encode()


def texts(output):
    return [text_of(json.loads(line)["result"]) for line in output.splitlines()[1:]]


@pytest.mark.parametrize(
    "words", [["serve"], ["wrap", "--timeout=5", "--debug", "--protocol", "legacy", "--", *SERVER]]
)
def test_a_start_imports_nothing_heavy(words):
    with McpClient([AGENTFORM, *words], env={"PYTHONPROFILEIMPORTTIME": "1"}) as client:
        assert client.tools()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in client.stderr.splitlines()}
    assert "asyncio" in imported and not imported & {"typer", "click", "rich", "pydantic", "mcp", "git", "ruamel"}


def test_the_first_list_waits_for_nothing_that_only_a_call_needs(box):
    bundle = Bundle(servers=[ServerSpec(name="notes", command=SERVER[0], args=SERVER[1:])])
    with start_runtime(box, bundle, env={"PYTHONPROFILEIMPORTTIME": "1"}) as client:
        assert client.tools()
    imported = {
        line.rpartition("|")[2].strip().removeprefix("agentform.gateway.") for line in client.stderr.splitlines()
    }
    assert "hub.hub" in imported and not imported & {"_ssl", "upstream.server", "chain.calls", "hub.own_tools"}


def test_serve_finds_the_applied_bundle_without_reading_the_manifest(box):
    manifest = box.manifest("{not yaml")
    spec = ServerSpec(name="notes", command=SERVER[0], args=SERVER[1:], routes={"codex": "wrap"})
    box.write(gateway_folder(this_machine(box.home), manifest) / BUNDLE_FILE, Bundle(servers=[spec]).dump())
    options = ["-f", manifest, "--home", box.home, "--agent", "codex", "--server=notes"]
    with McpClient([AGENTFORM, "serve", *options], cwd=box.home) as client:
        assert text_of(client.call("echo", {"text": "hi"})) == "hi"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("serve --profile work", "apply --profile"),
        ("serve --home absent", "not a folder"),
        ("serve --agent", "--agent"),
        ("wrap --", "Missing"),
        ("wrap --protocol new -- x", "`legacy` or `modern`"),
        ("wrap --timeout nan -- x", "above zero"),
    ],
)
def test_a_wrong_command_line_is_explained(box, words, said):
    result = box.run(*words.split(), code=1)
    assert said in result.err and not result.out


def test_wrap_takes_arguments_as_plain_text():
    words = ["${UNSET}", "$${x}", "--debug", "--"]
    with McpClient([*WRAP, *words]) as client:
        assert json.loads(text_of(client.call("env")))["argv"] == words


def test_files_serve_as_both_streams_and_requests_outlast_the_input(box):
    source = box.write("in", conversation(("big", {"bytes": 300_000}), ("sleep", {"seconds": 0.2})))
    with source.open("rb") as stdin, (box.home / "out").open("wb") as stdout:
        subprocess.run(WRAP, stdin=stdin, stdout=stdout, check=True, timeout=60)
    assert texts(box.read("out")) == ["x" * 300_000, "slept"]


@posix_only
def test_one_socket_serves_as_both_streams():
    ours, theirs = socket.socketpair()
    with ours, subprocess.Popen(WRAP, stdin=theirs, stdout=theirs), ours.makefile("rb") as replies:
        theirs.close()
        ours.sendall(conversation(("big", {"bytes": 3_000_000})))
        ours.shutdown(socket.SHUT_WR)
        assert texts(replies.read()) == ["x" * 3_000_000]


@posix_only
def test_a_terminal_serves_as_input():
    controller, terminal = os.openpty()
    os.write(controller, conversation(("echo", {"text": "typed"})) + b"\n\x04")
    done = subprocess.run(WRAP, stdin=terminal, capture_output=True, check=True, timeout=60)
    os.close(controller)
    os.close(terminal)
    assert texts(done.stdout) == ["typed"]


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_a_signal_stops_the_server_too(name):
    with McpClient(WRAP) as client:
        client.start_call("sleep", {"seconds": 600})
        server = json.loads(text_of(client.call("env")))["pid"]
        client.process.send_signal(getattr(signal, name))
        assert client.process.wait(60) == 0
        with pytest.raises(ProcessLookupError):
            os.kill(server, 0)


def test_a_client_that_is_behind_loses_log_messages_but_no_reply():
    flood = """
from agentform.gateway.main import serve
class Flood:
    async def open(self, client): return {}
    async def request(self, method, params, call):
        print("stray")
        for _ in range(100):
            call.notify("notifications/message", {"level": "info", "data": "x" * 2**20})
        return {"content": []}
    def leave(self, client): pass
    async def close(self): pass
serve(Flood)
"""
    with McpClient([sys.executable, "-c", flood]) as client:
        client.call("flood")
        assert 30 < len(client.notifications) < 100
        assert client.request("ping") == {}
    assert "stray" in client.stderr


@posix_only
def test_a_server_that_never_answers_blocks_neither_ping_nor_the_end():
    with McpClient([*WRAP, "--hang"], connect=False) as client:
        client.send("initialize")
        assert client.request("ping") == {}
        client.process.terminate()
        assert client.process.wait(60) == 0


def test_a_server_that_cannot_start_fails_the_handshake_with_its_reason():
    with McpClient([*WRAP, "--fail", "no licence"], connect=False) as client:
        assert "no licence" in client.reply(client.send("initialize"))["error"]["message"]
