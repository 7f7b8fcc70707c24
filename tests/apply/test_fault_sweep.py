"""A kill, a write error and Ctrl-C at every step of a command that changes several files."""

import json
import signal
import tomllib

import pytest
from apply.scenes import APPLY, Scene, agent_writes, restore, settled, state, tree, wrecks

from support.faults import CTRL_C, KILL, NEED_SPACE, at, disk_full_from

KILLED = -signal.SIGKILL
MAKING_AND_REMOVING = [("user", "first"), ("project", "destroy")]
# Every command and both scopes, with a lock made, changed and removed. All eight pairs take half as long again.
EVERY_SCENE = [*MAKING_AND_REMOVING, ("project", "first"), ("project", "update"), ("user", "rollback")]


def scenes(which):
    return pytest.mark.parametrize("scene", which, indirect=True, ids="-".join)


@pytest.fixture
def scene(request, box, launcher):
    return Scene.rehearse(box, launcher, *request.param)


def visible(scene, now):
    """The files that agents and `plan` read, once it is certain that none is torn."""
    history = ("/journal", "/generations")
    files = {path: now.get(path) for path in scene.old | scene.new if not any(part in path for part in history)}
    for path, found in files.items():
        assert found in (scene.old.get(path), scene.new.get(path)), path
    return files


def is_new_sight(seen, sight):
    """Many steps leave the same files, and what follows from those need be tried only once."""
    return sight not in seen and not seen.append(sight)


def recover(scene, **options):
    """Without --yes or a terminal, a command undoes what was unfinished and then stops."""
    return scene.launcher.run(scene.command[0], **options)


def test_the_launcher_finds_every_kind_of_step(box, launcher):
    calls = {step.call for step in Scene.rehearse(box, launcher, "user", "destroy").steps}
    assert calls >= {"create", "write", "chmod", "fsync", "rename", "remove", "mkdir", "rmdir"}


@scenes([("user", "first")])
def test_a_real_kill_leaves_the_files_as_they_were_at_its_step(scene):
    for step, wreck in scene.wrecks():
        scene.play(at(step.number, KILL), code=KILLED)
        real, seen = settled(scene.box), settled(scene.box, wreck)
        assert real.keys() == seen.keys(), step
        # A generation has the time in it.
        assert all(real[path] == seen[path] for path in real if "generation.json" not in path), step


@scenes(EVERY_SCENE)
def test_a_kill_tears_nothing_and_the_next_command_settles_it(scene):
    trees, views = [], []
    for step, wreck in scene.wrecks():
        files = visible(scene, now := settled(scene.box, wreck))
        if step.number > scene.commit:
            assert now == scene.new, step
        elif is_new_sight(trees, (files, now.keys())):
            restore(scene.box.home.parent, wreck)
            unfinished = (state(scene.box) / "journal/generation.json").exists()
            assert unfinished or files == {path: scene.old.get(path) for path in files}, step
            if unfinished and is_new_sight(views, {path: found for path, found in files.items() if found and found[1]}):
                assert "interrupted" in scene.launcher.run("plan", code=0).err, step
                assert "interrupted" in scene.launcher.run("check", code=2).err, step
            run = scene.launcher.run(*scene.command, code=0)
            assert ("Recovered" in run.err) == unfinished, step
            assert settled(scene.box) == scene.new, step


@pytest.mark.parametrize(
    ("scene", "fault"),
    [(("user", "first"), KILL), (("project", "destroy"), KILL), (("project", "update"), "EIO")],
    indirect=["scene"],
)
def test_recovery_can_itself_be_stopped_at_every_step(scene, fault):
    scene.play(at(scene.commit, KILL), code=KILLED)
    wreck = tree(scene.box.home.parent)
    stops = wrecks(scene.box, scene.launcher, scene.command[0], code=1)
    assert settled(scene.box) == scene.old
    trees = []
    for step, left_by_a_kill in stops:
        restore(scene.box.home.parent, left_by_a_kill if fault == KILL else wreck)
        if fault != KILL:
            recover(scene, before_step=at(step.number, fault), code=1)
        if is_new_sight(trees, (visible(scene, now := settled(scene.box)), now.keys())):
            recover(scene, code=1)
            assert settled(scene.box) == scene.old, step


