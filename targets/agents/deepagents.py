from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OtherFiles
from ..spec.dialect import Dialect, References
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.home / ".deepagents"


DEEPAGENTS = Agent(
    id="deepagents",
    title="Deep Agents",
    evidence=Evidence("source"),
    commands=("dcode", "deepagents-code"),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / ".mcp.json"],
        project_files=(".deepagents/.mcp.json",),
        also_reads=OtherFiles(project=(".mcp.json",)),
        dialect=Dialect(
            types={"stdio": None, "http": "http", "sse": "sse"},
            references=References(
                form="${NAME}", expanded=r"\$\{[^}]*\}?", places=("command", "args", "env", "url", "headers")
            ),
            http_aliases=("streamable_http", "streamable-http"),
        ),
        implied={("type",): "stdio", ("args",): []},
    ),
    user_skills=lambda machine: [
        _folder(machine) / "agent/skills",
        machine.home / ".agents/skills",
        machine.home / ".claude/skills",
    ],
    project_skills=(".deepagents/skills", ".agents/skills", ".claude/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "agent/AGENTS.md"],
        project=("AGENTS.md", ".deepagents/AGENTS.md"),
        reads_all=True,
    ),
)
