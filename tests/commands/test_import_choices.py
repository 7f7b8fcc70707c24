"""Settling differences, choosing resources, and what `import` says that it left."""

import hashlib
import json
import os
import select
import subprocess
import tomllib

import pytest

from support import AGENTFORM, git, posix_only
from support.importing import (
    CLAUDE,
    CODEX,
    CURSOR,
    NOTES,
    OTHER_SECRET,
    SECRET,
    declared,
    follow_advice,
    planned,
    run_import,
    servers,
    skill,
    written,
)

GOOSE = ".config/goose/config.yaml"
ONE, TWO = ({"command": "db", "args": ["--host", host]} for host in ("one", "two"))


def entry(box, path, name):
    return json.loads(box.read(path))["mcpServers"][name]


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("winner", ["claude-code", "cursor", "codex"])
def test_the_preferred_definition_reaches_the_others_and_destroy_gives_theirs_back(box, scope, winner):
    paths = (CLAUDE, CURSOR, CODEX) if scope == "user" else [box.folder / p for p in (".mcp.json", CURSOR, CODEX)]
    servers(box, paths[0], db={**ONE, "env": {"MODE": "a"}})
    servers(box, paths[1], db={"url": "https://db.example.com/mcp", "headers": {"X-Team": "b"}})
    box.write(paths[2], '[mcp_servers.db]  # Mine.\ncommand = "other"\nstartup_timeout_sec = 30\nenv = { OLD = "c" }\n')
    before = [box.read(path) for path in paths]

    report = written(box, "--scope", scope, "--prefer", winner, "--prefer", "cursor")
    assert [each["chosen"] for each in report["settled"]] == [[winner]] and not report["conflicts"]
    assert "agents" not in declared(box)["db"] and [box.read(path) for path in paths] == before
    assert "drift" not in planned(box)
    box.apply()
    codex = tomllib.loads(box.read(paths[2]))["mcp_servers"]["db"]
    commands = {each.get("command") for each in (entry(box, paths[0], "db"), entry(box, paths[1], "db"), codex)}
    assert commands == {{"claude-code": "db", "cursor": None, "codex": "other"}[winner]}
    assert codex["startup_timeout_sec"] == 30 and ("env" in codex) == (winner != "cursor")
    assert not written(box, "--prefer", winner)["changed"]
    box.run("destroy", "--yes")
    assert [box.read(path) for path in paths] == before


def test_the_winners_secret_gets_the_plain_name_and_neither_is_shown(box):
    servers(box, CLAUDE, hub={"command": "hub", "env": {"HUB_TOKEN": SECRET}})
    box.write(CODEX, f'[mcp_servers.hub]\ncommand = "hub"\nenv = {{ HUB_TOKEN = "{OTHER_SECRET}" }}\n')
    before = box.snapshot()
    text = run_import(box).text + run_import(box, "--prefer", "codex", "--write").text
    assert SECRET not in text and OTHER_SECRET not in text
    assert declared(box)["hub"]["env"] == {"HUB_TOKEN": "${HUB_TOKEN}"}
    box.apply(env={"HUB_TOKEN": OTHER_SECRET})
    assert SECRET not in box.read(CLAUDE)
    box.run("destroy", "--yes")
    assert before.items() <= box.snapshot().items()


def test_a_hand_edit_is_named_and_then_taken_without_touching_the_rest(box):
    box.manifest("""
        version: 1
        agents: [claude-code, cursor]
        vars: {host: one}
        servers:
          db:
            command: db  # Ours.
            args: [--host, "${var.host}"]
            env: {MODE: a, GONE: b}
    """)
    box.apply()
    servers(box, CURSOR, db={"command": "db", "args": ["--host", "one", "--fast"], "env": {"MODE": "z"}})
    assert not written(box, "--prefer", "claude-code")["changed"]
    follow_advice(box, run_import(box).out)
    assert declared(box)["db"] == {"command": "db", "args": ["--host", "${var.host}", "--fast"], "env": {"MODE": "z"}}
    assert "# Ours." in box.read(box.folder / "agentform.yaml")
    assert not written(box, "--prefer", "cursor")["changed"]
    box.apply()
    assert entry(box, CLAUDE, "db")["args"][-1] == "--fast" and entry(box, CLAUDE, "db")["env"] == {"MODE": "z"}
    box.run("check")