@scenes([("user", "update"), ("project", "rollback"), *MAKING_AND_REMOVING])
def test_what_agents_write_after_a_kill_is_kept(scene):
    codex = scene.box.folder / "codex.toml"

    def configs():
        return json.loads(scene.claude.read_text()), tomllib.loads(codex.read_text())

    def agents_write():
        agent_writes(scene.claude, lambda value: value["mcpServers"].update(late={"command": "late"}))
        codex.write_text("late = true\n" + codex.read_text())

    agents_write()
    new = configs()
    restore(scene.box.home.parent, scene.start)
    agents_write()
    old = configs()
    for step in scene.steps[: scene.commit + 1]:
        if step.call == "rename" and "journal" not in step.path.parts:
            scene.play(at(step.number, KILL), code=KILLED)
            agents_write()
            recover(scene, code=1)
            assert configs() == old, step
            scene.launcher.run(*scene.command, code=0)
            assert configs() == new, step
            extra = [path for path in settled(scene.box) if path not in scene.new and not path.endswith(".backup")]
            assert [path for path in extra if "archive" not in path.split("/")] == [], step


@scenes([("user", "first")])
def test_an_entry_that_was_added_to_after_a_kill_stays_whole(scene):
    scene.play(at(scene.commit, KILL), code=KILLED)
    agent_writes(scene.claude, lambda value: value["mcpServers"]["files"].update(oauth={"clientId": "typed"}))
    scene.launcher.run(*APPLY, code=0)
    assert json.loads(scene.claude.read_text())["mcpServers"]["files"]["oauth"] == {"clientId": "typed"}
    scene.launcher.run("check", code=0)


@scenes([("user", "first")])
def test_a_file_that_became_a_link_after_a_kill_stays_one(scene):
    scene.play(at(scene.commit, KILL), code=KILLED)
    moved = scene.claude.rename(scene.box.folder / "claude.json")
    scene.claude.symlink_to(moved)
    recover(scene, code=1)
    assert scene.claude.is_symlink()
    assert moved.read_bytes() == scene.old[str(scene.claude)][1]


@scenes([("user", "update")])
def test_a_file_removed_after_a_kill_is_not_brought_back_in_part(scene):
    scene.play(at(scene.commit, KILL), code=KILLED)
    scene.claude.unlink()
    recover(scene, code=1)
    assert settled(scene.box) == {path: found for path, found in scene.old.items() if path != str(scene.claude)}


def assert_failed_cleanly(scene, run, step, cause):
    assert (run.code, run.err.count("error: ")) == (1, 1), (step, run.err)
    assert cause in run.err, (step, run.err)
    assert settled(scene.box) == scene.old, step


@scenes(EVERY_SCENE)
def test_a_write_error_changes_nothing(scene):
    for step in scene.steps:
        run = scene.play(at(step.number, "EIO"))
        if step.number > scene.commit:
            assert (run.code, settled(scene.box)) == (0, scene.new), step
        else:
            assert_failed_cleanly(scene, run, step, "Input/output error")


@scenes(MAKING_AND_REMOVING)
def test_a_disk_that_stays_full_changes_nothing(scene):
    for step in scene.steps:
        if step.call in NEED_SPACE:
            assert_failed_cleanly(scene, scene.play(disk_full_from(step.number)), step, "No space left on device")


@scenes([("user", "first")])
def test_a_read_only_mount_does_not_block_the_undoing(scene):
    run = scene.play(lambda step: "EROFS" if step.path.is_relative_to(scene.box.folder) else None)
    assert_failed_cleanly(scene, run, None, "codex.toml: cannot write: Read-only file system")


@scenes([("project", "update")])
def test_ctrl_c_undoes_at_once_and_says_so(scene):
    begun = next(step.number for step in scene.steps if "journal" in step.path.parts)
    for step in scene.steps:
        run = scene.play(at(step.number, CTRL_C))
        if step.number < begun:
            assert (run.code, settled(scene.box)) == (130, scene.old), step
        elif step.number <= scene.commit:
            assert_failed_cleanly(scene, run, step, "Every file is as it was")
        else:
            assert (run.code, settled(scene.box)) == (0, scene.new), step
