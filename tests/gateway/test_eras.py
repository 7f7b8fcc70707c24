"""`agentform wrap`, between a client and a server of each protocol era."""

import itertools
import json
import sys

import pytest

from agentform.gateway.wire.frames import MAX_FRAME_BYTES
from support import FIXTURES
from support.mcp_client import COMMAND_LINE, ERAS, META, McpClient, McpError, text_of

ANSWERS = {
    "elicitation/create": {"action": "accept", "content": {"name": "Ada"}},
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Hello."}},
    "roots/list": {"roots": [{"uri": "file:///project"}]},
}


def wrapped(era, server_era, *options):
    server = [sys.executable, "-S", FIXTURES / "servers" / "scripted.py", "--era", server_era, *options]
    return McpClient([*COMMAND_LINE, "wrap", "--", *server], era=era, handler=lambda method, _: ANSWERS[method])


@pytest.fixture(params=itertools.product(ERAS, ERAS), ids="-to-".join)
def client(request, box):
    with wrapped(*request.param, "--log", box.home / "log", "--instructions", "Be kind.") as client:
        yield client
    assert client.process.returncode == 0
    assert client.era == "legacy" or not any("method" in each and "id" in each for each in client.messages)


def test_everything_passes_under_its_own_name(client):
    info = client.hello.get("serverInfo") or client.hello["_meta"][META + "serverInfo"]
    assert (info["name"], client.hello["instructions"]) == ("scripted", "Be kind.")
    listing = client.request("tools/list")
    assert listing["tools"][0]["name"] == "echo"
    assert [key in listing for key in ("resultType", "ttlMs", "cacheScope")] == [client.era == "modern"] * 3
    assert client.request("prompts/list")["prompts"][0]["name"] == "greet"
    assert "Hello, Ada." in str(client.request("prompts/get", {"name": "greet", "arguments": {"name": "Ada"}}))
    assert client.request("resources/list")["resources"][0]["uri"] == "test://note"
    assert client.request("resources/read", {"uri": "test://items/1"})["contents"][0]["uri"] == "test://items/1"
    wish = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "name", "value": "A"}}
    assert client.request("completion/complete", wish)["completion"]["values"] == ["Ada", "Alan"]

    odd = {"content": [{"type": "hologram", "depth": 2**70 + 1}], "isError": True, "novel": "\ud800"}
    result = client.call("raw", {"result": {**odd, "_meta": {"vendor/key": 1}}})
    assert odd.items() <= result.items() and result["_meta"]["vendor/key"] == 1
    failure = {"code": 42, "message": "No.", "data": [1], "novel": True}
    assert client.reply(client.start_call("raw", {"error": failure}))["error"] == failure
    with pytest.raises(McpError) as missing:
        client.request("resources/read", {"uri": "test://absent"})
    assert missing.value.code == {"legacy": -32002, "modern": -32602}[client.era]


def test_questions_reach_the_client(client):
    for tool, answer in zip(("elicit", "sample", "roots"), ANSWERS.values(), strict=True):
        assert json.loads(text_of(client.call(tool, {"rounds": 2}))) == answer
    assert [each["method"] for each in client.questions] == [method for method in ANSWERS for _ in range(2)]


def test_logs_and_changes_reach_the_client(client):
    client.set_log_level("warning")
    for level in ("info", "error"):
        client.call("log", {"text": level, "level": level})
    assert [each["data"] for each in client.received("notifications/message")] == ["error"]
    stream = client.listen("test://note")
    for kind in ("tools", "prompts", "resources"):
        client.call("change", {"kind": kind})
        change = client.wait_for(f"notifications/{kind}/list_changed")
        assert change.get("_meta", {}).get(META + "subscriptionId") == stream
    client.call("touch")
    assert client.wait_for("notifications/resources/updated")["uri"] == "test://note"


def test_calls_overlap_report_progress_and_can_be_cancelled(client, box):
    slow = client.start_call("sleep", {"seconds": 600}, _meta={"progressToken": "slow"})
    assert client.wait_for("notifications/progress")["progressToken"] == "slow"
    echoes = [client.start_call("echo", {"text": str(number)}) for number in range(50)]
    assert [text_of(client.result(each)) for each in echoes] == list(map(str, range(50)))
    client.cancel(slow)
    client.call("sleep", {"steps": 3}, _meta={"progressToken": 0})
    progress = client.received("notifications/progress")
    assert [each["progress"] for each in progress if each["progressToken"] == 0] == [1, 2, 3]
    heard = [json.loads(line).get("message", {}) for line in box.read("log").splitlines()]
    started = next(each["id"] for each in heard if each.get("method") == "tools/call")
    assert started in [each["params"]["requestId"] for each in heard if each.get("method") == "notifications/cancelled"]
    assert slow not in client.replies


def test_large_frames_pass_up_to_the_limit_and_never_end_the_connection():
    with wrapped("modern", "legacy") as client:
        server = json.loads(text_of(client.call("env")))["pid"]
        assert len(text_of(client.call("big", {"bytes": 20_000_000}))) == 20_000_000
        assert "64 MiB" in str(client.reply(client.start_call("big", {"bytes": MAX_FRAME_BYTES})))
        assert "64 MiB" in client.reply(client.start_call("echo", {"text": "x" * MAX_FRAME_BYTES}))["error"]["message"]
        for junk in (b"{broken\n", b"[]\n"):
            client.write(junk)
        assert json.loads(text_of(client.call("env")))["pid"] == server
        assert [each["error"]["code"] for each in client.messages if each["id"] is None] == [-32700, -32600]
