"""Real agents of which it is shown that they start our servers, and where they need no login, what their model gets."""

import json
import sys
import time
from typing import ClassVar

from agentform.targets.agents import AGENTS

from .python_cache import conda_folder, python_program
from .real_agents import RealAgent

STAND_IN = """
import json, sys
from agentform.api.verifying.stand_in import StandIn
with StandIn() as model:
    print(model.url, flush=True)
    sys.stdin.readline()
    print(json.dumps(model.first_request), flush=True)
"""


def _pinned(agent_id, package, command):
    return agent_id, package, AGENTS[agent_id].evidence.version, command


class Started(RealAgent):
    session: ClassVar[tuple[str, ...] | None] = None
    """The arguments for one turn with the model that `model_settings` names. None: only its listing is run."""

    def model_settings(self, url):
        """By file, the text of a user's own config that points it at a model."""
        return {}

    def prepare(self, *project_servers):
        self.model = self.network.start([sys.executable, "-c", STAND_IN])
        self.url = self.model.stdout.readline().strip()
        for path, text in self.model_settings(self.url).items():
            self.box.write(path, text)

    def start(self):
        """Has it start its servers. Gives its model's first request as text, if it has one."""
        asking = self.declared.asking
        env = {name: text.replace("<url>", self.url) for name, text in asking.env.items()} if asking else {}
        for arguments in filter(None, (asking and asking.listing and asking.listing.arguments, self.session)):
            print(self.run(*arguments, env=env).text[-2000:])
        print(file=self.model.stdin, flush=True)
        return self.session and self.model.stdout.readline()


class FromPyPI(Started):
    def program(self):
        return python_program(f"{self.id}-{self.version}", f"{self.package}=={self.version}", self.command)


class Pi(Started):
    id, package, version, command = _pinned("pi", "@earendil-works/pi-coding-agent", "pi")
    session = ("--no-session", "--model", "s/m", "-p", "hi")

    def model_settings(self, url):
        provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "k", "models": [{"id": "m"}]}
        return {".pi/agent/models.json": json.dumps({"providers": {"s": provider}})}


class Droid(Started):
    id, package, version, command = _pinned("droid", "droid", "droid")


class Qoder(Started):
    id, package, version, command = _pinned("qoder", "@qoder-ai/qodercli", "qodercli")


class Grok(Started):
    id, package, version, command = _pinned("grok", "@xai-official/grok", "grok")


class OpenClaw(Started):
    id, package, version, command = _pinned("openclaw", "openclaw", "openclaw")


class Kimi(Started):
    id, package, version, command = _pinned("kimi", "@moonshot-ai/kimi-code", "kimi")
    session = ("-p", "hi")


class Continue(Started):
    id, package, version, command = _pinned("continue", "@continuedev/cli", "cn")
    quiet: ClassVar = {"CONTINUE_TELEMETRY_ENABLED": "0", "CONTINUE_CLI_ENABLE_TELEMETRY": "0"}
    session = ("-p", "hi")

    def model_settings(self, url):
        return {
            ".continue/config.yaml": "models:\n"
            f"  - {{name: m, provider: openai, model: m, apiBase: '{url}/v1', apiKey: k}}\n"
        }


class Hermes(FromPyPI):
    id, package, version, command = _pinned("hermes", "hermes-agent[mcp]", "hermes")
    session = ("chat", "-Q", "-q", "hi")

    def model_settings(self, url):
        return {".hermes/config.yaml": f"model: {{provider: custom, base_url: '{url}/v1', default: m, api_key: k}}\n"}


class Vibe(FromPyPI):
    id, package, version, command = _pinned("vibe", "mistral-vibe", "vibe")
    quiet: ClassVar = {"MODEL_KEY": "k"}
    session = ("-p", "hi")

    def model_settings(self, url):
        provider = (
            f'[[providers]]\nname = "s"\napi_base = "{url}/v1"\napi_key_env_var = "MODEL_KEY"\nbackend = "generic"\n'
        )
        model = '[[models]]\nname = "m"\nprovider = "s"\nalias = "m"\n'
        return {
            ".vibe/config.toml": 'active_model = "m"\nenable_telemetry = false\nenable_auto_update = false\n'
            f"{provider}{model}"
        }


class Crush(Started):
    id, package, version, command = _pinned("crush", "crush", "crush")
    session = ("run", "-q", "hi")

    def program(self):
        return conda_folder(f"crush-{self.version}", f"crush={self.version}") / "bin/crush"

    def model_settings(self, url):
        model = {"id": "m", "name": "m", "context_window": 200_000, "default_max_tokens": 100}
        provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": "k", "models": [model]}
        options = {"disable_metrics": True, "disable_provider_auto_update": True}
        return {".config/crush/crush.json": json.dumps({"options": options, "providers": {"s": provider}})}


class Dsh(FromPyPI):
    id, package, version, command = _pinned("dsh", "deepseek-harness-runtime-bin", "dsh")
    quiet: ClassVar = {"DSH_TELEMETRY_DISABLED": "1"}

    def start(self):
        """It serves until its stdin closes, and says nothing when it is ready."""
        options = self._options(None, {"DSH_HOME": str(self.box.home / ".dsh")})
        with self.network.session(self._command_line(["--profile", "sdk"]), **options) as process:
            deadline = time.monotonic() + 60
            while (
                process.poll() is None and time.monotonic() < deadline and len(list(self.box.home.glob("*.jsonl"))) < 3
            ):
                time.sleep(0.2)
            time.sleep(1)


STARTED_AGENTS = {
    each.id: each for each in (Pi, Droid, Qoder, Grok, OpenClaw, Kimi, Continue, Hermes, Vibe, Crush, Dsh)
}
