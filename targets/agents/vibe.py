from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("VIBE_HOME", ".vibe")


VIBE = Agent(
    id="vibe",
    title="Mistral Vibe",
    evidence=Evidence("run", "3.0.2"),
    commands=("vibe",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="toml-named",
        key=("mcp_servers",),
        user_files=lambda machine: [_folder(machine) / "config.toml"],
        project_files=(".vibe/config.toml",),
        dialect=Dialect(
            types={"stdio": "stdio", "http": "streamable-http"},
            type_key="transport",
            cwd="cwd",
            switch=Switch("disabled", on=False),
            http_aliases=("http",),
        ),
        implied={("args",): [], ("disabled",): False},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".vibe/skills", ".agents/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / "AGENTS.md"], project=("AGENTS.md",)),
    settings=SettingsFile(),
)
