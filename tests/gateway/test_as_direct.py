"""What works direct works through the runtime: catalogs, links, lifetimes, revisions and stray output."""

import asyncio
import json
import sys

import pytest

from agentform.api.serving import bundle_path
from agentform.gateway.bundle import Bundle, ServerSpec
from agentform.gateway.wrap.naming import server_name
from support.http_gateway import HttpClient, http_gateway, status
from support.hubs import call, events, found, listed, refusal, server, starts, write_tools
from support.mcp_client import McpError, start_runtime, text_of
from support.upstreams import Scripted, in_loop

SMALL = """
import json, os, sys
def send(**message): print(sys.argv[1] + json.dumps({"jsonrpc": "2.0", **message}), flush=True)
roots = []
for line in sys.stdin:
    if sys.argv[1]: print("Received: " + line, end="", flush=True)
    message = json.loads(line)
    method, number = message.get("method"), message.get("id")
    if method is None:
        roots = [root["name"] for root in message.get("result", {}).get("roots", [])]
    elif method == "notifications/initialized":
        send(id=2, method="roots/list")
    elif number is not None:
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in roots]
        results = {"initialize": {"capabilities": {"tools": {}}}, "tools/list": {"tools": tools}}
        send(id=number, result=results.get(method, {}))
"""
"""A server with a tool for each root. Given a text, it prints that before each message, and logs what it receives."""


def small(junk=""):
    return Bundle(servers=[ServerSpec(name="a", command=sys.executable, args=["-c", SMALL, junk], protocol="legacy")])


def with_root(name):
    return {"handler": lambda method, params: {"roots": [{"uri": f"file:///{name}", "name": name}]}}


def link(uri):
    return {"result": {"content": [{"type": "resource_link", "name": "it", "uri": uri}]}}


def initialized(box, version, **options):
    client = start_runtime(box, Bundle(servers=[server(box, "a")]), connect=False, **options)
    client.request("initialize", {"protocolVersion": version, "capabilities": {}})
    client.notify("notifications/initialized")
    return client


@pytest.mark.parametrize("change", ["folder", "project", "variable", "capabilities"])
def test_a_list_is_reused_only_under_the_same_circumstances(box, change):
    other = box.write("other/file", b"").parent
    bundle = Bundle(servers=[server(box, "a", tools=["first"], env={"A": "${SET:-one} ${AGENTFORM_PROJECT}"})])
    changed = {
        "folder": {"cwd": other},
        "project": {"env": {"AGENTFORM_PROJECT": str(other)}},
        "variable": {"env": {"SET": "two"}},
        "capabilities": {"capabilities": {"sampling": {}}},
    }[change]
    for options, expected in (({}, "first"), (changed, "second"), ({}, "first"), (changed, "second")):
        with start_runtime(box, bundle, **options) as client:
            assert found(client, "", server="a") == [f"a__{expected}"]
        write_tools(box, "a", ["second"])
    assert starts(box, "a") == 2


def test_a_list_that_follows_roots_is_reused_only_for_those(box):
    for root, state in (("one", "running"), ("two", "running"), ("two", "idle")):
        with start_runtime(box, small(), **with_root(root)) as client:
            assert found(client, "", server="a") == [f"a__{root}"]
            assert json.loads(text_of(call(client, "agentform__status")))["servers"]["a"]["state"] == state


def test_replies_are_found_behind_stray_text_and_echoes_are_not_taken_for_them(box):
    with start_runtime(box, small("Downloading... "), **with_root("one")) as client:
        assert found(client, "", server="a") == ["a__one"]
        assert [each["method"] for each in client.questions] == ["roots/list"]


def test_a_call_is_judged_by_the_server_as_it_is_now(box):
    def tool(name, destructive):
        return {"name": name, "inputSchema": {"required": ["old"]}, "annotations": {"destructiveHint": destructive}}

    bundle = Bundle(servers=[server(box, "a", tools=[tool("t", True)])])
    for tools, name, runs in (
        ([tool("t", True)], "a__t", False),
        ([tool("t", False)], "a__t", True),
        ([tool("t", True)], "a__t", False),
        (["new"], "new", True),
    ):
        write_tools(box, "a", tools)
        with start_runtime(box, bundle) as client:
            assert bool(call(client, name).get("isError")) != runs
            write_tools(box, "a", [*tools, "unannounced"])
            assert "unannounced" in text_of(call(client, "a__unannounced"))
            assert "no tool named" in refusal(call(client, "a__never"))


@pytest.mark.parametrize("uri", ["test://note", "test://items/7"])
@pytest.mark.parametrize("order", [("prod", "staging"), ("staging", "prod")])
def test_a_link_is_read_from_the_server_that_gave_it(box, uri, order):
    with start_runtime(box, Bundle(servers=[server(box, "prod"), server(box, "staging")])) as client:
        links = {name: call(client, f"{name}__raw", link(uri))["content"][0]["uri"] for name in order}
        client.request("resources/list")
        for name, given in links.items():
            client.request("resources/read", {"uri": given})
            messages = [each.get("message", {}) for each in events(box, name)]
            assert [each["params"]["uri"] for each in messages if each.get("method") == "resources/read"] == [uri]