@pytest.mark.parametrize(("winner", "host"), [("cursor", "two"), ("manifest", "one")])
def test_a_conflict_with_the_manifest_is_settled_either_way(box, winner, host):
    box.manifest({"agents": ["claude-code", "cursor"], "servers": {"db": ONE}})
    servers(box, CURSOR, db=TWO)
    box.apply(code=1)
    written(box, "--only", "servers/db", "--prefer", winner)
    box.apply()
    assert entry(box, CLAUDE, "db")["args"] == entry(box, CURSOR, "db")["args"] == ["--host", host]


def test_what_only_the_winner_can_read_is_shown_and_not_given_to_others(box):
    servers(box, CLAUDE, db=ONE)
    servers(box, CURSOR, db={"command": "db", "args": ["--host", "${input:host}"]})
    result = run_import(box, "--prefer", "cursor", "--write")
    assert "{input:host}" in result.out and "only cursor can read its `args`" in result.out
    assert declared(box) is None
    follow_advice(box, result.out)
    box.apply()
    assert entry(box, CURSOR, "db") == ONE


def test_only_takes_what_it_names(box):
    servers(box, CLAUDE, notes=NOTES, db=ONE)
    for name in ("notes", "other"):
        skill(box, f".claude/skills/{name}")
    assert "server/notes or skill/notes" in run_import(box, "--only", "notes", code=1).err
    assert "`db`" in run_import(box, "--only", "dbb", code=1).err
    assert "claude-code" in run_import(box, "--prefer", "claude", code=1).err
    assert "nothing was read" in run_import(box, "--prefer", "opencode").err
    report = written(box, "--only", "db", "--only", "skill/notes")
    assert [each["name"] for each in (*report["servers"], *report["skills"])] == ["db", "notes"]
    assert list(declared(box)) == ["db"] and os.listdir(box.folder / "skills") == ["notes"]


def test_a_server_that_every_agent_has_lists_none(box):
    servers(box, CLAUDE, notes=NOTES, db=ONE)
    servers(box, CURSOR, notes=NOTES)
    written(box)
    assert [each.get("agents") for each in declared(box).values()] == [["claude-code"], None]
    servers(box, CURSOR, notes=NOTES, db=ONE)
    written(box)
    assert "agents" not in declared(box)["db"] and planned(box) == {}


@posix_only
def test_the_manifest_holds_no_path_of_this_machine(box):
    args = [f"--data={box.home}/data", f"{box.folder}/x.js", f"{box.home}work", f"/mnt{box.home}"]
    servers(box, CLAUDE, own={"command": f"{box.home}/bin/own", "args": args})
    written(box)
    own = declared(box)["own"]
    assert own == {"command": "~/bin/own", "args": ["--data=${path.home}/data", "${path.manifest}/x.js", *args[2:]]}
    assert planned(box) == {}


@pytest.mark.parametrize("scope", ["user", "project"])
def test_each_word_for_the_project_becomes_one(box, scope):
    paths = (CLAUDE, CURSOR) if scope == "user" else (box.folder / ".mcp.json", box.folder / CURSOR)
    new, old = ({"command": "fs", "args": [f"${{{word}}}/src"]} for word in ("workspaceFolder", "workspaceRoot"))
    servers(box, paths[0], fs={"command": "fs", "args": ["${CLAUDE_PROJECT_DIR}/src"]})
    servers(box, paths[1], fs=new, old=old)
    before = [box.read(path) for path in paths]
    assert not written(box, "--scope", scope)["conflicts"]
    assert declared(box)["fs"]["args"] == declared(box)["old"]["args"] == ["${path.project}/src"]
    box.apply()
    assert entry(box, paths[1], "fs") == entry(box, paths[1], "old") == new
    box.run("destroy", "--yes")
    assert [box.read(path) for path in paths] == before


