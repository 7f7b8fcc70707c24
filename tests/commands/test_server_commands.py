"""The `server` commands, through the real command."""

import json

import pytest
from ruamel.yaml import YAML

from agentform.gateway.monitoring.usage import add_usage, read_usage
from agentform.gateway.monitoring.usage_counts import Counts

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PLAIN_SECRET = "hunter" + "2hunter2"
START = """\
version: 1  # ours
agents: [claude-code]
servers:
  # The team's notes.
  notes:  # keep
    command: notes-mcp
    route: gateway
    env:
      LEVEL: info  # quiet
"""


@pytest.fixture
def manifest(box):
    return box.manifest(START)


def servers(manifest):
    return YAML(typ="safe").load(manifest.read_text())["servers"]


def test_adding_appends_and_removing_restores(box, manifest):
    words = ["--flag", "no", "1.10", "a: b # c", "*x", "two\nlines"]
    box.run("server", "add", "odd", "--env", "HOST", "--agent", "claude-code", "--", "prog", *words)
    assert manifest.read_text().startswith(START)
    assert servers(manifest)["odd"] == {
        "command": "prog",
        "args": words,
        "agents": ["claude-code"],
        "env": {"HOST": "${HOST}"},
    }
    box.run("server", "remove", "odd")
    assert manifest.read_text() == START
    assert not (box.home / ".claude.json").exists()


def test_packages_and_urls(box, manifest):
    box.run("server", "add", "a", "--npm", "@x/y", "--", "/srv")
    box.run("server", "add", "b", "--pypi", "y")
    header = f"Authorization: Bearer {PLAIN_SECRET}"
    added = box.run("server", "add", "c", "--url", "https://example.com/s", "--transport", "sse", "--header", header)
    assert "export C_TOKEN=" in added.text
    assert PLAIN_SECRET not in added.text
    assert servers(manifest)["c"]["headers"] == {"Authorization": "Bearer ${C_TOKEN}"}
    listing = box.run("server", "list").out
    assert all(each in listing for each in ("npx -y @x/y /srv", "uvx y", "https://example.com/s"))


def test_pasted_secrets_become_references(box, manifest):
    local = {
        "type": "stdio",
        "command": "gh-mcp",
        "args": ["--api-key", PLAIN_SECRET, f"postgres://me:{PLAIN_SECRET}@db/x"],
        "env": {"GITHUB_TOKEN": SECRET, "PORT": 80, "A": "${env:B}", "MY_SECRET": f"${{X:-{PLAIN_SECRET}}}"},
        "autoApprove": [],
    }
    remote = {"type": "streamable-http", "serverUrl": f"https://example.com/?token={PLAIN_SECRET}&a=1"}
    other = {"command": "x", "env": {"GITHUB_TOKEN": PLAIN_SECRET}, "disabled": True}
    snippet = f'// pasted\n"mcpServers": {json.dumps({"gh": local, "web": remote, "two": other})},'
    result = box.run("server", "add", "--json", stdin=snippet)
    assert not any(secret in result.text + manifest.read_text() for secret in (SECRET, PLAIN_SECRET))
    names = {each["name"] for each in result.json["export"]}
    assert names == {"GH_API_KEY", "GH_PASSWORD", "GITHUB_TOKEN", "X", "WEB_TOKEN", "TWO_GITHUB_TOKEN"}
    written = servers(manifest)
    assert written["web"] == {"url": "https://example.com/?token=${WEB_TOKEN}&a=1"}
    assert written["gh"]["args"] == ["--api-key", "${GH_API_KEY}", "postgres://me:${GH_PASSWORD}@db/x"]
    assert (written["gh"]["env"]["A"], written["two"]["enabled"]) == ("${B}", False)


@pytest.mark.parametrize(
    ("words", "stdin", "said"),
    [
        (["add", "notes", "--", "x"], "", "already has"),
        (["add", "a__b", "--", "x"], "", "__"),
        (["add", "x", "--agent", "cursor", "--", "x"], "", "cursor"),
        (["add"], '{"a": {"command": ' + SECRET, "not a JSON object"),
        (["update", "notes"], '{"url": "https://example.com"}', "url"),
        (["remove", "note"], "", "notes"),
        (["guide", "notes"], f"Use {SECRET}", "secret"),
    ],
)
def test_a_refusal_changes_nothing(box, manifest, words, stdin, said):
    result = box.run("server", *words, stdin=stdin, code=1)
    assert said in result.err
    assert SECRET not in result.text
    assert manifest.read_text() == START


def test_settings_change_in_place(box, manifest):
    box.run("server", "disable", "notes")
    assert box.run("server", "list", "--json").json["servers"][0]["enabled"] is False
    box.run("server", "enable", "notes")
    assert manifest.read_text() == START
    box.run("server", "update", "notes", stdin='{"env": {"MORE": "on"}, "cwd": null}')
    box.run("server", "guide", "notes", stdin="See README.md")
    assert manifest.read_text().startswith(START)
    assert servers(manifest)["notes"]["env"] == {"LEVEL": "info", "MORE": "on"}
    assert servers(manifest)["notes"]["guide"] == "See README.md\n"


def test_a_rename_takes_its_rules_along(box):
    text = (
        START + "gateway: {direct_tools: [notes/read]}\npolicies:\n  - match: notes/drop  # never\n    access: deny\n"
    )
    manifest = box.manifest(text)
    box.run("server", "rename", "notes", "wiki")
    assert manifest.read_text() == text.replace("notes/", "wiki/").replace("notes:", "wiki:")


def test_a_rename_never_escapes_a_denial(box):
    box.manifest(START + "policies: [{match: 'no*/drop', access: deny}]\n")
    assert "no*/drop" in box.run("server", "rename", "notes", "wiki", code=1).err


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_forgotten_server_and_its_denials_outlast_apply_and_destroy(box, scope):
    declared = {"notes": {"command": "notes-mcp"}, "other": {"command": "other-mcp"}}
    policies = [{"match": "notes/drop", "access": "deny"}]
    manifest = box.manifest({"scope": scope, "agents": ["claude-code"], "servers": declared, "policies": policies})
    box.apply()
    box.run("server", "forget", "notes")
    assert list(servers(manifest)) == ["other"]
    before = box.snapshot()
    box.apply()
    assert box.snapshot() == before
    box.run("destroy", "--yes")
    root, config = (box.home, ".claude.json") if scope == "user" else (box.folder, ".mcp.json")
    assert list(json.loads(box.read(root / config))["mcpServers"]) == ["notes"]
    assert "mcp__notes__drop" in box.read(root / ".claude/settings.json")


def test_a_server_that_needs_the_runtime_is_not_forgotten(box, manifest):
    box.apply()
    assert "through agentform" in box.run("server", "forget", "notes", code=1).err
    assert manifest.read_text() == START


def test_a_rename_keeps_the_usage_counts(box, manifest):
    counts, cache = Counts(), box.home / ".cache/agentform"
    counts.count("ok", 0.1, None, 0)
    add_usage(cache, {(owner, "notes", "read", "call"): counts for owner in (str(manifest), "another")})
    box.run("server", "rename", "notes", "wiki")
    assert {key[:2] for key in read_usage(cache)} == {(str(manifest), "wiki"), ("another", "notes")}


def test_a_server_that_another_file_declares_is_not_forgotten(box, manifest):
    box.write(box.folder / "agentform.local.yaml", "servers: {notes: {command: mine}}\n")
    assert "agentform.local.yaml" in box.run("server", "forget", "notes", code=1).err
    assert manifest.read_text() == START