def test_schemas_that_a_strict_client_rejects_are_mended(box):
    tools = [
        {"name": "empty", "inputSchema": {}, "description": None},
        {"name": "php", "inputSchema": {"type": "object", "properties": [], "required": None}},
        {"name": "bare", "inputSchema": {"properties": {"x": True}}, "annotations": {"readOnlyHint": None}},
    ]
    with start_runtime(box, Bundle(surface="full", servers=[server(box, "a", tools=tools)])) as client:
        assert client.tools()[:3] == [
            {"name": "a__empty", "inputSchema": {"type": "object"}},
            {"name": "a__php", "inputSchema": {"type": "object", "properties": {}}},
            {"name": "a__bare", "inputSchema": {"type": "object", "properties": {"x": {}}}, "annotations": {}},
        ]


def test_a_server_behind_the_gateway_learns_of_the_clients_extensions(box):
    capabilities = {"extensions": {"example.com/views": {"v": 1}}, "experimental": {"x": {}}}
    with start_runtime(box, Bundle(surface="full", servers=[server(box, "a")]), capabilities=capabilities) as client:
        assert "a__echo" in listed(client)
    opening = next(
        each["message"] for each in events(box, "a") if each.get("message", {}).get("method") == "initialize"
    )
    assert opening["params"]["capabilities"] == capabilities


@pytest.mark.parametrize(
    ("version", "types"),
    [("2024-11-05", ["text", "text"]), ("2025-03-26", ["text", "audio"]), ("2025-06-18", ["resource_link", "audio"])],
)
def test_a_client_gets_only_the_blocks_of_its_revision(box, version, types):
    given = link("test://note")
    given["result"]["content"].append({"type": "audio", "data": "", "mimeType": "audio/wav"})
    with initialized(box, version, server="a") as client:
        blocks = client.call("raw", given)["content"]
    assert [block["type"] for block in blocks] == types
    assert "test://note" in str(blocks[0])


def test_a_batch_is_answered_as_one_where_the_revision_has_them(box):
    def calling(number, name, **arguments):
        return {
            "jsonrpc": "2.0",
            "id": number,
            "method": "tools/call",
            "params": {"name": name, "arguments": arguments},
        }

    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "slow"}}
    batch = [calling("a", "echo", text="hi"), calling("slow", "sleep", seconds=60), 5, cancel]
    with initialized(box, "2025-03-26", server="a") as client:
        client.write(batch)
        [replies] = client.wait_until(lambda: client.batches)
    assert [(each["id"], "result" in each) for each in replies] == [(None, False), ("a", True)]
    with initialized(box, "2025-06-18", server="a") as client:
        client.write(batch)
        with pytest.raises(McpError, match="Only protocol 2025-03-26 has batches"):
            client.result(None)


@pytest.mark.parametrize("flags", [(), ("--no-sessions",)])
def test_a_batch_is_answered_over_http(box, flags):
    batch = [
        {"jsonrpc": "2.0", "id": 8, "method": "tools/call", "params": {"name": "echo", "arguments": {"text": "hi"}}},
        {"jsonrpc": "2.0", "id": 9, "method": "ping"},
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
    ]
    bundle = Bundle(servers=[server(box, "a")])
    with http_gateway(box, bundle, "--no-auth", *flags) as gateway, HttpClient(gateway.url, era="legacy") as client:
        replies = {each["id"]: each["result"] for each in json.load(client.initialize().http("POST", body=batch))}
        assert (text_of(replies.pop(8)), replies) == ("hi", {9: {}})
        assert status(client.http("POST", body=batch[2:])) == 202
        assert status(client.http("POST", body=batch, headers={"mcp-protocol-version": "2025-06-18"})) == 400


@pytest.mark.parametrize(
    ("setting", "stops"),
    [("debug: true", False), ("lifecycle: lazy", True), ("idle_timeout: 10m", True), ("idle_timeout: 1m", True)],
)
def test_the_manifest_says_whether_a_wrapped_server_stops(box, setting, stops):
    text = f"version: 1\nagents: [codex]\nservers:\n  a: {{command: notes, {setting}}}\n"
    manifest = box.write("dotfiles/agentform.yaml", text.encode())
    assert box.run("apply", "-y", "-f", str(manifest)).code == 0
    [spec] = Bundle.parse(bundle_path(manifest, box.home).read_bytes()).servers
    assert (spec.routes, spec.asks_for_idle_stop) == ({"codex": "wrap"}, stops)


@pytest.mark.parametrize("asked", [False, True])
@in_loop
async def test_a_wrapped_server_stops_when_idle_only_if_the_manifest_asks(box, monkeypatch, asked):
    monkeypatch.setattr(ServerSpec, "idle_timeout", 0.01)
    async with Scripted(box, transparent=True, idle_timeout=0.01, stops_when_idle=asked) as wrapped:
        await wrapped.text("echo", text="hi")
        await asyncio.sleep(0.1)
        assert wrapped.status()["state"] == ("idle" if asked else "running")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /tmp", "server-filesystem"),
        ("/usr/bin/uvx --python 3.12 mcp-server-git==1.0 --repository .", "mcp-server-git"),
        ("uvx --from git+https://example.com/a/b notes-mcp", "notes-mcp"),
        ("docker run -i --rm -e TOKEN example.com/team/notes:2", "notes"),
        ("python3.12 -m notes_mcp", "notes_mcp"),
        ("uv run --with mcp tools/notes.py", "notes"),
        ("notes-mcp --token secret", "notes-mcp"),
        ("npx", "npx"),
    ],
)
def test_a_wrapped_command_is_named_for_what_it_runs(line, name):
    assert server_name(line.split()) == name
