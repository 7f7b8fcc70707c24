from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import EVERYWHERE, Dialect, References, Switch, Timeout
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    NAMED,
    PromptFiles,
    ToolLimit,
)
from ..spec.tools import ToolNames


def _user_files(machine: Machine) -> list[Path]:
    if named := machine.named("CLINE_MCP_SETTINGS_PATH"):
        return [named]
    data = machine.named("CLINE_DATA_DIR") or machine.folder("CLINE_DIR", ".cline") / "data"
    return [data / "settings/cline_mcp_settings.json"]


CLINE = Agent(
    id="cline",
    title="Cline",
    rank=13,
    evidence=Evidence("run", "3.0.76"),
    commands=("cline",),
    traces=lambda machine: [machine.folder("CLINE_DIR", ".cline")],
    # The editor extension reads the same file as the command.
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=_user_files,
        dialect=Dialect(
            types={"stdio": None, "http": "streamableHttp", "sse": "sse"},
            cwd="cwd",
            timeout=Timeout("timeout", "seconds", minimum=1, maximum=3600),
            switch=Switch("disabled", on=False),
            # The editor extension replaces these, and the command does not.
            references=References(form="${env:NAME}", expanded=r"\$\{env:[^}]+\}", unreliable=EVERYWHERE),
            inherits_all=True,
            bare_url="sse",
            may_nest=True,
        ),
        implied={("type",): "stdio", ("args",): [], ("disabled",): False},
        # It accepts `disabledTools`, and ignores it.
        permissions=Permissions(places={"approve": RulePlace(("autoApprove",))}),
        relists=False,
    ),
    user_skills=lambda machine: [machine.folder("CLINE_DIR", ".cline") / "skills", machine.home / ".agents/skills"],
    project_skills=(".cline/skills", ".agents/skills", ".claude/skills", ".clinerules/skills"),
    instructions=InstructionFiles(user=lambda machine: [machine.home / ".agents/AGENTS.md"], project=("AGENTS.md",)),
    tools=ToolNames(
        {
            "Bash": "run_commands",
            "Read": "read_files",
            "Grep": "search_codebase",
            "Edit": "editor apply_patch",
            "Write": "editor apply_patch",
            "WebFetch": "fetch_web_content",
            "Skill": "skills",
        },
        "{server}__{tool}",
    ),
    # Its command applies every file of rules always, whatever its `paths`, so rules go into its instructions.
    prompts={
        "subagents": PromptFiles(
            lambda machine: machine.folder("CLINE_DIR", ".cline") / "agents",
            ".cline/agents",
            suffix=".yml",
            keys={**NAMED, "maxTurns": "maxIterations"},
            limit=ToolLimit("tools"),
        )
    },
)
