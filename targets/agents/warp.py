from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.home / ".warp"


WARP = Agent(
    id="warp",
    title="Warp",
    evidence=Evidence("docs"),
    commands=(),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / ".mcp.json"],
        project_files=(".warp/.mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None, "sse": None},
            cwd="working_directory",
            references=References(form="${NAME}", expanded=r"\$\{[^}]+\}", places=("env",)),
        ),
        implied={("args",): []},
    ),
    is_desktop_app=True,
    user_skills=lambda machine: [machine.home / ".agents/skills", _folder(machine) / "skills"],
    project_skills=(".agents/skills", ".warp/skills"),
    instructions=InstructionFiles(project=("WARP.md", "AGENTS.md"), usual_name="AGENTS.md"),
)
