"""Subagents, commands and rules, as each agent's files hold them."""

import tomllib

import pytest
from ruamel.yaml import YAML

from support import git, posix_only

FOUR = ["claude-code", "codex", "gemini", "opencode"]


def header(box, path):
    return YAML(typ="safe").load(box.read(path).split("---\n")[1])


def warnings(box, *command):
    return {each["code"]: each["message"] for each in box.run(*command or ["plan"], "--json").json["diagnostics"]}


def with_file(box, kind, name, text, agents=FOUR, **more):
    file = box.write(box.folder / kind / name, text)
    box.manifest({"agents": agents, kind: f"./{kind}", **more})
    return file


def subagent(box, keys, agents=FOUR, **more):
    with_file(
        box, "subagents", "scout.md", f"---\nname: scout\ndescription: Looks.\n{keys}\n---\nLook.\n", agents, **more
    )


def test_each_agent_gets_its_own_names_for_the_tools_and_no_foreign_key(box):
    subagent(box, "tools: Read, mcp__docs__find\ncolor: blue\nmodel: opus\nextra: {gemini: {temperature: 0.2}}")

    said = warnings(box)
    box.apply()

    tools = ["read_file", "read_many_files", "mcp_docs_find"]
    assert header(box, ".gemini/agents/scout.md") == {
        "name": "scout",
        "description": "Looks.",
        "tools": tools,
        "temperature": 0.2,
    }
    permission = header(box, ".config/opencode/agents/scout.md")["permission"]
    assert (permission["bash"], permission["*_*"], permission["docs_find"]) == ("deny", "deny", "allow")
    assert "read" not in permission, "An allow would override what the user's config asks for."
    assert "extra" not in header(box, ".claude/agents/scout.md")
    assert "`model` (scout)" in said["subagent-loss"] and "color" not in said["subagent-loss"]
    assert "codex lets the subagent `scout` do more" in said["tool-limit"]
    assert warnings(box).keys() == {"tool-limit"}


def test_a_limit_that_an_agent_cannot_hold_can_be_accepted(box):
    subagent(box, "tools: [Read]\nextra: {codex: {tools: null}}")
    box.apply()

    assert not warnings(box)
    assert tomllib.loads(box.read(".codex/agents/scout.toml"))["developer_instructions"] == "Look.\n"


def test_a_subagents_list_does_not_undo_a_denial_of_the_manifest(box):
    servers = {"docs": {"command": "docs"}}
    subagent(
        box, "tools: mcp__docs", ["opencode"], servers=servers, policies=[{"match": "docs/drop", "access": "deny"}]
    )
    box.apply()

    order = [
        item for item in header(box, ".config/opencode/agents/scout.md")["permission"].items() if "docs" in item[0]
    ]
    assert order == [("docs_*", "allow"), ("docs_drop", "deny")]


@pytest.mark.parametrize(
    ("keys", "tools", "said"),
    [
        ("tools: Read, Bash(git diff:*)", ["read_file", "read_many_files"], "the tool Bash(git diff:*)"),
        ("tools: []", [], None),
        ("tools: Glob, Bash\ndisallowedTools: Bash", ["glob", "list_directory"], None),
    ],
)
def test_what_cannot_be_said_narrows_the_limit(box, keys, tools, said):
    subagent(box, keys, ["gemini"])

    assert said is None or said in warnings(box)["subagent-loss"]
    box.apply()
    assert header(box, ".gemini/agents/scout.md")["tools"] == tools


def test_placeholders_are_translated_and_look_alikes_stay_text(box):
    with_file(
        box,
        "commands",
        "git/ship.md",
        "---\narguments: [to]\n---\n$ARGUMENTS $1 $to !`git log` @a/b.md x!{y} a!`z` \\$3\n",
    )
    box.apply()

    gemini = tomllib.loads(box.read(".gemini/commands/git/ship.toml"))["prompt"]
    assert gemini.startswith("{{args}} $1 $0 !{git log} @{a/b.md} x! {y} a!`z` $3\n")
    assert box.read(".config/opencode/commands/git/ship.md") == "$ARGUMENTS $2 $1 !`git log` @a/b.md x!{y} a! `z` $ 3\n"
    assert "allow_implicit_invocation: false" in box.read(".codex/skills/git-ship/agents/openai.yaml")
    assert not (box.home / ".agents").exists(), "Gemini and OpenCode would see the command a second time there."


