"""The real agent programs, run without a login in a sandbox's home."""

import json
import os
import re
import shlex
from dataclasses import dataclass, field
from typing import ClassVar

from agentform.targets.agents import AGENTS

from . import Sandbox
from .loopback import Loopback
from .mock_model import MockModel, Script
from .mock_model_steps import Delegate, Edit, Read, Search, Shell, Write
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
    subagent_closing_calls: ClassVar[tuple] = ()
    unasked: ClassVar[tuple[str, ...]] = ()
    """Arguments that let its own tools run without asking."""

    def prepare(self, *project_servers):
        """Write the settings of a user who trusts the sandbox's folder and has approved these servers in it."""

    def trust_hooks(self):
        """Give whatever consent a new hook needs."""

    def connected(self, cwd=None):
        """Have the agent start its servers, and give the names of those that it reached."""
        raise NotImplementedError

    def skills(self):
        """The names of the skills that the agent offers, once for each time that it lists them."""
        raise NotImplementedError

    def tool_name(self, server, tool):
        """The name under which the model is offered a server's tool."""
        return self.tool_pattern.format(server=server, tool=tool)

    def converse(self, *steps, approved=(), unasked=False, command=None, may_end_early=False):
        """Hold one session with a model that takes these steps, and give that model.

        A step is `(server, tool, arguments)` or one of `mock_model_steps`. Nobody is there to answer a prompt, so
        `approved` names the servers whose tools the user allows for the session, and `unasked` allows the agent's own.
        With `command`, a name and then its arguments, the user opens the session by typing that command.
        """
        errands = {
            step.task: self._script(step.steps, self.subagent_closing_calls)
            for step in steps
            if isinstance(step, Delegate)
        }
        model = MockModel(self.box, self.network, self._script(steps, self.closing_calls), errands)
        args, env = self._session_with(model, approved)
        opening = self._typing(*command) if command else self._saying("Go on.")
        done = self.run(*args, *(self.unasked if unasked else ()), *opening, env=env)
        print(done.text, model.offered, model.turns and model.results)
        assert done.code == 0, done.text
        assert may_end_early or len(model.results) == len(steps)
        return model

    def run(self, *args, cwd=None, env=None):
        return self.network.run(self._command_line(args), **self._options(cwd, env))

    def _script(self, steps, closing_calls):
        calls = [
            [(self.tool_name(*step[:2]), step[2])] if isinstance(step, tuple) else self._own(step) for step in steps
        ]
        return Script(calls, closing_calls)

    def _own(self, step):
        """The `(name, arguments)` calls of its own tools that take this step."""
        raise NotImplementedError

    def _session_with(self, model, approved):
        """The arguments and variables for one unattended session with this model."""
        raise NotImplementedError

    def _saying(self, text):
        """The last arguments of a session that the user opens with this text."""
        return [text]

    def _typing(self, name, *arguments):
        return self._saying(" ".join([f"/{name}", *arguments]))

    @property
    def declared(self):
        return AGENTS[self.id]

    def program(self):
        return executable(self.id, self.package, self.version, self.command)

    def _command_line(self, args):
        return [self.program(), *args]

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
    unasked = ("--allowedTools=Bash,Read,Edit,Write",)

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
        return allowed, env

    def _saying(self, text):
        return ["-p", text]

    def _own(self, step):
        match step:
            case Shell(command):
                return [("Bash", {"command": command})]
            case Read(path):
                return [("Read", {"file_path": str(path)})]
            case Write(path, text):
                return [("Write", {"file_path": str(path), "content": text})]
            case Edit(path, old, new):
                return [("Edit", {"file_path": str(path), "old_string": old, "new_string": new})]
            case Delegate(name):
                errand = {"subagent_type": name, "description": "An errand", "prompt": step.task}
                return [("Agent", {**errand, "run_in_background": False})]


