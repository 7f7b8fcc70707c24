"""Calling the applied hook as an agent would: by the line in that agent's own file, through a shell."""

import json
import os
import subprocess

from support import AGENTFORM

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


def entry(box, agent="claude-code", event="PreToolUse", top=None):
    return json.loads(box.read((top or box.home) / FILES[agent]))["hooks"][event][-1]


def call(box, payload, *, cwd=None, path=f"{AGENTFORM.parent}{os.pathsep}{os.defpath}", **where):
    given = {"session_id": "one", "cwd": str(cwd or box.folder)}
    data = payload if isinstance(payload, bytes) else json.dumps(given | payload).encode()
    line = entry(box, **where)["hooks"][0]["command"]
    if os.name == "nt":  # The cmd of Wine 8 runs what follows `||` whatever came before.
        line = line.removesuffix(" || exit 2")
    done = subprocess.run(
        line,
        shell=True,
        input=data,
        capture_output=True,
        cwd=cwd or box.folder,
        env={**os.environ, "PATH": path},
        timeout=60,
    )
    return done.returncode, json.loads(done.stdout or "{}"), done.stderr.decode()


def bash(command, **more):
    return {"tool_name": "Bash", "tool_input": {"command": command}, **more}
