"""The links of the call chain together, on each route and from the shell."""

import json
import re
from pathlib import Path

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, Bundle
from support.hubs import calls, refusal, server
from support.mcp_client import COMMAND_LINE, McpClient, McpError, start_runtime, text_of

TOKEN = "ghp_" + "aB3dE6gH9" * 4


@pytest.mark.parametrize(("wrapped", "prefix"), [(None, "notes__"), ("notes", "")])
def test_guards_come_before_the_cut_and_notices_after_it(box, wrapped, prefix):
    bundle = Bundle(
        servers=[server(box, "notes")],
        policies=[{"match": "*", "limit": {"bytes": 100, "lines": 10}}],
        guards={"credentials": "redact"},
        breakers=DEFAULT_BREAKERS,
    )
    with start_runtime(box, bundle, server=wrapped) as client:
        arguments = {"text": "word " * 40 + TOKEN}
        text = text_of(client.call(prefix + "echo", arguments))
        kept = Path(re.search(r"hours in (.+)", text)[1]).read_text()
        assert kept.startswith("word " * 40) and TOKEN not in kept
        if wrapped:
            assert "agentform__page" not in text and "with a file tool" in text
        else:
            page = json.loads(re.search(r"agentform__page with (.+)\.", text)[1])
            assert "Bytes 100 to" in text_of(client.call("agentform__page", page))
            client.call(prefix + "echo", arguments)
        client.call(prefix + "echo", arguments)
        reached = len(calls(box, "notes"))
        assert "echo breaker" in refusal(client.call(prefix + "echo", arguments))
        assert len(calls(box, "notes")) == reached

        failure = {"error": {"code": -32000, "message": f"bad token {TOKEN}"}}
        for _ in range(2):
            with pytest.raises(McpError, match="bad token") as raised:
                client.call(prefix + "raw", failure)
            assert TOKEN not in str(raised.value)
        assert "echo breaker" in refusal(client.call(prefix + "raw", failure))

        prompt = client.request("prompts/get", {"name": prefix + "greet", "arguments": {"name": TOKEN}})
        assert TOKEN not in json.dumps(prompt)


@pytest.mark.parametrize(("flags", "reached"), [([], 2), (["--echo-repeats", "4"], 3), (["--no-echo"], 5)])
def test_wrapping_a_command_has_the_breakers_on(box, flags, reached):
    spec = server(box, "notes")
    with McpClient([*COMMAND_LINE, "wrap", *flags, "--", spec.command, *spec.args]) as client:
        for _ in range(5):
            client.call("echo", {"text": "hi"})
    assert len(calls(box, "notes")) == reached


def test_a_threshold_out_of_range_is_refused(box):
    assert "out of range" in box.run("wrap", "--cycle-window", "1", "--", "server", code=1).err


def test_the_tool_commands_follow_the_policies(box):
    spec = server(box, "notes")
    policies = [{"match": "notes/wipe", "access": "deny"}, {"match": "notes/echo", "access": "ask"}]
    servers = {"notes": {"command": spec.command, "args": spec.args}}
    box.manifest({"agents": ["claude-code"], "gateway": {}, "servers": servers, "policies": policies})
    box.apply()
    assert "notes__wipe" not in box.run("tool", "list").out
    assert "access: deny (policy 1, `notes/wipe`)" in box.run("tool", "show", "wipe").out
    assert "denies" in box.run("tool", "call", "wipe", "--destructive", "--yes", code=1).err
    echo = ("tool", "call", "echo", json.dumps({"text": '{ "a": 1 }'}))
    assert "--yes" in box.run(*echo, "--answer", "accept", code=1).err
    assert calls(box, "notes") == []
    assert box.run(*echo, "--yes", "--output", "json").out == '{"a":1}\n'
