"""Where an agent would change what a server means, or run it."""

import pytest

from agentform.schema.references import EnvRef
from agentform.targets.agents import AGENTS
from agentform.targets.runtime.entries import Launch, wrap_entry
from agentform.targets.servers.entries import Inexpressible
from agentform.targets.servers.respelling import defeating_keys
from agentform.targets.servers.server import ResolvedServer
from support.rendering import entry, fields, refused

URL = "https://mcp.example.com/mcp"


@pytest.mark.parametrize("text", ["$(date)", "`date`", "$HOME", "$5", "$${A}", "a\\\\b", "\\${A}", "${A:-$(date)}"])
def test_crush_gets_no_text_that_its_shell_would_act_on(text):
    places = refused("crush", command=text, args=[text], env={"A": text})
    assert list(dict.fromkeys(places)) == [("command",), ("args", 0), ("env", "A")]
    assert refused("crush", url=text, headers={"X": text}) == [("url",), ("headers", "X")]


def test_crush_takes_references_but_not_in_arguments():
    assert entry("crush", env={"KEY": "${A}"})["env"] == {"KEY": "${A}"}
    assert refused("crush", args=["--key=${A}"]) == [("args", 0)]


def test_qwen_tells_transports_apart_by_key():
    assert entry("qwen", url=URL) == {"httpUrl": URL}
    sse = fields("qwen", url=URL, transport="sse")
    assert sse == {("url",): URL}
    assert defeating_keys(AGENTS["qwen"], {"url": URL, "httpUrl": URL}, sse) == [("httpUrl",)]


def test_kilo_takes_references_in_user_scope_only():
    assert entry("kilo", env={"A": "${A}"})["environment"] == {"A": "{env:A}"}
    assert refused("kilo", env={"A": "${A}"}, scope="project") == [("env", "A")]


def test_wrapping_does_not_hide_that_copilot_withholds_a_token():
    launch = Launch("user", "linux", "/launcher", "agentform.yaml", True)

    def wrapped(variable, **runtime):
        server = ResolvedServer("x", "stdio", ("run",), env={"T": (EnvRef(variable),)}, runtime=runtime)
        return wrap_entry(AGENTS["copilot"], launch, server)

    assert wrapped("OTHER_TOKEN") == wrapped("GITHUB_TOKEN", env_from={"GITHUB_TOKEN": "gh auth token"})
    with pytest.raises(Inexpressible, match="GITHUB_TOKEN"):
        wrapped("GITHUB_TOKEN")


def test_a_reference_of_clines_editor_extension_stays_with_cline(box):
    server = '{"mcpServers": {"notes": {"command": "notes", "env": {"LEVEL": "${env:NOTES_LEVEL}"}}}}'
    box.write(".cline/data/settings/cline_mcp_settings.json", server)

    box.run("import", "--write", "--from", "cline")

    (imported,) = box.run("server", "list", "--json").json["servers"]
    assert imported["agents"] == ["cline"] and "env" not in imported
    box.apply()
    assert box.read(".cline/data/settings/cline_mcp_settings.json") == server
