from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, Switch
from ..spec.machine import Machine

_SKILLS = (".augment/skills", ".agents/skills", ".claude/skills")


def _folder(machine: Machine) -> Path:
    return machine.home / ".augment"


AUGMENT = Agent(
    id="augment",
    title="Augment",
    evidence=Evidence("source"),
    commands=("auggie",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json-comments",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "settings.json"],
        project_files=(".augment/settings.json",),
        dialect=Dialect(types={"stdio": None, "http": "http", "sse": "sse"}, switch=Switch("disabled", on=False)),
        implied={("args",): [], ("disabled",): False},
    ),
    user_skills=lambda machine: [machine.home / folder for folder in _SKILLS],
    project_skills=_SKILLS,
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "rules/AGENTS.md"], project=("AGENTS.md", "CLAUDE.md"), reads_all=True
    ),
    settings=SettingsFile(),
)
