"""The sweep of faults, for links, copies, flat files and the archive."""

import os
import signal

import pytest
from apply.scenes import APPLY, DESTROY, ROLLBACK, restore, settled, tree, wrecks

from support.faults import KILL, NO_FAULT, at

VIEWS = (".claude/skills/one", ".claude/skills/two", ".roo/commands/one.md")


def write_skill(box, name, body):
    box.write(box.folder / f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: d\n---\n{body}\n")


def declare(box, mode):
    skills = {"sources": ["./skills"], "mode": mode, "derived": ["roo"], "exclude": ["two"] * (mode == "copy")}
    skills = {key: value for key, value in skills.items() if value}
    box.manifest({"agents": ["claude-code"], "servers": {mode: {"command": "x"}}, "skills": skills})


def prepare(box, launcher, work):
    """A hand-made folder is in the way. The update turns one link into a copy, and drops the other skill."""
    write_skill(box, "one", "first")
    write_skill(box, "two", "first")
    box.write(".claude/skills/one/SKILL.md", "hand-made")
    box.write(".claude/skills/one/notes/only-copy.txt", "precious")
    declare(box, "link")
    if work != "first":
        launcher.run(*APPLY, code=0)
        write_skill(box, "one", "second")
        declare(box, "copy")
    if work in ("rollback", "destroy"):
        launcher.run(*APPLY, code=0)
    return {"destroy": DESTROY, "rollback": ROLLBACK}.get(work, APPLY)


def other_file_system(step):
    """The state folder seems to be on a disk of its own, so that a rename in or out of it fails."""
    path = step.path
    is_content = path.name in ("one", "one.md", "two.md") or (path.parent.parent.name == "kept" and path.name.isdigit())
    if step.call != "rename" or not is_content:
        return None
    is_local = os.path.lexists(path.with_name(f".{path.name}.agentform-new")) or any(
        path.parent.glob("*.agentform-old")
    )
    return None if is_local else "EXDEV"


def views(box, files):
    return [{p: v for p, v in files.items() if f"{p}/".startswith(f"{box.home / view}/")} for view in VIEWS]


@pytest.mark.parametrize(
    ("work", "disks"), [("first", 1), ("update", 1), ("rollback", 1), ("destroy", 1), ("first", 2), ("destroy", 2)]
)
def test_a_kill_or_a_write_error_at_any_step_loses_nothing(box, launcher, work, disks):
    root = box.home.parent
    command = prepare(box, launcher, work)
    usual = other_file_system if disks == 2 else NO_FAULT
    start, old = tree(root), settled(box)
    stops = wrecks(box, launcher, *command, before_step=usual)
    steps, new = [step for step, _ in stops], settled(box)
    commit = next(s.number for s in steps if s.call == "rename" and s.path.parent.name == "generations")
    assert views(box, old) != views(box, new)
    assert (disks == 2) == any(step.path.name.endswith(".agentform-old") for step in steps)

    def play(number, fault):
        restore(root, start)
        once = at(number, fault)
        return launcher.run(*command, before_step=once if disks == 1 else lambda step: once(step) or usual(step))

    seen = []
    for step, left in stops[: commit + 1]:
        if (wreck := settled(box, left)) in seen:
            continue
        restore(root, left)
        seen.append(wreck)
        for now, before, after in zip(views(box, wreck), views(box, old), views(box, new), strict=True):
            assert now in (before, after, {}), step
        assert (0o644, b"precious") in wreck.values(), step
        launcher.run(command[0], before_step=usual, code=1)
        assert settled(box) == old, step

        assert play(step.number, "EIO").code == 1, step
        assert settled(box) == old, step


def test_recovery_from_another_file_system_can_itself_be_killed(box, launcher):
    root = box.home.parent
    prepare(box, launcher, "first")
    old = settled(box)

    def kill_at_commit(step):
        return KILL if step.call == "rename" and step.path.parent.name == "generations" else other_file_system(step)

    launcher.run(*APPLY, before_step=kill_at_commit, code=-signal.SIGKILL)
    for step, wreck in wrecks(box, launcher, "apply", before_step=other_file_system, code=1):
        restore(root, wreck)
        launcher.run("apply", before_step=other_file_system, code=1)
        assert settled(box) == old, step
