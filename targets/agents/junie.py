from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("JUNIE_HOME", ".junie")


JUNIE = Agent(
    id="junie",
    title="Junie",
    evidence=Evidence("docs"),
    commands=("junie",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "mcp/mcp.json"],
        project_files=(".junie/mcp/mcp.json",),
        dialect=Dialect(types={"stdio": None, "http": None}),
        implied={("args",): []},
    ),
    is_desktop_app=True,
    user_skills=lambda machine: [_folder(machine) / "skills"],
    project_skills=(".junie/skills",),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "AGENTS.md"], project=(".junie/AGENTS.md", "AGENTS.md")
    ),
)
