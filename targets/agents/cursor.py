from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References

CURSOR = Agent(
    id="cursor",
    title="Cursor",
    rank=5,
    evidence=Evidence("reports"),
    commands=("cursor", "cursor-agent"),
    traces=lambda machine: [machine.home / ".cursor", machine.app_config / "Cursor"],
    is_desktop_app=True,
    mcp=Mcp(
        format="jsonc",
        key=("mcpServers",),
        user_files=lambda machine: [machine.home / ".cursor" / "mcp.json"],
        project_files=(".cursor/mcp.json",),
        dialect=Dialect(
            types={"stdio": "stdio", "http": None, "sse": None},
            references=References(form="${env:NAME}", expanded=r"\$\{[^}]+\}"),
            project_root="${workspaceFolder}",
        ),
        implied={("type",): "stdio", ("args",): []},
    ),
    user_skills=lambda machine: [machine.home / folder / "skills" for folder in (".cursor", ".claude", ".codex")],
    project_skills=(".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
    instructions=InstructionFiles(project=("AGENTS.md",)),
)
