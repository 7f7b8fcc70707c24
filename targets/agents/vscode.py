from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OtherFiles, SettingsFile
from ..spec.dialect import Dialect, References
from ..spec.prompts import (
    NOT_FOR_THE_MODEL,
)
from .copilot import TOOLS, prompts_in

VSCODE = Agent(
    id="vscode",
    title="VS Code",
    rank=6,
    evidence=Evidence("docs"),
    commands=("code",),
    traces=lambda machine: [machine.app_config / "Code" / "User"],
    is_desktop_app=True,
    mcp=Mcp(
        format="jsonc",
        key=("servers",),
        user_files=lambda machine: [machine.app_config / "Code" / "User" / "mcp.json"],
        project_files=(".vscode/mcp.json",),
        also_reads=OtherFiles(user=lambda machine: [machine.home / ".copilot/mcp-config.json"], project=(".mcp.json",)),
        dialect=Dialect(
            types={"stdio": "stdio", "http": "http", "sse": "sse"},
            cwd="cwd",
            references=References(form="${env:NAME}", expanded=r"\$\{[^}]+\}"),
            inherits_all=True,
            project_root="${workspaceFolder}",
            bare_url="http",
        ),
        implied={("type",): "stdio", ("args",): []},
    ),
    user_skills=lambda machine: [machine.home / folder / "skills" for folder in (".copilot", ".agents", ".claude")],
    project_skills=(".github/skills", ".agents/skills", ".claude/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [machine.home / ".claude/CLAUDE.md"],
        project=("AGENTS.md", ".github/copilot-instructions.md", "CLAUDE.md"),
        reads_all=True,
    ),
    user_only_skills=NOT_FOR_THE_MODEL,
    tools=TOOLS,
    prompts=prompts_in(lambda machine: machine.home / ".copilot", reads_reference=True),
    settings=SettingsFile(
        user=lambda machine: [machine.app_config / "Code/User/settings.json"],
        project=(".vscode/settings.json",),
        imported=("chat.*", "github.copilot.*"),
    ),
)
