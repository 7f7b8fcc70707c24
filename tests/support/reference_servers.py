"""Pinned reference MCP servers, installed on first use into the test cache, each with some data of its own."""

import json
import os
import subprocess
import sys

import pytest
from filelock import FileLock

from . import AGENTFORM, git
from .npm_cache import CACHE, INSTALL_ENV, executable, node_folder

NODE_SERVERS_VERSION, PYTHON_SERVERS_VERSION = "2026.8.31", "2026.10.19"
NAMES = ("server-everything", "server-filesystem", "mcp-server-git", "mcp-server-time", "server-memory")


def with_data(name, folder):
    """Fills `folder` with the server's data, and gives its entry for a manifest."""
    folder.mkdir(parents=True)
    if name == "mcp-server-time":
        return {"command": str(python_server(name))}
    if name == "mcp-server-git":
        _commit_a_file(folder)
        return {"command": str(python_server(name)), "args": ["--repository", str(folder)]}
    node, script = map(str, node_server(name.removeprefix("server-")))
    if name == "server-everything":
        return {"command": node, "args": [script]}
    if name == "server-filesystem":
        (folder / "logs").mkdir()
        (folder / "logs" / "build.log").write_text("Error: the build failed\n")
        return {"command": node, "args": [script, str(folder)]}
    entity = {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Error: none found"]}
    (folder / "memory.jsonl").write_text(json.dumps(entity))
    return {"command": node, "args": [script], "env": {"MEMORY_FILE_PATH": str(folder / "memory.jsonl")}}


def _commit_a_file(folder):
    (folder / "notes.txt").write_text("Error: a note\n")
    # Git refreshes its index, even in a diff, while a file is as new as the index.
    os.utime(folder / "notes.txt", (1e9, 1e9))
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-q", "-m", "Add notes")


def probe_as_command(network, server, folder, env, *options):
    """Of an entry from `with_data`, as `agentform probe -- CMD`."""
    command = [AGENTFORM, "probe", "--json", *options, "--", server["command"], *server.get("args", ())]
    return network.run(command, cwd=folder, env={**env, **server.get("env", {})})


def contents(folder):
    """With the times of change, so that writing the same bytes again shows too."""
    paths = (folder, *folder.rglob("*"))
    return {path: (path.stat().st_mtime_ns, path.read_bytes() if path.is_file() else None) for path in paths}


def node_server(name):
    package = f"server-{name}"
    script = executable(package, f"@modelcontextprotocol/{package}", NODE_SERVERS_VERSION, f"mcp-{package}")
    return [node_folder() / "node", script]


def python_server(package, version=PYTHON_SERVERS_VERSION):
    """In an environment of its own, since it may need another SDK than the tests do."""
    folder = CACHE / f"{package}-{version}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{folder.name}.lock"):
        if not (folder / "installed").exists():
            pip = [folder / "bin" / "python", "-m", "pip", "install", "--no-cache-dir", f"{package}=={version}"]
            for command in ([sys.executable, "-m", "venv", "--clear", folder], pip):
                done = subprocess.run(command, env=INSTALL_ENV, capture_output=True, text=True, timeout=900)
                if done.returncode != 0:
                    pytest.fail(f"Could not install {package}:\n{done.stdout}{done.stderr}", pytrace=False)
            (folder / "installed").touch()
    return folder / "bin" / package