def test_goose_adds_no_noise_and_no_difference(box):
    servers(box, CLAUDE, notes=NOTES)
    notes = {"type": "stdio", "name": "notes", "cmd": "notes-mcp", "args": ["--plain"], "enabled": True, "timeout": 300}
    box.write(GOOSE, json.dumps({"extensions": {"todo": {"type": "platform", "enabled": True}, "notes": notes}}))
    out = run_import(box).out
    assert "+ notes (every agent)" in out and "Left" not in out
    assert "todo" in run_import(box, "--verbose").out


def test_servers_in_other_places_are_named_with_the_command_that_takes_them(box):
    box.write(CLAUDE, json.dumps({"projects": {"/work/app": {"mcpServers": {"local": {"command": "local"}}}}}))
    servers(box, ".mcp.json", loose={"command": "loose"})
    toon = {"transport": "stdio", "command": ["npx", "-y"], "args": ["toon"]}
    box.write(".mcptoon/config.json", json.dumps({"servers": {"toon": toon}}))
    lazy = "{serverName: lazy, transport: stdio, command: lazy, lifecycle: lazy}"
    box.write(".dsh/profiles/web/cordis.patch.yml", f"- id: mcp-lazy\n  config:\n    servers: [{lazy}]\n")
    out = run_import(box, "--write").out
    assert declared(box) is None
    follow_advice(box, out)
    assert declared(box) == {
        "loose": {"command": "loose", "agents": ["claude-code"]},
        "local": {"command": "local", "agents": ["claude-code"]},
        "lazy": {"command": "lazy", "agents": ["dsh"]},
        "toon": {"command": "npx", "args": ["-y", "toon"]},
    }
    box.apply()
    assert "Left" not in run_import(box).out


def test_mcptoons_file_is_not_mistaken_for_vs_codes(box):
    servers(box, CURSOR)
    file = box.write(".mcptoon/config.toml", '[servers.web]\ntransport = "http"\nurl = "https://example.com/mcp"\n')
    assert written(box, file)["agents"] == ["cursor"]
    assert declared(box) == {"web": {"url": "https://example.com/mcp"}}


@pytest.mark.parametrize(
    ("args", "is_secret"),
    [
        (["-u", "root", "-p", "hunter"], True),
        (["-p", "Tr0ubador"], True),
        (["run", "-u", "1000", "-p", "8080:80"], False),
        (["-y", "-p", "some-package@latest"], False),
        (["-p", "staging"], False),
        (["-p", "8080"], False),
        (["-p", "some-package@^1.2.3"], False),
        (["-p", "github:team/server#v2"], False),
    ],
)
def test_a_password_after_p_is_told_from_a_port_or_a_package(box, args, is_secret):
    servers(box, CLAUDE, db={"command": "db", "args": args})
    written(box)
    assert declared(box)["db"]["args"][-1] == ("${DB_PASSWORD}" if is_secret else args[-1])


def test_a_package_after_p_is_no_password_though_its_program_takes_a_user(box):
    args = ["-p", "db-tools", "db-mcp", "-u", "root", "-p", "hunter"]
    servers(box, CLAUDE, db={"command": "npx", "args": args})
    written(box)
    assert declared(box)["db"]["args"] == [*args[:-1], "${DB_PASSWORD}"]


