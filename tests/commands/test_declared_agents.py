import json
import subprocess

import jsonschema
import pytest

MINE = {"path": "~/.mine/mcp.json", "key": ["tools", "mcp"], "dialect": "cursor"}


def test_a_declared_agent_gets_servers_skills_and_instructions(box):
    box.write(box.folder / "skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nHello.\n")
    box.write(box.folder / "rules.md", "Be brief.\n")
    manifest = {
        "agents": {"mine": {**MINE, "skills": "~/.mine/skills", "instructions": "~/.mine/RULES.md"}},
        "servers": {"a": {"command": "srv", "env": {"K": "${K}"}, "agents": ["mine"], "extra": {"mine": {"x": 1}}}},
        "skills": {"sources": ["./skills"], "agents": ["mine"]},
        "instructions": "rules.md",
        "gateway": {},
    }
    box.manifest(manifest)
    schema = box.run("schema").json
    jsonschema.validate({"version": 1, **manifest}, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid({"version": 1, **manifest, "agents": ["codex"]})
    box.run("server", "add", "b", "--agent", "mine", "--", "other")
    box.apply()
    entries = json.loads(box.read(".mine/mcp.json"))["tools"]["mcp"]
    assert entries["a"]["env"] == {"K": "${env:K}"} and entries["a"]["x"] == 1
    assert entries["agentform"]["args"][-2:] == ["--agent", "mine"]
    assert "Hello." in box.read(".mine/skills/greet/SKILL.md") and "Be brief." in box.read(".mine/RULES.md")
    box.run("destroy", "--yes")
    assert not (box.home / ".mine/mcp.json").exists()


@pytest.mark.parametrize("scope", ["user", "project"])
def test_an_agent_without_mcp_gets_the_rest_and_the_plan_says_so(box, scope):
    subprocess.run(["git", "init", "-q", str(box.folder)], check=True)
    box.write(box.folder / "skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nHello.\n")
    box.write(box.folder / "rules.md", "Be brief.\n")
    box.manifest(
        {
            "scope": scope,
            "agents": {"codex": None, "plain": {"skills": ".plain/skills", "instructions": ".plain/RULES.md"}},
            "servers": {"a": {"command": "srv"}},
            "skills": {"sources": ["./skills"]},
            "instructions": "rules.md",
        }
    )
    assert "plain has no MCP, so it gets no servers" in box.run("plan").text
    box.apply()
    assert "Hello." in (box.folder / ".plain/skills/greet/SKILL.md").read_text()
    assert "Be brief." in (box.folder / ".plain/RULES.md").read_text()
    box.run("doctor", code=None)
    for command in (["check"], ["import"], ["server", "list"], ["destroy", "--yes"]):
        box.run(*command)
    assert not (box.folder / ".plain/skills/greet").exists()


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ({"agents": {"curser": {"path": "x.json"}}}, "`cursor`"),
        ({"agents": {"mine": {**MINE, "dialect": "curser"}}}, "no dialect `curser`"),
        ({"agents": {"mine": {"dialect": "cursor"}}}, "needs `path`"),
        ({"agents": {"mine": {"skills": "s", "key": "mcp"}}}, "needs `dialect`"),
        ({"agents": ["roo"], "skills": {"derived": ["zed"]}}, "must be roo or opencode"),
        ({"agents": {"cursor": MINE}}, "is a known agent"),
        ({"scope": "project", "agents": {"mine": {**MINE, "path": "m.json", "skills": "../s"}}}, "project's own"),
    ],
)
def test_a_bad_declaration_is_explained(box, manifest, words):
    box.manifest(manifest)
    assert words in box.run("validate", code=1).text


def test_skill_list_leaves_out_an_agent_that_cannot_have_skills(box):
    box.write(box.folder / "skills/greet/SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nHello.\n")
    agents = {"codex": None, "plain": {"instructions": "~/.plain/RULES.md"}}
    box.manifest({"agents": agents, "skills": {"sources": ["./skills"]}})
    listed = box.run("skill", "list").text
    assert "codex" in listed and "plain" not in listed
