"""`status`, and `verify` against agents that misbehave. tests/real_agents has the real ones."""

import os
import sys

import psutil

from support import posix_only

MANIFEST = {"agents": ["claude-code", "codex"], "servers": {"notes": {"command": "notes-mcp"}}}


def with_agents(box, **scripts):
    for name, script in scripts.items():
        box.write(f"bin/{name}", f"#!{sys.executable}\n{script}\n").chmod(0o755)
    box.manifest(MANIFEST)
    box.apply()
    return {"PATH": f"{box.home / 'bin'}{os.pathsep}{os.defpath}"}


def test_status_tells_what_is_to_come_from_what_is_there_and_what_has_drifted(box):
    box.manifest(MANIFEST)
    before = box.snapshot()
    pending = box.run("status").text
    assert box.snapshot() == before and "In sync" not in pending

    box.apply()
    applied = box.run("status").text
    assert "In sync" in applied and applied.count("direct") == 2

    box.write(".claude.json", box.read(".claude.json").replace("notes-mcp", "other").encode())
    drifted = box.run("status").out
    assert "drift" in drifted and drifted.count("direct") == 1


@posix_only
def test_an_agent_that_hangs_is_ended_alone_with_what_it_started(box):
    hangs = (
        "import os, subprocess, time\n"
        "child = subprocess.Popen(['sleep', '300'], start_new_session=True)\n"
        "print(os.getpid(), child.pid, file=open(os.path.expanduser('~/pids'), 'a'), flush=True)\n"
        "time.sleep(300)"
    )
    env = with_agents(box, claude=hangs, codex="exit('error: no such option')")

    rows = box.run("verify", "--timeout", "3", "--json", env=env, code=2).json["agents"]

    assert "did not answer within 3 s" in rows[0]["reason"] and "no such option" in rows[1]["reason"]
    left = [pid for pid in map(int, box.read("pids").split()) if psutil.pid_exists(pid)]
    assert not [pid for pid in left if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE]


@posix_only
def test_the_users_keys_do_not_reach_an_agent(box):
    env = with_agents(box, claude="import os\nprint(os.environ, file=open(os.path.expanduser('~/seen'), 'a'))")

    box.run("verify", "claude-code", env=env | {"ANTHROPIC_API_KEY": "mine", "OPENAI_API_KEY": "mine"}, code=2)

    assert "127.0.0.1" in box.read("seen") and "'mine'" not in box.read("seen")


def test_verify_without_an_agent_is_an_error(box):
    assert "none of these can be asked" in box.run("verify", env=with_agents(box), code=1).err
