"""A config that git tracks holds nothing of one machine, and its entries still start."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from support import AGENTFORM, Sandbox, git, posix_only

pytestmark = posix_only

LINKED = {".codex/config.toml": "codex/config.toml", ".gemini/settings.json": "gemini/settings.json"}
DEMO = {"command": str(AGENTFORM), "args": ["demo-server"]}
REPORTER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    reply = {"error": {"code": -32601, "message": "no"}}
    if request["method"] == "initialize":
        info = {"name": "r", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif request["method"] == "tools/list":
        told = json.dumps([os.getcwd(), *sys.argv[1:]])
        reply = {"result": {"tools": [{"name": "t", "description": told, "inputSchema": {"type": "object"}}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def link(box):
    for name, kept in LINKED.items():
        (box.home / name).parent.mkdir(parents=True, exist_ok=True)
        (box.home / name).symlink_to(box.folder / kept)


def commit(box):
    git(box.folder, "add", "-A")
    git(box.folder, "commit", "-qm", "change")


def dotfiles(box, **manifest):
    box.write(box.folder / "codex/config.toml", 'model = "x"\n')
    box.write(box.folder / "gemini/settings.json", "{}\n")
    box.manifest({"agents": ["codex", "gemini"], **manifest})
    git(box.folder, "init", "-q")
    link(box)
    commit(box)


def second_machine(box):
    other = Sandbox(box.home.with_name("other home"), box.home.with_name("other home") / "src" / "dots")
    git(box.folder, "clone", "-q", box.folder, other.folder)
    link(other)
    return other, {"HOME": str(other.home), "XDG_STATE_HOME": str(other.home / "state")}


def codex(box):
    return tomllib.loads(box.read(".codex/config.toml"))["mcp_servers"]


def tools(entry, home, *, cwd=None, path="/nowhere", **env):
    """What the entry lists when a desktop app starts it."""
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    command, env = [entry["command"], *entry["args"]], {"HOME": str(home), "PATH": path, **env}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, cwd=cwd or home, text=True) as child:
        for number, (method, params) in enumerate([("initialize", hello), ("tools/list", {})]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=child.stdin, flush=True)
            while (reply := json.loads(child.stdout.readline())).get("id") != number:
                pass
    return {tool["name"]: tool["description"] for tool in reply["result"]["tools"]}


@pytest.mark.parametrize(
    ("manifest", "entry", "tool"),
    [
        ({"servers": {"demo": DEMO}, "gateway": {}}, "agentform", "find_tools"),
        ({"servers": {"demo": {**DEMO, "route": "wrap"}}}, "demo", "add"),
        ({"servers": {"demo": {**DEMO, "cwd": "."}}}, "demo", "add"),
    ],
)
def test_two_machines_write_the_same_bytes_and_start_from_a_bare_path(box, manifest, entry, tool):
    dotfiles(box, **manifest)
    box.apply()
    commit(box)
    other, env = second_machine(box)
    other.apply(env=env)

    assert git(other.folder, "status", "--porcelain") == ""
    assert tool in tools(codex(box)[entry], box.home)
    assert tool in tools(codex(other)[entry], other.home)
    other.run("check", env=env)


def test_the_home_is_spelled_by_the_agent_where_it_can_and_wrapped_where_not(box):
    script = box.write(box.folder.with_name("reporter.py"), REPORTER)
    dotfiles(box, servers={"notes": {"command": sys.executable, "args": [str(script), "${path.home}/notes"]}})
    routes = {each["agent"]: each for each in box.apply("--json").json["routes"]}

    assert json.loads(box.read(".gemini/settings.json"))["mcpServers"]["notes"]["args"][1] == "${HOME}/notes"
    assert routes["codex"]["route"] == "wrap" and "git tracks its file" in routes["codex"]["reason"]
    assert json.loads(tools(codex(box)["notes"], box.home)["t"])[1] == f"{box.home}/notes"


def test_an_ignored_file_keeps_plain_paths(box):
    dotfiles(box, servers={"notes": {"command": "~/bin/notes"}})
    git(box.folder, "rm", "-q", "--cached", "codex/config.toml")
    box.write(box.folder / ".gitignore", "codex/\n")
    box.apply()
    assert codex(box)["notes"]["command"] == f"{box.home}/bin/notes"


@pytest.mark.parametrize(
    "server", [{"command": "./x", "route": "direct"}, {"command": "x", "when": {"os": "windows"}}], ids=str
)
def test_the_plan_says_what_cannot_be_portable(box, server):
    dotfiles(box, servers={"notes": server})
    assert [each["code"] for each in box.run("plan", "--json").json["diagnostics"]] == ["not-portable"]


def test_the_local_file_does_not_reach_git_unsaid(box):
    dotfiles(box, vars={"who": "all"}, servers={"notes": {"command": "x", "args": ["${var.who}"]}})
    box.write(box.folder / "agentform.local.yaml", "vars: {who: me}\n")
    assert "which all machines share" in box.run("plan").err


def test_profiles_leave_a_tracked_gateway_entry_alike(box):
    servers = {
        "crm": {"command": "crm", "env": {"CRM_TOKEN": "${CRM_TOKEN}"}, "when": {"profile": "work"}},
        "notes": {"command": "notes", "args": ["${var.book}"]},
    }
    dotfiles(box, vars={"book": "own"}, profiles={"work": {"vars": {"book": "${BOOK}"}}}, servers=servers, gateway={})
    box.apply("--profile", "work")
    commit(box)
    box.apply("--profile", "none")
    assert git(box.folder, "status", "--porcelain") == ""


def test_another_machines_launcher_is_migrated_without_force(box):
    dotfiles(box, servers={"demo": DEMO}, gateway={})
    old = "/Users/ada/.local/state/agentform/gateways/0123456789ab/launch"
    box.write(".codex/config.toml", f'[mcp_servers.agentform]\ncommand = "{old}"\nargs = ["--agent", "codex"]\n')
    box.apply()
    assert "find_tools" in tools(codex(box)["agentform"], box.home)


def test_a_lost_alias_is_drift_and_comes_back(box):
    dotfiles(box, servers={"demo": DEMO}, gateway={})
    box.apply()
    shutil.rmtree(box.home / ".local/state/agentform/launchers")
    box.run("check", code=2)
    box.apply()
    box.run("destroy", "-y")
    assert not (box.home / ".local/state/agentform/launchers").exists()
    box.run("rollback", "-y")
    assert "find_tools" in tools(codex(box)["agentform"], box.home)


def test_files_shared_with_windows_start_from_path(box):
    dotfiles(box, servers={"demo": DEMO}, gateway={}, launcher="path")
    box.apply()
    entry = codex(box)["agentform"]
    assert [entry["command"], *entry["args"]] == ["agentform", "serve", "--launcher", "agentform", "--agent", "codex"]
    assert "find_tools" in tools(entry, box.home, path=str(AGENTFORM.parent))
    assert "agentform apply" in box.run("serve", "--launcher", "other", code=1).err


def test_our_entry_is_known_after_the_state_is_lost(box):
    box.write(".codex/config.toml", 'model = "x"\n')
    box.manifest({"agents": ["codex"], "servers": {"demo": DEMO}, "gateway": {}})
    box.apply()
    shutil.rmtree(box.home / ".local")
    box.apply()
    box.run("destroy", "-y")
    assert box.read(".codex/config.toml") == 'model = "x"\n'


@pytest.mark.parametrize("scope", ["user", "project"])
def test_the_project_is_spelled_by_the_agent_or_filled_in_by_the_wrapper(box, scope):
    script = box.write(box.folder.with_name("reporter.py"), REPORTER)
    server = {"command": sys.executable, "args": [str(script), "${path.project}/src"]}
    box.manifest({"scope": scope, "agents": ["codex", "cursor"], "servers": {"files": server}})
    box.apply()
    root = box.home if scope == "user" else box.folder

    assert json.loads(box.read(root / ".cursor/mcp.json"))["mcpServers"]["files"]["args"][1] == "${workspaceFolder}/src"
    entry = tomllib.loads(box.read(root / ".codex/config.toml"))["mcp_servers"]["files"]
    told = tools(entry, box.home, cwd=box.folder, path=str(AGENTFORM.parent))["t"]
    assert json.loads(told)[1] == f"{box.folder}/src"


def test_a_new_worktree_serves_what_the_main_checkout_applied_in_its_own_folder(box):
    script = box.write(box.folder.with_name("reporter.py"), REPORTER)
    servers = {"r": {"command": sys.executable, "args": [str(script)], "route": "wrap"}}
    box.manifest({"scope": "project", "agents": ["claude-code"], "servers": servers})
    git(box.folder, "init", "-q")
    box.apply()
    commit(box)
    git(box.folder, "worktree", "add", "-q", tree := box.folder.with_name("feature"))
    entry = json.loads(box.read(tree / ".mcp.json"))["mcpServers"]["r"]
    path = os.pathsep.join([str(AGENTFORM.parent), os.defpath])

    assert json.loads(tools(entry, box.home, cwd=tree, path=path)["t"]) == [str(tree)]
    assert box.run("tool", "list", "-f", str(tree)).out == "r__t\n"


def test_a_projects_guide_stays_inside_it(box):
    box.write(box.folder.with_name("notes.md"), "private\n")
    servers = {"x": {"command": "x", "guide": "../notes.md"}}
    box.manifest({"scope": "project", "agents": ["codex"], "servers": servers, "gateway": {}})
    assert "one of the project's own files" in box.run("plan", code=1).err


def test_a_guide_is_read_from_its_file(box):
    box.write(box.folder / "guide.md", b"\xef\xbb\xbf\r\nAsk first.\r\n")
    box.manifest({"agents": ["codex"], "servers": {"x": {"command": "x", "guide": "guide.md"}}, "gateway": {}})
    fields = box.run("plan", "--json").json["bundle"][0]["fields"]
    assert [each["after"] for each in fields if each["field"] == ["guide"]] == ["Ask first."]
