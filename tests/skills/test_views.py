"""Skills in the agents' folders, through the real command."""

import os
import shutil

import pytest

from support import git, posix_only

pytestmark = posix_only


def skill(box, name, body="body", version="1.0.0", root="skills"):
    text = f"---\nname: {name}\ndescription: Does {name}.\nversion: {version}\n---\n{body}\n"
    return box.write(box.folder / root / name / "SKILL.md", text).parent


def declare(box, listed=("claude-code",), scope="user", **skills):
    box.manifest({"scope": scope, "agents": list(listed), "skills": {"sources": ["./skills"], **skills}})


def archived(box, pattern):
    return sorted((box.home / ".local/state/agentform/archive").glob(f"*/**/{pattern}"))


def test_links_reach_every_agent_through_the_fewest_folders_and_go_without_trace(box):
    source = skill(box, "review")
    box.write(".claude/skills/mine/SKILL.md", "hand-made")
    declare(box, ["claude-code", "codex", "gemini", "opencode"])
    before = box.snapshot()
    assert "link to" in box.run("plan", "--detailed-exitcode", code=2).out
    box.apply()
    links = {
        os.path.relpath(path, box.home): target for path, target in box.snapshot().items() if isinstance(target, str)
    }
    assert links == {".claude/skills/review": str(source), ".agents/skills/review": str(source)}
    assert "No changes" in box.apply().out
    box.run("destroy", "--yes")
    assert box.snapshot() == before


@pytest.mark.parametrize("undo", ["rollback", "destroy"])
def test_a_folder_in_the_way_is_archived_and_comes_back(box, undo):
    skill(box, "review")
    box.write(".claude/skills/review/notes.txt", "my only copy")
    declare(box)
    before = box.snapshot()
    assert "moves to ~/.local/state/agentform/archive/" in box.apply().out
    assert [path.read_text() for path in archived(box, "notes.txt")] == ["my only copy"]
    assert "comes back from" in box.run(undo, "--yes").out
    assert box.snapshot() == before
    assert archived(box, "*") == []


def test_the_archive_can_be_moved_and_outlasts_the_skill(box):
    source = skill(box, "review")
    skill(box, "other")
    box.write(".claude/skills/review/notes.txt", "mine")
    declare(box, archive="~/attic")
    box.apply()
    shutil.rmtree(source)
    box.apply()
    assert not os.path.lexists(box.home / ".claude/skills/review")
    assert len(list(box.home.glob("attic/*/claude/skills/review/notes.txt"))) == 1
    box.run("destroy", "--yes")
    assert box.read(".claude/skills/review/notes.txt") == "mine"


def test_a_copy_keeps_run_bits_holds_edits_back_and_notices_drift(box):
    source = skill(box, "review")
    box.write(source / "run.sh", "#!/bin/sh\n").chmod(0o755)
    declare(box, mode="copy")
    box.apply()
    copy = box.home / ".claude/skills/review"
    assert not copy.is_symlink()
    assert os.access(copy / "run.sh", os.X_OK)

    box.write(copy / "__pycache__/x.pyc", b"made by running it")
    box.run("check")
    skill(box, "review", "second")
    assert "second" not in (copy / "SKILL.md").read_text()
    box.apply()
    assert "second" in (copy / "SKILL.md").read_text()
    assert archived(box, "*") == []
    box.run("rollback", "--yes")
    assert "second" not in (copy / "SKILL.md").read_text()
    box.apply()

    box.write(copy / "SKILL.md", "edited by hand")
    [change] = box.run("check", "--json", code=2).json["folders"][0]["changes"]
    assert (change["cause"], change["differing"]) == ("drift", ["SKILL.md"])
    box.apply()
    assert [path.read_text() for path in archived(box, "SKILL.md")] == ["edited by hand"]


def test_a_file_that_only_the_copy_has_is_never_thrown_away(box):
    skill(box, "review")
    declare(box, mode="copy")
    box.apply()
    box.write(".claude/skills/review/.env", "KEY=local")
    box.run("destroy", "--yes")
    assert [path.read_text() for path in archived(box, ".env")] == ["KEY=local"]


def test_another_tools_link_is_left_and_our_own_is_restored(box):
    ours = skill(box, "ours")
    elsewhere = box.write("elsewhere/SKILL.md", "x").parent
    (box.home / ".claude/skills").mkdir(parents=True)
    (box.home / ".claude/skills/theirs").symlink_to(elsewhere)
    declare(box)
    box.apply()
    (box.home / ".claude/skills/ours").unlink()
    assert "drift" in box.run("check", code=2).out
    box.apply()
    assert (box.home / ".claude/skills/ours").resolve() == ours
    box.run("destroy", "--yes")
    assert [path.resolve() for path in (box.home / ".claude/skills").iterdir()] == [elsewhere]


@pytest.mark.parametrize("mode", ["link", "copy"])
@pytest.mark.parametrize("layout", ["is-source", "links-to-source", "links-to-skill"])
def test_a_view_that_is_the_source_needs_no_action(box, layout, mode):
    source = skill(box, "review")
    folder = box.home / ".claude/skills"
    folder.parent.mkdir()
    if layout == "is-source":
        source.parent.rename(folder)
    elif layout == "links-to-source":
        folder.symlink_to(source.parent)
    else:
        folder.mkdir()
        (folder / "review").symlink_to(os.path.relpath(source, folder))
    declare(box, mode=mode, sources=["~/.claude/skills" if layout == "is-source" else "./skills"])
    before = box.snapshot()
    assert "No changes" in box.apply().out
    assert box.snapshot() == before


