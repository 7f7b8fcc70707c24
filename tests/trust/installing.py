"""Building and installing a commit, and calling a tool through the gateway that it sets up."""

import json
import subprocess
import sys

import pytest

from support import ROOT
from support.mcp_client import McpClient, text_of
from support.npm_cache import INSTALL_ENV

needs_a_checkout = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
GIT_URL = f"git+{ROOT.as_uri()}"


def succeed(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(python, *arguments):
    succeed(python, "-m", "pip", *arguments, env=INSTALL_ENV)


def wheel_of_head(folder):
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, GIT_URL)
    return next(folder.glob("agentform-*.whl"))


def entry(box):
    (server,) = json.loads(box.read(".claude.json"))["mcpServers"].values()
    return [server["command"], *server["args"]]


def add_through(command):
    with McpClient(command) as client:
        return text_of(client.call("call_tool", {"name": "demo__add", "arguments": {"a": 19, "b": 23}}))
