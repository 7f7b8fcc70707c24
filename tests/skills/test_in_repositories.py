"""Skills whose views or sources lie in a git repository, on two machines."""

import os
import shutil

import pytest

from support import Sandbox, git, posix_only
from support.skill_sources import commit_all, write_skill

pytestmark = posix_only
PACKAGE = "claude/.claude"


def declare(box, *sources, agents=("claude-code",), **more):
    box.manifest({"name": "dots", "agents": list(agents), "skills": {"sources": list(sources), **more}})


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def stow(box, folding):
    """As stow leaves the package: one link, a link for each skill, or one for each file."""
    kept, here = box.folder / PACKAGE, box.home / ".claude"
    if folding == "folded":
        link(here, kept)
        return
    link(here / "settings.json", kept / "settings.json")
    for path in (kept / "skills").glob("*"):
        is_whole = folding == "unfolded" or path.is_symlink()
        for each in [path] if is_whole else filter(os.path.isfile, path.rglob("*")):
            link(here / each.relative_to(kept), each)


def run(box, *args, **options):
    return box.run(*args, "--home", box.home, **options)


def apply(box, *args, **options):
    return run(box, "apply", "--yes", *args, **options)


def status(box, *paths):
    return git(box.folder, "status", "--porcelain", *paths)


def second_machine(box):
    other = Sandbox(box.home.parent / "far/away/home", box.home.parent / "far/clone")
    other.home.mkdir(parents=True)
    git(box.folder, "clone", "-q", ".", other.folder)
    return other


@pytest.fixture
def dots(box):
    """A stow package with a skill in it, a skill beside it, and one in another repository."""
    box.write(box.folder / PACKAGE / "settings.json", "{}")
    write_skill(box.folder / PACKAGE / "skills/own")
    write_skill(box.folder / "skills/beside")
    write_skill(box.home.parent / "team/fetched")
    commit_all(box.home.parent / "team")
    declare(box, f"./{PACKAGE}/skills", "./skills", {"git": (box.home.parent / "team").as_uri()})
    commit_all(box.folder)
    return box


@pytest.mark.parametrize("here", ["folded", "unfolded"])
@pytest.mark.parametrize("there", ["folded", "unfolded", "no-folding"])
def test_two_machines_leave_git_clean_however_stow_folds(dots, here, there):
    stow(dots, here)
    apply(dots)
    assert {line[:2] for line in status(dots).splitlines()} == {"??"}
    assert not os.path.isabs(os.readlink(dots.folder / PACKAGE / "skills/beside"))
    assert not (dots.folder / PACKAGE / "skills/fetched").is_symlink()
    commit_all(dots.folder)
    other = second_machine(dots)
    stow(other, there)
    for box in (other, dots):
        assert "warning" not in apply(box).err
        run(box, "check")
        assert status(box) == ""
        assert {p.parent.name for p in box.home.glob(".claude/skills/*/SKILL.md")} == {"own", "beside", "fetched"}

    declare(other, f"./{PACKAGE}/skills")
    apply(other)
    assert os.listdir(other.folder / PACKAGE / "skills") == ["own"]
    commit_all(other.folder)
    git(dots.folder, "pull", "-q", other.folder)
    apply(dots)
    assert (status(dots), os.listdir(dots.home / ".claude/skills")) == ("", ["own"])


def test_an_absolute_link_of_ours_turns_relative_once_git_would_pick_it_up(dots):
    declare(dots, "./skills")
    ignore = dots.write(dots.folder / ".gitignore", "beside\n!/skills/*\n")
    stow(dots, "folded")
    apply(dots)
    view = dots.home / ".claude/skills/beside"
    assert os.path.isabs(os.readlink(view))
    ignore.unlink()
    commit_all(dots.folder)
    other = second_machine(dots)
    apply(dots)
    assert not os.path.isabs(os.readlink(view)) and view.is_dir()

    shutil.rmtree(dots.folder / "skills")
    stow(other, "folded")
    assert "dead link" in apply(other, code=1).err
    apply(other, "--force")
    assert (other.home / ".claude/skills/beside").resolve() == other.folder / "skills/beside"


