"""`import`, and the plans that follow it, through the real command."""

import json

import pytest

from support import posix_only
from support.importing import (
    CLAUDE,
    CODEX,
    CURSOR,
    NOTES,
    OTHER_SECRET,
    SECRET,
    planned,
    run_import,
    servers,
    skill,
    written,
)


def agents_by_name(items):
    return {each["name"]: sorted(each["agents"]) for each in items}


def test_a_messy_machine_is_previewed_imported_and_moved_behind_the_gateway(box):
    servers(box, CLAUDE, notes=NOTES, db={"command": "db-one"})
    servers(box, CURSOR, notes=NOTES, db={"command": "db-two", "env": {"TOKEN": SECRET}}, own={"command": "own"})
    box.write(".gemini/settings.json", '{"mcpServers": ')
    before = box.snapshot()

    preview = run_import(box)
    assert "db-one" in preview.out and "db-two" in preview.out and SECRET not in preview.text
    assert "gemini is skipped" in preview.err
    assert box.snapshot() == before and not (box.home / ".local").exists()

    assert agents_by_name(written(box)["servers"]) == {"notes": ["claude-code", "cursor"], "own": ["cursor"]}
    manifest = box.folder / "agentform.yaml"
    imported = box.snapshot()
    assert imported == {**before, str(manifest): manifest.read_bytes()}
    assert "name: dotfiles" in manifest.read_text() and "\n  notes:\n    command: notes-mcp\n" in manifest.read_text()
    assert planned(box) == {}
    assert not written(box)["changed"]

    manifest.write_text(manifest.read_text() + "gateway: {}\n")
    box.apply()
    assert set(json.loads(box.read(CURSOR))["mcpServers"]) == {"agentform", "db"}
    assert not written(box)["changed"]
    box.run("rollback", "--yes")
    box.run("rollback", "--yes")
    assert box.snapshot() == {**before, str(manifest): manifest.read_bytes()}


@pytest.mark.parametrize("scope", ["user", "project"])
def test_pasted_secrets_become_references_and_come_back_with_destroy(box, scope):
    claude, codex = (CLAUDE, CODEX) if scope == "user" else (box.folder / ".mcp.json", box.folder / CODEX)
    one, two = ({"command": "hub", "env": {"HUB_TOKEN": secret}} for secret in (SECRET, OTHER_SECRET))
    servers(box, claude, one=one, two=two)
    box.write(codex, f'[mcp_servers.one]\ncommand = "hub"\nenv = {{ HUB_TOKEN = "{SECRET}" }}\n')
    before = box.read(claude), box.read(codex)

    result = run_import(box, "--write", "--json", "--scope", scope)
    assert {each["name"] for each in result.json["export"]} == {"HUB_TOKEN", "HUB_TOKEN_2"}
    plan = box.run("plan", "--json", "--diff")
    ours = result.text + plan.text + "".join(path.read_text() for path in box.folder.glob("agentform.*"))
    assert SECRET not in ours and OTHER_SECRET not in ours
    assert planned(box).keys() <= {"update", "files", "lock"} and plan.json["summary"]["update"] == 3

    box.apply(code=1)
    box.apply(env={"HUB_TOKEN": SECRET, "HUB_TOKEN_2": OTHER_SECRET})
    assert SECRET not in box.read(claude) + box.read(codex)
    box.run("destroy", "--yes")
    assert (box.read(claude), box.read(codex)) == before


def test_a_manifest_is_extended_without_handing_its_servers_to_new_agents(box):
    text = "# Mine.\nversion: 1\nagents: [claude-code]  # so far\nservers:\n  # Kept.\n  old: {command: old}\n"
    manifest = box.manifest(text + "  db: {command: db}\n  notes: {command: notes-mcp, args: [--plain]}\n")
    box.apply()
    servers(box, CURSOR, notes=NOTES, db={"command": "another"}, new={"command": "new"})
    report = written(box)
    assert report["agents"] == ["cursor"] and set(agents_by_name(report["servers"])) == {"notes", "new"}
    assert [each["where"] for each in report["conflicts"][0]["definitions"]] == [["the manifest"], ["cursor"]]
    assert all(comment in manifest.read_text() for comment in ("# Mine.", "# so far", "# Kept."))
    assert planned(box) == {}