class Codex(RealAgent):
    id, package, version, command = "codex", "@openai/codex", "0.177.3", "codex"
    tool_pattern = "mcp__{server}.{tool}"
    # Its sandbox needs namespaces that a container may not grant.
    unasked = ("--sandbox=danger-full-access",)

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

    def trust_hooks(self):
        """As the user does under /hooks."""
        with self.network.session(self._command_line(["app-server"]), **self._options(None)) as server:
            self._ask(server, "initialize", {"clientInfo": {"name": "agentform-tests", "version": "1"}})
            hooks = self._ask(server, "hooks/list", {"cwds": [str(self.box.folder)]})["data"][0]["hooks"]
        new = [each for each in hooks if each["trustStatus"] == "untrusted"]
        records = (
            f"\n[hooks.state.{json.dumps(each['key'])}]\ntrusted_hash = {json.dumps(each['currentHash'])}\n"
            for each in new
        )
        self.box.write(".codex/config.toml", (self.box.read(".codex/config.toml") + "".join(records)).encode())
        return new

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
        return ["exec", "--skip-git-repo-check", *overrides], {"MOCK_MODEL_KEY": model.key}

    def _typing(self, name, *arguments):
        """It has no commands, so the user names a skill."""
        return [" ".join([f"${name}", *arguments])]

    def _own(self, step):
        match step:
            case Shell(command):
                return [("exec_command", {"cmd": command, "login": False})]
            case Read(path):
                return self._own(Shell(shlex.join(["cat", str(path)])))
            case Write(path, text):
                return self._patch(f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines()))
            case Edit(path, old, new):
                return self._patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}")
            case Delegate(name):
                started = {"$from": r'"agent_id":\s*("[^"]+")'}
                return [
                    ("multi_agent_v1.spawn_agent", {"agent_type": name, "message": step.task}),
                    ("multi_agent_v1.wait_agent", {"targets": [started]}),
                ]

    def _patch(self, *lines):
        """For a model that it does not know, it takes patches out of shell commands."""
        return self._own(Shell("\n".join(["apply_patch <<'END'", "*** Begin Patch", *lines, "*** End Patch", "END"])))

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
    subagent_closing_calls = (("complete_task", {"result": "Done."}),)
    unasked = ("--approval-mode=yolo",)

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
        return ["--model=mock", *allowed], env

    def _saying(self, text):
        return [f"--prompt={text}"]

    def _own(self, step):
        match step:
            case Shell(command):
                return [("run_shell_command", {"command": command})]
            case Read(path):
                return [("read_file", {"file_path": str(path)})]
            case Write(path, text):
                return [("write_file", {"file_path": str(path), "content": text})]
            case Edit(path, old, new):
                change = {"instruction": "Change the line.", "old_string": old, "new_string": new}
                return [("replace", {"file_path": str(path), **change})]
            case Search(pattern, folder):
                return [("grep_search", {"pattern": pattern, "dir_path": str(folder)})]
            case Delegate(name):
                return [("invoke_agent", {"agent_name": name, "prompt": step.task})]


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
        return ["run", "--model=mock/mock"], {"OPENCODE_CONFIG_CONTENT": config}

    def _typing(self, name, *arguments):
        return [f"--command={name}", *arguments]

    def _own(self, step):
        match step:
            case Shell(command):
                return [("bash", {"command": command, "description": "A command"})]
            case Read(path):
                return [("read", {"filePath": str(path)})]
            case Write(path, text):
                return [("write", {"filePath": str(path), "content": text})]
            case Edit(path, old, new):
                return [("edit", {"filePath": str(path), "oldString": old, "newString": new})]
            case Search(pattern, folder):
                return [("grep", {"pattern": pattern, "path": str(folder)})]
            case Delegate(name):
                return [("task", {"subagent_type": name, "description": "An errand", "prompt": step.task})]


REAL_AGENTS = {agent.id: agent for agent in (ClaudeCode, Codex, Gemini, OpenCode)}


def files_holding(box, secret):
    return [
        path
        for root in (box.home, box.folder)
        for path in root.rglob("*")
        if path.is_file() and not path.is_symlink() and secret.encode() in path.read_bytes()
    ]
