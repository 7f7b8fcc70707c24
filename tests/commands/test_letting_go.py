"""What was the user's is not lost when an agent leaves, a server moves behind the gateway, or one entry is forced."""

import json

import pytest

GOOSE = """
    extensions:
      notes:
        type: stdio
        name: notes
        cmd: notes
        args: []
        enabled: true
        timeout: 900
"""
SERVERS = {"notes": {"command": "notes"}}


def test_the_users_keys_come_back_from_behind_the_gateway(box):
    path = box.write(".config/goose/config.yaml", GOOSE)
    box.manifest({"agents": ["goose"], "servers": SERVERS})
    box.apply()
    path.write_text(path.read_text() + "    description: mine\n")
    box.manifest({"agents": ["goose"], "servers": SERVERS, "gateway": {}})
    box.apply()
    assert "900" not in path.read_text()
    box.apply()
    box.manifest({"agents": ["goose"], "servers": SERVERS})
    box.apply()
    assert "timeout: 900" in path.read_text() and "description: mine" in path.read_text()
    box.run("check")


@pytest.mark.parametrize("more", [{}, {"gateway": {}}], ids=["direct", "gateway"])
def test_an_agent_that_leaves_can_keep_what_it_had(box, more):
    path = box.write(".config/goose/config.yaml", GOOSE)
    before = path.read_text()
    box.manifest({"agents": ["goose", "codex"], "servers": SERVERS})
    box.apply()
    box.manifest({"agents": ["goose", "codex"], "servers": SERVERS, **more})
    box.apply()
    assert "still listed" in box.apply("--keep", "goose", code=1).err
    box.manifest({"agents": ["codex"], "servers": SERVERS, **more})

    assert "apply --keep goose" in box.run("plan").err
    box.apply("--keep", "goose")
    assert path.read_text() == before
    box.run("destroy", "-y")
    assert path.read_text() == before


def test_overwrite_forces_one_resource(box):
    box.write(".cursor/mcp.json", json.dumps({"mcpServers": {name: {"command": "theirs"} for name in "ab"}}))
    box.manifest({"agents": ["cursor"], "servers": {name: {"command": "ours"} for name in "ab"}})

    refused = box.apply("--overwrite", "a", code=1).err
    assert "--overwrite servers/b" in refused and "`a`" not in refused
    assert "no `c`" in box.apply("--overwrite", "c", code=1).err
    box.run("plan", "--overwrite", "a", "--overwrite", "server/b", "--out", "next.plan")
    box.run("apply", "next.plan")
    assert "theirs" not in box.read(".cursor/mcp.json")
