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
        assert "echo breaker" in refusal(client.call(prefix + "echo", arguments))

        failure = {"error": {"code": -32000, "message": f"bad token {TOKEN}"}}
        for _ in range(2):
            with pytest.raises(McpError, match="bad token") as raised:
                client.call(prefix + "raw", failure)
            assert TOKEN not in str(raised.value)
        assert "echo breaker" in refusal(client.call(prefix + "raw", failure))

        prompt = client.request("prompts/get", {"name": prefix + "greet", "arguments": {"name": TOKEN}})
        assert TOKEN not in json.dumps(prompt)


@pytest.mark.parametrize(
    ("flags", "texts", "expected"),
    [
        ("", "aaaaa", "..EEE"),
        ("--echo-repeats 4 --no-stagnation", "aaaaa", "...EE"),
        ("--no-echo --stagnation-repeats 4 --stagnation-similarity 0.5 --stagnation-detector text", "aaaaa", "...SS"),
        ("--no-echo --stagnation-reset-after 86400", "aaa", "..S"),
        ("--cycle-action=pause --cycle-reset-after 600 --no-stagnation", "ababac", "....CC"),
    ],
)
@pytest.mark.parametrize("divider", [["--"], []], ids=["quick start", "full command line"])
def test_wrapping_a_command_has_the_breakers_on(box, flags, texts, expected, divider):
    spec = server(box, "notes")
    with McpClient([*COMMAND_LINE, "wrap", *flags.split(), *divider, spec.command, *spec.args]) as client:
        heard = [re.search(r"agentform (\w+) breaker", text_of(client.call("echo", {"text": text}))) for text in texts]
    assert "".join(each[1][0].upper() if each else "." for each in heard) == expected


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--cycle-window 1", "out of range"),
        ("--stagnation-similarity nan", "out of range"),
        ("--cycle-action halt", "`block` or `pause`"),
        ("--stagnation-detector embedding", "needs the embedding model"),
    ],
)
def test_a_bad_breaker_setting_is_refused(box, flags, said):
    assert said in box.run("wrap", *flags.split(), "--", "server", code=1).err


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
