"""The first release, installed from git history, does its work; this code takes over."""

import json
import os
import sys
from pathlib import Path

import pydantic
import pytest
from trust.installing import GIT_URL, add_through, entry, needs_a_checkout, pip, succeed, wheel_of_head

from support import AGENTFORM, ROOT, git, posix_only
from support.configs import CLAUDE, CODEX, servers
from support.programs import installed, run
from support.skill_sources import commit_all, write_skill

RELEASE = "d7b0704"
pytestmark = [pytest.mark.agents, posix_only, needs_a_checkout]

ORIGINALS = {CLAUDE: '{"theme": "dark"}\n', CODEX: '# Mine\nmodel = "o3"\n', ".codex/AGENTS.md": "# Mine\n"}
DIRECT = {
    "agents": ["claude-code", "codex"],
    "servers": {"demo": {"command": "agentform", "args": ["demo-server"]}},
    "policies": [{"match": "demo/erase_notes", "access": "deny"}, {"match": "demo/add", "auto_approve": True}],
    "skills": {"sources": ["./skills"]},
    "instructions": "./rules.md",
}
GATEWAY = DIRECT | {"gateway": {}}
REMOTE = {"agents": ["codex"], "servers": {"far": {"url": "http://127.0.0.1:9/mcp"}}, "gateway": {}}
PROXIED = {"ALL_PROXY": "socks5://127.0.0.1:9"}
either_route = pytest.mark.parametrize("manifest", [DIRECT, GATEWAY], ids=["direct", "gateway"])


@pytest.fixture
def old(box, monkeypatch):
    """The release's command, and a lived-in home."""
    if not git(ROOT, "rev-list", "--ignore-missing", "-1", RELEASE):
        pytest.skip(f"this clone does not have {RELEASE}")

    def steps(folder):
        yield sys.executable, "-m", "venv", folder
        yield folder / "bin/pip", "wheel", "--no-deps", "--wheel-dir", folder, f"{GIT_URL}@{RELEASE}"
        yield folder / "bin/pip", "install", "-c", ROOT / "constraints.txt", next(folder.glob("*.whl"))

    program = installed(f"agentform={RELEASE}", steps)
    monkeypatch.setenv("PATH", f"{AGENTFORM.parent}{os.pathsep}{os.defpath}")
    for path, text in ORIGINALS.items():
        box.write(path, text)
    write_skill(box.folder / "skills/one")
    box.write(box.folder / "rules.md", "Be brief.\n")
    return program


def track_the_codex_config(box):
    tracked = (box.home / CODEX).rename(box.folder / "codex.toml")
    (box.home / CODEX).symlink_to(tracked)
    commit_all(box.folder)


def edits(report):
    return [change for part in (*report["files"], *report["folders"]) for change in part["changes"]]


@either_route
@pytest.mark.parametrize("scope", ["user", "project"])
def test_what_it_stored_opens_and_can_be_undone(box, old, manifest, scope):
    box.manifest(manifest | {"scope": scope})
    before = box.snapshot()
    run(old, "apply", "--yes")
    first = box.snapshot()
    box.write(box.folder / "rules.md", "Be kind.\n")
    run(old, "apply", "--yes")
    assert edits(box.run("plan", "--json").json) == []
    assert box.run("history", "--json").json == json.loads(run(old, "history", "--json"))
    box.run("rollback", "--yes")
    box.write(box.folder / "rules.md", "Be brief.\n")
    assert box.snapshot() == first
    box.run("destroy", "--yes")
    assert {path: held for path, held in box.snapshot().items() if not path.endswith("agentform.lock")} == before


@either_route
@pytest.mark.parametrize("is_first", [True, False], ids=["first", "update"])
def test_its_saved_plan_applies(box, old, manifest, is_first):
    if not is_first:
        box.manifest({"agents": ["codex"], "servers": {"gone": {"command": "gone"}}, "instructions": "./rules.md"})
        run(old, "apply", "--yes")
    box.manifest(manifest)
    run(old, "plan", "--out", "next.plan")
    box.run("apply", "next.plan")
    box.run("check")
    assert "Be brief." in box.read(".codex/AGENTS.md")
    assert (box.home / ".claude/skills/one/SKILL.md").is_file()
    assert "mcp__" in box.read(".claude/settings.json") or manifest is GATEWAY
    assert list(servers(box, CODEX)) == ["agentform" if manifest is GATEWAY else "demo"]


