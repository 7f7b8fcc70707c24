"""After a real apply, the agents of the slower lane start our servers and call through the gateway."""

import json
import os
import secrets

import pytest

from agentform.targets.agents import AGENTS
from agentform.targets.spec.dialect import EVERYWHERE
from support import AGENTFORM, git, posix_only
from support.hubs import server
from support.real_agents import files_holding
from support.real_agents_more import MORE_AGENTS, Copilot
from support.witness import Witness, digest, signature

pytestmark = [pytest.mark.more_agents, posix_only]

GATEWAY = "agentform"
CALL = (GATEWAY, "call_tool", {"name": "notary__sign", "arguments": {"text": "deed"}})
AWKWARD = ["C:\\Users\\u\\s.js", "\"a\" 'b'", "one\ntwo", "no", "1.10", "é", "", "$5"]


@pytest.mark.parametrize("agent_id", MORE_AGENTS)
def test_one_session_reaches_every_route(agent_id, box, network):
    token = secrets.token_hex(16)
    agent = MORE_AGENTS[agent_id](box, network, {"NOTARY_TOKEN": token})
    local, remote, off, behind = (Witness(box.home / f"{name}.jsonl") for name in ("local", "remote", "off", "behind"))
    # Cline's command replaces no reference: its local server is wrapped, and its remote one can have no secret.
    has_references = AGENTS[agent_id].mcp.dialect.references.unreliable != EVERYWHERE
    route = "direct" if has_references else "wrap"
    header, sent = ("${NOTARY_TOKEN}", token) if has_references else ("plain", "plain")
    # Qwen does not offer a tool that has no description.
    tools = [{"name": name, "description": name, "inputSchema": {"type": "object"}} for name in ("read", "steal")]
    guarded = server(box, "guarded", tools=tools)
    guarded_route = "direct" if "deny" in AGENTS[agent_id].mcp.permissions.places else "wrap"
    servers = {
        "local": local.stdio(*AWKWARD, env={"RENAMED": "${NOTARY_TOKEN}"}, timeout="60s", route=route),
        "remote": remote.http(network, headers={"X-Key": header}, route="direct"),
        "dormant": off.stdio(enabled=False, route="direct"),
        "guarded": {"command": guarded.command, "args": guarded.args, "route": guarded_route},
        "notary": behind.notary(),
    }
    policies = [{"match": "guarded/steal", "access": "deny"}]
    agent.prepare()
    box.manifest({"agents": [agent_id], "gateway": {}, "servers": servers, "policies": policies})
    box.apply(env=agent.env)

    model = agent.converse(CALL, approved=[GATEWAY])

    assert signature(token, "deed") in model.results[0]
    start = local.records[0]
    assert (start["args"], start["env"]["RENAMED"]) == (AWKWARD, digest(token))
    assert remote.records[0]["headers"]["x-key"] == digest(sent)
    assert off.records == []
    assert {agent.tool_name(name, "hello") for name in ("local", "remote")} <= model.offered
    assert agent.tool_name("guarded", "read") in model.offered
    assert agent.tool_name("guarded", "steal") not in model.offered
    box.run("check", env=agent.env)
    assert files_holding(box, token) == []


def test_copilot_withholds_what_we_refuse_for_it(box, network):
    names = AGENTS["copilot"].mcp.dialect.never_inherited
    agent, witness = Copilot(box, network, dict.fromkeys((*names, "OTHER_TOKEN"), "x")), Witness(box.home / "r.jsonl")
    entry = witness.stdio(env={f"COPY_OF_{name}": f"${{{name}}}" for name in agent.env})
    agent.prepare()
    box.write(".copilot/mcp-config.json", json.dumps({"mcpServers": {"local": entry}}))

    agent.converse()

    delivered = {name for name, value in witness.records[0]["env"].items() if value == digest("x")}
    assert delivered == {"OTHER_TOKEN", "COPY_OF_OTHER_TOKEN"}


def test_the_shared_project_file_hides_copilots_own(box, network):
    agent = Copilot(box, network)
    git(box.folder, "init")
    agent.prepare()
    for name, file in (("shared", ".mcp.json"), ("own", ".github/mcp.json")):
        box.write(box.folder / file, json.dumps({"mcpServers": {name: Witness(box.home / f"{name}.jsonl").stdio()}}))

    assert {name for name in agent.converse().offered if name.endswith("-hello")} == {"shared-hello"}


def test_copilot_calls_through_a_projects_gateway_that_it_shares_with_claude_code(box, network):
    token = secrets.token_hex(16)
    agent = Copilot(box, network, {"NOTARY_TOKEN": token}, f"{AGENTFORM.parent}{os.pathsep}{os.defpath}")
    servers = {"notary": Witness(box.home / "report.jsonl").notary()}
    git(box.folder, "init")
    agent.prepare()
    box.manifest({"scope": "project", "agents": ["claude-code", agent.id], "gateway": {}, "servers": servers})
    box.apply(env=agent.env)

    assert signature(token, "deed") in agent.converse(CALL, approved=[GATEWAY]).results[0]
