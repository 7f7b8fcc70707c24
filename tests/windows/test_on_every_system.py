"""A user's day with nothing that only POSIX has: no fork, signal, shell script or git. The Windows lane runs it too."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from hooks.calls import bash, call

from agentform.api.verifying.borrowed_home import furnish
from agentform.targets.agents import AGENTS
from agentform.targets.spec.machine import Machine
from support import AGENTFORM, Sandbox
from support.hubs import server
from support.mcp_client import McpClient, text_of

OURS = b'{\r\n  "theme": "caf\xc3\xa9",\r\n  "mcpServers": {}\r\n}\r\n'
STOP_AT_A_RENAME = """
import os, sys
from agentform.cli.entry import main
left = int(sys.argv.pop(1))
def count(event, _):
    global left
    if event == "os.rename" and (left := left - 1) == 0:
        os._exit(9)
sys.addaudithook(count)
main()
"""


def whole_setup(box, route="auto", **more):
    notes = server(box, "notes")
    box.write(".claude.json", OURS)
    box.write(box.folder / "skills/tides/SKILL.md", "---\nname: tides\ndescription: Reads the tables.\n---\nGo.\n")
    box.write(box.folder / "AGENTS.md", "Count the herons.\n")
    box.manifest(
        {
            "agents": ["claude-code", "codex"],
            "servers": {"notes": {"command": notes.command, "args": notes.args, "route": route}},
            "skills": {"sources": "./skills"},
            "instructions": "./AGENTS.md",
            "settings": {"claude-code": {"model": "opus"}},
        }
        | more
    )


def files(box):
    return {name: content for name, content in box.snapshot().items() if name.startswith(str(box.home))}


def in_dotfiles(box):
    return {path.relative_to(box.folder): path.read_bytes() for path in box.folder.rglob("*") if path.is_file()}


def test_apply_drift_rollback_and_destroy(box):
    whole_setup(box)
    before = files(box)

    box.apply()
    assert "Go." in box.read(".claude/skills/tides/SKILL.md")
    assert b"\n" not in (box.home / ".claude.json").read_bytes().replace(b"\r\n", b"")
    box.run("check")
    applied = files(box)

    box.write(box.folder / "AGENTS.md", "Count the gulls.\n")
    box.run("check", code=2)
    box.apply()
    box.run("rollback", "--yes")
    assert files(box) == applied

    box.run("destroy", "--yes")
    assert files(box) == before


@pytest.mark.parametrize("rename", range(1, 12))
def test_an_apply_that_is_stopped_loses_nothing(box, rename):
    whole_setup(box)
    before = files(box)

    stopped = subprocess.run([sys.executable, "-c", STOP_AT_A_RENAME, str(rename), "apply", "--yes"], timeout=120)

    assert stopped.returncode == 9
    assert json.loads(box.read(".claude.json"))["theme"] == "café"
    box.apply()
    box.run("destroy", "--yes")
    assert files(box) == before


def test_of_applies_at_once_only_one_writes(box):
    whole_setup(box)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}

    running = [subprocess.Popen([AGENTFORM, "apply", "--yes"], **pipes) for _ in range(3)]

    outputs = [each.communicate(timeout=120)[0] for each in running]
    assert any(each.returncode == 0 for each in running), outputs
    assert all(each.returncode == 0 or b"in progress" in said for each, said in zip(running, outputs, strict=True))
    box.run("check")


def test_a_second_machine_leaves_the_dotfiles_as_they_are(box, tmp_path):
    whole_setup(box)
    box.apply()
    second = Sandbox(tmp_path / "home", shutil.copytree(box.folder, tmp_path / "elsewhere"))
    second.home.mkdir()
    env = dict.fromkeys(("HOME", "USERPROFILE"), str(second.home))

    second.apply(env=env)

    second.run("check", env=env)
    assert "Go." in second.read(".claude/skills/tides/SKILL.md")
    assert in_dotfiles(second) == in_dotfiles(box)


def test_the_gateway_starts_by_the_agents_entry_and_leaves_no_process(box):
    whole_setup(box, route="gateway")
    box.apply()
    (entry,) = json.loads(box.read(".claude.json"))["mcpServers"].values()

    with McpClient([entry["command"], *entry["args"]], cold=True) as client:
        echo = {"name": "notes__echo", "arguments": {"text": "李 100%"}}
        assert text_of(client.call("call_tool", echo)) == "李 100%"
        started = psutil.Process(client.process.pid).children(recursive=True)

    assert started and not psutil.wait_procs(started, timeout=20)[1]


def test_piped_output_is_utf_8(box):
    whole_setup(box, route="gateway")
    box.apply()

    assert "José李" in box.run("tool", "call", "notes__echo", '{"text": "José李"}', spawn=True).out


def test_a_deny_and_a_hook_hold(box):
    box.write(box.folder / "no_gulls.py", "import sys\nif 'gull' in sys.stdin.read():\n    sys.exit(2)\n")
    run = "./no_gulls.py" if os.name == "nt" else f"{sys.executable} {box.folder / 'no_gulls.py'}"
    policies = [{"shell": "git push --force*", "access": "deny"}]
    box.manifest(
        {"agents": ["claude-code"], "policies": policies, "hooks": {"gulls": {"event": "before_tool", "run": run}}}
    )
    box.apply()
    path = os.pathsep.join([str(AGENTFORM.parent), os.environ["PATH"]])

    verdicts = [call(box, bash(line), path=path) for line in ("ls", "ls && git push --force", "echo gull")]

    assert [code for code, _, _ in verdicts] == [0, 2, 2], verdicts


def test_a_link_that_git_checked_out_as_text_is_named(box):
    whole_setup(box, scope="project", settings={})
    box.write(box.folder / ".claude/skills/tides", "../../skills/tides")

    said = box.run("plan", code=1).text

    assert "core.symlinks" in said and "`mode: copy`" in said


def test_a_borrowed_home_leads_to_the_real_files_and_leaves_them(box):
    settings = b'{"security": {"auth": {"selectedType": "oauth-personal"}}} // mine\n'
    box.write(".gemini/settings.json", settings)
    for name in (".gemini/GEMINI.md", ".gemini/oauth_creds.json", ".agents/skills/tides/SKILL.md"):
        box.write(name, name.encode())
    before = files(box)

    with tempfile.TemporaryDirectory() as scratch:
        furnish(home := Path(scratch), AGENTS["gemini"].asking.home, Machine("linux", box.home, {}))
        assert (home / ".gemini/GEMINI.md").read_text() == ".gemini/GEMINI.md"
        assert "oauth-personal" not in (home / ".gemini/settings.json").read_text()
        assert not (home / ".gemini/oauth_creds.json").exists()
        assert (home / ".agents/skills/tides/SKILL.md").exists()

    assert files(box) == before
