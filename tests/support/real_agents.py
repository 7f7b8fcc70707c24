"""The real agent programs, run without a login in a sandbox's home."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import ClassVar

from . import Sandbox
from .loopback import Loopback
from .mock_model import MockModel
from .npm_cache import executable, node_folder


@dataclass
class RealAgent:
    box: Sandbox
    network: Loopback
    env: dict[str, str] = field(default_factory=dict)
    """Variables for the agent alone, such as secrets."""
    path: str = os.defpath
    """Its PATH, after Node's folder. By default as bare as that of a program started from a desktop."""

    id: ClassVar[str]
    package: ClassVar[str]
    version: ClassVar[str]
    command: ClassVar[str]
    tool_pattern: ClassVar[str]
    quiet: ClassVar[dict[str, str]] = {}
    """Variables that turn telemetry and updates off."""
    closing_calls: ClassVar[tuple] = ()
    """Calls of its own tools without which a session does not end."""

    def prepare(self, *project_servers):
        """Write the settings of a user who trusts the sandbox's folder and has approved these servers in it."""

    def connected(self, cwd=None):
        """Have the agent start its servers, and give the names of those that it reached."""
        raise NotImplementedError

    def skills(self):
        """The names of the skills that the agent offers, once for each time that it lists them."""
        raise NotImplementedError

    def tool_name(self, server, tool):
        """The name under which the model is offered a server's tool."""
        return self.tool_pattern.format(server=server, tool=tool)

    def converse(self, *calls, approved=()):
        """Hold one session with a model that makes these `(server, tool, arguments)` calls, and give that model.

        Nobody is there to answer a prompt, so `approved` names the servers whose tools the user allows for the session.
        """
        script = [(self.tool_name(server, tool), arguments) for server, tool, arguments in calls]
        model = MockModel(self.box, self.network, [*script, *self.closing_calls])
        args, env = self._session_with(model, approved)
        done = self.run(*args, env=env)
        print(done.text, model.offered, model.turns and model.results)
        assert done.code == 0, done.text
        assert len(model.results) == len(calls)
        return model

    def run(self, *args, cwd=None, env=None):
        return self.network.run(self._command_line(args), **self._options(cwd, env))

    def _session_with(self, model, approved):
        """The arguments and variables for one unattended session with this model."""
        raise NotImplementedError

    def _command_line(self, args):
        return [executable(self.id, self.package, self.version, self.command), *args]

    def _options(self, cwd, env=None):
        scratch = self.box.home / ".cache" / "tmp"
        scratch.mkdir(parents=True, exist_ok=True)
        path = f"{node_folder()}{os.pathsep}{self.path}"
        own = {"HOME": str(self.box.home), "PATH": path, "TMPDIR": str(scratch), "NO_COLOR": "1", "DO_NOT_TRACK": "1"}
        return {"cwd": cwd or self.box.folder, "env": {**os.environ, **own, **self.quiet, **self.env, **(env or {})}}

    def _listed(self, pattern, cwd):
        """These programs exit 0 when a server fails, so only their text tells."""
        listing = re.sub(r"\x1b\[[0-9;]*m", "", self.run("mcp", "list", cwd=cwd).text)
        print(listing)
        return set(re.findall(pattern, listing, re.MULTILINE))

    def _write_json(self, path, value):
        self.box.write(path, json.dumps(value, indent=2).encode())


class ClaudeCode(RealAgent):
    id, package, version, command = "claude-code", "@anthropic-ai/claude-code", "2.1.358", "claude"
    tool_pattern = "mcp__{server}__{tool}"
    quiet: ClassVar = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}

    def prepare(self, *project_servers):
        self._write_json(".claude.json", {"projects": {str(self.box.folder): {"hasTrustDialogAccepted": True}}})
        self._write_json(".claude/settings.json", {"enabledMcpjsonServers": project_servers})

    def connected(self, cwd=None):
        return self._listed(r"^([\w-]+): (?:(?!^[\w-]+: )[\s\S])*? - ✔ Connected", cwd)

    def skills(self):
        # With no login, it describes its session and then gives up.
        events = self.run("-p", "hi", "--output-format", "stream-json", "--verbose").out.splitlines()
        return next(event for event in map(json.loads, events) if event.get("subtype") == "init")["skills"]

    def _session_with(self, model, approved):
        allowed = [f"--allowedTools=mcp__{server}" for server in approved]
        # Its own tool search would keep every server's tools out of the offer, allowed or not.
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key, "ENABLE_TOOL_SEARCH": "false"}
        return ["-p", "Go.", *allowed], env


