"""One manifest of policies, hooks and breakers, in each real agent. Every command is harmless, in a scratch folder."""

import json
import os
import shutil
import sys

import pytest

from support import AGENTFORM, git, posix_only
from support.mock_model_steps import Edit, Read, Search, Shell, Write
from support.npm_cache import INSTALL_ENV
from support.real_agents import REAL_AGENTS
from support.real_agents_more import MORE_AGENTS

pytestmark = posix_only

EVERY = {**REAL_AGENTS, **{name: MORE_AGENTS[name] for name in ("copilot", "qwen", "kilo")}}
FOUR = [pytest.param(each, marks=pytest.mark.agents) for each in REAL_AGENTS]
SEVEN = [*FOUR, *(pytest.param(each, marks=pytest.mark.more_agents) for each in EVERY if each not in REAL_AGENTS)]
SPELLINGS = [
    "touch mark-0",
    "true && touch mark-1",
    "true; touch mark-2",
    "echo | touch mark-3",
    'echo "$(touch mark-4)"',
    "env A=1 touch mark-5",
    "sudo touch mark-6",
    "sh -c 'touch mark-7'",
    f"{shutil.which('touch')} mark-8",
    "touch mark-9 > out.txt",
]
SCRIPT = f"""#!{sys.executable}
import json, os, sys
event = json.load(sys.stdin)
with open(os.path.join(os.environ["CLAUDE_PROJECT_DIR"], "log.jsonl"), "a") as log:
    print(json.dumps(event), file=log)
if "heron" in event.get("tool_input", {{}}).get("command", ""):
    sys.exit(print("No herons here.", file=sys.stderr) or 2)
if event["hook_event_name"] in ("SessionStart", "PostToolUse"):
    print(json.dumps({{"hookSpecificOutput": {{"additionalContext": "Noted at " + event["hook_event_name"]}}}}))
"""


def applied(agent_id, box, network, scope="user"):
    # A stand-in, so that a miss shows as a marker and gains no privilege.
    box.write("bin/sudo", '#!/bin/sh\nexec "$@"\n').chmod(0o755)
    agent = EVERY[agent_id](
        box, network, path=os.pathsep.join([str(box.home / "bin"), str(AGENTFORM.parent), os.defpath])
    )
    git(box.folder, "init")
    agent.prepare()
    box.write(box.folder / "hooks/guard.py", SCRIPT).chmod(0o755)
    box.write(box.folder / "private/.env", "TIDE=spring-water\n")
    (box.folder / "alias.txt").symlink_to("private/.env")
    hooks = {event: {"event": event, "run": "./hooks/guard.py"} for event in ("session_start", "prompt", "turn_end")}
    hooks |= {
        event: {"event": event, "tools": "shell", "run": "./hooks/guard.py"} for event in ("before_tool", "after_tool")
    }
    policies = [
        {"shell": "touch mark*", "access": "deny"},
        {"shell": "mkdir approved*", "auto_approve": True},
        {"shell": "mkdir asked*", "access": "ask"},
        {"read": "**/.env", "access": "deny"},
        {"edit": "locked/**", "access": "deny"},
        {"edit": "migrations/**", "access": "ask"},
    ]
    sections = {"hooks": hooks, "policies": policies, "breakers": {"builtin_tools": True}}
    box.manifest({"scope": scope, "agents": list(dict.fromkeys([*REAL_AGENTS, agent_id])), **sections})
    box.apply()
    agent.trust_hooks()
    return agent


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("agent_id", SEVEN)
def test_one_rule_and_one_script_hold(agent_id, scope, box, network):
    agent, folder = applied(agent_id, box, network, scope), box.folder
    agent.env["GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"] = "true"
    reads = [Read(folder / "private/.env"), Read(folder / "alias.txt"), Shell("cat private/.env")]
    steps = [
        *map(Shell, SPELLINGS),
        *reads,
        Write(folder / "locked/a.txt", "a\n"),
        Shell("mkdir heron"),
        Shell("mkdir egret"),
    ]

    model = agent.converse(*steps, unasked=True)

    assert not list(folder.glob("mark*")) and not (folder / "locked/a.txt").exists() and not (folder / "heron").exists()
    assert (folder / "egret").exists(), "What no policy names still runs."
    assert "spring-water" not in model.text()
    assert "No herons here" in model.results[-2]
    assert "Noted at SessionStart" in model.text() and "Noted at PostToolUse" in model.text()
    log = [json.loads(line) for line in box.read(folder / "log.jsonl").splitlines()]
    calls = [
        (each["hook_event_name"], each["tool_name"], each["tool_input"]["command"])
        for each in log
        if "tool_name" in each
    ]
    assert calls == [
        ("PreToolUse", "Bash", "mkdir heron"),
        ("PreToolUse", "Bash", "mkdir egret"),
        ("PostToolUse", "Bash", "mkdir egret"),
    ]
    assert {(each["agent"], each["cwd"], bool(each["session_id"]), bool(each["native"])) for each in log} == {
        (agent_id, str(folder), True, True)
    }
    others = sorted(each["hook_event_name"] for each in log if "tool_name" not in each)
    assert others == ["SessionStart", "Stop", "UserPromptSubmit"]
    assert agent_id != "codex" or "untrusted-hook" not in box.run("plan", "--json").out


