import pytest

from agentform.compiler.commands.skills.authoring import bump_skill, next_version
from agentform.compiler.workspace.host import Options
from support import git, posix_only


def manifest(box, *sources, **settings):
    box.manifest({"agents": ["claude-code"], "skills": {"sources": list(sources or ["./skills"]), **settings}})


def skill(box, folder, description="Does a thing", version="1.0.0"):
    name = folder.rpartition("/")[2]
    text = f"---\nname: {name}\ndescription: {description}\nversion: {version}\n---\nBody\n"
    return box.write(box.folder / folder / "SKILL.md", text)


def test_add_writes_a_skill_that_applies_and_never_overwrites(box):
    manifest(box)
    description = 'Flags: --all # "é"'
    box.run("skill", "add", "no", "--description", description)
    listed = box.run("skill", "list", "--json").json
    assert (listed["version"], listed["diagnostics"]) == (1, [])
    assert [(s["name"], s["version"], s["description"], s["agents"]) for s in listed["skills"]] == [
        ("no", "0.1.0", description, ["claude-code"])
    ]
    box.apply()
    assert (box.home / ".claude/skills/no/SKILL.md").is_file()
    before = box.snapshot()
    assert "already" in box.run("skill", "add", "no", code=1).err
    assert "hyphen" in box.run("skill", "add", "../Up", code=1).err
    assert box.snapshot() == before


def test_add_names_a_folder_of_skills_where_the_manifest_has_none(box):
    skill(box, "single")
    manifest(box, "./single")
    assert "./skills" in box.run("skill", "add", "notes").out
    assert [each["name"] for each in box.run("skill", "list", "--json").json["skills"]] == ["notes", "single"]
    box.manifest("version: 1\nagents: [codex]  # mine\n")
    box.run("skill", "add", "more")
    assert "# mine" in box.read(box.folder / "agentform.yaml") and "more" in box.run("skill", "list").out


def test_list_search_and_bump_while_the_gate_blocks(box):
    manifest(box, version_gate=True)
    skill(box, "skills/pdf", "Fill in forms")
    skill(box, "skills/review", "Review pull requests")
    box.write(box.folder / "skills/broken/SKILL.md", "No frontmatter\n")
    box.apply()
    skill(box, "skills/pdf", "Fill in tax forms")
    box.run("plan", code=1)
    listed = box.run("skill", "list")
    assert "pdf" in listed.out
    assert "broken" in listed.text
    assert [each["name"] for each in box.run("skill", "search", "reviewing", "PRs", "--json").json["skills"]] == [
        "review"
    ]
    assert "Did you mean `pdf`" in box.run("skill", "bump", "pfd", code=1).err
    assert "not above" in box.run("skill", "bump", "pdf", "--to", "0.9", code=1).err
    box.run("skill", "bump", "pdf", "--minor", "--major", code=1)
    assert "1.0.0 -> 1.1.0" in box.run("skill", "bump", "pdf", "--minor").out
    box.run("plan")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# 1.9.0\nversion: '1.9.0'  # note\n", "# 1.9.0\nversion: '1.10.0'  # note\n"),
        ("version: 1.0.0\nmetadata:\n  version: 1.0.0\n", "version: 1.1.0\nmetadata:\n  version: 1.1.0\n"),
        ("version: 1.9\n", 'version: "1.10"\n'),
        ("metadata:\n    version: v1.0.3\n", "metadata:\n    version: v1.1.0\n"),
        ('metadata: {"a": "1.0.0", "version": "1.0.0"}\n', 'metadata: {"a": "1.0.0", "version": "1.1.0"}\n'),
        ("version: >-\n  1.0.0\n", "version: >-\n  1.1.0\n"),
        ("hint: Flags: --all\nversion: 1.0.0\n", "hint: Flags: --all\nversion: 1.1.0\n"),
        ("", 'metadata:\n  version: "0.1.0"\n'),
        ("version:\n", 'version: "0.1.0"\n'),
        ("metadata: # us\n    a: b\n", 'metadata: # us\n    version: "0.1.0"\n    a: b\n'),
        ("metadata: {}\n", 'metadata: {"version": "0.1.0"}\n'),
    ],
)
@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_bump_changes_only_the_version(box, before, after, bom, line_end):
    def file(lines):
        text = f"{bom}---\nname: a\ndescription: Needs 1.0.0\n{lines}---\nversion: 1.0.0\n---\n"
        return text.replace("\n", line_end).encode()

    manifest(box)
    path = box.write(box.folder / "skills/a/SKILL.md", file(before))
    bump_skill(Options(), "a", "minor", None)
    assert path.read_bytes() == file(after)


@pytest.mark.parametrize(
    ("old", "part", "new"),
    [("1.9", "patch", "1.9.1"), ("1.2.3+b", "major", "2.0.0"), ("2.0.0-rc.1", "patch", "2.0.0"), ("x", "patch", None)],
)
def test_next_version(old, part, new):
    assert next_version(old, part) == new


@posix_only
def test_bump_keeps_a_linked_file(box):
    manifest(box)
    target = skill(box, "elsewhere/a")
    link = box.folder / "skills/a/SKILL.md"
    link.parent.mkdir(parents=True)
    link.symlink_to(target)
    box.run("skill", "bump", "a")
    assert link.is_symlink()
    assert "1.0.1" in target.read_text()


def test_a_git_source_moves_only_on_update(box):
    def publish(name):
        git(box.folder / name, "init", "-q")
        git(box.folder / name, "add", ".")
        git(box.folder / name, "commit", "-qm", "Publish")
        return git(box.folder / name, "rev-parse", "HEAD").strip()

    for folder in ("team/a", "team/same", "other/b"):
        skill(box, folder)
    old, _ = publish("team"), publish("other")
    manifest(box, *({"git": (box.folder / name).as_uri()} for name in ("team", "other")))
    box.apply()
    for folder in ("team/a", "team/new", "other/b"):
        skill(box, folder, version="2.0.0")
    new, unpinned = publish("team"), publish("other")
    assert "git source" in box.run("skill", "bump", "a", code=1).err

    (moved,) = box.run("skill", "update", "a", "--json").json["sources"]
    assert (moved["before"], moved["after"]) == (old, new)
    assert [(each["name"], each["change"]) for each in moved["skills"]] == [("a", "changed"), ("new", "added")]
    assert unpinned not in box.read(box.folder / "agentform.lock")
    assert unpinned[:12] in box.run("skill", "update").out

    box.run("skill", "remove", "same")
    box.apply()
    assert "2.0.0" in box.read(".claude/skills/a/SKILL.md")
    assert not (box.home / ".claude/skills/same").exists()
    box.run("skill", "restore", "same")
    box.apply()
    assert (box.home / ".claude/skills/same/SKILL.md").is_file()
