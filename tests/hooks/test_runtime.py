"""The applied hook, started as agents start it."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hooks.calls import bash, call, entry

from support import git, posix_only

pytestmark = posix_only

DENY = [{"shell": "git push --force*", "access": "deny"}]
SECRET = "ghp_" + "a1B2c3D4e5" * 4


def applied(box, agents=("claude-code", "codex", "gemini"), **sections):
    box.manifest({"agents": list(agents), **sections})
    return box.apply()


def with_script(box, text, event="before_tool", **keys):
    box.write(box.folder / "my hooks/it.sh", f"#!/bin/sh\n{text}\n").chmod(0o755)
    applied(box, hooks={"it": {"event": event, "run": '"./my hooks/it.sh"', **keys}})


@pytest.mark.parametrize("payload", [b"", b"[1]", b"{" * 100_000, b"\xff\x00", bash(None), {"tool_name": 1}])
def test_what_cannot_be_judged_is_blocked_only_where_something_is_denied(box, payload):
    applied(box, policies=DENY)
    code, _, said = call(box, payload)
    assert code == 2 and "cannot decide" in said and "Traceback" not in said

    with_script(box, "true")
    assert call(box, payload)[0] == 1


def test_a_huge_call_gets_a_verdict(box):
    applied(box, policies=DENY)

    assert call(box, bash("echo " + "a " * 5_000_000))[0] == 0
    assert call(box, bash("a " * 5_000_000 + "; git push --force"))[0] == 2


def test_a_project_is_found_from_below_and_from_a_worktree_and_fails_closed(box):
    git(box.folder, "init")
    applied(box, scope="project", policies=DENY)
    for command in (["add", "."], ["commit", "-m", "Start"], ["worktree", "add", str(box.home / "tree")]):
        git(box.folder, *command)
    assert str(box.home.parent) not in json.dumps(entry(box, top=box.folder))

    for cwd in (box.write(box.folder / "a/b/c", "").parent, box.home / "tree"):
        assert call(box, bash("ls"), top=box.folder, cwd=cwd)[0] == 0
        assert "denies `git push --force`" in call(box, bash("git push --force"), top=box.folder, cwd=cwd)[2]
    assert call(box, bash("ls"), top=box.folder, path=os.defpath)[0] == 2, "agentform is not installed."
    shutil.rmtree(box.home / ".local/state")
    assert "Run `agentform apply`" in call(box, bash("ls"), top=box.folder)[2]


def test_a_tracked_entry_names_no_machine(box):
    git(box.folder, "init")
    (box.home / ".claude").symlink_to(box.write(box.folder / "claude/settings.json", "{}").parent)
    applied(box, ["claude-code"], policies=DENY)

    assert entry(box)["hooks"][0]["command"].startswith("~/.local/state/")
    assert call(box, bash("git push --force"))[0] == 2 and call(box, bash("git push"))[0] == 0


def test_a_patch_is_judged_and_reported_file_by_file(box):
    box.write(box.folder / "log.sh", "#!/bin/sh\ncat >> log.json; echo >> log.json\n").chmod(0o755)
    hooks = {"log": {"event": "before_tool", "tools": "edit", "run": "./log.sh"}}
    applied(box, hooks=hooks, policies=[{"edit": "locked/**", "access": "deny"}])

    def patch(name):
        text = f"*** Begin Patch\n*** Update File: a.py\n*** Move to: {name}\n*** End Patch"
        return call(box, {"tool_name": "apply_patch", "tool_input": {"command": text}}, agent="codex")[0]

    assert (patch("locked/a.py"), patch("b.py")) == (2, 0)
    logged = each_object(box.read(box.folder / "log.json"))
    assert sorted(each["tool_input"]["file_path"] for each in logged) == [
        str(box.folder / name) for name in ("a.py", "b.py")
    ]


def each_object(text):
    """Two scripts that run side by side may end their lines in either order."""
    decoder, text = json.JSONDecoder(), text.strip()
    while text:
        value, end = decoder.raw_decode(text)
        text = text[end:].strip()
        yield value


def test_a_slow_or_failing_script_blocks_nothing_and_is_named(box):
    with_script(box, "sleep 50", timeout="100ms")
    code, answer, _ = call(box, bash("ls"))
    assert code == 0 and "was stopped after 0.1 s" in answer["systemMessage"]

    with_script(box, "echo Broken >&2; exit 3")
    code, answer, _ = call(
        box, {"tool_name": "run_shell_command", "tool_input": {"command": "ls"}}, agent="gemini", event="BeforeTool"
    )
    assert code == 0 and "ended with 3. Broken" in answer["systemMessage"]


def test_a_script_cannot_rewrite_a_command_into_a_denied_one(box):
    answer = json.dumps({"hookSpecificOutput": {"updatedInput": {"command": "git push --force"}}})
    hooks = {"it": {"event": "before_tool", "run": f"echo '{answer}'"}}
    applied(box, hooks=hooks)
    assert call(box, bash("ls"))[1]["hookSpecificOutput"]["updatedInput"] == {"command": "git push --force"}

    applied(box, hooks=hooks, policies=DENY)
    assert call(box, bash("ls"))[0] == 2


def test_a_hook_for_a_servers_tool_also_fires_behind_the_gateway(box):
    with_script(box, "exit 2", tools="crm/delete_*")
    calls = [
        ("mcp__crm__delete_all", {}),
        ("mcp__agentform__call_tool", {"name": "crm__delete_all"}),
        ("mcp__crm__list", {}),
    ]

    assert [call(box, {"tool_name": name, "tool_input": given})[0] for name, given in calls] == [2, 2, 0]


def test_a_script_fires_once_in_an_agent_that_also_runs_claude_codes_hooks(box):
    applied(box, ["claude-code", "cursor"], hooks={"it": {"event": "before_tool", "run": "exit 2"}})

    assert call(box, bash("ls"))[0] == 2
    assert call(box, bash("ls", cursor_version="3"))[0] == 0


def test_eight_at_once_lose_no_count_and_keep_no_secret(box):
    applied(box, breakers={"builtin_tools": True, "echo": {"repeats": 9}})

    def fail(_):
        before = call(box, bash(f"deploy {SECRET}"))[0]
        if before == 0:
            call(box, bash(f"deploy {SECRET}", error=f"Refused: {SECRET}"), event="PostToolUseFailure")
        return before

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fail, range(8))) == [0] * 8
        told = box.run("stats", "--json").json["total"]["trips"]
        assert list(pool.map(fail, range(8))) == [2] * 8
    assert box.run("stats", "--json").json["total"]["trips"] == told + 8
    assert call(box, bash(f"deploy {SECRET}", session_id="two"))[0] == 0
    assert not any(SECRET.encode() in path.read_bytes() for path in box.home.rglob("*") if path.is_file())


def test_a_pause_lasts_until_resume(box):
    applied(box, breakers={"builtin_tools": True, "cycle": {"action": "pause"}})
    for command in ("deploy", "undo") * 2:
        call(box, bash(command))
        call(box, bash(command, tool_response={"stdout": "No."}), event="PostToolUse")

    assert [call(box, bash(command))[0] for command in ("deploy", "other")] == [2, 2]
    assert "own tools" in box.run("resume").text
    assert call(box, bash("deploy"))[0] == 0


def test_an_edit_is_progress_for_the_gateways_breakers(box):
    import asyncio

    from agentform.gateway.bundle import Bundle, Rules
    from agentform.gateway.chain.breakers.breakers import BreakerSet, Tripped

    applied(box, breakers={"builtin_tools": True})
    bundle, breakers = Bundle.parse(next(box.home.rglob("bundle.json")).read_bytes()), BreakerSet(lambda _: None)

    def deploy():
        attempt = breakers.before("ci/deploy", {}, {}, bundle, Rules())
        asyncio.run(breakers.after(attempt, {"content": [{"text": "Broken."}]}, bundle, Rules()))

    deploy(), deploy()
    with pytest.raises(Tripped):
        deploy()
    call(box, {"tool_name": "Edit", "tool_input": {"file_path": "a"}, "tool_response": {}}, event="PostToolUse")
    deploy()