def test_a_file_is_only_read_and_its_agent_is_told_from_its_shape(box):
    file = box.write("saved.toml", '[mcp_servers.notes]\ncommand = "notes-mcp"\n')
    assert written(box, file)["agents"] == ["codex"]
    assert planned(box) == {"create": 1, "files": 1}
    assert not written(box, file)["changed"]
    assert "no agent's list" in run_import(box, box.write("other.json", "{}"), code=1).err


def test_rules_become_policies_unless_that_would_change_another_agent(box):
    servers(box, CLAUDE, notes=NOTES, own={"command": "own"})
    servers(box, CURSOR, notes=NOTES)
    rules = {"deny": ["mcp__own__drop", "mcp__notes__erase"], "ask": ["mcp__own__send"]}
    box.write(".claude/settings.json", json.dumps({"permissions": rules}))
    box.write(CODEX, '[mcp_servers.db]\ncommand = "db"\ndisabled_tools = ["wipe"]\n')
    report = written(box)
    policies = {(each["match"], each["access"]) for each in report["policies"]}
    assert policies == {("own/drop", "deny"), ("own/send", "ask"), ("db/wipe", "deny")}
    assert [each["name"] for each in report["left"]] == ["deny notes/erase"]
    assert planned(box) == {}
    box.manifest(box.read(box.folder / "agentform.yaml") + "gateway: {}\n")
    assert "notes/erase" in box.run("plan", code=1).err


@posix_only
def test_skills_are_copied_and_the_next_apply_archives_the_originals(box):
    for folder in (".claude/skills/shared", ".codex/skills/shared", ".claude/skills/own", ".claude/skills/clash"):
        skill(box, folder)
    skill(box, ".codex/skills/clash", "Do something else.")
    box.write(".claude/skills/skill_versions.json", json.dumps({"own": {"hash": "0" * 64, "version": "1.0.0"}}))
    before = box.snapshot()
    assert "3 skills, not asked for: clash, own, shared" in run_import(box).out

    report = written(box, "--skills")
    assert agents_by_name(report["skills"]) == {"own": ["claude-code"], "shared": ["claude-code", "codex"]}
    assert [each["name"] for each in report["conflicts"]] == ["clash"]
    assert before.items() <= box.snapshot().items()
    assert not written(box, "--skills")["changed"]

    box.apply()
    assert (box.home / ".claude/skills/own").is_symlink() and not (box.home / ".agents/skills/own").exists()
    assert (box.home / ".agents/skills/shared").is_symlink() != (box.home / ".codex/skills/shared").exists()
    manifest = box.folder / "agentform.yaml"
    box.manifest(manifest.read_text().replace("\nskills:\n", "\nskills:\n  version_gate: true\n"))
    assert "since mcptoon recorded it" in box.run("plan", code=1).err
    box.run("destroy", "--yes")
    assert before.items() <= box.snapshot().items()


def test_a_failed_write_leaves_nothing_half_done(box):
    servers(box, CLAUDE, notes=NOTES)
    skill(box, ".claude/skills/own")
    box.write(box.folder / "skills", "A file where the folder belongs.")
    before = box.snapshot()
    run_import(box, "--write", "--skills", code=1)
    assert box.snapshot() == before
    assert agents_by_name(written(box)["servers"]) == {"notes": ["claude-code"]}


def test_an_entry_of_another_manifest_is_named_and_left(box):
    other = box.write("work/agentform.yaml", "version: 1\nname: work\nagents: [cursor]\nservers: {db: {command: db}}\n")
    box.run("apply", "--yes", "-f", other)
    box.manifest({"agents": ["cursor"]})
    assert "the manifest `work` (~/work/agentform.yaml) owns it" in run_import(box).out
    assert written(box)["servers"] == []


def test_the_demo_server_is_imported_and_the_gateway_is_not(box):
    demo, gateway = ({"command": "agentform", "args": [each]} for each in ("demo-server", "serve"))
    servers(box, CURSOR, demo=demo, front=gateway)
    assert agents_by_name(written(box)["servers"]) == {"demo": ["cursor"]}
