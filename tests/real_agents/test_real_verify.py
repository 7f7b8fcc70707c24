"""`verify` against the real agents: it passes on a whole setup, and finds faults that `check` cannot see."""

import json
import os
import sys

import psutil
import pytest

from agentform.targets.agents import AGENTS
from support import AGENTFORM, posix_only
from support.hubs import server
from support.npm_cache import node_folder
from support.real_agents import REAL_AGENTS
from support.real_agents_more import MORE_AGENTS
from support.real_agents_started import STARTED_AGENTS

pytestmark = posix_only

EVERY = {name: each for name, each in (REAL_AGENTS | MORE_AGENTS | STARTED_AGENTS).items() if AGENTS[name].asking}
CASES = [
    pytest.param(each, marks=pytest.mark.agents if each in REAL_AGENTS else pytest.mark.more_agents) for each in EVERY
]
TOOLS = [{"name": "sign", "description": "Signs.", "inputSchema": {"type": "object"}}]


def merge(box, path, more):
    file = box.home / path
    box.write(file, json.dumps((json.loads(file.read_text()) if file.exists() else {}) | more))


def append(box, path, text):
    box.write(path, (box.read(path) + text).encode())


FAULTS = {
    "claude-code": (
        lambda box: merge(
            box, ".claude/settings.json", {"disableAllHooks": True, "claudeMdExcludes": ["**/CLAUDE.md"]}
        ),
        {"hooks/greet", "instructions/AGENTS.md"},
    ),
    "codex": (
        lambda box: append(box, ".codex/config.toml", '\n[[skills.config]]\nname = "tides"\nenabled = false\n'),
        {"hooks/greet", "skills/tides"},
    ),
    "gemini": (
        lambda box: merge(
            box, ".gemini/settings.json", {"skills": {"disabled": ["tides"]}, "hooksConfig": {"enabled": False}}
        ),
        {"skills/tides", "hooks/greet"},
    ),
    "opencode": (
        lambda box: merge(
            box, ".config/opencode/opencode.json", {"permission": {"skill": "deny", "task": {"scout": "deny"}}}
        ),
        {"skills/tides", "subagents/scout"},
    ),
    "qwen": (
        lambda box: merge(box, ".qwen/settings.json", {"disableAllHooks": True, "context": {"fileName": "X.md"}}),
        {"hooks/greet", "instructions/AGENTS.md"},
    ),
    "copilot": (
        lambda box: merge(
            box, ".copilot/settings.json", {"disabledMcpServers": ["notary"], "disabledSkills": ["tides"]}
        ),
        {"servers/notary", "skills/tides"},
    ),
}


NOWHERE = "http://127.0.0.1:9"
_OPENCODE_LOGIN = {
    "model": "anthropic/mine",
    "agent": {"build": {"model": "anthropic/mine"}},
    "provider": {"anthropic": {"options": {"baseURL": NOWHERE, "apiKey": "mine"}}},
}
LOGINS = {
    "claude-code": (".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": NOWHERE, "ANTHROPIC_AUTH_TOKEN": "mine"}}),
    "codex": (
        ".codex/config.toml",
        f'model_provider = "mine"\n[model_providers.mine]\nname = "mine"\nbase_url = "{NOWHERE}"\n',
    ),
    "gemini": (".gemini/settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}}),
    "opencode": (".config/opencode/opencode.json", _OPENCODE_LOGIN),
    "kilo": (".config/kilo/kilo.json", _OPENCODE_LOGIN),
    "qwen": (
        ".qwen/settings.json",
        {
            "security": {"auth": {"selectedType": "anthropic", "apiKey": "mine", "baseUrl": NOWHERE}},
            "model": {"name": "mine"},
            "env": {"ANTHROPIC_BASE_URL": NOWHERE, "MINE": "mine"},
            "modelProviders": {"anthropic": [{"id": "mine", "envKey": "MINE", "baseUrl": NOWHERE}]},
        },
    ),
    "copilot": (".copilot/settings.json", {"model": "gpt-5"}),
    "kimi": (
        ".kimi-code/config.toml",
        f'default_model = "mine"\n[providers.mine]\ntype = "openai"\nbase_url = "{NOWHERE}"\napi_key = "mine"\n'
        '[models.mine]\nprovider = "mine"\nmodel = "mine"\nmax_context_size = 100000\n',
    ),
}
"""Settings by which a user has chosen a model. Nothing answers there, so `verify` passes only if it outranks them."""


def applied(agent, box, **more_servers):
    notary = server(box, "notary", tools=TOOLS)
    box.write(box.folder / "skills/tides/SKILL.md", "---\nname: tides\ndescription: Reads the tables.\n---\nGo.\n")
    box.write(
        box.folder / "subagents/scout.md",
        "---\nname: scout\ndescription: Finds a way through the marsh.\n---\nWalk on the tussocks.\n",
    )
    box.write(box.folder / "commands/ship.md", "Ship $ARGUMENTS.\n")
    box.write(box.folder / "AGENTS.md", "Count the herons.\n\nMind the gap.\n")
    box.manifest(
        {
            "agents": [agent.id],
            "servers": {"notary": {"command": notary.command, "args": notary.args}, **more_servers},
            "skills": {"sources": "./skills"},
            "subagents": "./subagents",
            "commands": "./commands",
            "instructions": "./AGENTS.md",
            "hooks": {"greet": {"event": "session_start", "run": "true"}},
        }
    )
    agent.prepare()
    box.apply()