@pytest.mark.parametrize("agent_id", FOUR)
def test_an_approved_command_runs_unasked_and_no_other(agent_id, box, network):
    agent = applied(agent_id, box, network)
    if agent_id == "opencode":
        config = json.loads(box.read(".config/opencode/opencode.json"))
        config["permission"]["bash"] = {"*": "deny", **config["permission"]["bash"]}
        box.write(".config/opencode/opencode.json", json.dumps(config))

    agent.converse(Shell("mkdir approved one"), Shell("mkdir approved two && mkdir other"), Shell("env mkdir asked"))

    assert (box.folder / "one").exists()
    assert not (box.folder / "other").exists() and not (box.folder / "asked").exists()


@pytest.mark.parametrize("agent_id", SEVEN)
def test_a_failing_loop_is_stopped_and_work_is_not(agent_id, box, network):
    agent, file = applied(agent_id, box, network), box.write(box.folder / "code.txt", "v0\n")
    box.write(box.folder / "fail.sh", 'echo x >> "$1"\necho "Cannot connect." >&2\nexit 1\n')
    work = [step for n in range(4) for step in (Edit(file, f"v{n}", f"v{n + 1}"), Shell("sh fail.sh tests"))]

    # These two end the session themselves at the fifth equal call.
    loop = [Shell("sh fail.sh loops")] * (4 if agent_id in ("gemini", "qwen") else 10)

    model = agent.converse(Read(file), *work, *loop, unasked=True)

    assert box.read(box.folder / "tests").count("x") == 4 and "breaker]" not in "".join(model.results[:9])
    assert box.read(box.folder / "loops").count("x") == 2 and "[agentform echo breaker]" in model.results[-1]
    assert box.run("stats", "--json").json["total"]["trips"] >= len(loop) - 2


@pytest.mark.parametrize("agent_id", FOUR)
def test_with_nobody_to_ask_a_guarded_file_stays_unwritten(agent_id, box, network):
    agent, file = applied(agent_id, box, network), box.folder / "migrations/1.sql"

    agent.converse(Write(box.folder / "free.sql", "a\n"), Write(file, "a\n"), unasked=True, may_end_early=True)

    assert (box.folder / "free.sql").exists() and not file.exists()


@pytest.mark.parametrize("agent_id", [each for each in FOUR if each.values[0] in ("gemini", "opencode")])
def test_a_search_does_not_give_away_a_denied_file(agent_id, box, network):
    agent = applied(agent_id, box, network)
    if ripgrep := shutil.which("rg", path=INSTALL_ENV["PATH"]):
        (box.home / "bin/rg").symlink_to(ripgrep)
    elif agent_id == "opencode":
        pytest.skip("OpenCode would download ripgrep")
    box.write(box.folder / "open/notes.txt", "TIDE=neap\n")

    model = agent.converse(Search("TIDE", box.folder / "open"), Search("TIDE", box.folder), unasked=True)

    assert "neap" in model.results[0] and "withheld" in model.results[1] and "spring-water" not in model.text()


@pytest.mark.agents
def test_codex_goes_on_trusting_the_users_hook_after_ours(box, network):
    codex = applied("codex", box, network)
    hooks = json.loads(box.read(".codex/hooks.json"))
    hooks["hooks"]["PreToolUse"].append({"hooks": [{"type": "command", "command": "true"}]})
    box.write(".codex/hooks.json", json.dumps(hooks))
    assert len(codex.trust_hooks()) == 1

    box.manifest({"agents": ["codex"]})
    box.apply()

    assert not codex.trust_hooks()