class Codex(RealAgent):
    id, package, version, command = "codex", "@openai/codex", "0.177.3", "codex"
    tool_pattern = "mcp__{server}.{tool}"

    def prepare(self, *project_servers):
        self.box.write(
            ".codex/config.toml",
            f"""
            check_for_update_on_startup = false

            # A shell snapshot is Codex's own copy, on disk, of its whole environment.
            [features]
            shell_snapshot = false

            [analytics]
            enabled = false

            [projects.{json.dumps(str(self.box.folder))}]
            trust_level = "trusted"
            """,
        )

    def connected(self, cwd=None):
        # `codex mcp list` only reads the file; the app server connects.
        with self.network.session(self._command_line(["app-server"]), **self._options(cwd)) as server:
            self._ask(server, "initialize", {"clientInfo": {"name": "agentform-tests", "version": "1"}})
            # A project's servers belong to a thread in its folder.
            thread = self._ask(server, "thread/start", {"cwd": str(cwd or self.box.folder)})["thread"]
            statuses = self._ask(server, "mcpServerStatus/list", {"threadId": thread["id"]})["data"]
        print(statuses)
        return {status["name"] for status in statuses if status["tools"]}

    def prompt(self):
        """All the text that the model would be given."""
        items = json.loads(self.run("debug", "prompt-input").out)
        return "\n".join(part.get("text", "") for item in items for part in item.get("content", ()))

    def skills(self):
        return re.findall(r"^- ([\w-]+): .*SKILL\.md", self.prompt(), re.MULTILINE)

    def _session_with(self, model, approved):
        settings = {
            "model": "mock",
            "model_provider": "mock",
            "model_providers.mock.name": "mock",
            "model_providers.mock.base_url": f"{model.url}/v1",
            "model_providers.mock.env_key": "MOCK_MODEL_KEY",
            **{f"mcp_servers.{server}.default_tools_approval_mode": "approve" for server in approved},
            # It would begin without a server that is slow to start.
            **{f"mcp_servers.{server}.required": True for server in approved},
        }
        overrides = [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]
        return ["exec", "--skip-git-repo-check", *overrides, "Go."], {"MOCK_MODEL_KEY": model.key}

    @staticmethod
    def _ask(server, method, params):
        print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
        for line in server.stdout:
            if (message := json.loads(line)).get("id") == method:
                assert "result" in message, message
                return message["result"]
        raise AssertionError(f"codex ended without answering {method}")


class Gemini(RealAgent):
    id, package, version, command = "gemini", "@google/gemini-cli", "0.72.0", "gemini"
    tool_pattern = "mcp_{server}_{tool}"
    quiet: ClassVar = {"GEMINI_TELEMETRY_ENABLED": "false"}

    def prepare(self, *project_servers):
        self._write_json(".gemini/trustedFolders.json", {str(self.box.folder): "TRUST_FOLDER"})
        updates = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
        privacy, security = {"usageStatisticsEnabled": False}, {"auth": {"selectedType": "gemini-api-key"}}
        self._write_json(".gemini/settings.json", {"general": updates, "privacy": privacy, "security": security})

    def connected(self, cwd=None):
        return self._listed(r"^✓ ([\w-]+): ", cwd)

    def skills(self):
        listing = self.run("skills", "list").text
        print(listing)
        return re.findall(r"^([\w-]+) \[Enabled\]", listing, re.MULTILINE)

    def _session_with(self, model, approved):
        allowed = [f"--allowed-tools={self.tool_name(server, '*')}" for server in approved]
        env = {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": model.key}
        return ["--model=mock", *allowed, "--prompt=Go."], env


class OpenCode(RealAgent):
    id, package, version, command = "opencode", "opencode-ai", "1.19.5", "opencode"
    tool_pattern = "{server}_{tool}"
    quiet: ClassVar = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        # It fetches its plugin library in the background, which matters where there is no namespace to stop it.
        "npm_config_offline": "true",
    }

    def connected(self, cwd=None):
        return self._listed(r"✓ ([\w-]+) connected", cwd)

    def skills(self):
        return [skill["name"] for skill in json.loads(self.run("debug", "skill").out)]

    def _session_with(self, model, approved):
        # It allows every tool unless it is told otherwise.
        options = {"baseURL": f"{model.url}/v1", "apiKey": model.key}
        provider = {"npm": "@ai-sdk/anthropic", "options": options, "models": {"mock": {}}}
        config = json.dumps({"provider": {"mock": provider}})
        return ["run", "--model=mock/mock", "Go."], {"OPENCODE_CONFIG_CONTENT": config}


REAL_AGENTS = {agent.id: agent for agent in (ClaudeCode, Codex, Gemini, OpenCode)}


def files_holding(box, secret):
    return [
        path
        for root in (box.home, box.folder)
        for path in root.rglob("*")
        if path.is_file() and not path.is_symlink() and secret.encode() in path.read_bytes()
    ]