@pytest.mark.parametrize("is_first", [True, False], ids=["first", "update"])
def test_its_saved_plan_for_a_remote_server_applies(box, old, is_first):
    if not is_first:
        box.manifest(REMOTE | {"servers": DIRECT["servers"]})
        run(old, "apply", "--yes")
    box.manifest(REMOTE)
    run(old, "plan", "--out", "next.plan")
    box.run("apply", "next.plan")
    box.run("check", env=PROXIED)


@pytest.mark.parametrize("env", [{}, PROXIED], ids=["plain", "proxied"])
def test_its_project_with_a_gateway_is_in_sync_on_any_machine(box, old, env):
    box.manifest(REMOTE | {"scope": "project"})
    run(old, "apply", "--yes")
    commit_all(box.folder)
    box.run("check", env=env)
    box.run("check", "--repo", env=env)
    box.apply(env=env)
    assert not git(box.folder, "status", "--porcelain")


@pytest.mark.parametrize("env", [{}, PROXIED], ids=["plain", "proxied"])
def test_its_tracked_entry_is_migrated_alike_on_any_machine(box, old, env):
    box.manifest(REMOTE)
    track_the_codex_config(box)
    run(old, "apply", "--yes")
    box.apply(env=env)
    assert "ALL_PROXY" in servers(box, CODEX)["agentform"]["env_vars"]


def test_its_launcher_starts_the_new_code_after_an_upgrade_in_place(box, old, tmp_path, monkeypatch):
    # An installation of its own to upgrade, which borrows the libraries.
    succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python, site = tmp_path / "venv/bin/python", next(tmp_path.glob("venv/lib/*/site-packages"))
    (site / "libraries.pth").write_text(str(Path(pydantic.__file__).parents[1]))
    install = ("--python", python, "install", "--no-deps", "--no-compile", "--force-reinstall")
    pip(old.with_name("python"), *install, next(old.parents[1].glob("*.whl")))
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.defpath}")
    box.manifest(GATEWAY)
    run("agentform", "apply", "--yes")
    assert add_through(entry(box)) == "42"

    pip(old.with_name("python"), *install, wheel_of_head(tmp_path))
    assert (site / "agentform/gateway/hub").is_dir() and not (site / "agentform/gateway/hub.py").exists()
    assert add_through(entry(box)) == "42"


def test_its_entry_in_a_tracked_file_works_until_the_next_apply_makes_it_portable(box, old):
    def start():
        server = servers(box, CODEX)["agentform"]
        return [server["command"], *server["args"]]

    box.manifest(GATEWAY)
    track_the_codex_config(box)
    run(old, "apply", "--yes")
    commit_all(box.folder)
    assert str(box.home) in box.read(CODEX)
    as_released = start()
    assert add_through(as_released) == "42"

    box.apply()
    box.run("check")
    assert str(box.home) not in box.read(CODEX)
    assert add_through(start()) == "42"
    assert add_through(as_released) == "42", "an agent that is running still has the entry as it was"
    box.run("destroy", "--yes")
    assert box.read(CODEX) == ORIGINALS[CODEX]


@either_route
def test_it_asks_for_an_upgrade_where_a_lock_has_new_fields(box, old, manifest):
    box.manifest(manifest)
    track_the_codex_config(box)
    box.apply()
    teammate = {**os.environ, "HOME": str(box.write("../teammate/.profile", "").parent)}
    said = run(old, "plan", code=1, env=teammate)
    assert "agentform.lock" in said and "upgrade" in said.lower() and "damaged" not in said


@either_route
def test_it_reads_a_lock_and_a_state_that_need_nothing_new(box, old, manifest):
    box.manifest(manifest | {"scope": "project"})
    box.apply()
    commit_all(box.folder)
    run(old, "check", "--repo")
    run(old, "destroy", "--yes")
    assert not (box.folder / ".mcp.json").exists()
