"""Servers and skills that no manifest owns."""

import json

from support import git

SKILL = "---\nname: {0}\ndescription: Does {0}.\n---\nLook.\n"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def listed(result):
    return [(each["kind"], each["name"]) for each in result.json["unmanaged"]]


def declare(box, agents, **more):
    box.manifest({"agents": agents, "servers": {"notes": {"command": "run"}}, **more})


def test_they_are_listed_without_their_secrets_and_fail_only_on_request(box):
    added = {"command": "x", "env": {"TOKEN": TOKEN}}
    box.write(
        ".claude.json", json.dumps({"mcpServers": {"x": added}, "projects": {"/p": {"mcpServers": {"y": added}}}})
    )
    box.write(".claude/skills/mine/SKILL.md", SKILL.format("mine"))
    declare(box, ["claude-code"])
    box.apply()
    found = box.run("check", "--json")
    assert listed(found) == listed(box.run("plan", "--json")) == [("server", "x"), ("server", "y"), ("skill", "mine")]
    assert found.json["unmanaged"][0].items() >= {"agents": ["claude-code"], "line": 1}.items()
    declare(box, ["claude-code"], unmanaged="fail")
    failed = box.run("check", "--format", "github", code=2)
    assert failed.out.count("::error ") == 3 and TOKEN not in failed.text + found.text
    declare(box, ["claude-code"], unmanaged="ignore")
    assert listed(box.run("check", "--json")) == []


def test_built_ins_sources_and_other_manifests_entries_are_not_listed(box):
    box.write(
        ".config/goose/config.yaml", "extensions:\n  developer: {type: builtin, name: developer, enabled: true}\n"
    )
    box.write(".config/zed/settings.json", '{"context_servers": {"mcp-server-github": {"settings": {}}}}')
    box.write(".codex/skills/.system/plan/SKILL.md", SKILL.format("plan"))
    box.write(".agents/skills/kept/SKILL.md", SKILL.format("kept"))
    other = {"version": 1, "name": "work", "agents": ["codex"], "servers": {"theirs": {"command": "run"}}}
    box.apply("-f", box.write("work/agentform.yaml", json.dumps(other)))
    declare(box, ["goose", "zed", "codex"], unmanaged="fail", skills={"sources": ["~/.agents/skills"]})
    box.apply()
    assert listed(box.run("check", "--json")) == []


def test_a_pull_request_that_adds_a_server_or_a_skill_is_annotated(box):
    declare(box, ["codex"], unmanaged="fail")
    other = {"version": 1, "name": "work", "agents": ["codex"], "servers": {"theirs": {"command": "run"}}}
    box.write(box.folder / "work/agentform.yaml", json.dumps(other))
    entries = (f'[mcp_servers.{name}]\ncommand = "run"\n' for name in ("notes", "theirs", "new"))
    box.write(box.folder / "codex/.codex/config.toml", "".join(entries))
    box.write(box.folder / "codex/.codex/skills/extra/SKILL.md", SKILL.format("extra"))
    git(box.folder, "init", "-q")
    git(box.folder, "add", "-A")
    box.write(box.folder / "codex/.codex/skills/untracked/SKILL.md", SKILL.format("untracked"))
    assert listed(box.run("check", "--repo", "--json", code=2)) == [("server", "new"), ("skill", "extra")]
    out = box.run("check", "--repo", "--format", "github", code=2).out
    assert "::error file=codex/.codex/config.toml,line=5," in out


def test_a_copy_of_the_manifests_skill_is_listed_only_if_it_says_something_else(box):
    box.write(box.folder / "skills/review/SKILL.md", SKILL.format("review"))
    declare(box, ["codex"], skills={"sources": ["./skills"]})
    box.apply()
    box.write(".codex/skills/review/SKILL.md", SKILL.format("review"))
    assert listed(box.run("plan", "--json")) == []
    box.write(".codex/skills/review/SKILL.md", SKILL.format("review") + "And more.\n")
    assert listed(box.run("plan", "--json")) == [("skill", "review")]
