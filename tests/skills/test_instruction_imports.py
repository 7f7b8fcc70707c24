"""What the instructions import reaches every agent, or the plan says that it does not."""

import pytest

from support import git, posix_only

BEGIN, END = "<!-- agentform:begin instructions -->\n", "\n<!-- agentform:end instructions -->\n"


def set_up(box, files, agents="codex", **settings):
    for name, text in files.items():
        box.write(box.folder / name, text)
    box.manifest({"agents": agents.split(), "instructions": "rules.md", **settings})


def block(box, file=".codex/AGENTS.md"):
    return box.read(file).partition(BEGIN)[2].partition(END)[0]


def problems(box, code=0):
    found = box.run("plan", "--json", code=code).json["diagnostics"]
    return [(each["code"], each["file"].replace("\\", "/").rpartition("/")[2], each["line"]) for each in found]


def test_imports_nest_from_their_own_folders_and_each_file_comes_once(box):
    files = {
        "rules.md": "Top.\n@./parts/style.md\nSee @parts/deep.md and @data.json.\n",
        "parts/style.md": b"\xef\xbb\xbfStyle.\r\n@deep.md\r\n",
        "parts/deep.md": "Deep, unlike @../rules.md.\n",
        "data.json": '{"a": " @./x.md "}\n',
    }
    set_up(box, files)
    assert "warning" not in box.apply().err
    assert block(box) == (
        "Top.\nStyle.\nDeep, unlike `../rules.md`.\nSee `parts/deep.md` and `data.json`.\n\n"
        'The text of `data.json`:\n\n```\n{"a": " @./x.md "}\n```'
    )


def test_code_comments_addresses_and_names_are_no_imports(box):
    text = "`@./a.md`, ``x ` @./a.md``, me@a.md, @alice, @types/node, @/lib/x\n<!--\n@./a.md\n-->\n~~~\n@./a.md\n~~~"
    set_up(box, {"rules.md": text, "a.md": "A."})
    assert "warning" not in box.apply().err and block(box) == text


def test_an_imported_file_is_an_input(box):
    set_up(box, {"rules.md": "@./a.md", "a.md": "One."})
    box.apply()
    box.write(box.folder / "a.md", "Two.")
    box.run("check", code=2)
    box.run("plan", "--out", "next.plan")
    box.write(box.folder / "a.md", "Three.")
    assert "the imported file " in box.run("apply", "next.plan", code=1).err


@pytest.mark.parametrize(
    ("files", "scope", "expected"),
    [
        ({"rules.md": "\n\n@./gone.md"}, "user", ("unresolved-import", "rules.md", 1)),
        ({"rules.md": b"\n\n@./a.png", "a.png": b"\x89PNG\xff"}, "user", ("unresolved-import", "rules.md", 3)),
        ({"rules.md": "@a.md", "a.md": "A\n@../notes.md"}, "project", ("outside-project", "a.md", 2)),
        ({"rules.md": "@~/notes.md"}, "project", ("outside-project", "rules.md", 1)),
        ({"rules.md": "@./.git/config"}, "project", ("outside-project", "rules.md", 1)),
        ({"rules.md": "@a.md", "a.md": "A\n<<<<<<< HEAD\nB\n=======\n"}, "user", ("conflict-markers", "a.md", 2)),
        ({"rules.md": b"A\r\n=======\r\n>>>>>>> origin/main\r\n"}, "user", ("conflict-markers", "rules.md", 3)),
    ],
)
def test_problems_name_their_file_and_line(files, scope, expected, box):
    set_up(box, files, scope=scope)
    assert problems(box, code=int(expected[0] != "unresolved-import")) == [expected]


def test_a_conflict_in_a_code_fence_is_an_example(box):
    set_up(box, {"rules.md": (text := "Title\n=======\n```\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n```")})
    box.apply()
    assert block(box) == text


@posix_only
def test_a_tracked_file_gets_nothing_of_one_machine(box):
    source = "@./shared.md\n@./private.md\n@~/notes.md"
    files = {"rules.md": source, "shared.md": "Shared.", "private.md": "Private.", ".gitignore": "private.md"}
    set_up(box, {**files, "claude/CLAUDE.md": ""}, "claude-code codex")
    box.write("notes.md", "Notes.")
    git(box.folder, "init")
    (box.home / ".claude").symlink_to(box.folder / "claude")
    assert problems(box) == [("unresolved-import", "rules.md", 2)]  # Claude Code follows the last one itself.
    box.apply()
    assert block(box, ".claude/CLAUDE.md") == "Shared.\n@./private.md\n@~/notes.md"
    assert block(box) == "Shared.\nPrivate.\nNotes."


@pytest.mark.parametrize("theirs", [{"AGENTS.md": "For all.\n"}, {}])
def test_the_source_may_import_a_file_that_gets_the_block(theirs, box):
    files = {"CLAUDE.md": "Mine.\n@AGENTS.md\n", **theirs}
    set_up(box, files, "claude-code codex gemini", scope="project", instructions="CLAUDE.md")
    box.apply()
    box.run("check")
    assert block(box, box.folder / "AGENTS.md") == "Mine."
    assert block(box, box.folder / "GEMINI.md") == ("Mine.\nFor all." if theirs else "Mine.")


@posix_only
def test_two_links_to_one_file_stay_links_and_share_one_block(box):
    set_up(box, {"rules.md": "@a.md", "a.md": "A.", "all.md": "Mine.\n"}, "claude-code codex", scope="project")
    for name in ("CLAUDE.md", "AGENTS.md"):
        (box.folder / name).symlink_to("all.md")
    box.apply()
    assert box.read(box.folder / "all.md") == f"Mine.\n\n{BEGIN}A.{END}"
    assert (box.folder / "CLAUDE.md").is_symlink() and (box.folder / "AGENTS.md").is_symlink()


def test_an_agent_that_reads_the_source_itself_misses_its_imports(box):
    set_up(box, {"AGENTS.md": "A\n@a.md", "a.md": "B"}, "claude-code codex", scope="project", instructions="AGENTS.md")
    assert "the text of @a.md does not reach codex:" in box.run("plan").err


def test_a_block_past_what_codex_reads_is_said_and_both_remedies_work(box):
    long = "A line of the project's own.\n" * 1250
    set_up(box, {"rules.md": "Be brief.", "AGENTS.md": long}, scope="project")
    assert "codex reads the first 32,768 bytes of AGENTS.md" in box.apply().err
    assert "In sync" not in box.run("check").out
    box.write(box.folder / "AGENTS.md", f"{BEGIN}Be brief.{END}{long}")
    assert "In sync" in box.run("check").out

    set_up(box, {}, scope="project", instructions="AGENTS.md")
    box.write(box.folder / "AGENTS.md", long)
    assert [code for code, *_ in problems(box)] == ["instructions-unread"]
    box.write(box.folder / ".codex/config.toml", "project_doc_max_bytes = 65536\n")
    assert problems(box) == []
