import pytest

from agentform.gateway.bundle import Bundle
from agentform.gateway.chain.arguments import check
from support.hubs import call, calls, found, refusal, server
from support.mcp_client import start_runtime, text_of

REJECTION = {"code": -32602, "message": "Bad arguments"}
SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "unit": {"enum": ["C", "F"]}},
    "required": ["city"],
}


def test_each_mistake_says_how_to_mend_it(box):
    weather = server(box, "weather", tools=[{"name": "forecast", "inputSchema": SCHEMA}, "echo"])
    mistakes = [
        ("weather__forcast", {}, "Did you mean: weather__forecast"),
        ("forcast", {}, "Did you mean: weather__forecast"),
        ("wether__forecast", {}, "Did you mean: weather?"),
        ("echo", {}, "weather__echo, notes__echo"),
        ("agentform__stat", {}, "agentform__status"),
        ("forecast", "{city", "not JSON"),
        ("forecast", [1], "must be a JSON object"),
        (None, {}, "find_tools gives the names"),
    ]
    with start_runtime(box, Bundle(servers=[weather, server(box, "notes")])) as client:
        for name, arguments, said in mistakes:
            assert said in refusal(call(client, name, arguments))
        assert "inside `arguments`" in refusal(client.call("call_tool", {"name": "forecast", "city": "Oslo"}))
        assert "must be integer" in refusal(client.call("find_tools", {"query": "x", "limit": "many"}))
        assert calls(box, "weather") == []
        for name in ("forecast", "weather/forecast", "mcp__agentform__weather__forecast"):
            assert '"city": "Oslo"' in text_of(call(client, name, '{"city": "Oslo"}'))
        assert "notes" in refusal(call(client, "notes__crash"))
        assert text_of(call(client, "notes__echo", {"text": "back"})) == "back"


@pytest.mark.parametrize("failure", [{"result": {"isError": True, "content": []}}, {"error": REJECTION}])
def test_the_server_judges_arguments_and_its_refusal_gets_the_schema(box, failure):
    tools = [{"name": "forecast", "inputSchema": SCHEMA}, {"name": "raw", "inputSchema": SCHEMA, "builtin": True}]
    with start_runtime(box, Bundle(servers=[server(box, "weather", tools=tools)])) as client:
        assert not call(client, "forecast", {"city": 1, "unit": None}).get("isError")
        assert calls(box, "weather")[0]["arguments"] == {"city": 1, "unit": None}
        for arguments, said in (
            ({}, '`city` is required.\nIts input schema: {"type":"object"'),
            ({"city": 1}, "`city` must be string, not integer"),
            ({"city": "Oslo", "unit": "K"}, '`unit` must be one of ["C","F"]'),
        ):
            assert said in refusal(call(client, "raw", arguments | failure))
        assert len(found(client, "", limit="1", server=None)) == 1


@pytest.mark.parametrize(
    ("value", "schema"),
    [
        (2.0, {"type": "integer"}),
        (2, {"type": "number", "enum": [2.0]}),
        (None, {"type": ["string", "null"]}),
        (None, {"type": "string", "nullable": True}),
        (1, {"$ref": "#/$defs/n", "type": "string"}),
        (1, {"anyOf": [{"type": "string"}, {"type": "integer"}]}),
        ([1, "a"], {"prefixItems": [{"type": "integer"}], "items": {"type": "string"}}),
        ({}, {"type": {"odd": 1}, "required": True, "properties": [], "enum": "x"}),
        (1, True),
    ],
)
def test_the_check_lets_through_what_may_be_valid(value, schema):
    check("tool", {"x": value}, {"properties": {"x": schema}})