def verify(agent, box, network):
    path = os.pathsep.join([str(agent.program().parent), str(node_folder()), os.defpath])
    env = {
        **os.environ,
        **agent.quiet,
        "PATH": path,
        "ANTHROPIC_API_KEY": "the-users-own",
        "OPENAI_API_KEY": "the-users-own",
    }
    return network.run([AGENTFORM, "verify", "--json"], cwd=box.folder, env=env)


def verified(agent, box, network, code):
    done = verify(agent, box, network)
    assert done.code == code, done.text
    assert "servers and start hooks will run" in done.err
    (row,) = done.json["agents"]
    assert row["state"] == "asked", row
    print(json.dumps(row, indent=1))
    return row, {f"{each['kind']}/{each['name']}": each["verdict"] for each in row["resources"]}


def left_running(box):
    names = (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))
    return [words for words in names if any(str(box.home.parent) in word for word in words)]


@pytest.mark.parametrize("agent_id", CASES)
def test_a_whole_setup_passes_and_nothing_is_left(agent_id, box, network):
    applied(agent := EVERY[agent_id](box, network), box)
    agent.trust_hooks()

    row, verdicts = verified(agent, box, network, 0)

    assert verdicts["servers/notary"] == "loaded"
    if agent_id in FAULTS:
        assert {name for name, verdict in verdicts.items() if verdict != "loaded"} <= {"commands/ship"}
        assert row["request"]["estimated_tokens"] > 1000
    assert not left_running(box)
    box.run("check")
    if not agent.declared.asking.keeps_conversation:
        files = (path for path in box.home.rglob("*") if path.is_file() and "node_modules" not in path.parts)
        assert not [path for path in files if path.stat().st_size < 2**22 and b'"Hello."' in path.read_bytes()]


@pytest.mark.parametrize("agent_id", CASES)
def test_planted_faults_are_found(agent_id, box, network):
    broken = {"crashing": {"command": sys.executable, "args": ["-c", "exit(3)"]}}
    plant, expected = FAULTS.get(agent_id, (lambda _: None, set()))
    if not expected:
        broken |= {"absent": {"command": "no-such-program"}, "unreachable": {"url": "http://127.0.0.1:9/mcp"}}
    applied(agent := EVERY[agent_id](box, network), box, **broken)
    plant(box)
    box.run("check")

    _, verdicts = verified(agent, box, network, 2)

    assert {name for name, verdict in verdicts.items() if verdict == "missing"} == expected | {
        f"servers/{name}" for name in broken
    }


@pytest.mark.parametrize("has_login", [False, True], ids=["never started", "with a login"])
@pytest.mark.parametrize("agent_id", [case for case in CASES if AGENTS[case.values[0]].asking.session])
def test_the_stand_in_is_asked_whatever_model_the_user_has_chosen(agent_id, has_login, box, network):
    path, login = LOGINS[agent_id]
    if has_login:
        box.write(path, login if isinstance(login, str) else json.dumps(login))
    notary = server(box, "notary", tools=TOOLS)
    box.manifest({"agents": [agent_id], "servers": {"notary": {"command": notary.command, "args": notary.args}}})
    box.apply()

    _, verdicts = verified(EVERY[agent_id](box, network), box, network, 0)

    assert verdicts == {"servers/notary": "loaded"}
    if has_login:  # Several agents add to the file whenever they start.
        after = box.read(path)
        assert login in after if isinstance(login, str) else login.items() <= json.loads(after).items()


@pytest.mark.agents
@pytest.mark.parametrize("picks_a_login", [False, True])
def test_gemini_in_a_project_never_reaches_the_users_login(picks_a_login, box, network):
    (agent := EVERY["gemini"](box, network)).prepare()
    merge(box, *LOGINS["gemini"])
    if picks_a_login:
        merge(box, box.folder / ".gemini/settings.json", LOGINS["gemini"][1])
    notary = server(box, "notary", tools=TOOLS)
    servers = {"notary": {"command": notary.command, "args": notary.args}}
    box.manifest({"scope": "project", "agents": ["gemini"], "servers": servers})
    box.apply()

    if picks_a_login:
        (row,) = verify(agent, box, network).json["agents"]
        assert row["state"] == "failed"
        assert "The enforced authentication type is 'gemini-api-key'" in row["reason"]
    else:
        assert verified(agent, box, network, 0)[1] == {"servers/notary": "loaded"}


@pytest.mark.parametrize("agent_id", [case for case in CASES if case.values[0] not in ("droid", "qoder")])
def test_a_server_that_is_as_slow_to_start_as_npx_is_waited_for(agent_id, box, network):
    notary = server(box, "notary", tools=TOOLS)
    slow = {"command": notary.command, "args": [*notary.args, "--delay", "7"]}
    box.manifest({"agents": [agent_id], "servers": {"notary": slow}})
    (agent := EVERY[agent_id](box, network)).prepare()
    box.apply()

    assert verified(agent, box, network, 0)[1] == {"servers/notary": "loaded"}


@pytest.mark.agents
@pytest.mark.parametrize("agent_id", ["codex", "gemini"])
def test_a_project_that_is_not_trusted_is_named_as_the_cause(agent_id, box, network):
    notary = server(box, "notary", tools=TOOLS)
    servers = {"notary": {"command": notary.command, "args": notary.args}}
    box.manifest({"scope": "project", "agents": [agent_id], "servers": servers})
    box.apply()

    (row,) = verify(EVERY[agent_id](box, network), box, network).json["agents"]

    assert row["state"] == "failed" and "does not trust this project" in row["reason"]
