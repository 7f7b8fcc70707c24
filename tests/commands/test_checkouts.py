"""Project scope and dotfiles repositories, on other people's clones."""

import json
import shutil

from support import git, posix_only
from support.configs import CLAUDE, CODEX, changes, codes, replace, servers

AGENTS = ["claude-code", "codex", "gemini", "opencode", "cursor", "vscode", "zed"]


def project(box, *names):
    wanted = {name: {"command": "./bin/run", "args": ["one"]} for name in names}
    box.manifest({"scope": "project", "agents": AGENTS, "servers": wanted})


def cloned(box, source):
    """A clone under another name, and the environment of another user."""
    git(source, "init", "-q")
    git(source, "add", ".")
    git(source, "commit", "-qm", "Add configs")
    clone, home = box.home.parent / "another name", box.home.parent / "another home"
    git(source, "clone", "-q", source, clone)
    home.mkdir()
    return clone, {"cwd": clone, "env": {"HOME": str(home), "USERPROFILE": str(home)}}


def test_a_clone_with_the_lock_is_in_sync_and_knows_what_is_owned(box):
    project(box, "a", "b")
    box.apply()
    assert [path.name for path in box.home.iterdir()] == [".local"]
    assert not [path for path, data in box.snapshot().items() if data and str(box.home.parent).encode() in data]
    clone, there = cloned(box, box.folder)
    box.run("check", **there)
    assert "No changes" in box.apply(**there).out
    assert git(clone, "status", "--porcelain") == ""

    replace(box, clone / ".mcp.json", '"one"', '"edited"')
    replace(box, clone / "agentform.yaml", '"b"', '"c"')
    found = box.run("check", "--repo", "--json", code=2, **there)
    assert found.json["summary"].items() >= {"drift": 1, "create": 7, "delete": 7}.items()
    box.run("destroy", "--yes", **there)
    assert {path.name for path in clone.iterdir()} == {".git", "agentform.yaml"}


def test_a_clone_without_the_lock_compares_values(box):
    project(box, "a")
    box.apply()
    (box.folder / "agentform.lock").unlink()
    clone, there = cloned(box, box.folder)
    box.run("check", **there)
    replace(box, clone / CODEX, '"one"', '"edited"')
    assert changes(box.run("check", "--json", code=2, **there)) == {"a": ("conflict", "unowned")}


def test_rollback_in_a_project_takes_the_lock_back_too(box):
    project(box, "a")
    box.apply()
    first = box.snapshot()
    project(box, "b")
    box.apply()
    project(box, "a")
    box.run("rollback", "--yes")
    assert box.snapshot() == first
    box.run("rollback", "--yes")
    assert [path.name for path in box.folder.iterdir()] == ["agentform.yaml"]


def test_a_moved_project_still_knows_what_it_overwrote(box):
    original = '{"mcpServers": {"a": {"command": "mine"}}}'
    box.write(box.folder / ".mcp.json", original)
    project(box, "a")
    box.apply("--force")
    moved = shutil.copytree(box.folder, box.home / "moved")
    (box.folder / "agentform.yaml").unlink()
    assert "moved here" in box.run("rollback", "--yes", cwd=moved, code=1).err
    box.run("destroy", "--yes", cwd=moved)
    assert box.read(moved / ".mcp.json") == original


@posix_only
def test_a_project_changes_nothing_outside_itself(box):
    project(box, "a")
    box.apply()
    victim = box.write(CLAUDE, (box.folder / ".mcp.json").read_bytes())
    replace(box, box.folder / "agentform.lock", '".mcp.json"', '"~/.claude.json"')
    shutil.rmtree(box.folder / ".codex")
    (box.folder / ".codex").symlink_to(box.home)
    before = box.snapshot()
    assert codes(box.apply("--json", code=1)) == ["outside-project"] * 2
    assert box.snapshot() == before and victim.exists()


def test_a_project_refuses_what_depends_on_the_machine(box):
    wanted = {
        "a": {"url": "http://localhost${path.home}", "route": "direct"},
        "b": {"command": "run", "when": {"os": "linux"}},
    }
    box.manifest({"scope": "project", "agents": ["codex", "goose"], "servers": wanted})
    assert codes(box.apply("--json", code=1)) == ["no-project-scope", "inexpressible", "inexpressible"]


def test_check_repo_on_a_clone_of_a_dotfiles_home(box):
    wanted = {name: {"command": "./bin/run", "args": ["${path.home}/" + name]} for name in ("code", "notes")}
    manifest = {"version": 1, "agents": ["claude-code", "codex", "cursor"], "servers": wanted}
    box.write("agentform.yaml", json.dumps(manifest))
    box.write(".gitignore", ".local\n.claude.json\n")
    box.apply(cwd=box.home)
    clone, there = cloned(box, box.home)
    check = ("check", "--repo", "--home", clone)
    out = box.run(*check, **there).out
    assert "Skipped ~/.claude.json" in out and "No drift in 2 files; 1 path not compared" in out
    assert git(clone, "status", "--porcelain", "--ignored") == ""
    box.run("check", "--home", clone, code=2, **there)

    notes = servers(box, CODEX)["notes"]["args"][0]
    replace(box, clone / CODEX, notes, "/etc/notes")
    assert list(changes(box.run(*check, "--json", code=2, **there))) == ["notes"]


def test_a_gateway_that_serves_nothing_here_is_not_in_sync(box):
    box.manifest({"scope": "project", "agents": ["claude-code"], "gateway": {}, "servers": {"a": {"command": "one"}}})
    box.apply()
    _, there = cloned(box, box.folder)
    assert box.run("check", "--json", **there).json["verdict"] == "partial"
    tree = box.home.parent / "worktree"
    git(box.folder, "worktree", "add", "-q", tree)
    assert box.run("check", "--json", cwd=tree).json["verdict"] == "in-sync"
    replace(box, tree / "agentform.yaml", '"one"', '"two"')
    box.run("check", cwd=tree, code=2)
