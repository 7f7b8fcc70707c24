from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, Switch, Timeout
from ..spec.machine import Machine
from ..spec.permissions import TOOL, Permissions, RulePlace
from ..spec.prompts import (
    NOT_FOR_THE_MODEL,
)

_TOOL_RULE = ("agent", "tool_permissions", "tools", TOOL, "default")


def _folder(machine: Machine) -> Path:
    if machine.os == "windows":
        return machine.app_config / "Zed"
    return (machine.xdg_config if machine.os == "linux" else machine.home / ".config") / "zed"


ZED = Agent(
    id="zed",
    title="Zed",
    rank=8,
    evidence=Evidence("source"),
    commands=("zed", "zeditor"),
    traces=lambda machine: [_folder(machine)],
    is_desktop_app=True,
    mcp=Mcp(
        format="jsonc",
        key=("context_servers",),
        user_files=lambda machine: [_folder(machine) / "settings.json"],
        project_files=(".zed/settings.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            timeout=Timeout("timeout", "seconds", maximum=600),
            inherits_all=True,
            switch=Switch("enabled"),
            labels=("source",),
        ),
        implied={("enabled",): True},
        permissions=Permissions(
            places={"deny": RulePlace(_TOOL_RULE, "deny"), "ask": RulePlace(_TOOL_RULE, "confirm")},
            prefix="mcp:{server}:",
            writable=False,
        ),
    ),
    user_skills=lambda machine: [machine.home / ".agents/skills"],
    project_skills=(".agents/skills",),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "AGENTS.md"],
        project=(
            *(".rules", ".cursorrules", ".windsurfrules", ".clinerules", ".github/copilot-instructions.md"),
            *("AGENT.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md"),
        ),
        usual_name="AGENTS.md",
    ),
    user_only_skills=NOT_FOR_THE_MODEL,
    settings=SettingsFile(imported=("agent", "agent_servers", "language_models")),
)
