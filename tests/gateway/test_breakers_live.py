"""A looping client against real child servers, whose own logs show what reached them."""

import contextlib

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, Bundle
from support import hubs
from support.embedding_model import model_folder
from support.mcp_client import McpError, start_runtime, text_of

pytestmark = pytest.mark.parametrize("route", ["wrap", "gateway"])


@contextlib.contextmanager
def connected(box, route, **settings):
    server = hubs.server(box, "notes", routes={"codex": route})
    bundle = Bundle(servers=[server], **{"breakers": DEFAULT_BREAKERS, **settings})
    with start_runtime(box, bundle, agent="codex", server="notes" if route == "wrap" else None) as client:
        if route == "wrap":
            yield lambda tool, **arguments: client.call(tool, arguments)
        else:
            way = "call_destructive_tool" if any("destructive" in each for each in bundle.policies) else "call_tool"
            yield lambda tool, **arguments: client.call(way, {"name": f"notes__{tool}", "arguments": arguments})


def arrived(box):
    return "".join(call["arguments"].get("text", "?") for call in hubs.calls(box, "notes"))


def test_echo(box, route):
    with connected(box, route) as call:
        results = [call("echo", text="a") for _ in range(5)]
        assert [text_of(result) for result in results[:2]] == ["a", "a"]
        assert all("echo breaker] notes/echo was called, and" in hubs.refusal(result) for result in results[2:])
        assert text_of(call("echo", text="b")) == "b"
    assert arrived(box) == "aaaaab"


def test_a_write_is_refused_before_it_runs_unless_it_is_meant(box, route):
    with connected(box, route, policies=[{"match": "notes/echo", "destructive": True}]) as call:
        results = [call("echo", text="a") for _ in range(20)]
        assert all('add "agentform_repeat": 1' in hubs.refusal(result) for result in results[2:])
        assert text_of(call("echo", text="a", agentform_repeat=1)) == "a"
        assert "notes/echo was not called" in hubs.refusal(call("echo", text="a", agentform_repeat=1))
    assert [each["arguments"] for each in hubs.calls(box, "notes")] == [{"text": "a"}] * 3


def test_echo_of_a_protocol_error(box, route):
    error = {"code": -32603, "message": "Broken"}
    with connected(box, route) as call:
        for _ in range(2):
            with pytest.raises(McpError):
                call("raw", error=error)
        assert "echo breaker" in hubs.refusal(call("raw", error=error))
    assert arrived(box) == "???"


def test_cycle(box, route):
    with connected(box, route) as call:
        results = [call("echo", text=text) for text in "abababab"]
        assert all("cycle breaker" in hubs.refusal(result) for result in results[4:])
        assert text_of(call("echo", text="c")) == "c"
    assert arrived(box) == "ababababc"


def test_pause(box, route):
    with connected(box, route, breakers={"cycle": DEFAULT_BREAKERS["cycle"] | {"action": "pause"}}) as call:
        results = [call("echo", text=text) for text in "ababac"]
        assert all("agentform resume" in hubs.refusal(result) for result in results[4:])
    assert arrived(box) == "ababa"


def test_stagnation(box, route):
    with connected(box, route) as call:
        results = [call("echo", text=f"Error: no file {name}") for name in "abc"]
        assert [len(result["content"]) for result in results] == [1, 1, 2]
        assert text_of(results[2]).startswith("Error: no file c\n[agentform stagnation breaker]")
        assert text_of(call("echo", text="fine")) == "fine"
    assert len(hubs.calls(box, "notes")) == 4


def test_a_policy_turns_them_off(box, route):
    off = {"match": "notes/ec*", **dict.fromkeys(DEFAULT_BREAKERS, False)}
    with connected(box, route, policies=[off]) as call:
        assert "".join(text_of(call("echo", text=text)) for text in "aaaababab") == "aaaababab"


@pytest.mark.agents
def test_stagnation_by_the_real_model(box, route):
    breakers = {"stagnation": DEFAULT_BREAKERS["stagnation"] | {"detector": "embedding"}}
    texts = [
        "The build is still waiting for a free runner.",
        "Nothing new.",
        "The build is waiting for a free runner, as before.",
        "Bananas are rich in potassium.",
    ]
    with connected(box, route, breakers=breakers, model=str(model_folder())) as call:
        assert ["stagnation breaker" in text_of(call("echo", text=text)) for text in texts] == [0, 0, 1, 0]


@pytest.mark.parametrize("breakers", [DEFAULT_BREAKERS, {}])
def test_a_closed_schema_lists_the_way_to_repeat(box, route, breakers):
    closed = {"type": "object", "additionalProperties": False}
    tools = [{"name": "pay", "inputSchema": closed}, "open"]
    tools.append({"name": "look", "inputSchema": closed, "annotations": {"readOnlyHint": True}})
    server = hubs.server(box, "notes", "--only-tools", tools=tools, routes={"codex": route})
    bundle = Bundle(servers=[server], breakers=breakers, surface="full")
    with start_runtime(box, bundle, agent="codex", server="notes" if route == "wrap" else None) as client:
        schemas = {each["name"].removeprefix("notes__"): each["inputSchema"] for each in client.tools()}
    assert [name for name, each in schemas.items() if "agentform_repeat" in str(each)] == ["pay"] * bool(breakers)
    assert schemas["pay"]["additionalProperties"] is False


def test_a_repeat_that_is_always_filled_in_silences_nothing(box, route):
    with connected(box, route) as call:
        results = [call("echo", text="Error: nothing here", name=f"try{turn}", agentform_repeat=0) for turn in range(3)]
    assert "stagnation breaker" in str(results[2])
