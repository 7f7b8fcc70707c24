"""Routes, the bundle and the launcher, through the real command."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from support import AGENTFORM, FIXTURES, git, posix_only
from support.configs import codes

pytestmark = posix_only

SCRIPTED = {"command": sys.executable, "args": [str(FIXTURES / "servers/scripted.py")]}
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def declare(box, servers, agents=("claude-code", "codex"), **more):
    box.manifest({"agents": list(agents), "servers": servers, **more})


def routes(box):
    return {(each["server"], each["agent"]): each["route"] for each in box.run("plan", "--json").json["routes"]}


def claude(box):
    return json.loads(box.read(".claude.json"))["mcpServers"]


def codex(box):
    return tomllib.loads(box.read(".codex/config.toml"))["mcp_servers"]


def launch(entry, *calls, path="/nonexistent", cwd="/"):
    """Start an entry as a GUI would, with a bare environment; returns the replies by id."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    requests = [("initialize", hello), *calls]
    lines = [json.dumps({"jsonrpc": "2.0", "id": n, "method": m, "params": p}) for n, (m, p) in enumerate(requests)]
    env = {"PATH": path, "HOME": os.environ["HOME"]}
    command = [entry["command"], *entry["args"]]
    done = subprocess.run(command, input="\n".join(lines) + "\n", env=env, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    return {reply["id"]: reply.get("result", reply) for reply in replies if "id" in reply}


def test_each_server_takes_the_lightest_route_and_the_plan_says_why(box):
    servers = {
        "plain": {"command": "a"},
        "folder": {"command": "a", "cwd": "./db"},
        "vault": {"command": "a", "env_from": {"PASSWORD": "pass show db"}},
        "renamed": {"command": "a", "env": {"KEY": "${OTHER}"}},
        "remote": {"url": "https://example.com/mcp"},
    }
    declare(box, servers)
    wrapped = {key for key, route in routes(box).items() if route == "wrap"}
    assert wrapped == {("folder", "claude-code"), ("vault", "claude-code"), ("vault", "codex"), ("renamed", "codex")}
    shown = box.apply(env={"OTHER": SECRET}).out
    assert "# route wrap: cannot express `cwd`" in shown and "pass show db" in shown
    assert codex(box)["renamed"]["env_vars"] == ["OTHER"]
    assert "SSH_AUTH_SOCK" in codex(box)["vault"]["env_vars"]
    assert not any(SECRET.encode() in path.read_bytes() for path in box.home.rglob("*") if path.is_file())

    servers["plain"]["extra"] = {"codex": {"startup_timeout_sec": 20}}
    declare(box, servers, gateway={})
    direct = {key for key, route in routes(box).items() if route != "gateway"}
    assert direct == {("plain", "codex")}


@pytest.mark.parametrize(
    ("server", "field"),
    [
        ({"command": "a", "route": "direct", "cwd": "/srv"}, "`cwd`"),
        ({"command": "a", "route": "direct", "lifecycle": "eager"}, "`lifecycle`"),
        ({"command": "a", "route": "gateway", "extra": {"claude-code": {"x": 1}}}, "`extra.claude-code`"),
        ({"command": "a", "guide": "Use it well."}, "`guide`"),
        ({"url": "https://example.com", "route": "direct", "oauth": {"client_id": "a"}}, "`oauth`"),
    ],
)
def test_a_setting_that_its_route_cannot_honour_is_an_error(box, server, field):
    declare(box, {"s": server}, ["claude-code"])
    assert f"claude-code cannot express {field} of server `s`" in box.run("validate", code=1).err


def test_moving_behind_the_gateway_and_back_is_one_transaction_each(box):
    box.write(".claude.json", '{"numStartups": 1}')
    servers = {"mine": SCRIPTED, "theirs": {**SCRIPTED, "agents": ["codex"]}}
    declare(box, servers)
    box.apply()
    direct = box.snapshot()
    box.write(box.folder / "agentform.yaml", box.read(box.folder / "agentform.yaml")[:-2] + ',\n "gateway": }')
    box.apply()
    assert list(claude(box)) == list(codex(box)) == ["agentform"]
    instructions = launch(claude(box)["agentform"])[0]["instructions"]
    assert "mine" in instructions and "theirs" not in instructions
    assert "theirs" in launch(codex(box)["agentform"])[0]["instructions"]

    entry = claude(box)["agentform"]
    box.run("rollback", "--yes")
    declare(box, servers)
    assert box.snapshot() == direct
    assert not os.path.exists(entry["command"])
    box.run("check")


def test_a_change_behind_the_gateway_is_planned_and_its_files_are_checked(box):
    declare(box, {"s": {"command": "a", "args": ["one"]}}, gateway={})
    box.apply()
    configs = box.read(".claude.json")
    declare(box, {"s": {"command": "a", "args": ["two"]}}, gateway={})
    assert 'args = ["one"] -> ["two"]' in box.run("check", code=2).out
    box.apply()
    assert box.read(".claude.json") == configs

    launcher = box.home / claude(box)["agentform"]["command"]
    bundle = launcher.with_name("bundle.json")
    assert (bundle.stat().st_mode & 0o777, launcher.stat().st_mode & 0o777) == (0o600, 0o700)
    written = launcher.stat().st_mtime_ns
    assert "No changes" in box.apply(env={"PATH": f"/opt/other:{os.environ['PATH']}"}).out
    assert launcher.stat().st_mtime_ns == written
    for path in (launcher, bundle):
        path.write_text("damaged")
        assert "drift" in box.run("check", code=2).out
        box.apply()
    box.run("check")
    box.run("destroy", "--yes")
    assert not launcher.parent.exists()


def test_the_launcher_finds_commands_from_a_bare_path_and_survives_a_reinstall(box):
    tool = box.write("bin/only-here", f"#!/bin/sh\nexec {sys.executable} {SCRIPTED['args'][0]}\n")
    tool.chmod(0o755)
    declare(box, {"s": {"command": "only-here", "route": "wrap"}})
    box.apply(env={"PATH": f"{tool.parent}:{os.environ['PATH']}"})
    entry = claude(box)["s"]
    assert launch(entry, ("tools/list", {}))[1]["tools"]

    # As if the installation that wrote it were gone, and another stood in the usual place.
    launcher = box.home / entry["command"]
    old_place = os.path.dirname(sys.executable)
    launcher.write_text(launcher.read_text().replace(old_place, "/gone"))
    (box.home / ".local/bin").mkdir()
    (box.home / ".local/bin/agentform").symlink_to(AGENTFORM)
    assert launch(entry, ("tools/list", {}))[1]["tools"]


def test_a_server_that_is_also_native_gets_a_warning(box):
    box.write(".claude.json", json.dumps({"mcpServers": {"old-name": {"command": "a", "args": ["x"]}}}))
    declare(box, {"s": {"command": "a", "args": ["x"]}}, gateway={})
    assert codes(box.run("plan", "--json")) == ["also-native"]


def test_a_twin_of_the_same_name_is_taken_over_as_the_warning_says(box):
    server = {"command": "a", "args": ["x"]}
    box.write(".claude.json", json.dumps({"mcpServers": {"s": server}}))
    declare(box, {"s": server}, gateway={})
    assert "agentform import --write" in box.run("plan").err
    box.run("import", "--write", "--home", box.home)
    box.apply()
    assert list(claude(box)) == ["agentform"]


def test_the_agent_outwaits_a_long_timeout(box):
    declare(box, {"slow": {"command": "a", "timeout": "5m"}, "quick": {"command": "a", "timeout": 1}}, gateway={})
    box.apply()
    assert codex(box)["agentform"]["tool_timeout_sec"] == 305
    assert "timeout" not in claude(box)["agentform"]


def test_a_projects_entries_are_the_same_everywhere_and_say_what_to_run(box, tmp_path):
    servers = {
        "local": {**SCRIPTED, "env": {"CODE": "${path.home}"}, "route": "wrap"},
        "work": {**SCRIPTED, "env": {"KEY": "${WORK_KEY}"}, "when": {"profile": "work"}},
    }
    declare(box, servers, scope="project", gateway={}, profiles={"work": {}})
    box.apply()
    files = {name: box.read(box.folder / name) for name in (".mcp.json", ".codex/config.toml", "agentform.lock")}
    assert not any(str(box.home.parent) in text or sys.executable in text for text in files.values())
    box.apply("--profile", "work")
    assert files == {name: box.read(box.folder / name) for name in files}
    entries = json.loads(files[".mcp.json"])["mcpServers"]
    assert launch(entries["local"], ("tools/list", {}), path=str(AGENTFORM.parent), cwd=box.folder)[1]["tools"]

    for command in ("init -q", "add -A", "commit -qm all"):
        git(box.folder, *command.split())
    git(box.folder, "clone", "-q", ".", tmp_path / "clone")
    box.run("check", cwd=tmp_path / "clone")
    hello = launch(entries["agentform"], path=str(AGENTFORM.parent), cwd=tmp_path / "clone")[0]
    assert "agentform apply" in hello["instructions"]


def test_check_repo_takes_the_launcher_of_another_machine(box, tmp_path):
    declare(box, {"s": {"command": "a"}}, gateway={})
    (box.folder / "home").mkdir()
    box.apply("--home", "home")
    for command in ("init -q", "add agentform.yaml home/.claude.json", "commit -qm all"):
        git(box.folder, *command.split())
    git(box.folder, "clone", "-q", ".", tmp_path / "ci")
    box.run("check", "--repo", "--home", "home", cwd=tmp_path / "ci")
    config = tmp_path / "ci/home/.claude.json"
    config.write_text(config.read_text().replace("/launch", "/other"))
    box.run("check", "--repo", "--home", "home", cwd=tmp_path / "ci", code=2)


def test_a_remote_server_is_wrapped_where_the_agent_cannot_reach_it(box):
    oauth = {"grant": "client_credentials", "client_id": "id", "client_secret": "${CLIENT_SECRET}"}
    servers = {"sse": {"url": "https://example.com/sse", "transport": "sse"}, "own": {"url": "https://a.example"}}
    declare(box, {**servers, "login": {"url": "https://b.example", "oauth": oauth}}, ["codex", "claude-desktop"])
    assert {key for key, route in routes(box).items() if route == "direct"} == {("own", "codex")}
    box.apply()
    assert {"CLIENT_SECRET", "HTTPS_PROXY"} <= set(codex(box)["login"]["env_vars"])
    [bundle] = box.home.glob(".local/state/agentform/gateways/*/bundle.json")
    assert json.loads(bundle.read_text())["servers"][2]["oauth"] == oauth


def test_the_manifest_points_agents_at_a_shared_gateway(box):
    servers, url = {"s": {"command": "a", "env": {"KEY": "${KEY}"}}}, "http://127.0.0.1:8765/mcp"
    declare(box, servers, gateway={"url": url})
    box.apply()
    assert codex(box)["agentform"].keys() == {"command", "args"}
    declare(box, servers, gateway={"url": url, "token": "${TEAM_TOKEN}"})
    box.apply()
    assert codex(box)["agentform"] == {"url": url, "bearer_token_env_var": "TEAM_TOKEN"}
    declare(box, servers, gateway={"url": url, "token": SECRET})
    assert SECRET not in box.run("validate", code=1).text
