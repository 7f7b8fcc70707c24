"""A merge that stops in the lock, through the real command."""

import json
import subprocess

import pytest

from support import git, posix_only
from support.skill_sources import commit_all, write_skill

pytestmark = posix_only

MANIFEST = {"name": "mine", "agents": ["claude-code"], "skills": {"sources": ["skills"], "version_gate": True}}


def table(box, name):
    return json.loads(box.read(box.folder / "agentform.lock"))["manifests"]["agentform.yaml"].get(name, {})


def conflicted(box, ours, theirs, **more):
    box.manifest(MANIFEST | more)
    for name in ("a", "b", "z"):
        write_skill(box.folder / "skills" / name)
    box.apply()
    commit_all(box.folder)
    git(box.folder, "branch", "other")
    for branch, change in (("other", theirs), ("main", ours)):
        git(box.folder, "checkout", "-q", branch)
        change()
        box.apply()
        commit_all(box.folder)
    subprocess.run(["git", "merge", "other"], cwd=box.folder, capture_output=True)
    assert "<<<<<<<" in box.read(box.folder / "agentform.lock")


@pytest.mark.parametrize("scope", ["user", "project"])
def test_the_next_apply_merges_skills_and_tombstones(box, scope):
    def swap(new, old):
        write_skill(box.folder / "skills" / new, body=new * 500)
        box.run("skill", "remove", old)

    conflicted(box, lambda: swap("m", "a"), lambda: swap("n", "z"), scope=scope)
    for command in ("plan", "skill list", "validate", "history", "doctor", "server list"):
        box.run(*command.split())
    for flags in ((), ("--repo",)):
        assert "lock-unmerged" in box.run("check", *flags, "--json", code=2).out
    box.apply()
    assert (list(table(box, "skills")), list(table(box, "tombstones"))) == (["b", "m", "n"], ["a", "z"])
    views = (box.home if scope == "user" else box.folder) / ".claude/skills"
    assert sorted(path.name for path in views.iterdir()) == ["b", "m", "n"]
    assert box.run("check").err == ""


def test_markers_alone_are_not_in_sync(box):
    conflicted(box, lambda: write_skill(box.folder / "skills/m"), lambda: write_skill(box.folder / "skills/n"))
    marked = box.read(box.folder / "agentform.lock")
    box.apply()
    merged = box.read(box.folder / "agentform.lock")
    box.write(box.folder / "agentform.lock", marked.encode())
    box.run("check", code=2)
    box.apply()
    assert box.read(box.folder / "agentform.lock") == merged


def edit(box, skill, version, file):
    write_skill(box.folder / "skills" / skill, version)
    box.write(box.folder / "skills" / skill / file, file)


def test_one_version_with_two_contents_is_a_clash_that_a_command_settles(box):
    def both(file):
        return lambda: [edit(box, skill, "1.1", file) for skill in "ab"]

    conflicted(box, both("ours.md"), both("theirs.md"))
    lock, marked = box.folder / "agentform.lock", box.read(box.folder / "agentform.lock")
    for unwanted in ("a/theirs.md", "b/ours.md"):
        (box.folder / "skills" / unwanted).unlink()
    said = box.apply(code=1).err
    assert "the skill `b`" in said and "agentform lock --keep theirs" in said
    assert "the skill `a`" in box.run("lock", "--keep", "b=theirs", code=1).err
    assert "do not clash over `c`" in box.run("lock", "--keep", "c=theirs", code=1).err
    assert box.read(lock) == marked

    box.run("lock", "--keep", "theirs")
    box.run("rollback", "--yes")
    assert box.read(lock) == marked
    box.run("lock", "--keep", "ours", "--keep", "b=theirs")
    assert [sorted(table(box, "skills")[name]["files"])[1] for name in "ab"] == ["ours.md", "theirs.md"]
    box.apply()


def test_the_gate_holds_a_merged_skill_against_the_higher_version(box):
    conflicted(box, lambda: edit(box, "a", "1.1", "ours.md"), lambda: edit(box, "a", "1.2", "theirs.md"))
    write_skill(box.folder / "skills/a", "1.2")
    assert "its version is still 1.2" in box.apply(code=1).err
    box.run("skill", "bump", "a")
    box.apply()


@pytest.mark.parametrize("name", [{"name": "mine"}, {}], ids=["named", "nameless"])
@pytest.mark.parametrize("copying", [("worktree", "add"), ("clone", ".")], ids=["worktree", "clone"])
def test_a_second_copy_is_read_and_not_applied(box, name, copying):
    manifest = {"agents": ["claude-code"], "skills": {"sources": ["skills"]}, **name}
    box.manifest(manifest | {"servers": {"s": {"command": "old"}}})
    write_skill(box.folder / "skills/a")
    box.apply()
    commit_all(box.folder)
    git(box.folder, *copying, copy := box.folder.with_name("copy"))
    box.write(copy / "agentform.yaml", box.read(box.folder / "agentform.yaml").replace("old", "new"))
    before = box.snapshot()
    assert '"new"' in box.run("plan", cwd=copy).out
    box.run("check", cwd=copy, code=2)
    box.run("skill", "list", cwd=copy)
    for command in ("apply --yes", "destroy --yes", "rollback --yes", "skill remove a"):
        assert f"agentform apply -f {box.folder}" in box.run(*command.split(), cwd=copy, code=1).err
    assert box.snapshot() == before and (copy / "skills/a").is_dir()
    box.run("check")


@pytest.mark.parametrize("included", [False, True])
def test_a_change_that_turns_the_gate_off_fails_against_its_base(box, included):
    def gate(value):
        skills = {"skills": {"sources": ["skills"], "version_gate": value}}
        box.write(box.folder / "team.yaml", json.dumps({"version": 1, **skills}))
        box.manifest({"agents": ["claude-code"], **({"include": "team.yaml"} if included else skills)})
        box.apply()
        commit_all(box.folder)

    write_skill(box.folder / "skills/a")
    gate(True)
    gate(False)
    for flags in ((), ("--repo",)):
        assert "this change turns it off" in box.run("check", *flags, "--base", "HEAD~1", code=1).err
        box.run("check", *flags, "--base", "HEAD")
