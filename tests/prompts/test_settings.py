"""`settings`: single keys of an agent's own file."""

import json

import pytest
from ruamel.yaml import YAML

SECRET = "ghp_" + "a1B2c3D4e5" * 4
FILE = ".claude/settings.json"


def test_only_the_named_leaves_and_elements_are_owned(box):
    box.write(FILE, b'{\n  "permissions": {"allow": ["Read"]},\n  "theme": "dark"\n}\n')
    before = box.snapshot()[str(box.home / FILE)]
    box.manifest(
        {"agents": ["claude-code"], "settings": {"claude-code": {"model": "opus", "permissions": {"allow": ["Grep"]}}}}
    )
    box.apply()
    assert json.loads(box.read(FILE)) == {"permissions": {"allow": ["Read", "Grep"]}, "theme": "dark", "model": "opus"}

    box.write(FILE, box.read(FILE).replace('"Read"', '"Read", "Glob"').encode())
    box.run("check")
    box.run("destroy", "--yes")
    assert box.read(FILE).encode() == before.replace(b'"Read"', b'"Read", "Glob"')


def test_a_command_line_is_owned_whole(box):
    box.write(".codex/config.toml", 'notify = ["say", "old"]\n')
    box.manifest({"agents": ["codex"], "settings": {"codex": {"notify": ["say", "new"]}}})

    assert "settings/codex.notify" in box.apply(code=1).text
    box.apply("--overwrite", "settings/codex.notify")
    assert box.read(".codex/config.toml") == 'notify = ["say", "new"]\n'


def test_a_reference_is_written_in_the_agents_own_syntax(box):
    box.manifest({"agents": ["opencode"], "settings": {"opencode": {"provider": {"a": {"apiKey": "${KEY}"}}}}})
    box.apply(env={"KEY": SECRET})

    assert '"{env:KEY}"' in box.read(".config/opencode/opencode.json")


@pytest.mark.parametrize(
    ("agent", "settings", "words"),
    [
        ("claude-code", {"env": {"GH_TOKEN": SECRET}}, "looks like a secret"),
        ("claude-code", {"env": {"GH_TOKEN": "${GH_TOKEN}"}}, "reads no variable"),
        ("codex", {"projects": {"/work": {"trust_level": "trusted"}}}, "records what you trust"),
        ("codex", {"model": None}, "TOML has no null"),
        ("codex", {"mcp_servers": {"docs": {"command": "other"}}}, "The first is declared at"),
        ("roo", {"a": 1}, "no settings file"),
    ],
)
def test_refusals(box, agent, settings, words):
    box.manifest({"agents": [agent], "servers": {"docs": {"command": "docs"}}, "settings": {agent: settings}})
    before = box.snapshot()

    said = box.apply(code=1).text
    assert words in " ".join(said.split()) and SECRET not in said
    assert box.snapshot() == before


def test_import_takes_choices_and_leaves_the_rest(box):
    line = {"type": "command", "command": f"{box.home}/line.sh ${{PWD}}"}
    env = {"GH_TOKEN": SECRET, "MAX_THINKING_TOKENS": "9000"}
    box.write(FILE, json.dumps({"model": "opus", "statusLine": line, "env": env, "feedbackSurveyState": {"a": 1}}))
    box.write(".codex/config.toml", 'model = "m"\n[projects."/x"]\ntrust_level = "trusted"\n[notice]\nseen = true\n')
    before = box.read(FILE)

    said = box.run("import", "--all", "--write").text
    box.apply()

    line["command"] = "${path.home}/line.sh $${PWD}"
    assert YAML(typ="safe").load(box.folder / "agentform.yaml")["settings"] == {
        "claude-code": {"model": "opus", "statusLine": line, "env": {"MAX_THINKING_TOKENS": "9000"}},
        "codex": {"model": "m"},
    }
    assert "GH_TOKEN" in said and SECRET not in said and box.read(FILE) == before

    box.write(FILE, before.replace("opus", "haiku").encode())
    box.run("import", "--only", "settings/claude-code.model", "--prefer", "claude-code", "--write")
    box.apply()
    assert "haiku" in box.read(FILE)
