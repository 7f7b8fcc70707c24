import pytest

from agentform.schema.values import nest
from agentform.targets.agents import AGENTS
from agentform.targets.servers.respelling import defeating_keys, switched_off
from support.rendering import fields

URL = "https://mcp.example.com/mcp"
REMOTE = {"url": URL}


def defeating(agent, settings, added):
    ours = fields(agent, **settings)
    return defeating_keys(AGENTS[agent], {**nest(ours), **added}, ours)


@pytest.mark.parametrize(
    ("agent", "settings", "added", "path"),
    [
        ("codex", {}, {"enabled": False}, ("enabled",)),
        ("zed", REMOTE, {"enabled": False}, ("enabled",)),
        ("codex", {}, {"cwd": "/srv"}, ("cwd",)),
        ("codex", {}, {"bearer_token_env_var": "T"}, ("bearer_token_env_var",)),
        ("codex", {"env": {"T": "${T}"}}, {"env": {"T": "old"}}, ("env", "T")),
        ("goose", {"url": "${T}"}, {"envs": {"T": "old"}}, ("envs", "T")),
        ("claude-code", REMOTE, {"command": "run"}, ("command",)),
        ("gemini", {}, {"type": "sse"}, ("type",)),
        ("gemini", REMOTE, {"httpUrl": URL}, ("httpUrl",)),
        ("cursor", REMOTE, {"type": "stdio"}, ("type",)),
    ],
)
def test_keys_that_defeat_the_manifest(agent, settings, added, path):
    assert defeating(agent, settings, added) == [path]


@pytest.mark.parametrize(
    ("agent", "settings", "added"),
    [
        ("claude-code", {}, {"disabled": True, "cwd": "/ignored", "env": {"B": "1"}, "timeout": 5000}),
        ("claude-code", REMOTE, {"args": [], "env": {}, "oauth": {"clientId": "a"}}),
        ("codex", {}, {"enabled": True, "startup_timeout_sec": 20}),
        ("codex", {"extra": {"codex": {"cwd": "/srv", "enabled": False}}}, {}),
        ("gemini", {}, {"type": "stdio", "description": "d"}),
        ("cursor", REMOTE, {"type": "http"}),
        ("goose", {}, {"cwd": None, "bundled": None, "envs": {}, "env_keys": []}),
        ("goose", REMOTE, {"envs": {"A": "1"}, "env_keys": ["B"]}),
    ],
)
def test_harmless_additions(agent, settings, added):
    assert defeating(agent, settings, added) == []


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"excluded": ["x"], "allowed": ["x"]}, ("mcp", "excluded")),
        ({"allowed": ["y"]}, ("mcp", "allowed")),
        ({"allowed": ["x"], "excluded": ["y"]}, None),
        ({"allowed": []}, None),
        ({"excluded": "xyz"}, None),
        (None, None),
    ],
)
def test_gemini_lists_outside_the_entry(lists, expected):
    assert switched_off(AGENTS["gemini"], {"mcp": lists}, "x") == expected
    assert switched_off(AGENTS["opencode"], {"mcp": lists}, "x") is None
