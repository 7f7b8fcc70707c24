"""What an agent hands to our hook. An input is two bytes that choose the agent and the event, and then the payload."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

import agentform.gateway.front.hook.policies
import agentform.gateway.front.hook.shell  # noqa: F401
from agentform.gateway.front.hook.events import NAMES, Event
from agentform.gateway.front.hook.judging import judge
from agentform.gateway.front.hook.verdicts import reply
from support import AGENTFORM

AGENTS = ["claude-code", "codex", "gemini", "opencode", "copilot", "qwen", "cursor"]
POLICIES = [
    {"shell": "git push --force*", "access": "deny"},
    {"shell": "ls*", "auto_approve": True},
    {"read": "**/.env", "access": "deny"},
    {"edit": "db/**", "access": "ask"},
    {"fetch": "*.example.com", "access": "ask"},
]
CALLS = [
    ("Bash", {"command": "ls -l && git push --force"}),
    ("run_shell_command", {"command": "sudo sh -c 'cat $(echo a) > b'"}),
    ("Read", {"file_path": "a/../.env"}),
    ("apply_patch", {"command": "*** Update File: db/a\n"}),
    ("WebFetch", {"url": "https://a.example.com/b"}),
]


class HookPayloads:
    tokens = (
        *"{}[],:\"\\ |&;()<>`$'~*",
        *("null", "1", "true", "\\n", "\\u0000", "\\ud800", "$(", "env ", "sh -c ", "cd ", "../", "://", '"cwd":'),
    )

    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.home = Path(self.scratch.name)
        (self.home / "agentform.yaml").write_text(json.dumps({"version": 1, "agents": AGENTS, "policies": POLICIES}))
        env = {"HOME": str(self.home)}
        subprocess.run([AGENTFORM, "apply", "--yes"], cwd=self.home, env=env, check=True, capture_output=True)
        self.section = json.loads(next(self.home.rglob("bundle.json")).read_bytes())["hooks"]

    def seed(self, rng):
        name, arguments = rng.choice(CALLS)
        return rng.randbytes(2) + json.dumps({"cwd": "/a", "tool_name": name, "tool_input": arguments}).encode()

    def check(self, data):
        """A ValueError is the hook's way to say that it cannot decide. Any other is a fault."""
        rng = random.Random(data[:2])
        agent, name = rng.choice(sorted(self.section["agents"])), rng.choice([*NAMES, *["before_tool"] * 20])
        try:
            if not isinstance(payload := json.loads(data[2:].decode(errors="replace")), dict):
                return False
            event = Event(name, agent, payload, self.section["agents"][agent])
            code, out, _ = reply(judge(event, self.section, str(self.home / "agentform.yaml"), "/a"), event)
        except ValueError:
            return False
        assert code in (0, 2) and isinstance(json.loads(out or "{}"), dict), "the reply is not one that agents read"
        return True
