"""Comments and annotations: where they point, and that users' text stays text."""

import json
import re

from markdown_it import MarkdownIt

from agentform.cli.views.plan.markdown import MOST_BYTES, markdown
from agentform.cli.views.runner_log import defused
from support import git

HOSTILE = "@octocat ``` ```` | <img src=x> #1 100% %0A ##[error]x\n```\r\n::error::forged\n# title\u2028"
RUNNER = {"GITHUB_ACTIONS": "true"}


def project(box, servers, **more):
    return box.manifest({"scope": "project", "agents": ["claude-code"], "servers": servers, **more})


def commands(text):
    """The lines that a runner would obey."""
    return [line for line in text.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def prose_and_code(comment):
    tokens = MarkdownIt().enable("table").parse(comment)
    assert not any(token.type.startswith(("html", "table")) for token in tokens)
    return ("\n".join(token.content for token in tokens if token.type == kind) for kind in ("inline", "fence"))


def test_a_comment_keeps_users_text_in_fences_and_masks_secrets(box):
    secret = "ghp_" + "a1B2" * 9
    box.write(box.folder / "rules.md", f"````\n{HOSTILE.replace('`', '')}\n````\n".encode())
    servers = {"notes": {"command": "x", "args": [HOSTILE], "env": {"API_TOKEN": secret}}}
    project(box, servers, instructions="./rules.md", profiles={"octocat": {}})
    comment = box.run("plan", "--format=markdown", "--diff", "--profile=octocat", env={"FORCE_COLOR": "1"}).out
    prose, code = prose_and_code(comment)
    assert prose == "agentform plan\n**Plan:** 2 to add, 0 to change, 0 to remove, in 2 files."
    assert "@octocat ``` ```` | <img src=x>" in code and "\n+  notes\n" in code and "warning: agentform.yaml:" in code
    assert secret not in comment and "\x1b" not in comment and not commands(comment)


def test_errors_make_a_comment_and_an_annotation(box):
    project(box, {}, skills={"sources": [f"./{HOSTILE.splitlines()[0]}"]})
    result = box.run("check", "--format=markdown", code=1, env=RUNNER)
    prose, code = prose_and_code(result.out)
    assert prose == "agentform check\n**Failed** with 1 error." and "octocat" in code
    [annotation] = commands(result.text)
    assert annotation.startswith("::error file=agentform.yaml,line=10,col=4,title=agentform%3A ")
    assert "100%25 %250A" in annotation and "##[" not in annotation


def test_a_long_comment_is_cut_outside_its_fence(box):
    project(box, {f"s{n}": {"command": f"x{n}", "args": ["界`" * 900, "`" * 2000]} for n in range(60)})
    report = box.run("plan", "--format=json").json
    noise = {"severity": "warning", "message": "`" * 5000, "remedy": "", "file": None, "line": None, "column": None}
    report["diagnostics"] = [*[noise] * 200, {**noise, "severity": "error", "message": "the cause"}]
    for each in (report, {"diagnostics": report["diagnostics"]}):
        comment = markdown("plan", each)
        prose, code = prose_and_code(comment)
        assert MOST_BYTES * 0.9 < len(comment.encode()) <= MOST_BYTES < 65_536
        assert "did not fit" in prose.splitlines()[-1] and "error: the cause" in code
        assert ("+  s0" in code) == (each is report)


def test_annotations_point_at_the_entry_from_the_top_of_the_checkout(box):
    workspace, checkout = box.folder.parent, box.folder
    git(checkout, "init", "-q")
    box.folder = checkout / "a,b%"
    project(box, {"first": {"command": "x"}, "second": {"command": "old"}, "third": {"command": "x"}})
    box.apply()
    config = box.folder / ".mcp.json"
    value = json.loads(config.read_text())
    value["mcpServers"]["second"]["command"] = HOSTILE
    del value["mcpServers"]["third"]
    config.write_text(json.dumps(value, indent=1))
    line = config.read_text().splitlines().index('  "second": {') + 1

    asked = box.run("check", "--format=github", code=2)
    assert [each.split("::")[1] for each in commands(asked.out)] == [
        f"error file=a%2Cb%25/.mcp.json,line={line},title=agentform%3A second",
        "error file=a%2Cb%25/.mcp.json,line=2,title=agentform%3A third",
    ]
    on_runner = box.run("check", "--json", code=2, env={**RUNNER, "GITHUB_WORKSPACE": str(workspace)})
    assert commands(on_runner.err) == commands(asked.out) and not commands(on_runner.out)
    assert on_runner.json == box.run("check", "--json", code=2).json


def test_a_file_outside_the_checkout_is_named_in_the_message(box):
    box.manifest({"agents": ["codex"], "servers": {"notes": {"command": "x"}}})
    [annotation] = commands(box.run("check", code=2, env=RUNNER).text)
    assert re.match(r"::error title=agentform%3A notes::.*config\.toml%0A", annotation)


def test_plain_output_on_a_runner_holds_no_command(box):
    project(box, {"notes": {"command": "x", "args": [HOSTILE]}}, agents={"claude-code": {"path": "::error::x.json"}})
    assert len(commands(box.run("plan").text)) == 2
    assert not commands(box.run("plan", "--diff", env=RUNNER).text)
    assert not commands(box.run("plan", "--profile", HOSTILE, code=1, env=RUNNER).text)
    assert defused(" \u200b::x\na::b") == " \u200b\\u003a:x\na::b"


def test_json_and_another_format_exclude_each_other(box):
    assert box.run("plan", "--json", "--format=markdown", code=1).json["diagnostics"][0]["code"] == "usage"
