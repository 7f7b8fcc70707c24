from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References
from ..spec.hooks import Hooks, OwnFile
from ..spec.prompts import (
    DESCRIBED,
    NAMED,
    NOT_FOR_THE_MODEL,
    PromptFiles,
    Scoping,
    ToolLimit,
)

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
    user_skills=lambda machine: [
        machine.home / folder / "skills" for folder in (".cursor", ".agents", ".claude", ".codex")
    ],
    project_skills=(".cursor/skills", ".agents/skills", ".claude/skills", ".codex/skills"),
    instructions=InstructionFiles(project=("AGENTS.md",)),
    user_only_skills=NOT_FOR_THE_MODEL,
    prompts={
        "subagents": PromptFiles(
            lambda machine: machine.home / ".cursor/agents",
            ".cursor/agents",
            keys={**NAMED, "background": "is_background"},
            limit=ToolLimit(read_only_key="readonly"),
        ),
        "rules": PromptFiles(
            None,
            ".cursor/rules",
            suffix=".mdc",
            nests=True,
            keys=DESCRIBED,
            scoping=Scoping("globs", "bare", {"alwaysApply": False}, {"alwaysApply": True}),
        ),
    },
    settings=SettingsFile(
        user=lambda machine: [machine.home / ".cursor/cli-config.json"],
        project=(".cursor/cli.json",),
        bookkeeping=("version", "authInfo", "has[A-Z]*", "*Cache", "statsig*"),
    ),
    hooks=Hooks(
        {
            "session_start": "sessionStart",
            "prompt": "beforeSubmitPrompt",
            "before_tool": "preToolUse",
            "after_tool": "postToolUse",
            "session_end": "sessionEnd",
            "before_compact": "preCompact",
        },
        file=OwnFile(lambda machine: machine.home / ".cursor/hooks.json", ".cursor/hooks.json"),
        shape="flat",
        fixed={"version": 1},
        root_variable="CURSOR_PROJECT_DIR",
        reply={"context": "additional_context", "arguments": "updated_input"},
        fields={"conversation_id": "session_id", "tool_output": "tool_response"},
        tools={"Shell": "Bash", "Read": "Read", "Grep": "Grep", "Write": "Write", "Delete": "Edit"},
        telltale="cursor_version",
    ),
)
