import pytest

from agentform.compiler.kinds.skills.gather import Bundled
from agentform.schema.stored.lock import LockSection, Tombstone
from support import posix_only
from support.skill_sources import codes, gather, names, write_skill


def test_layouts(box):
    skills = ["a", "category/b", "skills/c", "skills/category/d"]
    others = ["a/inner", "_index/x", "_archive/x", ".hidden/x", "node_modules/x", "old/x"]
    for path in skills + others:
        write_skill(box.folder / "all" / path)
    write_skill(box.home / "e")
    found = gather(box, {"sources": ["all", "~/e"], "archive": "all/old"})
    assert (names(found), codes(found)) == (list("abcde"), ["hidden-skills"])


@posix_only
def test_linked_folders_and_files_go_by_the_links_name(box):
    for name in ("a", "b", "c"):
        write_skill(box.home / f"real-{name}", name=name)
    (box.folder / "s/b").mkdir(parents=True)
    (box.folder / "s/a").symlink_to(box.home / "real-a")
    (box.folder / "s/b/SKILL.md").symlink_to(box.home / "real-b/SKILL.md")
    (box.folder / "c").symlink_to(box.home / "real-c")
    found = gather(box, {"sources": ["s", "c"]})
    assert (names(found), codes(found)) == (["a", "b", "c"], [])
    assert found.skills[2].folder == box.folder / "c"


@posix_only
@pytest.mark.parametrize(("link", "target"), [("x", "x"), ("x", ".."), ("a/x", "."), ("b/SKILL.md", "SKILL.md")])
def test_link_loops(box, link, target):
    write_skill(box.folder / "s/a")
    (box.folder / "s/b").mkdir()
    (box.folder / "s" / link).symlink_to(target)
    assert codes(gather(box, {"sources": "s"})) == ["link-loop"]


def test_all_problems_at_once_and_none_for_the_excluded(box):
    for path in ("one/a", "two/a", "one/b", "two/B"):
        write_skill(box.folder / path)
    box.write(box.folder / "one/bare/SKILL.md", "# Only a title\n")
    box.write(box.folder / "one/lower/skill.md", "text\n")
    found = gather(box, {"sources": ["one", "two", "three", "${HOME}/x"]})
    said = "\n".join(diagnostic.message for diagnostic in found.diagnostics)
    for part in ("a in `one` and a in `two`", "only by case", "`bare` is skipped", "`lower` is skipped", "`three`"):
        assert part in said
    assert "bad-path" in codes(found)
    assert codes(gather(box, {"sources": ["one", {"path": "two", "exclude": "*"}], "include": "?"})) == []


def test_selection(box):
    for path in ("s/web/a", "s/web/b", "s/db/c", "s/d", "t/e"):
        write_skill(box.folder / path)
    sources = [{"path": "s", "include": ["web/*", "d", "typo*"]}, {"path": "t", "agents": ["codex"]}]
    found = gather(box, {"sources": sources, "exclude": "d", "agents": {"codex": {"exclude": "a"}}})
    given = {skill.name: sorted(skill.agents) for skill in found.skills}
    assert given == {"a": ["claude-code"], "b": ["claude-code", "codex"], "e": ["codex"]}
    assert codes(found) == ["unmatched-glob"]
    assert names(gather(box, {"sources": sources[1:], "agents": ["claude-code"]})) == []


def test_one_folder_through_two_sources_is_one_skill(box):
    write_skill(box.folder / "s/a")
    found = gather(box, {"sources": [{"path": "s", "agents": ["codex"]}, {"path": "s/a", "agents": ["claude-code"]}]})
    assert ([len(skill.agents) for skill in found.skills], codes(found)) == ([2], [])


def test_tombstones(box):
    lock = LockSection(tombstones={"a": Tombstone(folder="s/a")})
    assert codes(gather(box, {"sources": "s"}, lock)) == []  # A clone has no folder once its last skill is gone.
    write_skill(box.folder / "s/a")
    found = gather(box, {"sources": "s"}, lock)
    assert (names(found), codes(found)) == ([], ["tombstoned"])


def test_a_plugins_skill_needs_no_skills_section(box):
    bundled = Bundled(
        write_skill(box.folder / "p/skills/a"), box.folder / "p", "p", False, frozenset({"codex"}), "a", "p-a"
    )
    assert names(gather(box, None, bundled=[bundled])) == ["a"]


def test_the_command_changes_nothing_on_bad_sources(box):
    write_skill(box.folder / "one/a")
    write_skill(box.folder / "two/A")
    box.manifest({"agents": ["codex"], "skills": {"sources": ["one", "two", {"git": "./absent"}]}})
    before = box.snapshot()
    said = box.apply(code=1).err
    assert "only by case" in said and "cannot fetch ./absent" in said
    assert box.snapshot() == before
