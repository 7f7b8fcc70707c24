"""What belongs to a skill, and what is named as left out."""

import os

import pytest

from support import git, posix_only
from support.skill_sources import codes, commit_all, gather, names, write_skill

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"
MARKERS = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> origin/main"


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("creds.json\nout/", ["SKILL.md"]),
        ("/skills/a", ["SKILL.md", "creds.json", "out/log"]),
        ("skills/a/*", ["SKILL.md", "creds.json", "out/log"]),
        ("*", ["SKILL.md", "creds.json", "out/log"]),
    ],
)
def test_what_git_ignores_is_no_part_of_a_skill_that_it_does_not_ignore(box, pattern, files):
    folder = write_skill(box.folder / "skills/a")
    box.write(folder / "creds.json", "{}")
    box.write(folder / "out/log", "x")
    box.write(box.folder / ".gitignore", pattern)
    git(box.folder, "init")
    assert list(gather(box, {"sources": ["./skills"]}).skills[0].tree.files) == files


def test_a_baseline_that_counted_ignored_files_stays_valid(box):
    folder = write_skill(box.folder / "skills/a")
    private = box.write(folder / "creds.json", "{}")
    skills = {"sources": ["./skills"], "version_gate": True}
    lock = gather(box, skills).lock
    box.write(box.folder / ".gitignore", "creds.json")
    commit_all(box.folder)
    for _ in ("here", "in a fresh clone"):
        found = gather(box, skills, lock)
        assert (codes(found), found.lock) == ([], lock)
        private.unlink(missing_ok=True)
    write_skill(folder, body="Changed.")
    assert codes(gather(box, skills, lock)) == ["version-gate"]


@pytest.mark.parametrize("kind", ["path", "git"])
def test_hidden_skills_pointers_and_submodules_are_named(box, kind):
    team = box.home / "team"
    box.write(write_skill(team / "a") / "model.bin", POINTER)
    write_skill(team / ".curated/b")
    write_skill(team / ".claude/skills/a")
    box.write(team / ".gitmodules", '[submodule "more"]\npath = vendor/more\nurl = ../more\n')
    commit = commit_all(team)
    (team / "vendor/more").mkdir(parents=True)
    git(team, "update-index", "--add", "--cacheinfo", f"160000,{commit},vendor/more")
    git(team, "commit", "-m", "more")
    found = gather(box, {"sources": [{kind: str(team)}]})
    submodule, hidden, pointer = (each.message for each in found.diagnostics)
    assert "vendor/more" in submodule and hidden.endswith(": .curated/b") and "model.bin" in pointer
    assert codes(gather(box, {"sources": [{kind: str(team), "exclude": ["a", ".curated/*", "vendor/*"]}]})) == []


@posix_only
def test_codex_gets_a_copy_of_a_skill_whose_file_is_a_link(box):
    (box.folder / "skills/a").mkdir(parents=True)
    (box.folder / "skills/a/SKILL.md").symlink_to(write_skill(box.folder / "texts", name="a") / "SKILL.md")
    box.write(box.folder / "skills/a/notes.md", "x")
    box.manifest({"agents": ["codex", "claude-code"], "skills": {"sources": ["./skills"]}})
    box.apply()
    assert os.path.isfile(file := box.home / ".agents/skills/a/SKILL.md") and not file.is_symlink()
    assert (box.home / ".claude/skills/a").is_symlink()


def test_conflict_markers_are_refused_unless_they_are_an_example(box):
    write_skill(box.folder / "skills/a", body=f"```\n{MARKERS}\n```")
    write_skill(box.folder / "skills/b", body=MARKERS)
    found = gather(box, {"sources": ["./skills"]})
    assert (names(found), codes(found)) == (["a"], ["conflict-markers"])
    assert found.diagnostics[0].location.line == 6
