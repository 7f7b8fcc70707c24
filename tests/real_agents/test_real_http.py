"""The MCP Inspector and the real agents reach servers through `serve --http`."""

import json
import os
import secrets
import socket
import subprocess

import pytest

from support import AGENTFORM, posix_only
from support.npm_cache import executable, node_folder
from support.real_agents import REAL_AGENTS, files_holding
from support.witness import Witness, signature

pytestmark = [pytest.mark.agents, posix_only]

GATEWAY = "agentform"
FIND = (GATEWAY, "find_tools", {"query": "sign a document"})
CALL = (GATEWAY, "call_tool", {"name": "notary__sign", "arguments": {"text": "deed"}})
AGENT_FILES = {"claude-code": ".claude.json", "codex": ".codex/config.toml"}


class SharedGateway:
    """Only this process holds the notary's secret, so a right signature shows that a call went through it."""

    def __init__(self, box, network):
        self.box, self.network = box, network
        self.witness, self.secret = Witness(box.home / "report.jsonl"), secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.address = f"127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"http://{self.address}/mcp"

    def apply(self, agents, **settings):
        servers = {"notary": self.witness.notary()}
        self.box.manifest({"agents": agents, "gateway": {"url": self.url, **settings}, "servers": servers})
        self.box.apply()

    def start(self, **env):
        process = self.network.start(
            [AGENTFORM, "serve", "--http", "--listen", self.address],
            cwd=self.box.folder,
            env={**os.environ, "NOTARY_TOKEN": self.secret, **env},
            stderr=subprocess.PIPE,
        )
        said = []
        for line in process.stderr:
            if self.url in line:
                return
            said.append(line)
        pytest.fail(f"The gateway did not start:\n{''.join(said)}")


@pytest.fixture
def gateway(box, network):
    return SharedGateway(box, network)


@pytest.fixture
def token():
    return secrets.token_hex(32)


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_the_inspector_lists_and_calls(era, gateway, token, box, network):
    program = executable("inspector", "@modelcontextprotocol/inspector", "2.12.0", "mcp-inspector")
    env = {**os.environ, "PATH": f"{node_folder()}{os.pathsep}{os.defpath}", "DO_NOT_TRACK": "1"}
    gateway.apply(["cursor"])
    gateway.start(AGENTFORM_TOKEN=token)

    def inspect(*args):
        target = [gateway.url, "--transport", "http", "--header", f"Authorization: Bearer {token}"]
        done = network.run([program, "--cli", *target, "--protocol-era", era, *args], cwd=box.folder, env=env)
        assert done.code == 0, done.text
        return done.json

    listed = inspect("--method", "tools/list")
    arguments = ["name=notary__sign", f"arguments={json.dumps({'text': 'deed'})}"]
    called = inspect("--method", "tools/call", "--tool-name", "call_tool", "--tool-arg", *arguments)

    assert {"find_tools", "call_tool"} <= {tool["name"] for tool in listed["tools"]}
    assert signature(gateway.secret, "deed") in called["content"][0]["text"]


@pytest.mark.parametrize("agent_id", AGENT_FILES)
def test_a_model_calls_through_an_http_entry(agent_id, gateway, token, box, network):
    agent = REAL_AGENTS[agent_id](box, network, {"TEAM_TOKEN": token})
    agent.prepare()
    gateway.apply([agent_id], token="${TEAM_TOKEN}")
    gateway.start(AGENTFORM_TOKEN=token)

    assert gateway.url in box.read(AGENT_FILES[agent_id])
    assert agent.connected() == {GATEWAY}
    found, called = agent.converse(FIND, CALL, approved=[GATEWAY]).results

    assert "notary__sign" in found
    assert signature(gateway.secret, "deed") in called
    assert files_holding(box, token) == []


def test_two_agents_share_one_server_process_through_the_relay(gateway, box, network):
    agents = [REAL_AGENTS[agent_id](box, network) for agent_id in AGENT_FILES]
    for agent in agents:
        agent.prepare()
    gateway.apply(list(AGENT_FILES))
    gateway.start()

    for agent in agents:
        assert gateway.url not in box.read(AGENT_FILES[agent.id])
        assert signature(gateway.secret, "deed") in agent.converse(CALL, approved=[GATEWAY]).results[0]
    assert len(gateway.witness.records) == 1


@pytest.mark.parametrize("agent_id", ["claude-code", "gemini"])
def test_a_found_tool_is_typed_through_the_relay(agent_id, gateway, box, network):
    agent = REAL_AGENTS[agent_id](box, network)
    agent.prepare()
    gateway.apply([agent_id], surface="progressive")
    gateway.start()

    model = agent.converse(FIND, (GATEWAY, "notary__sign", {"text": "deed"}), approved=[GATEWAY])

    assert agent.tool_name(GATEWAY, "notary__sign") in model.turns[1]["tools"]
    assert signature(gateway.secret, "deed") in model.results[1]