@pytest.mark.parametrize("lines", ['"./An App/run"\ncwd = "."\nenabled = false', '"./run"', '"~/bin/run"'])
def test_a_command_that_a_manifest_would_read_otherwise_is_kept_as_written(box, lines):
    git(box.folder, "init", "-q")
    file = box.write(box.folder / "config.toml", text := f"[mcp_servers.own]\ncommand = {lines}\n")
    (box.home / ".codex").mkdir()
    (box.home / CODEX).symlink_to(file)
    servers(box, CLAUDE, notes=NOTES)
    report = written(box)
    assert not report["left"] and declared(box)["own"]["agents"] == ["codex"]
    box.apply()
    assert file.read_text() == text
    box.write(box.folder / "agentform.yaml", (box.folder / "agentform.yaml").read_text() + "gateway: {}\n")
    box.apply()
    assert file.read_text().startswith(text)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_new_servers_go_in_by_name_so_that_git_can_merge_two_additions(box, ending):
    text = "version: 1\nagents: [claude-code]\nservers:\n  b:\n    command: b\n  # About y.\n  y:\n    command: y\n"
    manifest = box.manifest(before := text.replace("\n", ending).encode())
    box.run("server", "add", "m", "--", "m")
    assert list(declared(box)) == ["b", "m", "y"] and f"# About y.{ending}  y:".encode() in manifest.read_bytes()
    box.run("server", "remove", "m")
    assert manifest.read_bytes() == before
    servers(box, CLAUDE, z=NOTES, c=NOTES, a=NOTES)
    written(box)
    assert list(declared(box)) == ["a", "b", "c", "y", "z"]


def test_a_checksum_is_no_secret(box):
    digest = hashlib.sha256(b"client").hexdigest()
    servers(box, CLAUDE, repl={"command": "repl", "env": {"CLIENT_SHA256S": digest, "TOKEN_SHA256": digest}})
    written(box)
    assert declared(box)["repl"]["env"] == {"CLIENT_SHA256S": digest, "TOKEN_SHA256": "${TOKEN_SHA256}"}


@posix_only
def test_a_home_path_in_a_tracked_config_is_made_portable_by_a_plain_apply(box):
    git(box.folder, "init", "-q")
    tracked = box.write(box.folder / CODEX, f'[mcp_servers.own]\ncommand = "{box.home}/bin/own"\n')
    (box.home / ".codex").symlink_to(tracked.parent)
    git(box.folder, "add", "-A")
    before = box.read(CODEX)
    assert not written(box)["left"]
    box.apply()
    assert str(box.home) not in box.read(CODEX) + box.read(box.folder / "agentform.yaml")
    assert not written(box)["changed"]
    box.run("destroy", "--yes")
    assert box.read(CODEX) == before


def test_in_a_project_its_scope_is_offered(box):
    servers(box, box.folder / ".mcp.json", notes=NOTES)
    assert "--scope project" in run_import(box, code=1).err
    servers(box, CURSOR)
    follow_advice(box, run_import(box).out)
    assert declared(box, "scope") == "project" and list(declared(box)) == ["notes"]


def converse(box, *answers):
    """Run `import --write` on a terminal, and give each answer when it is asked for."""
    ours, theirs = os.openpty()
    command = [AGENTFORM, "import", "--all", "--write", "--home", box.home]
    with subprocess.Popen(command, cwd=box.folder, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen, given = "", 0
        try:
            while select.select([ours], [], [], 60)[0] and (data := os.read(ours, 65536)):
                screen += data.decode()
                if screen.count("leaves it]") > given:
                    os.write(ours, answers[given].encode())
                    given += 1
        except OSError:
            pass  # Linux reports the other end's closing so.
        finally:
            os.close(ours)
    return process.returncode, screen


@posix_only
def test_at_a_terminal_each_difference_is_shown_side_by_side_and_asked_about(box):
    servers(box, CLAUDE, db=ONE, later=ONE)
    servers(box, CURSOR, db=TWO, later=TWO)
    skill(box, ".claude/skills/own")
    skill(box, ".cursor/skills/own", "Another way.")
    assert converse(box, "\x04")[0] == 1 and not (box.folder / "agentform.yaml").exists()

    code, screen = converse(box, "9\n", "2\n", "\n", "cursor\n")
    assert code == 0
    assert any(row.split() == ["args", "--host", "one", "--host", "two"] for row in screen.splitlines())
    assert declared(box) == {"db": TWO} and "server/later" in screen.rpartition("Left")[2]
    box.apply()
    assert "Another way." in box.read(".claude/skills/own/SKILL.md")
