"""Skills that git has stay where they are, and become the manifest's sources."""

import os
import shutil

import pytest

from support import git, posix_only
from support.importing import (
    declared,
    follow_advice,
    run_import,
    skill,
    written,
)

pytestmark = posix_only


@pytest.fixture(autouse=True)
def repository(box):
    git(box.folder, "init", "-q")
    for agent in (".claude", ".codex"):
        (box.home / agent).mkdir()


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def import_and_apply(box, *args):
    """Nothing tracked may change, a second import has nothing to do, and `destroy` brings all back."""
    git(box.folder, "add", "-A")
    before = box.snapshot()
    report = written(box, "--all", *args)
    box.apply()
    assert git(box.folder, "diff", "--name-status") == ""
    box.run("check")
    assert not written(box, "--all", *args)["changed"]
    applied = {path: (box.home / path).read_text() for path in texts(box)}
    box.run("destroy", "--yes")
    assert before.items() <= box.snapshot().items()
    return report, applied


def texts(box):
    return [str(path.relative_to(box.home) / "SKILL.md") for path in box.home.glob(".[ac]*/skills/*") if path.is_dir()]


def test_a_folded_folder_is_the_source_and_a_copy_goes_elsewhere(box):
    for name in ("a", "b"):
        skill(box, f"{box.folder}/claude/.claude/skills/{name}")
    link(box.home / ".claude/skills", box.folder / "claude/.claude/skills")
    skill(box, ".codex/skills/loose")
    import_and_apply(box)
    assert declared(box, "skills")["sources"] == [
        {"path": "./claude/.claude/skills", "agents": ["claude-code"]},
        "./skills",
    ]
    umask = os.umask(0o22)
    os.umask(umask)
    assert (box.folder / "skills/loose").stat().st_mode & 0o777 == 0o777 & ~umask


@pytest.mark.parametrize("by_file", [False, True])
def test_linked_skills_are_taken_and_their_neighbours_are_not(box, by_file):
    for name in ("a", "b", "unused"):
        skill(box, f"{box.folder}/skills/{name}")
    for name in ("a/SKILL.md", "b/SKILL.md") if by_file else "ab":
        link(box.home / ".claude/skills" / name, box.folder / "skills" / name)
    _, applied = import_and_apply(box)
    assert declared(box, "skills")["sources"] == [
        {"path": "./skills", "exclude": ["unused"], "agents": ["claude-code"]}
    ]
    assert sorted(applied) == [".claude/skills/a/SKILL.md", ".claude/skills/b/SKILL.md"]


@pytest.mark.parametrize("second", ["link", "copy"])
def test_a_skill_that_is_tracked_for_two_agents_has_one_source(box, second):
    skill(box, f"{box.folder}/.agents/skills/x")
    if second == "link":
        link(box.folder / ".claude/skills/x", box.folder / ".agents/skills/x")
    else:
        skill(box, f"{box.folder}/.claude/skills/x")
    for agent in (".agents", ".claude"):
        link(box.home / agent / "skills", box.folder / agent / "skills")
    report, _ = import_and_apply(box)
    assert report["sources"] == ["./.agents/skills" if second == "link" else "./.claude/skills"]
    assert list(declared(box, "skills")) == ["sources"] and not report["left"]


def test_of_two_tracked_versions_the_other_is_kept_by_its_agent(box):
    for agent in (".agents", ".claude"):
        skill(box, f"{box.folder}/{agent}/skills/x", agent)
        link(box.home / agent / "skills", box.folder / agent / "skills")
    box.write(box.folder / ".claude/skills/x/notes.md", "More.")
    conflict = run_import(box, "--all", "--json").json["conflicts"][0]
    assert [each["part"] for each in conflict["differences"]] == ["SKILL.md", "notes.md"]
    report, applied = import_and_apply(box, "--prefer", "codex")
    assert report["sources"] == ["./.agents/skills"] and "git rm -r ./.claude/skills/x" in report["left"][0]["remedy"]
    assert applied[".claude/skills/x/SKILL.md"].endswith(".claude\n")


