"""One subagent, command, rule and setting, as the model of each real agent receives them."""

import json

import pytest

from support import git, posix_only
from support.mock_model_steps import Delegate, Read
from support.real_agents import REAL_AGENTS
from support.real_agents_more import MORE_AGENTS

pytestmark = posix_only

SHELLS = {"Bash", "run_shell_command", "bash"}
READERS = {"Read", "read_file", "read"}
SETTINGS = {
    "claude-code": {"language": "Heronese"},
    "codex": {"developer_instructions": "Answer in Heronese."},
    "gemini": {"context": {"fileName": ["GEMINI.md", "TONGUE.md"]}},
    "opencode": {"instructions": ["TONGUE.md"]},
}


def applied(agent, box, **sections):
    git(box.folder, "init")
    agent.prepare()
    box.write(
        box.folder / "ai/subagents/scout.md",
        b"\xef\xbb\xbf---\r\nname: scout\r\ndescription: Use it when: lost.\r\ntools: Read, Grep\r\n"
        b"color: blue\r\n---\r\nYou are the scout of the marsh.\r\n",
    )
    box.write(box.folder / "ai/commands/tide.md", "Tide at $ARGUMENTS, then `a!{b}`. Second: <$1>.\n")
    box.write(box.folder / "ai/rules/birds.md", "---\npaths: birds/**\n---\nCount the herons.\n")
    sources = {kind: f"./ai/{kind}" for kind in ("subagents", "commands", "rules")}
    box.manifest({"agents": list(dict.fromkeys([*REAL_AGENTS, agent.id])), **sources, **sections})
    box.apply()


@pytest.mark.agents
@pytest.mark.parametrize("agent_id", REAL_AGENTS)
def test_a_subagent_a_rule_and_a_setting_reach_the_model(agent_id, box, network):
    agent = REAL_AGENTS[agent_id](box, network)
    applied(agent, box, settings=SETTINGS)
    box.write(box.folder / "TONGUE.md", "Answer in Heronese.\n")
    errand = Delegate("scout")

    model = agent.converse(Read(box.write(box.folder / "birds/list.txt", "egret\n")), errand, unasked=True)

    assert model.text().count("Count the herons.") == 1
    assert "Heronese" in model.text(0)
    scout = model.subagent(errand)
    assert scout.text().count("You are the scout of the marsh.") == 1
    if agent_id == "codex":
        assert "Use only tools that do what these do: Read, Grep." in scout.text()
        assert "tool-limit" in json.dumps(box.run("plan", "--json").json["diagnostics"])
    else:
        assert scout.offered & READERS and model.offered & SHELLS and not scout.offered & SHELLS
    box.run("check")


@pytest.mark.parametrize(
    "agent_id",
    [
        *(pytest.param(each, marks=pytest.mark.agents) for each in REAL_AGENTS),
        *(pytest.param(each, marks=pytest.mark.more_agents) for each in ("qwen", "kilo")),
    ],
)
def test_a_command_expands_with_its_arguments(agent_id, box, network):
    agent = {**REAL_AGENTS, **MORE_AGENTS}[agent_id](box, network)
    applied(agent, box)

    text = agent.converse(command=("tide", "Dover", "noon")).text(0)

    if agent_id == "codex":
        assert "Tide at $ARGUMENTS" in text and "$tide Dover noon" in text
        assert "tide" not in agent.skills(), "Only the user starts it."
    else:
        assert text.count("Tide at Dover noon, then `a!") == 1
        assert "Second: <noon>" in text or "`$1` for the second, and so on. The arguments are: Dover noon" in text


@pytest.mark.more_agents
@pytest.mark.parametrize("agent_id", MORE_AGENTS)
def test_the_slower_agents_offer_the_subagent_once(agent_id, box, network):
    agent = MORE_AGENTS[agent_id](box, network)
    applied(agent, box)

    if agent_id == "cline":
        agent.closing_calls, agent.unasked = (), ("--auto-approve=true", "--plan")
    assert agent.converse(unasked=True).text(0).count("Use it when: lost.") == 1