def test_an_agent_that_must_share_a_skill_folder_gets_the_command_once(box):
    with_file(box, "commands", "ship.md", "Ship.\n", ["gemini", "zed"])

    assert "gemini gets the command `ship` as a skill" in warnings(box)["shared-folder"]
    box.apply()
    assert (box.home / ".agents/skills/ship/SKILL.md").exists() and not (box.home / ".gemini").exists()


def test_a_command_takes_the_place_of_a_derived_skill(box):
    box.write(box.folder / "skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships.\n---\nAs a skill.\n")
    with_file(
        box,
        "commands",
        "ship.md",
        "As a command.\n",
        ["opencode"],
        skills={"sources": "./skills", "derived": "opencode"},
    )
    box.apply()

    assert box.read(".config/opencode/commands/ship.md") == "As a command.\n"


def test_a_rule_is_a_file_or_a_section_and_never_both(box):
    text = "---\npaths:\n  - **/*.{ts,tsx}\n---\nBe strict.\n"
    with_file(box, "rules", "ts.md", text, ["claude-code", "cursor"], scope="project")
    box.apply()
    assert "globs: **/*.ts,**/*.tsx\n" in box.read(box.folder / ".cursor/rules/ts.mdc")

    with_file(box, "rules", "ts.md", text, ["claude-code", "cursor", "codex"], scope="project")
    box.write(box.folder / "CLAUDE.md", "Mine.\n")
    box.apply()
    assert "`**/*.{ts,tsx}`\n\nBe strict." in box.read(box.folder / "AGENTS.md")
    assert not (box.folder / ".cursor").exists(), "Cursor reads AGENTS.md."
    assert header(box, box.folder / ".claude/rules/ts.md") == {"paths": ["**/*.{ts,tsx}"]}


def test_a_source_in_an_agents_folder_stays_untouched_beside_what_is_generated_there(box):
    own = box.write(".claude/commands/mine.md", b"---\r\ndescription: a: b\r\n---\r\nMine.\r\n")
    box.write(box.folder / "team/ours.md", "Ours.\n")
    box.manifest({"agents": ["claude-code", "opencode"], "commands": ["~/.claude/commands", "./team"]})
    before = own.read_bytes()
    box.apply()
    (box.home / ".local").rename(box.home / "another-machine")

    box.apply()
    box.run("check")
    assert own.read_bytes() == before
    assert header(box, ".config/opencode/commands/mine.md") == {"description": "a: b"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (b"---\nname: a\ndescription: b\n", 1, "never ends"),
        (b"---\nname: a\n---\nText.\n", 1, "no description"),
        (b"---\nname: a\ndescription:\xc2\xa0b\n---\nText.\n", 3, "no-break space"),
        (b"---\ndescription: b\ntools: [Read, Grep\n---\n", 3, "not a list"),
        (b"---\ndescription: a: b\ntools: Read\ntools: Bash\n---\n", 4, "twice"),
        (b"---\ndescription: b\nextra: {codx: {a: 1}}\n---\n", 3, "Did you mean `codex`"),
        (b"---\ndescription: caf\xe9\n---\n", 2, "UTF-8"),
        (b"---\ndescription: b\n---\n<<<<<<< HEAD\n", 4, "conflict marker"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(box, text, line, words):
    with_file(box, "subagents", "bad.md", text)
    before = box.snapshot()

    said = box.apply(code=1).text
    assert f"bad.md:{line}" in said and words in said
    assert box.snapshot() == before


@posix_only
def test_a_fetched_source_loses_only_its_bad_file_and_reads_nothing_outside(box):
    remote = box.home / "remote"
    box.write(remote / "good.md", "---\ndescription: Good.\n---\nGo.\n")
    box.write(remote / "bad.md", "No header.\n")
    (remote / "leak.md").symlink_to(box.write("private.md", "---\ndescription: Private.\n---\nPrivate.\n"))
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(remote, *command)
    box.manifest({"agents": ["gemini"], "subagents": [{"git": str(remote)}]})

    assert "`bad` is skipped" in box.apply().text
    assert [path.name for path in (box.home / ".gemini/agents").iterdir()] == ["good.md"]