@pytest.mark.parametrize("absolute", [False, True])
def test_a_link_to_a_tracked_skill_stays_as_its_owner_made_it(box, absolute):
    links = {
        box.home / f".{agent}/skills/{name}": box.folder / f"{agent}/skills/{name}"
        for agent in ("claude", "codex")
        for name in ("equal", "other")
    }
    for path, target in links.items():
        skill(box, str(target), target.parts[-3] if target.name == "other" else "The same.")
        path.parent.mkdir(exist_ok=True)
        path.symlink_to(target) if absolute else link(path, target)
    git(box.folder, "add", "-A")
    (left,) = written(box, "--all", "--prefer", "codex")["left"]
    assert "git tracks this other version" in left["reason"] and "`rm ~/.claude/skills/other`" in left["remedy"]
    assert "twice" not in box.apply().err
    assert {path: path.resolve() for path in links} == links
    shutil.rmtree(box.home / ".local/state")  # As on a second machine.
    box.apply()
    assert {path: path.resolve() for path in links} == links


def test_an_untracked_version_gives_way(box):
    skill(box, f"{box.folder}/skills/x", "Tracked.")
    link(box.home / ".claude/skills/x", box.folder / "skills/x")
    skill(box, ".agents/skills/x", "Loose.")
    _, applied = import_and_apply(box, "--prefer", "claude-code")
    assert len(applied) == 2 and all("Tracked." in text for text in applied.values())


def test_chezmois_copy_is_the_source_unless_chezmoi_changes_it(box):
    for name in ("plain", "script"):
        skill(box, f"{box.folder}/dot_claude/skills/{name}")
    shutil.copytree(box.folder / "dot_claude/skills", box.home / ".claude/skills")
    box.write(box.folder / "dot_claude/skills/script/executable_run.sh", "true")
    box.write(".claude/skills/script/run.sh", "true")
    box.write(box.folder / "dot_claude/skills/plain/.keep", "")
    report, _ = import_and_apply(box)
    assert report["sources"] == ["./dot_claude/skills/plain"]
    assert ".chezmoiignore" in report["diagnostics"][0]["remedy"]
    assert [(each["name"], "renames" in each["reason"]) for each in report["left"]] == [("script", True)]


def test_copies_that_git_would_pass_over_are_named(box):
    box.write(box.folder / ".gitignore", "/*")
    skill(box, ".claude/skills/x")
    assert "git add -f ./skills" in run_import(box, "--all").err


def test_links_between_the_agents_own_folders_are_one_skill(box):
    skill(box, ".agents/skills/x")
    link(box.home / ".claude/skills/x", box.home / ".agents/skills/x")
    report, applied = import_and_apply(box)
    assert (box.folder / "skills/x/SKILL.md").is_file() and not report["left"] and len(applied) == 2


def test_what_other_machines_should_not_or_cannot_have_is_taken_only_on_request(box):
    skill(box, "code/outside")
    skill(box, f"{box.folder}/.claude/skills/private")
    box.write(box.folder / ".gitignore", "private\n")
    link(box.home / ".claude/skills", box.folder / ".claude/skills")
    link(box.home / ".agents/skills/outside", box.home / "code/outside")
    link(box.home / ".agents/skills/dead", box.home / "gone")
    out = run_import(box, "--all", "--write").out
    assert all(reason in out for reason in ("git ignores it", "outside the manifest's repository", "leads nowhere"))
    assert declared(box, "skills") is None
    follow_advice(box, out)
    assert sorted(declared(box, "skills")["sources"], key=str) == [
        "./skills",
        {"path": "~/code/outside", "agents": ["codex"]},
    ]


def test_skills_that_are_read_in_place_are_not_called_nothing(box):
    skill(box, f"{box.folder}/.agents/skills/a")
    link(box.home / ".agents", box.folder / ".agents")
    git(box.folder, "add", "-A")
    written(box, "--all")
    for command in (["apply", "--yes"], ["plan"]):
        assert "The agents' files match the manifest" in box.run(*command).text
