"""Secrets are planted wherever one can stand. No output, and no file that agentform makes, may then hold one."""

import json
import re
import sys

import pytest

from support import AGENTFORM, FIXTURES, posix_only
from support.mcp_client import McpClient

# They look like nothing, so that only their place can give them away.
IN_VARIABLES = ("variable", "fetched")
IN_FILES = ("neighbour-env", "neighbour-header", "neighbour-flag", "drift", "drift-toml")
SECRETS = {place: f"plum{number}orchard{number}kite" for number, place in enumerate(IN_VARIABLES + IN_FILES)}
AGENTS_FILES = (".claude.json", ".codex/config.toml")
VIEWS = [("--diff",), ("--json", "--diff"), ("--format", "markdown", "--diff")]


def scripted(*arguments, **settings):
    server = {"command": sys.executable, "args": [str(FIXTURES / "servers/scripted.py"), *arguments]}
    return server | {"env": {"PLANTED": "${PLANTED}"}} | settings


def plant(box, monkeypatch):
    monkeypatch.setenv("PLANTED", SECRETS["variable"])
    monkeypatch.setenv("PLANTED_VAULT", SECRETS["fetched"])
    neighbours = {
        "local": {
            "command": "x",
            "args": ["--token", SECRETS["neighbour-flag"]],
            "env": {"A": SECRETS["neighbour-env"]},
        },
        "remote": {"url": "http://127.0.0.1:1/", "headers": {"X-A": SECRETS["neighbour-header"]}},
    }
    box.write(AGENTS_FILES[0], json.dumps({"mcpServers": neighbours}))
    box.write(AGENTS_FILES[1], f'[mcp_servers.local]\ncommand = "x"\nenv = {{A = "{SECRETS["neighbour-env"]}"}}\n')
    vault = {"FETCHED": "echo $PLANTED_VAULT"}
    servers = {
        "direct": scripted(route="direct"),
        "chatty": scripted("--stderr", "using $PLANTED and $FETCHED", env_from=vault, debug=True),
        "dying": scripted("--fail", "bad key $PLANTED or $FETCHED", env_from=vault),
        "refusing": scripted("--refuse", "bad key $PLANTED"),
    }
    box.manifest({"agents": ["claude-code", "codex"], "servers": servers, "gateway": {}})


def drift(box):
    box.write(AGENTS_FILES[0], box.read(AGENTS_FILES[0]).replace("${PLANTED}", SECRETS["drift"]))
    pasted = f'env = {{PLANTED = "{SECRETS["drift-toml"]}"}}'
    box.write(AGENTS_FILES[1], box.read(AGENTS_FILES[1]).replace('env_vars = ["PLANTED"]', pasted))


@posix_only
def test_no_planted_secret_comes_out(box, monkeypatch):
    plant(box, monkeypatch)
    texts = {}

    def run(*command, code=None):
        result = box.run(*command, code=code)
        assert "Usage:" not in result.err
        texts[f"{len(texts)}: {' '.join(command)}"] = result.text

    def search_files():
        """Only the agents' own files, and the generations that undo them, may hold what was in them."""
        for path in filter(lambda path: path.is_file(), box.home.parent.rglob("*")):
            text = path.read_bytes().decode("latin-1")
            if "generations" in path.parts or path in [box.home / name for name in AGENTS_FILES]:
                text = re.sub("|".join(SECRETS[place] for place in IN_FILES), "", text)
            texts[f"{len(texts)}: {path}"] = text

    run("import")
    run("import", "--json")
    for view in VIEWS:
        run("plan", *view, code=0)
    run("plan", "--out", "first.plan", code=0)
    run("apply", "first.plan", code=0)

    with McpClient([AGENTFORM, "serve", "--agent", "codex"]) as client:
        for server in ("chatty", "dying", "refusing"):
            client.call("call_tool", {"name": f"{server}__echo", "arguments": {"text": "hi"}})
    texts["gateway"] = json.dumps(client.messages) + client.stderr
    assert "using" in texts["gateway"]
    assert "bad key" in texts["gateway"]
    for command in (["health"], ["doctor"], ["lock"], ["tool", "list"], ["server", "list"], ["stats"]):
        run(*command)
        run(*command, "--json")
    run("lock", "chatty", "direct", code=0)
    run("probe", "dying", "--output", "probe.json")

    drift(box)
    assert SECRETS["drift"] in box.read(AGENTS_FILES[0])
    assert SECRETS["drift-toml"] in box.read(AGENTS_FILES[1])
    for view in VIEWS:
        run("plan", *view)
        run("check", *view)
    run("check", "--format", "github")
    run("plan", "--out", "second.plan", code=0)
    search_files()
    for command in ("apply", "rollback", "destroy"):
        run(command, "--yes", "--diff", code=0)
    run("history", "--json", code=0)
    search_files()

    leaks = [f"{place} in {where}" for place, secret in SECRETS.items() for where in texts if secret in texts[where]]
    assert not leaks, "\n".join(leaks)


TOKEN = "ghp_" + "q7Lm2Xv9Rt" * 3 + "k4Pz8W"
SETTINGS = {
    "env": {"DEPLOY_TOKEN": "plum11orchard11kite"},
    "apiKeyHelper": f"echo {TOKEN}",
    "permissions": {
        "allow": [f"Bash(curl -H 'Authorization: Bearer {TOKEN}':*)", "Bash(API_KEY=plum12orchard12kite make)"]
    },
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "notify --token plum13orchard13kite"}]}]},
}


@posix_only
@pytest.mark.parametrize("sharing", [(), ("--share",)])
def test_none_comes_out_of_settings_hooks_or_permission_rules(box, sharing):
    theirs = box.write(".claude/settings.json", json.dumps(SETTINGS, indent=2))
    policies = [{"shell": "rm*", "access": "deny"}]
    box.manifest(
        {"agents": ["claude-code", "codex"], "settings": {"claude-code": {"model": "opus"}}, "policies": policies}
    )
    commands = [
        *(("import", "--all", *sharing, *more) for more in ((), ("--json",), ("--write",))),
        *((name, *view) for name in ("plan", "check") for view in VIEWS),
        ("plan", "--out", "next.plan"),
        ("status", "--verbose"),
        ("policy", "explain", "--json", "--shell", "make"),
        ("apply", "--yes", "--diff"),
        ("history", "--json"),
        ("destroy", "--yes", "--diff"),
    ]

    texts = {" ".join(command): box.run(*command, code=None).text for command in commands}

    assert not [command for command, text in texts.items() if "Usage:" in text]
    files = (path for path in box.home.parent.rglob("*") if path.is_file() and path != theirs)
    texts |= {str(path): path.read_text("latin-1") for path in files if path.suffix != ".backup"}
    assert not {
        where: found[0] for where, text in texts.items() if (found := re.search(f".*(orchard|{TOKEN}).*", text))
    }
    assert json.loads(theirs.read_text()) == SETTINGS
