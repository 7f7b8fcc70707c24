"""After a real apply, the real agents start our servers with what the manifest says."""

import json
import secrets
import shlex
import sys

import pytest

from agentform.targets.agents import AGENTS
from support import git, posix_only
from support.real_agents import REAL_AGENTS, files_holding
from support.witness import SCRIPT, Witness, digest

pytestmark = [pytest.mark.agents, posix_only]

AWKWARD = ["C:\\Users\\u\\s.js", "\"a\" 'b'", "one\ntwo", "no", "1.10", "é", "", "$5"]


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("agent_id", REAL_AGENTS)
def test_servers_start_with_their_secrets_and_arguments(agent_id, scope, box, network):
    token, key = secrets.token_hex(16), secrets.token_hex(16)
    agent = REAL_AGENTS[agent_id](box, network, {"WITNESS_TOKEN": token, "WITNESS_KEY": key})
    local, remote, off = (Witness(box.home / f"{name}.jsonl") for name in ("local", "remote", "off"))
    headers = {"Authorization": "Bearer ${WITNESS_TOKEN}", "X-Key": "${WITNESS_KEY}", "X-Plain": "1.10"}
    servers = {
        "local": local.stdio(*AWKWARD, env={"WITNESS_TOKEN": "${WITNESS_TOKEN}", "PLAIN": "no"}, timeout="60s"),
        "remote": remote.http(network, headers=headers, timeout="60s"),
        "dormant": off.stdio(enabled=False),
    }
    git(box.folder, "init")
    agent.prepare(*servers)
    box.manifest({"scope": scope, "agents": [agent_id], "servers": servers})
    box.apply(env=agent.env)

    assert agent.connected() == {"local", "remote"}

    start = local.records[0]
    assert start["args"] == AWKWARD
    assert (start["env"]["WITNESS_TOKEN"], start["env"]["PLAIN"]) == (digest(token), digest("no"))
    sent = {"authorization": digest(f"Bearer {token}"), "x-key": digest(key), "x-plain": digest("1.10")}
    assert sent.items() <= remote.records[0]["headers"].items()
    assert off.records == []
    box.run("check", env=agent.env)
    assert files_holding(box, token) == files_holding(box, key) == []


@pytest.mark.parametrize("agent_id", REAL_AGENTS)
def test_a_projects_relative_paths_start_at_its_root(agent_id, box, network):
    agent, witness = REAL_AGENTS[agent_id](box, network), Witness(box.home / "report.jsonl")
    command_line = shlex.join([sys.executable, str(SCRIPT), "stdio", str(witness.report)])
    box.write(box.folder / "bin" / "serve", f"#!/bin/sh\nexec {command_line}\n").chmod(0o755)
    (box.folder / "data" / "db").mkdir(parents=True)
    cwd = {"cwd": "./data/db"} if AGENTS[agent_id].mcp.dialect.cwd else {}
    git(box.folder, "init")
    agent.prepare("db")
    box.manifest({"scope": "project", "agents": [agent_id], "servers": {"db": {"command": "./bin/serve", **cwd}}})
    box.apply()

    assert agent.connected() == {"db"}
    assert witness.records[0]["cwd"] == str(box.folder / cwd.get("cwd", ""))


def test_claude_code_withholds_what_we_refuse_for_it(box, network):
    agent, witness = REAL_AGENTS["claude-code"](box, network), Witness(box.home / "report.jsonl")
    dialect = AGENTS[agent.id].mcp.dialect
    names = dialect.references.withheld + dialect.references.withheld_from_remote
    entry = witness.http(network, type="http", headers={name: f"<${{{name}}}>" for name in (*names, "OTHER_TOKEN")})
    servers = dict.fromkeys(("remote", *dialect.reserved_names), entry)
    agent.prepare(*servers)
    box.write(box.folder / ".mcp.json", json.dumps({"mcpServers": servers}))

    assert agent.connected() == {"remote"}
    emptied = {name.upper() for name, value in witness.records[0]["headers"].items() if value == digest("<>")}
    assert emptied == set(names)


def test_gemini_discards_what_we_refuse_for_it(box, network):
    agent, witness = REAL_AGENTS["gemini"](box, network), Witness(box.home / "report.jsonl")
    env = dict.fromkeys((*AGENTS[agent.id].mcp.dialect.discarded_env, "OTHER"), "x")
    agent.prepare()
    box.write(box.folder / ".gemini" / "settings.json", json.dumps({"mcpServers": {"local": witness.stdio(env=env)}}))

    assert agent.connected() == {"local"}
    assert witness.records[0]["env"].keys() & env.keys() == {"OTHER"}
