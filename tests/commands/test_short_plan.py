"""By default a plan says each thing once, and still shows all that a reviewer has to see."""

import json

from support import git, posix_only

AGENTS = ["claude-code", "codex", "cursor", "gemini", "opencode", "vscode"]
SERVERS = {
    "docs": {"url": "https://docs.example.com/mcp", "headers": {"Authorization": "Bearer ${DOCS_TOKEN}"}},
    "db": {"command": "uvx", "args": ["db-mcp", "--read-only"], "env": {"DB_URI": "${DB_URI}"}},
    "git": {"command": "uvx", "args": ["git-mcp"], "timeout": "90s"},
}


def changes(result):
    return [" ".join(text.split()) for text in result.out.splitlines() if text.startswith(" ")]


def edit_server(box, file, name, **fields):
    document = json.loads(box.read(file))
    document["mcpServers"][name].update(fields)
    box.write(file, json.dumps(document))


def test_a_server_is_shown_once_whatever_the_agents_spellings(box):
    box.manifest({"agents": AGENTS, "servers": {name: SERVERS[name] for name in ("docs", "db")}})
    assert changes(box.run("plan")) == [
        "+ docs",
        '+ url = "https://docs.example.com/mcp"',
        '+ headers.Authorization = "Bearer ${DOCS_TOKEN}"',
        "+ db",
        '+ command = "uvx"',
        '+ args = ["db-mcp", "--read-only"]',
        '+ env.DB_URI = "${DB_URI}"',
    ]
    assert box.run("plan", "--format", "markdown").out.count("docs.example.com") == 1
    for more in (["--verbose"], ["--verbose", "--format", "markdown"]):
        shown = box.run("plan", *more).out
        assert shown.count("docs.example.com") == len(AGENTS) and "bearer_token_env_var" in shown


def test_what_only_some_agents_get_names_them(box):
    servers = {**SERVERS, "db": {**SERVERS["db"], "extra": {"gemini": {"trust": True}}}}
    box.manifest({"agents": AGENTS, "servers": servers})
    shown = changes(box.run("plan"))
    assert "+ trust = true (gemini)" in shown and '+ timeout = "90s"' in shown
    assert any(text.startswith("+ git (cursor, vscode) # route wrap: cannot express `timeout`") for text in shown)
    assert not any("route direct" in text for text in shown)


def test_turning_the_gateway_on_shows_what_runs_and_what_of_the_users_goes(box):
    box.manifest({"agents": AGENTS, "servers": SERVERS})
    box.apply()
    edit_server(box, ".cursor/mcp.json", "db", note="mine")
    box.manifest({"agents": AGENTS, "servers": SERVERS, "gateway": {}})
    shown = changes(box.run("plan"))
    assert shown.count("+ agentform") == 1 and shown.count('+ args = ["db-mcp", "--read-only"]') == 1
    assert shown[shown.index("- db (cursor) # now behind the gateway") + 1] == '- note = "mine"'
    assert len(shown) < 30


@posix_only
def test_the_portable_gateway_entry_is_shown_once(box):
    git(box.home, "init")
    box.manifest({"agents": AGENTS, "servers": SERVERS, "gateway": {}})
    shown = box.run("plan").out
    assert shown.count("+ agentform") == 1 and shown.count('--agent <its id>"]') == 1


def test_different_drift_is_never_merged(box):
    box.manifest({"agents": AGENTS, "servers": SERVERS})
    box.apply()
    for file, command in ((".cursor/mcp.json", "one"), (".claude.json", "one"), (".gemini/settings.json", "two")):
        edit_server(box, file, "db", command=command)
    result = box.run("check", code=2)
    assert changes(result) == [
        "~ db # drift: changed outside agentform",
        '~ command = "one" -> "uvx"',
        "~ db # drift: changed outside agentform",
        '~ command = "two" -> "uvx"',
    ]
    assert "(claude-code)\n~/.cursor/mcp.json  (cursor)\n  ~ db" in result.out


def test_a_hundred_adoptions_are_one_line_and_every_removal_is_named(box):
    servers = {f"s{number}": {"command": f"run{number}"} for number in range(100)}
    box.write(".gemini/settings.json", json.dumps({"mcpServers": servers}))
    box.manifest({"agents": ["gemini"], "servers": servers})
    (adopted,) = changes(box.apply())
    assert adopted.startswith("= s0, s1, ") and "and 92 more" in adopted
    box.manifest({"agents": ["gemini"]})
    removed = changes(box.run("plan"))
    assert len(removed) < 10 and set(" ".join(removed).replace(",", "").split()) == {"-", *servers}


@posix_only
def test_many_skills_are_one_line_and_each_folder_that_moves_is_named(box):
    names = [f"s{number:02}" for number in range(40)]
    for name in names:
        box.write(box.folder / f"skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: d\n---\n")
    box.manifest({"agents": ["claude-code", "codex"], "skills": {"sources": "./skills"}})
    (linked,) = changes(box.run("plan"))
    assert "and 32 more link to " in linked and linked.endswith("/skills/*")
    for name in names[20:]:
        box.write(f".claude/skills/{name}/SKILL.md", "mine")
    shown = box.run("plan", "--force").out
    assert all(name in shown for name in names[20:]) and shown.count("that is there moves to") == 1
