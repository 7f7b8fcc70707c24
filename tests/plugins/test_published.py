"""Plugins and marketplaces in the agents' own layouts."""

import json
import tomllib

FOUR = ["claude-code", "codex", "gemini", "opencode"]


def marketplace(box):
    top = box.folder / "market"
    for name in ("alpha", "beta"):
        box.write(top / name / ".claude-plugin/plugin.json", json.dumps({"name": name}))
        box.write(
            top / name / ".mcp.json", json.dumps({"db": {"command": "${CLAUDE_PLUGIN_ROOT}/db", "env": {"K": "${K}"}}})
        )
        box.write(top / name / "agents/scout.md", f"---\nname: scout\ndescription: Looks.\n---\nOf {name}.\n")
        box.write(top / name / f"commands/{name}.md", "Run ${CLAUDE_PLUGIN_ROOT}/go.sh $ARGUMENTS\n")
        box.write(top / name / "skills/tides/SKILL.md", f"---\nname: tides\ndescription: Tides.\n---\nOf {name}.\n")
    box.write(top / "beta/hooks/hooks.json", "{}")
    entries = [{"name": name, "source": f"./{name}"} for name in ("alpha", "beta")] + [
        {"name": "out", "source": "../.."}
    ]
    box.write(top / ".claude-plugin/marketplace.json", json.dumps({"name": "team", "plugins": entries}))
    box.manifest({"agents": FOUR})
    return top


def test_every_agent_gets_both_plugins_despite_equal_names(box):
    top = marketplace(box)
    for name in ("alpha", "beta"):
        box.run("plugin", "add", "./market", "--plugin", name)
    box.apply()

    assert "Of beta." in box.read(".gemini/agents/beta-scout.md")
    assert tomllib.loads(box.read(".codex/agents/alpha-scout.toml"))["name"] == "alpha-scout"
    assert f"Run {top}/alpha/go.sh {{{{args}}}}" in box.read(".gemini/commands/alpha.toml").replace("\\", "/")
    assert "Of alpha." in box.read(".claude/skills/tides/SKILL.md")
    assert "name: beta-tides" in box.read(".claude/skills/beta-tides/SKILL.md")
    assert len(json.loads(box.read(".claude.json"))["mcpServers"]) == 2
    box.run("check")


def test_an_agent_that_has_the_plugin_itself_does_not_get_it_again(box):
    marketplace(box)
    box.write(".claude/settings.json", json.dumps({"enabledPlugins": {"alpha@team": True}}))
    box.run("plugin", "add", "./market", "--plugin", "alpha")

    assert "claude-code has the plugin `alpha` installed itself" in " ".join(box.apply().text.split())
    assert [path.name for path in (box.home / ".claude").iterdir()] == ["settings.json"]
    assert (box.home / ".gemini/agents/scout.md").exists()


def test_what_cannot_be_had_is_refused_with_its_reason(box):
    marketplace(box)
    before = box.snapshot()

    assert "is a marketplace" in box.run("plugin", "add", "./market", code=1).text
    assert "Did you mean `alpha`" in box.run("plugin", "add", "./market", "--plugin", "alpa", code=1).text
    assert "leads out of the marketplace" in " ".join(
        box.run("plugin", "add", "./market", "--plugin", "out", code=1).text.split()
    )
    assert box.snapshot() == before
