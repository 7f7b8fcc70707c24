"""`tool enable|disable`, judged by the runtime's own reading of the policies."""

import itertools
import random

from agentform.compiler.editing.manifest_text import ManifestText
from agentform.compiler.kinds.servers.editing.policies import disable_tools, enable_tools
from agentform.gateway.bundle import rules_for

START = "version: 1\nagents: [codex]\nservers:\n  gh: {command: gh-mcp}  # ours\n"


def access(text, server, tool):
    return rules_for(text.document.value.get("policies") or [], server, tool).access


def test_disabling_and_enabling_leaves_no_trace(box):
    manifest = box.manifest(START)
    box.run("tool", "disable", "gh__drop", "gh/delete_*")
    assert access(ManifestText.read(manifest), "gh", "drop") == "deny"
    assert box.run("tool", "disable", "gh/delete_repo", "--json").json["changed"] is False
    box.run("tool", "enable", "gh/*")
    assert manifest.read_text() == START


def test_a_misspelt_name_is_refused(box):
    box.manifest(START)
    assert "no server" in box.run("tool", "disable", "hg/drop", code=1).err
    assert "server/tool" in box.run("tool", "disable", "drop", code=1).err


def test_an_enabled_tool_is_still_asked_about(box):
    rules = "policies:\n  - {match: '*/push', access: ask}\n  - {match: '*', access: deny, output: json}\n"
    text = start = ManifestText.read(box.manifest(START + rules))
    text = enable_tools(text, "gh/*")
    assert [access(text, *tool) for tool in (("gh", "push"), ("gh", "get"), ("db", "get"))] == ["ask", "allow", "deny"]
    assert access(disable_tools(text, "gh/*"), "gh", "push") == "deny"
    for _ in range(3):
        text = enable_tools(disable_tools(text, "gh/*"), "gh/*")
    assert len(text.document.value["policies"]) == len(start.document.value["policies"]) + 2


def test_any_history_changes_just_the_named_tools(box):
    tools = list(itertools.product(("gh", "db"), ("get_a", "get_b", "drop_a")))
    globs = ["*", "gh/*", "*/get_*", "gh/*_a", "gh/get_a", "db/drop_a", "db/get_?"]
    chance, text = random.Random(1), ManifestText.read(box.manifest(START))
    for _ in range(80):
        glob, (edit, wanted) = chance.choice(globs), chance.choice([(enable_tools, "allow"), (disable_tools, "deny")])
        expected = [
            wanted if rules_for([{"match": glob, "access": "deny"}], *tool).deciders else access(text, *tool)
            for tool in tools
        ]
        text = edit(text, glob)
        assert [access(text, *tool) for tool in tools] == expected
        assert len(text.document.value.get("policies") or []) <= len(globs)
