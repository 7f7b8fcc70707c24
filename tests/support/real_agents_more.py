"""The real agent programs of the slower lane."""

from typing import ClassVar

from agentform.targets.agents import AGENTS

from .mock_model_steps import Edit, Read, Shell, Write
from .real_agents import Gemini, OpenCode, RealAgent


def _pinned(agent_id, package):
    return agent_id, package, AGENTS[agent_id].evidence.version, agent_id


class Copilot(RealAgent):
    id, package, version, command = _pinned("copilot", "@github/copilot")
    tool_pattern = "{server}-{tool}"
    unasked = ("--allow-all",)
    quiet: ClassVar = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}

    def prepare(self, *project_servers):
        self._write_json(".copilot/config.json", {"trustedFolders": [str(self.box.folder)]})

    def _session_with(self, model, approved):
        env = {
            "COPILOT_MODEL": "mock",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": model.url,
            "COPILOT_PROVIDER_API_KEY": model.key,
        }
        return [f"--allow-tool={server}" for server in approved], env

    def _saying(self, text):
        return ["-p", text]

    def _own(self, step):
        match step:
            case Shell(command):
                return [("bash", {"command": command, "description": "A command"})]
            case Read(path):
                return [("view", {"path": str(path)})]
            case Write(path, text):
                return [("create", {"path": str(path), "file_text": text})]
            case Edit(path, old, new):
                return [("edit", {"path": str(path), "old_str": old, "new_str": new})]


class Qwen(RealAgent):
    id, package, version, command = _pinned("qwen", "@qwen-code/qwen-code")
    tool_pattern = "mcp__{server}__{tool}"
    unasked = ("--approval-mode=yolo",)
    quiet: ClassVar = {"QWEN_TELEMETRY_ENABLED": "false"}

    def prepare(self, *project_servers):
        settings = {"general": {"enableAutoUpdate": False}, "privacy": {"usageStatisticsEnabled": False}}
        # Its own tool search would keep every server's tools out of the offer.
        self._write_json(".qwen/settings.json", {**settings, "tools": {"toolSearch": {"enabled": False}}})

    def _session_with(self, model, approved):
        allowed = [f"--allowed-tools=mcp__{server}" for server in approved]
        env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key, "ANTHROPIC_MODEL": "mock"}
        return ["--auth-type=anthropic", *allowed], env

    def _saying(self, text):
        return [f"--prompt={text}"]

    def _own(self, step):
        return [("edit" if name == "replace" else name, arguments) for name, arguments in Gemini._own(self, step)]


class Kilo(OpenCode):
    id, package, version, command = _pinned("kilo", "@kilocode/cli")
    quiet: ClassVar = {
        **{name.replace("OPENCODE", "KILO"): value for name, value in OpenCode.quiet.items()},
        "KILO_TELEMETRY_LEVEL": "off",
    }

    def _session_with(self, model, approved):
        args, env = super()._session_with(model, approved)
        return [*args, "--auto"], {"KILO_CONFIG_CONTENT": env["OPENCODE_CONFIG_CONTENT"]}


class Cline(RealAgent):
    id, package, version, command = _pinned("cline", "cline")
    tool_pattern = "{server}__{tool}"
    quiet: ClassVar = {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_SESSION_BACKEND_MODE": "local"}
    closing_calls = (("submit_and_exit", {"summary": "Every call was made.", "verified": True}),)

    def prepare(self, *project_servers):
        self._write_json(".cline/data/settings/global-settings.json", {"telemetryOptOut": True})

    def _session_with(self, model, approved):
        settings = {"provider": "anthropic", "model": "mock", "apiKey": model.key, "baseUrl": f"{model.url}/v1"}
        provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
        providers = {"version": 1, "lastUsedProvider": "anthropic", "providers": {"anthropic": provider}}
        self._write_json(".cline/data/settings/providers.json", providers)
        return [], {}


MORE_AGENTS = {agent.id: agent for agent in (Copilot, Qwen, Kilo, Cline)}
