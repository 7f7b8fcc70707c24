"""A new manifest that has a gateway has its safety nets too."""

import json

import pytest

SAFE = {"guards": {"credentials": "redact", "injection": "warn"}, "limit": {"bytes": 51200, "lines": 2000}}


def applied(box):
    box.apply()
    box.run("check")
    bundle = json.loads(next(box.home.rglob("gateways/*/bundle.json")).read_bytes())
    assert set(bundle["breakers"]) == {"echo", "cycle", "stagnation"}
    assert {"guards": bundle["guards"], "limit": bundle["policies"][0]["limit"]} == SAFE
    return bundle


@pytest.mark.parametrize("scope", ["user", "project"])
def test_init(box, scope):
    box.run("init", "--gateway", "--agent", "claude-code", "--scope", scope)
    box.run("server", "add", "notes", "--", "notes-mcp")
    box.run("tool", "disable", "notes/erase")
    assert applied(box)["servers"][0]["routes"] == {"claude-code": "gateway"}


def test_import_keeps_the_agents_rules_after_the_limit(box):
    box.write(".codex/config.toml", '[mcp_servers.notes]\ncommand = "notes-mcp"\ndisabled_tools = ["erase"]\n')
    box.run("import", "--from", "codex", "--gateway", "--write")
    assert applied(box)["policies"][1:] == [{"match": "notes/erase", "access": "deny"}]
    assert "notes-mcp" not in box.read(".codex/config.toml")


def test_an_existing_manifest_is_left_as_it_is(box):
    path = box.manifest({"agents": ["codex"]})
    before = path.read_bytes()
    assert "gateway: {}" in box.run("import", "--from", "codex", "--gateway", "--write", code=1).err
    assert path.read_bytes() == before
