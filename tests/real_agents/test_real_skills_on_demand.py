"""Skills with `mode: gateway`, judged by the requests that real agents send to the model.

The skills are made up, unless PUBLIC_SKILLS names a folder of them. Counts are exact with TIKTOKEN_CACHE_DIR.
"""

import json
import os
import re

import pytest

from agentform.api.context.tokens import best_tokenizer
from agentform.compiler.workspace.host import this_machine
from support import posix_only
from support.real_agents import REAL_AGENTS

pytestmark = [pytest.mark.agents, posix_only]

PUBLIC, VOCABULARY = os.environ.get("PUBLIC_SKILLS"), os.environ.get("TIKTOKEN_CACHE_DIR", "")
TOOL = ("agentform", "agentform__skill")
CODEX_OWN = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
"""Codex adds these with its first MCP server, whatever that offers."""


def resident(request, leaving_out=()):
    """All that the model reads, less the ids that differ between sessions."""
    tools = [tool for tool in request["tools"] if tool.get("name") not in leaving_out]
    messages = [message.get("content") for message in request.get("messages") or request["input"]]
    parts = [request.get("system"), request.get("instructions"), messages, tools]
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize("agent_id", ["claude-code", "codex"])
def test_hundreds_of_skills_cost_under_200_tokens_and_can_be_used(agent_id, box, network, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", VOCABULARY)
    count = best_tokenizer(this_machine(None)).count
    agent, tides = REAL_AGENTS[agent_id](box, network), box.folder / "skills/tides"
    agent.prepare()
    box.write(tides / "SKILL.md", "---\nname: tides\ndescription: Predicts high water in a harbour.\n---\nSee ports.\n")
    box.write(tides / "data/ports.md", "".join(f"Dover {day} at noon\n" for day in range(1000)))
    for number in range(0 if PUBLIC else 370):
        header = f"---\nname: craft-{number}\ndescription: Guides the work of trade number {number}.\n---\n"
        box.write(box.folder / f"skills/craft-{number}/SKILL.md", header)
    without = agent.converse().turns[0]["request"]
    manifest = {"agents": [agent_id], "skills": {"sources": ["skills", *([PUBLIC] if PUBLIC else [])]}}
    box.manifest(manifest)
    box.apply()
    linked = agent.converse().turns[0]["request"]
    box.manifest({**manifest, "skills": {**manifest["skills"], "mode": "gateway"}})
    box.apply()

    steps = ({"query": "harbour high water"}, {"name": "tides"}, {"name": "tides", "file": "data/ports.md"})
    model = agent.converse(*((*TOOL, step) for step in steps), approved=["agentform"])

    found, text, file = model.results
    assert "tides: Predicts high water" in found
    assert "See ports." in text
    assert str(tides) in text
    page = re.findall(r"Dover (\d+) at noon", file)
    assert page == [str(day) for day in range(max(len(page), 500))]
    assert "call again with offset" in file
    served, base = model.turns[0]["request"], count(resident(without))
    costs = [count(text) - base for text in (resident(linked), resident(served), resident(served, CODEX_OWN))]
    print(f"\n{agent_id}: {costs[0]} tokens linked; {costs[1]} served, of which ours are {costs[2]}")
    assert costs[2] < 200 < costs[0]
