"""Reading an agent's entry back into a manifest's server."""

import json
import random
from collections import Counter

import pytest

from agentform.compiler.engine.diff import converge, respelled
from agentform.compiler.kinds.servers.resolve import resolve
from agentform.schema.loading.loader import load_manifest
from agentform.schema.references import EnvRef
from agentform.schema.values import as_written, is_map, lookup, nest
from agentform.targets.agents import AGENTS
from agentform.targets.formats.document import Document
from agentform.targets.formats.syntax import FormatError
from agentform.targets.servers.entries import Inexpressible, render_entry
from agentform.targets.servers.reading.entry import NotPortable, read_entry
from agentform.targets.servers.server import ResolvedServer
from agentform.targets.spec.machine import Machine
from support import SHARED_DATA, needs_shared_data

SECRET = "gh" + "p_" + "a1B2c3D4" * 4
URL = "https://example.com/mcp"


def read(agent, entry, scope="user", os="linux", name="s"):
    return read_entry(AGENTS[agent], name, entry, scope, os, variable_for=lambda suggested, _: suggested)


def action(claim, entry):
    return converge(respelled(claim, entry), None, entry, lambda _: None, force=False).change.action


@pytest.fixture
def compiled(tmp_path):
    def compile_server(agent, server, scope="user", name="s", os="linux", **sections):
        settings = server.settings | ({"extra": {agent: server.extra}} if server.extra else {})
        path = tmp_path / "agentform.yaml"
        manifest = {"version": 1, "scope": scope, "agents": [agent], "servers": {name: settings}, **sections}
        path.write_text(json.dumps(manifest, ensure_ascii=False), encoding="utf-8")
        return resolve(load_manifest(path), Machine(home=tmp_path, os=os, env={}), None)

    return compile_server


def errors(desired):
    return [each.code for each in desired.diagnostics if each.severity == "error"]


def random_server(rng, agent):
    def text():
        return rng.choice([("plain",), ("a b",), ("${x",), ("é\\",), (EnvRef("V"),), ("a=", EnvRef("W", "d"))])

    transport = rng.choice(list(agent.mcp.dialect.types))
    common = {"timeout": rng.choice([None, None, 30, 1.5]), "enabled": rng.random() < 0.8}
    if transport != "stdio":
        return ResolvedServer(
            "s", transport, url=(URL,), headers={"X-A": text()} if rng.random() < 0.7 else {}, **common
        )
    return ResolvedServer(
        "s",
        transport,
        command=(rng.choice(["npx", "/bin/tool", "bin/tool"]),),
        args=tuple(text() for _ in range(rng.randrange(3))),
        env={name: text() for name in rng.sample(["V", "B"], rng.randrange(3))},
        cwd=rng.choice([None, None, ("/srv",)]),
        **common,
    )


@pytest.mark.parametrize("agent", AGENTS)
def test_what_is_rendered_reads_back(agent, compiled):
    rng, checked = random.Random(agent), 0
    for _ in range(60):
        scope = rng.choice(["user", "project"]) if AGENTS[agent].mcp.project_files else "user"
        try:
            fields = render_entry(AGENTS[agent], random_server(rng, AGENTS[agent]), scope, "linux")
        except Inexpressible:
            continue
        if fields is not None:
            entry = as_written(nest(fields))
            server = read(agent, entry, scope)
            assert not server.extra and not server.pasted and not server.left
            assert action(compiled(agent, server, scope).targets[0].claims[0], entry) == "adopt"
            checked += 1
    assert checked >= 3


@pytest.mark.parametrize(
    ("agent", "entry"),
    [
        ("gemini", {"httpUrl": URL, "timeout": 1500}),
        ("gemini", {"url": URL}),
        ("gemini", {"command": "x", "args": ["$A/b"], "env": {"K": "$K"}}),
        ("claude-code", {"type": "streamable-http", "url": URL}),
        ("cursor", {"command": "x"}),
        ("codex", {"command": "x", "env_vars": ["B", "A"]}),
        ("goose", {"type": "stdio", "enabled": True, "name": "S", "cmd": "x", "args": [], "description": "d"}),
        ("goose", {"type": "stdio", "enabled": False, "cmd": "x", "args": [], "envs": {}, "timeout": None}),
        ("cline", {"transport": {"type": "stdio", "command": "x", "args": ["a"]}, "disabled": True}),
        ("cline", {"transport": {"type": "streamableHttp", "url": URL}}),
    ],
)
def test_equal_spellings_need_no_edit(agent, entry, compiled):
    if agent not in AGENTS:
        pytest.skip("not declared")
    server = read(agent, entry)
    assert not server.extra
    assert action(compiled(agent, server).targets[0].claims[0], entry) == "adopt"


def test_another_transport_is_no_equal_spelling(compiled):
    claim = compiled("gemini", read("gemini", {"type": "sse", "url": URL})).targets[0].claims[0]
    assert action(claim, {"httpUrl": URL}) == "conflict"


