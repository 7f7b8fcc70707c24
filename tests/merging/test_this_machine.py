"""What belongs to one machine: its state, where the repository stands on it, and its pipes and groups."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from agentform.gateway.core.private_files import write_json
from agentform.gateway.front.http.tokens import token_for
from support import AGENTFORM, git, posix_only
from support.skill_sources import commit_all, write_skill

pytestmark = posix_only

CURSOR = ".cursor/mcp.json"
ONE = {"name": "mine", "agents": ["cursor"], "servers": {"x": {"command": "true"}}}


def fold(box):
    """As stow does where the home has no such folder yet."""
    for name in (".local", ".cache"):
        (box.folder / "misc" / name).mkdir(parents=True)
        (box.home / name).symlink_to(box.folder / "misc" / name)
    git(box.folder, "init", "-q")


def picked_up(box):
    return git(box.folder, "ls-files", "--others", "--exclude-standard", "misc").split()


def warnings(box):
    return [each["code"] for check in box.run("doctor", "--json").json["checks"] for each in check["diagnostics"]]


def test_state_in_a_folded_folder_stays_out_of_git(box):
    fold(box)
    box.manifest(ONE | {"gateway": {}})
    box.apply()
    write_json(box.home / ".cache/agentform/catalog/x.json", {})
    assert picked_up(box) == []
    assert f"{box.folder}/misc/.local/state/agentform" in box.run("doctor").out


def test_a_token_made_before_any_apply_stays_out_of_git(box):
    fold(box)
    token_for(box.home / ".local/state/agentform/tokens", "codex")
    assert picked_up(box) == []


def test_folders_of_an_older_release_are_named_and_mended(box):
    fold(box)
    box.manifest(ONE)
    box.apply()
    (box.home / ".local/state/agentform/.gitignore").unlink()
    box.write(".cache/agentform/spill/a.txt", "a")
    box.write(".local/share/agentform/plugins/p/a.txt", "a")
    assert warnings(box) == ["unignored-state"] * 3
    git(box.folder, "add", "misc/.cache")
    box.apply()
    assert picked_up(box) == [] and warnings(box) == ["tracked-state"]


@pytest.mark.parametrize(
    "content",
    [
        {"agents": ["claude-code"], "skills": {"sources": ["skills"]}},
        {"servers": {"x": {"command": "${path.manifest}/run"}}},
    ],
    ids=["link", "value"],
)
def test_a_rollback_does_not_lead_back_to_where_the_repository_was(box, content):
    box.manifest(ONE | content)
    write_skill(box.folder / "skills/a")
    box.apply()
    box.folder = box.folder.rename(box.folder.with_name("moved"))
    box.apply()
    before = box.snapshot()
    assert "before this manifest moved here" in box.run("rollback", "--yes", code=1).err
    assert box.snapshot() == before


def test_a_rollback_after_a_move_works_where_nothing_names_the_old_place(box):
    box.manifest(ONE)
    box.apply()
    box.folder = box.folder.rename(box.folder.with_name("moved"))
    box.manifest(ONE | {"servers": {}})
    box.apply()
    box.run("rollback", "--yes")
    assert '"x"' in box.read(CURSOR)


@pytest.mark.parametrize("scope", ["user", "project"])
def test_rolling_back_a_forget_puts_the_server_back_in_the_manifest(box, scope):
    box.manifest(ONE | {"scope": scope})
    box.apply()
    before = box.snapshot()
    box.run("server", "forget", "x")
    assert "the manifest goes back" in box.run("rollback", "--yes").err
    box.apply()
    assert box.snapshot() == before


def test_a_forget_is_not_rolled_back_over_a_later_edit(box):
    manifest = box.manifest(ONE)
    box.apply()
    original = manifest.read_bytes()
    box.run("server", "forget", "x")
    manifest.write_bytes(edited := manifest.read_bytes() + b"\n# mine\n")
    assert "has changed since" in box.run("rollback", "--yes", code=1).err
    assert manifest.read_bytes() == edited
    box.run("rollback", "--yes", "--force")
    assert manifest.read_bytes() == original


def test_rolling_back_an_import_removes_what_it_made(box):
    box.write(".claude.json", json.dumps({"mcpServers": {"x": {"command": "true"}}}))
    write_skill(box.home / ".claude/skills/a")
    before = box.snapshot()
    box.run("import", "--from", "claude-code", "--skills", "--write")
    box.run("rollback", "--yes")
    assert box.snapshot() == before and box.folder.is_dir()


def test_from_another_folder_the_manifest_last_applied_is_used_and_named(box):
    box.run("plan", cwd=box.home, code=1)
    box.manifest(ONE)
    box.apply()
    later = box.write("work/agentform.yaml", json.dumps({"version": 1, **ONE, "name": "work"}))
    box.apply("-f", later)
    project = box.write("project/agentform.yaml", json.dumps({"version": 1, **ONE, "scope": "project"}))
    box.apply("-f", project)
    result = box.run("plan", "--json", cwd=box.home)
    assert result.json["manifest"] == str(later)
    assert result.err == "Using ~/work/agentform.yaml, the manifest last applied.\n"
    shutil.rmtree(later.parent)
    assert str(box.folder) in box.run("doctor", cwd=box.home).err
    assert "last applied" not in box.run("serve", cwd=box.home).err


@pytest.mark.parametrize(("command", "code"), [("apply --yes", 0), ("apply --yes --json", 0), ("check", 2)])
def test_a_closed_pipe_does_not_change_the_exit_code(box, command, code):
    box.manifest(ONE | {"servers": {f"s{n}": {"command": "x" * 200} for n in range(100)}})
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([AGENTFORM, *command.split()], stdout=writing, stderr=writing)
    os.close(writing)
    assert done.returncode == code
    assert (box.home / CURSOR).exists() == (code == 0)


def run_after(preparation, *args):
    script = f"from agentform.cli.entry import main\n{preparation}\nmain()"
    return subprocess.run([sys.executable, "-c", script, *args], capture_output=True, text=True)


@pytest.mark.parametrize("where", ["compiler.apply.swap.swap", "cli.main.command_line"])
def test_lack_of_memory_is_a_message_and_changes_nothing(box, where):
    box.manifest(ONE)
    before = box.snapshot()
    failing = f"from unittest.mock import patch\npatch('agentform.{where}', side_effect=MemoryError).start()"
    done = run_after(failing, "apply", "--yes")
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "error: there is not enough memory")
    assert box.snapshot() == before


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can set this up")
def test_a_file_in_a_group_that_the_user_is_not_in(box):
    with tempfile.TemporaryDirectory() as name:  # Another user cannot enter pytest's own folders.
        home = Path(name)
        box.write(home / "agentform.yaml", json.dumps({"version": 1, **ONE}))
        config = box.write(home / CURSOR, "{}")
        config.chmod(0o664)
        where = ["--yes", "--home", name, "-f", name]
        become_user = f"""
import grp, os, pathlib
from agentform.cli.main import command_line
for command in ("apply", "rollback"):  # To import it all, since Python itself may be closed to that user.
    command_line()([command, *{where}], standalone_mode=False)
for path in ({name!r}, *pathlib.Path({name!r}).rglob("*")):
    os.chown(path, 4321, 8765 if str(path) == {str(config)!r} else 4321)
os.chdir({name!r})
os.setgroups([])
os.setgid(4321)
os.setuid(4321)"""
        done = run_after(become_user, "apply", *where)
        assert done.returncode == 0 and "group `8765`" in done.stderr, done.stderr
        assert '"x"' in config.read_text() and stat.S_IMODE(config.stat().st_mode) == 0o644


def test_doctor_misses_the_launcher_that_a_tracked_entry_starts(box):
    box.manifest(ONE | {"gateway": {}})
    box.write(box.folder / "cursor" / CURSOR, "{}")
    (box.home / ".cursor").symlink_to(box.folder / "cursor/.cursor")
    commit_all(box.folder)
    box.apply()
    for lost in (".local/state/agentform/launchers", ".local/state/agentform"):
        shutil.rmtree(box.home / lost)
        assert "launchers/mine: agents start this launcher, but it is missing" in box.run("doctor", code=2).out