def test_a_skill_stays_in_a_folder_that_another_agent_needs(box):
    skill(box, "review")
    declare(box, ["claude-code", "opencode"])
    box.apply()
    declare(box, ["claude-code", "opencode"], agents=["claude-code"])
    assert "opencode also gets the skill `review`, as it reads ~/.claude/skills" in box.apply().err
    assert (box.home / ".claude/skills/review").is_symlink()


def test_flat_views_leave_the_users_files_and_archive_our_stale_ones(box):
    source = skill(box, "my_review")
    box.write(source / "tool.py", "print()")
    skill(box, "clash")
    for name in ("own.md", "clash.md", "own_tool.py"):
        box.write(f".roo/commands/{name}", "the user's")
    declare(box, derived=["roo", "opencode"])
    box.apply()
    assert box.read(".roo/commands/my_review.md") == (source / "SKILL.md").read_text()
    assert box.read(".config/opencode/commands/my_review_tool.py") == "print()"
    shutil.rmtree(source)
    box.apply()
    left = {path.name: path.read_text() for path in (box.home / ".roo/commands").iterdir()}
    assert left == dict.fromkeys(("own.md", "clash.md", "own_tool.py"), "the user's")
    assert len(archived(box, "my_review*")) == 4


def test_a_project_links_relatively_copies_what_is_outside_and_checks_on_a_fresh_clone(box, tmp_path):
    skill(box, "inside")
    skill(box, "outside", root="../elsewhere")
    declare(box, scope="project", sources=["./skills", "../elsewhere"])
    box.apply()
    assert os.readlink(box.folder / ".claude/skills/inside") == "../../skills/inside"
    assert not (box.folder / ".claude/skills/outside").is_symlink()
    assert str(box.home.parent) not in (box.folder / "agentform.lock").read_text()
    for command in ("init -q", "add -A", "commit -qm all"):
        git(box.folder, *command.split())
    clone = box.folder.with_name("clone")
    git(box.folder, "clone", "-q", ".", clone)
    box.run("check", "--repo", "--home", tmp_path, cwd=clone)
    (clone / ".claude/skills/inside").unlink()
    box.run("check", "--home", tmp_path, cwd=clone, code=2)
    box.run("destroy", "--yes", "--home", tmp_path, cwd=clone)
    assert not (clone / ".claude").exists()


def test_check_repo_takes_a_committed_link_from_another_machine(box, tmp_path):
    skill(box, "review")
    declare(box)
    (box.folder / "home").mkdir()
    box.apply("--home", box.folder / "home")
    for command in ("init -q", "add agentform.yaml skills home/.claude", "commit -qm all"):
        git(box.folder, *command.split())
    git(box.folder, "clone", "-q", ".", tmp_path / "ci")
    box.run("check", "--repo", "--home", "home", cwd=tmp_path / "ci")
    link = tmp_path / "ci/home/.claude/skills/review"
    link.unlink()
    link.symlink_to("/somewhere/else")
    box.run("check", "--repo", "--home", "home", cwd=tmp_path / "ci", code=2)


def test_a_changed_skill_makes_a_saved_plan_stale(box):
    skill(box, "review")
    declare(box)
    box.run("plan", "--out", "saved")
    skill(box, "review", "second")
    assert "the skills" in box.run("apply", "saved", code=1).err
    assert not (box.home / ".claude").exists()


def test_two_manifests_share_an_equal_view_and_refuse_an_unequal_one(box):
    skill(box, "review")
    skill(box, "review", root="more")
    declare(box)
    box.apply()
    second = "version: 1\nname: second\nagents: [claude-code]\nskills: {{sources: [{}]}}\n"
    other = box.write(box.folder / "other.yaml", second.format("./more"))
    assert "both put a skill here" in box.apply("-f", other, code=1).err
    box.write(other, second.format("./skills"))
    box.apply("-f", other)
    box.run("destroy", "--yes")
    assert (box.home / ".claude/skills/review").is_symlink()
    box.run("destroy", "--yes", "-f", other)
    assert not (box.home / ".claude").exists()


@pytest.mark.parametrize("fault", ["dangling", "file", "read-only"])
def test_a_folder_that_cannot_take_views_stops_everything(box, fault):
    skill(box, "review")
    folder = box.home / ".claude/skills"
    folder.parent.mkdir()
    {"dangling": lambda: folder.symlink_to("gone"), "file": folder.touch, "read-only": lambda: folder.mkdir(0o555)}[
        fault
    ]()
    box.manifest({"agents": ["claude-code"], "servers": {"a": {"command": "a"}}, "skills": {"sources": ["./skills"]}})
    before = box.snapshot()
    assert box.apply(code=1).err.count("error: ") == 1
    assert box.snapshot() == before


def test_a_folder_behind_a_dead_link_gives_way_to_the_agents_other_one(box):
    source = skill(box, "review")
    (box.home / ".agents").symlink_to("gone")
    declare(box, ["codex"])
    box.apply()
    assert (box.home / ".codex/skills/review").resolve() == source