@pytest.mark.parametrize("agent", ["claude-code", "cursor"])
def test_cmd_before_a_shim_is_a_spelling_on_windows(agent, compiled):
    entry, bare = {"command": "cmd.exe", "args": ["/C", "npx", "tool"]}, {"command": "npx", "args": ["tool"]}
    server = read(agent, entry, os="windows")
    assert server.settings == bare
    assert action(compiled(agent, server, os="windows").targets[0].claims[0], entry) == "adopt"
    assert action(compiled(agent, server).targets[0].claims[0], entry) == "conflict"
    assert action(compiled(agent, read(agent, bare, os="windows"), os="windows").targets[0].claims[0], bare) == "adopt"
    assert read(agent, entry, "project", "windows").settings == entry


@pytest.mark.parametrize(
    ("agent", "entry"),
    [
        ("vscode", {"command": "x", "env": {"TOKEN": "${input:token}"}}),
        ("vscode", {"command": "x", "args": ["--root", "${input:root}"]}),
        ("vscode", {"command": "${userHome}/x"}),
        ("opencode", {"type": "local", "command": ["x", "{file:~/key}"]}),
        ("gemini", {"command": "x", "cwd": "sub"}),
    ],
)
def test_what_only_the_agent_reads_keeps_the_server_direct(agent, entry, compiled):
    server = read(agent, entry)
    assert not compiled(agent, server).diagnostics
    assert action(compiled(agent, server, gateway={}).targets[0].claims[0], entry) == "adopt"
    assert "inexpressible" in errors(compiled(agent, server, guards={}))


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "x", "env": {"API_KEY": SECRET}},
        {"command": "x", "env": {"API_KEY": "${API_KEY:-" + SECRET + "}"}},
        {"command": "x", "args": ["--token", SECRET]},
        {"command": "x", "args": [f"--key={SECRET}"]},
        {"command": "x", "args": ["-e", f"API_KEY={SECRET}"]},
        {"type": "http", "url": URL, "headers": {"Authorization": f"Bearer {SECRET}"}},
        {"type": "http", "url": f"{URL}?token={SECRET}&a=b"},
        {"type": "http", "url": f"https://me:{SECRET}@example.com/"},
    ],
)
def test_pasted_secrets_become_references(entry):
    seen = []
    server = read_entry(
        AGENTS["claude-code"], "s", entry, "user", "linux", variable_for=lambda _, v: seen.append(v) or "V"
    )
    assert (seen, server.pasted) == ([SECRET], ["V"])
    assert SECRET not in repr(server) and "${V}" in repr(server.settings)


def test_placeholders_are_no_secrets():
    env = {"API_KEY": "your-api-key-here", "TOKEN": "<token>", "PASSWORD": "xxxx"}
    assert read("cursor", {"command": "x", "env": env}).settings["env"] == env


def test_secrets_that_no_reference_can_replace_stay_in_place():
    entry = {"url": URL, "oauth": {"a": 1}, "apiKey": SECRET}
    server = read("zed", entry)
    assert set(server.left) == {("oauth",), ("apiKey",)}
    assert (server.settings, server.extra, server.pasted) == ({"url": URL}, {}, [])


def test_rules_come_in_the_order_of_policies():
    tools = {"b": {"approval_mode": "prompt"}, "z": {"approval_mode": "prompt"}}
    server = read("codex", {"command": "x", "enabled_tools": ["a", "b"], "disabled_tools": ["a"], "tools": tools})
    assert server.rules == [("*", "deny"), ("a", "allow"), ("b", "allow"), ("b", "ask"), ("a", "deny")]
    assert server.extra == {"tools": {"z": tools["z"]}}


@pytest.mark.parametrize(
    ("agent", "name", "entry"),
    [
        ("goose", "s", {"type": "builtin", "enabled": True}),
        ("zed", "s", {"settings": {"token": SECRET}}),
        ("claude-code", "s", {"url": URL}),
        ("cursor", "a__b", {"command": "x"}),
        ("cursor", "s", {"command": "x", "args": SECRET}),
        ("cursor", "s", {"url": SECRET}),
        ("cursor", "s", [SECRET]),
    ],
)
def test_refusals_quote_no_value(agent, name, entry):
    with pytest.raises(NotPortable) as refusal:
        read(agent, entry, name=name)
    assert SECRET not in str(refusal.value)


@needs_shared_data
def test_real_entries_are_carried_over_or_refused(compiled):
    counts = Counter()
    for path in sorted((SHARED_DATA / "configs").glob("*/*")):
        agent = AGENTS[path.parent.name]
        try:
            servers = lookup(Document.parse(path.read_bytes(), agent.mcp.format).value, agent.mcp.key)
        except FormatError:
            counts["unparsable file"] += 1
            continue
        for name, entry in servers.items() if is_map(servers) else ():
            for scope in ("user", "project") if agent.mcp.project_files else ("user",):
                try:
                    server = read(agent.id, entry, scope, name=name)
                except NotPortable as refusal:
                    counts[f"{scope} refused {agent.id}: {refusal.reason}"] += 1
                    continue
                desired = compiled(agent.id, server, scope, name)
                assert not errors(desired), (path, name)
                assert server.pasted or action(desired.targets[0].claims[0], entry) == "adopt", (path, name)
                counts[f"{scope} carried over" + " with secrets replaced" * bool(server.pasted)] += 1
    print(*sorted(counts.items()), sep="\n")
    assert counts["user carried over"] > 50
