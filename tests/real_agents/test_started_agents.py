"""After a real apply, each of these agents starts our servers as the manifest says, and its model gets the rest."""

import secrets

import pytest

from agentform.compiler.workspace.host import this_machine
from support import posix_only
from support.real_agents import files_holding
from support.real_agents_started import STARTED_AGENTS
from support.witness import Witness, digest

pytestmark = [pytest.mark.more_agents, posix_only]

AWKWARD = ["C:\\Users\\u\\s.js", "\"a\" 'b'", "one\ntwo", "no", "1.10", "é", ""]


@pytest.mark.parametrize("agent_id", STARTED_AGENTS)
def test_servers_skills_and_instructions_arrive(agent_id, box, network):
    agent = STARTED_AGENTS[agent_id](box, network, {"NOTARY_TOKEN": (token := secrets.token_hex(16))})
    dialect = agent.declared.mcp.dialect
    local, remote, off, wrapped = (
        Witness(box.home / f"{name}.jsonl") for name in ("local", "remote", "off", "wrapped")
    )
    secret, sent = ("${NOTARY_TOKEN}", token) if dialect.references else ("plain", "plain")
    servers = {
        "local": local.stdio(
            *AWKWARD, env={"RENAMED": secret}, route="direct", **({"cwd": "~/work"} if dialect.cwd else {})
        ),
        "remote": remote.http(
            network, headers={"X-Key": secret}, route="direct" if "http" in dialect.types else "wrap"
        ),
        "dormant": off.stdio(enabled=False),
        "wrapped": wrapped.stdio(env={"OPTIONAL": "${NOT_SET:-usual}"}, route="wrap", lifecycle="eager"),
    }
    box.write("work/file", "")
    box.write(box.folder / "skills/tides/SKILL.md", "---\nname: tides\ndescription: Reads the tide tables.\n---\nGo.\n")
    box.write(box.folder / "text.md", "Count the herons.\n")
    agent.prepare()
    box.manifest(
        {"agents": [agent_id], "servers": servers, "skills": {"sources": "./skills"}, "instructions": "./text.md"}
    )
    box.apply(env=agent.env)

    request = agent.start()

    start = local.records[0]
    assert (start["args"], start["env"]["RENAMED"]) == (AWKWARD, digest(sent))
    assert not dialect.cwd or start["cwd"] == str(box.home / "work")
    assert digest(sent) in [each["headers"].get("x-key") for each in remote.records]
    assert wrapped.records[0]["env"]["OPTIONAL"] == digest("usual") and off.records == []
    if request:
        assert request.count("Reads the tide tables.") == 1
        # The packaged Crush is older than its file of user instructions.
        expected = bool(agent.declared.instructions.user(this_machine(box.home))) and agent_id != "crush"
        assert request.count("Count the herons.") == expected
    box.run("check", env=agent.env)
    assert files_holding(box, token) == []
