"""What the last line of `check` promises, and the options that settle one resource or one agent."""

import json

import pytest

SERVERS = {"a": {"command": "ours"}, "b": {"command": "ours"}}


def last_lines(box, code=0):
    """Of the text and of the comment, which must agree."""
    text = box.run("check", code=code).out.splitlines()[-1]
    assert box.run("check", "--format", "markdown", code=code).out.splitlines()[2].replace("**", "") == text
    return text


def test_in_sync_is_said_only_if_every_agent_gets_everything(box):
    box.manifest({"agents": ["cursor"], "servers": SERVERS})
    box.apply()
    assert last_lines(box) == "In sync. Compared 1 file."
    box.write(box.folder / "rules.md", "Be brief.")
    box.manifest({"agents": ["cursor"], "servers": SERVERS, "instructions": "rules.md"})
    assert last_lines(box) == "No drift in 1 file; 1 warning of what an agent does not get."


@pytest.mark.parametrize(("policy", "code", "start"), [("note", 0, "In sync."), ("fail", 2, "Unmanaged:")])
def test_unmanaged_entries_take_a_few_lines(policy, code, start, box):
    theirs = json.dumps({"mcpServers": {f"s{number}": {"command": "x"} for number in range(100)}})
    for file in (".cursor/mcp.json", ".gemini/settings.json"):
        box.write(file, theirs)
    box.manifest({"agents": ["cursor", "gemini"], "servers": SERVERS, "unmanaged": policy})
    box.apply()
    assert last_lines(box, code).startswith(start)
    shown = box.run("check", code=code).out
    assert len(shown.splitlines()) == 4 and "? 100 servers: s0, " in shown and "(cursor, gemini)" in shown
    assert "s99" in box.run("check", "--verbose", code=code).out


def test_overwrite_settles_only_the_resources_named(box):
    box.write(".cursor/mcp.json", json.dumps({"mcpServers": {name: {"command": "theirs"} for name in SERVERS}}))
    box.manifest({"agents": ["cursor"], "servers": SERVERS})
    box.apply("--overwrite", "a", code=1)
    box.run("plan", "--overwrite", "a", "--overwrite", "server/b", "--out", "next.plan")
    assert '"theirs" -> "ours"' in box.run("apply", "next.plan").out
    assert "theirs" not in box.read(".cursor/mcp.json")


def test_keep_leaves_a_departed_agent_what_it_has(box):
    box.manifest({"agents": ["cursor", "gemini"], "servers": SERVERS})
    box.apply()
    before = box.read(".cursor/mcp.json")
    box.manifest({"agents": ["gemini"], "servers": SERVERS})
    assert "to release" in box.run("plan", "--keep", "cursor").out
    box.apply("--keep", "cursor")
    box.run("destroy", "--yes")
    assert box.read(".cursor/mcp.json") == before