@pytest.mark.parametrize("tracked", ["equal", "link", "different", "dead"])
def test_what_git_tracks_and_we_did_not_make_stays(dots, tracked):
    theirs = dots.folder / PACKAGE / "skills/beside"
    if tracked in ("link", "dead"):
        link(theirs, dots.folder / ("skills/beside" if tracked == "link" else "gone"))
    else:
        write_skill(theirs, body="Do it." if tracked == "equal" else "Mine.")
    declare(dots, "./skills", agents=["claude-code", "codex"])
    commit_all(dots.folder)
    stow(dots, "folded")
    assert ("git tracks this" in apply(dots, "--force").err) == (tracked in ("different", "dead"))
    assert status(dots, PACKAGE, "skills") == "" and (dots.home / ".agents/skills/beside/SKILL.md").exists()
    run(dots, "destroy", "--yes")
    assert status(dots, PACKAGE, "skills") == ""


def test_an_adopted_folder_that_is_tracked_later_outlasts_its_skill(dots):
    write_skill(dots.folder / PACKAGE / "skills/beside")
    ignore = dots.write(dots.folder / ".gitignore", f"/{PACKAGE}/skills/beside\n")
    declare(dots, "./skills", mode="copy")
    stow(dots, "folded")
    apply(dots)
    ignore.unlink()
    declare(dots, "./skills", exclude=["beside"])
    commit_all(dots.folder)
    apply(dots)
    assert status(dots) == ""


@pytest.mark.parametrize("undo", ["rollback", "destroy"])
@pytest.mark.parametrize("target", ["gone", "elsewhere"])
def test_a_dead_or_foreign_link_is_a_conflict_that_force_settles(box, target, undo):
    source = write_skill(box.folder / "skills/review")
    write_skill(box.home / "elsewhere")
    link(view := box.home / ".claude/skills/review", box.home / target)
    declare(box, "./skills")
    before = box.snapshot()
    box.run("check", code=2)
    assert "--force" in box.apply(code=1).err and box.snapshot() == before
    box.apply("--force")
    assert view.resolve() == source
    box.run(undo, "--yes")
    assert box.snapshot() == before


def test_codex_gets_a_skill_whose_files_stow_linked_through_its_other_folder(box):
    source = write_skill(box.folder / "agents/.agents/skills/review")
    link(box.home / ".agents/skills/review/SKILL.md", source / "SKILL.md")
    declare(box, "./agents/.agents/skills", agents=["codex"])
    commit_all(box.folder)
    assert "warning" not in box.apply().err
    assert (box.home / ".codex/skills/review").resolve() == source
    box.run("check")


def test_chezmois_copies_stay_and_other_agents_get_the_names_that_it_gives(box):
    source = write_skill(box.folder / "dot_claude/skills/exact_review", name="review")
    box.write(source / "executable_run.sh", "echo\n")
    box.write(source / "dot_env.example", "A=\n")
    write_skill(box.folder / "skills/beside")
    declare(box, "./dot_claude/skills", "./skills", agents=["claude-code", "codex"])
    commit_all(box.folder)
    assert "chezmoi apply" in box.apply().err
    copy = write_skill(box.home / ".claude/skills/review")
    box.write(copy / "run.sh", "echo\n")
    box.write(copy / ".env.example", "A=\n")
    assert "warning" not in box.apply().err
    assert not copy.is_symlink() and (box.home / ".claude/skills/beside").is_symlink()
    assert sorted(os.listdir(box.home / ".agents/skills/review")) == [".env.example", "SKILL.md", "run.sh"]

    git(box.folder, "mv", "dot_claude/skills", "dot_claude/exact_skills")
    declare(box, "./dot_claude/exact_skills", "./skills")
    assert "Take `exact_` off" in box.apply().err
    assert os.listdir(box.home / ".claude/skills") == ["review"]
