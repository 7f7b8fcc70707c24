import json
import re

import pytest

from agentform.gateway.bundle import Bundle, qualified
from agentform.gateway.core.tools import is_destructive, whole_sentences
from support.hubs import call, find, listed, server, starts, write_tools
from support.mcp_client import ERAS, start_runtime, text_of

THREE = ["find_tools", "call_tool", "call_destructive_tool"]


def test_the_search_surface_is_small_and_never_changes(box):
    with start_runtime(box, Bundle()) as client:
        surface = client.tools()
        assert "agentform.yaml" in client.hello["instructions"]
        assert "agentform.yaml" in find(client, "anything")["note"]
    assert [tool["name"] for tool in surface] == THREE
    assert len(json.dumps({"tools": surface})) <= 1200
    bundle = Bundle(servers=[server(box, f"s{n}", description="Does things. " * 40) for n in range(100)])
    with start_runtime(box, bundle) as client:
        assert client.tools() == surface
        assert len(client.hello["instructions"]) <= 2000
        assert "\n- s99" in client.hello["instructions"]
    assert list(box.home.glob("*.log")) == []


def test_full_names_fit_an_agents_limit_and_map_back(box):
    names = ["x" * 70 + "1", "x" * 70 + "2", "a.b", "a_b", "天气", "delete_all"]
    bundle = Bundle(name="my-gateway", surface="full", servers=[server(box, "s" * 30, tools=names)])
    with start_runtime(box, bundle) as client:
        ours = listed(client)
        assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", f"mcp__my-gateway__{name}") for name in ours)
        assert [json.loads(text_of(client.call(name)))["tool"] for name in ours[:6]] == names
        assert "servers" in text_of(client.call(ours[6]))


def test_names_that_would_read_alike_differ():
    pairs = [("a__b", "c"), ("a", "b__c"), ("a_", "b"), ("a", "_b"), ("agentform", "status")]
    assert len({qualified(*pair, 48) for pair in pairs} - {"agentform__status"}) == 5


@pytest.mark.parametrize("era", ERAS)
def test_progressive_reveals_only_where_the_protocol_allows(box, era):
    with start_runtime(box, Bundle(surface="progressive", servers=[server(box, "a")]), era=era) as client:
        find(client, "a__echo")
        assert listed(client) == THREE + ["a__echo"] * (era == "legacy")
        assert len(client.received("notifications/tools/list_changed")) == (era == "legacy")


def test_direct_tools_go_when_withdrawn(box):
    bundle = Bundle(direct_tools=["a/get_*"], servers=[server(box, "a", tools=["get_x", "other"]), server(box, "b")])
    with start_runtime(box, bundle) as client:
        assert listed(client) == [*THREE, "a__get_x"]
        write_tools(box, "a", ["other"])
        call(client, "agentform__connect", {"server": "a"})
        assert listed(client) == THREE
    assert starts(box, "b") == 0


@pytest.mark.parametrize(
    ("name", "hints", "expected"),
    [
        ("deleteFile", None, True),
        ("DROP-table", {"title": "Drop"}, True),
        ("get_and_delete", None, True),
        ("list_deleted", None, False),
        ("dropbox_upload", None, False),
        ("remove_background", {"destructiveHint": False}, False),
        ("delete_preview", {"readOnlyHint": True}, False),
        ("write", {"destructiveHint": True}, True),
    ],
)
def test_what_is_destructive(name, hints, expected):
    assert is_destructive({"name": name, "annotations": hints}) is expected


def test_cuts_at_sentences():
    assert whole_sentences("Get v1.2 now. Use e.g. this one too.", 26) == "Get v1.2 now."
    assert whole_sentences("查询天气。支持很多城市。", 8) == "查询天气。"
    assert whole_sentences("one endless run of words", 14) == "one endless…"
