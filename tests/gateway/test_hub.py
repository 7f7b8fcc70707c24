import json

import pytest

from agentform.gateway.bundle import DEFAULT_BREAKERS, Bundle
from support.hubs import call, calls, find, found, refusal, server, starts
from support.mcp_client import ERAS, RUNTIME, McpClient, McpError, runtime_command, start_runtime, text_of


@pytest.mark.parametrize("era", ERAS)
def test_a_call_needs_only_its_own_server_and_passes_unchanged(box, era):
    odd = {"content": [{"type": "hologram", "n": 2**70 + 1}], "isError": True, "vendor": {"a": None}}
    bundle = Bundle(servers=[server(box, "a", "--era", era), server(box, "b", "--hang")])
    with start_runtime(box, bundle, era=era, handler=lambda *_: {"action": "decline"}) as client:
        assert odd.items() <= call(client, "a__raw", {"result": odd}, _meta={"traceparent": "t"}).items()
        assert calls(box, "a")[0]["_meta"]["traceparent"] == "t"
        assert "decline" in text_of(call(client, "a__elicit", {"rounds": 2}))
        assert len(client.questions) == 2
        with pytest.raises(McpError) as error:
            call(client, "a__raw", {"error": {"code": 7, "message": "no", "data": [1]}})
        assert error.value.body == {"code": 7, "message": "no", "data": [1]}
    assert (starts(box, "a"), starts(box, "b")) == (1, 0)


def test_a_destructive_tool_has_one_way_in(box):
    with start_runtime(box, Bundle(servers=[server(box, "a")])) as client:
        assert find(client, "a__wipe")["tools"][0]["destructive"] is True
        for result in (call(client, "a__wipe"), call(client, "wipe"), client.call("a__wipe")):
            assert "call_destructive_tool" in refusal(result)
        assert calls(box, "a") == []
        assert text_of(call(client, "a__wipe", way="call_destructive_tool")) == "wiped"


def test_an_agent_has_only_its_own_servers(box):
    routes = {"mine": {"codex": "gateway"}, "wrapped": {"codex": "wrap"}, "theirs": {"zed": "gateway"}}
    bundle = Bundle(servers=[server(box, name, routes=each) for name, each in routes.items()])
    with start_runtime(box, bundle, agent="codex") as client:
        assert found(client, "echo") == ["mine__echo"]
        for name in ("wrapped", "theirs"):
            assert "no server named" in refusal(call(client, f"{name}__echo"))


def test_search_pages_cuts_and_takes_a_regex(box):
    long = {
        "name": "paint",
        "title": "Paint",
        "description": "Paint a wall. " * 50 + "a" * 60 + "!",
        "inputSchema": {"type": "object", "properties": {"shade": {"enum": ["red"], "default": "red"}}},
        "outputSchema": {"type": "object"},
        "annotations": {"idempotentHint": True},
    }
    bundle = Bundle(servers=[server(box, "a", tools=[long, *(f"job_{n}" for n in range(50))])])
    with start_runtime(box, bundle) as client:
        [short] = find(client, "wall")["tools"]
        assert short == {**long, "name": "a__paint", "description": ("Paint a wall. " * 21).strip()}
        assert find(client, "a__paint")["tools"] == [{**long, "name": "a__paint"}]
        first = find(client, "job")
        assert (len(first["tools"]), first["total"], first["next_offset"]) == (12, 50, 12)
        assert found(client, "job", limit=999) + found(client, "job", offset=40) == [f"a__job_{n}" for n in range(50)]
        assert found(client, r"^job_4[89]", regex=True) == ["a__job_48", "a__job_49"]
        assert "not a valid regex" in refusal(client.call("find_tools", {"query": "(", "regex": True}))
    impatient = "from agentform.gateway.search import finding; finding.REGEX_SECONDS = 0.3; " + RUNTIME[2]
    with McpClient([*RUNTIME[:2], impatient, *runtime_command(box)[3:]]) as client:
        assert "too long" in refusal(client.call("find_tools", {"query": "(a+)+$", "regex": True}))


def test_own_functions(box):
    bundle = Bundle(servers=[server(box, "a", guide="# Mind the gap"), server(box, "b", "--instructions", "Be brief.")])
    with start_runtime(box, bundle) as client:
        assert text_of(call(client, "agentform__guide", {"server": "a"})) == "# Mind the gap"
        assert starts(box, "a") == 0
        assert text_of(call(client, "agentform__guide", {"server": "b"})) == "Be brief."
        assert "running" in text_of(call(client, "agentform__connect", {"server": "a"}))
        status = json.loads(text_of(call(client, "agentform__status")))["servers"]["a"]
        assert (status["state"], status["tools"]) == ("running", 15)
        assert found(client, "status")[0] == "agentform__status"


def test_prompts_and_resources_are_aggregated(box):
    with start_runtime(box, Bundle(servers=[server(box, "a"), server(box, "b")])) as client:
        assert client.request("prompts/list")["prompts"] == client.request("resources/list")["resources"] == []
        assert starts(box, "a") == 0
        prompt = client.request("prompts/get", {"name": "b__greet", "arguments": {"name": "Ada"}})
        assert prompt["messages"][0]["content"]["text"] == "Hello, Ada."
        assert starts(box, "a") == 0
        client.wait_for("notifications/prompts/list_changed")
        find(client, "echo")
        assert [each["name"] for each in client.request("prompts/list")["prompts"]] == ["a__greet", "b__greet"]
        uris = [each["uri"] for each in client.request("resources/list")["resources"]]
        assert uris == ["test://note", "agentform://b/test://note"]
        assert len(client.request("resources/templates/list")["resourceTemplates"]) == 2
        for uri, text in {uris[1]: "test://note of b", "test://items/3": "test://items/3 of a"}.items():
            assert client.request("resources/read", {"uri": uri})["contents"][0]["text"] == text
        with pytest.raises(McpError, match="-32002"):
            client.request("resources/read", {"uri": "other://x"})
        asked = {"ref": {"type": "ref/prompt", "name": "a__greet"}, "argument": {"name": "name", "value": "G"}}
        assert client.request("completion/complete", asked)["completion"]["values"] == ["Grace"]
        client.listen(uris[1])
        call(client, "b__touch")
        assert client.wait_for("notifications/resources/updated")["uri"] == uris[1]


def test_a_deliberate_repeat_may_stand_beside_the_arguments(box):
    bundle = Bundle(servers=[server(box, "bank", tools=["pay"])], breakers=DEFAULT_BREAKERS)
    with start_runtime(box, bundle) as client:
        for given in ({"arguments": {"amount": 5}}, {}):
            marks = [{}, {}, {}, {"agentform_repeat": 1}]
            results = [client.call("call_tool", {"name": "bank__pay", **given, **mark}) for mark in marks]
            assert [bool(each.get("isError")) for each in results] == [False, False, True, False]
    assert [each["arguments"] for each in calls(box, "bank")] == [{"amount": 5}] * 3 + [{}] * 3
