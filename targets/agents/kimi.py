from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.asking import GREETING, Asking
from ..spec.dialect import Dialect, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("KIMI_CODE_HOME", ".kimi-code")


KIMI = Agent(
    id="kimi",
    title="Kimi Code",
    evidence=Evidence("run", "2.1.0"),
    commands=("kimi",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "mcp.json"],
        project_files=(".kimi-code/mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None, "sse": "sse"},
            type_key="transport",
            cwd="cwd",
            switch=Switch("enabled"),
            inherits_all=True,
            bare_url="http",
        ),
        implied={("args",): [], ("enabled",): True},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".kimi-code/skills", ".agents/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "AGENTS.md", machine.home / ".agents/AGENTS.md"],
        project=("AGENTS.md",),
        reads_all=True,
    ),
    asking=Asking(
        ("-p", GREETING),
        env={
            "KIMI_MODEL_NAME": "stand-in",
            "KIMI_MODEL_API_KEY": "<key>",
            "KIMI_MODEL_BASE_URL": "<url>/v1",
            "KIMI_MODEL_PROVIDER_TYPE": "openai",
            "KIMI_DISABLE_TELEMETRY": "1",
        },
        server="mcp__<name>__",
        keeps_conversation=True,
    ),
)
