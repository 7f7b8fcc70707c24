from collections.abc import Callable
from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OwnPlugins, SettingsFile
from ..spec.asking import GREETING, Asking
from ..spec.dialect import Dialect, References, Timeout
from ..spec.hooks import Hooks, OwnFile
from ..spec.machine import Machine
from ..spec.permissions import Permissions
from ..spec.prompts import (
    DESCRIBED,
    NAMED,
    NOT_FOR_THE_MODEL,
    PromptFiles,
    PromptKind,
    Scoping,
    ToolLimit,
)
from ..spec.tools import ToolNames


def _folder(machine: Machine) -> Path:
    return machine.folder("COPILOT_HOME", ".copilot")


_WITHHOLDS = ("ANTHROPIC_API_KEY", "GITHUB_TOKEN", "OPENAI_API_KEY")

TOOLS = ToolNames(
    {
        "Bash": "execute",
        "Read": "read",
        "Grep": "search",
        "Glob": "search",
        "Edit": "edit",
        "Write": "edit",
        "WebFetch": "web",
        "WebSearch": "web",
        "Agent": "agent",
        "TodoWrite": "todo",
    },
    "{server}/{tool}",
)


def prompts_in(user: Callable[[Machine], Path], *, reads_reference: bool) -> dict[PromptKind, PromptFiles]:
    return {
        "subagents": PromptFiles(
            lambda machine: user(machine) / "agents",
            ".github/agents",
            suffix=".agent.md",
            reads_reference=reads_reference,
            keys=NAMED,
            limit=ToolLimit("tools"),
        ),
        "rules": PromptFiles(
            lambda machine: user(machine) / "instructions",
            ".github/instructions",
            suffix=".instructions.md",
            nests=True,
            reads_reference=reads_reference,
            keys=DESCRIBED,
            scoping=Scoping("applyTo", "commas", always={"applyTo": "**"}),
        ),
    }


COPILOT = Agent(
    id="copilot",
    title="Copilot CLI",
    rank=10,
    evidence=Evidence("run", "1.0.102"),
    commands=("copilot",),
    # VS Code and installers of skills also write into its folder.
    traces=lambda machine: [
        _folder(machine) / name
        for name in ("config.json", "mcp-config.json", "settings.json", "copilot-instructions.md")
    ],
    mcp=Mcp(
        format="json-comments",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "mcp-config.json"],
        # The first hides the second.
        project_files=(".mcp.json", ".github/mcp.json"),
        # Its `disabled` is not used: Claude Code reads the same project file and would start that server.
        dialect=Dialect(
            types={"stdio": "stdio", "http": "http", "sse": "sse"},
            cwd="cwd",
            timeout=Timeout("timeout", "milliseconds"),
            references=References(
                form="${NAME}",
                form_with_default="${NAME:-DEFAULT}",
                expanded=r"\$[A-Za-z_]|\$\{[^}]+\}",
                withheld=_WITHHOLDS,
            ),
            inherits_all=True,
            never_inherited=_WITHHOLDS,
            bare_url="http",
        ),
        implied={("type",): "stdio", ("args",): [], ("tools",): ["*"]},
        permissions=Permissions(allow_list="tools"),
        relists=True,
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".github/skills", ".agents/skills", ".claude/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "copilot-instructions.md"],
        project=("AGENTS.md", ".github/copilot-instructions.md", "CLAUDE.md", "GEMINI.md"),
        reads_all=True,
    ),
    user_only_skills=NOT_FOR_THE_MODEL,
    tools=TOOLS,
    prompts=prompts_in(_folder, reads_reference=False),
    settings=SettingsFile(
        user=lambda machine: [_folder(machine) / "settings.json"],
        project=(".github/copilot/settings.json",),
        bookkeeping=("$schema", "*oggedInUser*", "firstLaunchAt", "asked*"),
        consent=("trustedFolders", "trusted_folders"),
    ),
    own_plugins=OwnPlugins(("servers", "skills", "subagents", "commands", "hooks"), "enabledPlugins"),
    hooks=Hooks(
        {
            "session_start": "sessionStart",
            "prompt": "userPromptSubmitted",
            "before_tool": "preToolUse",
            "after_tool": "postToolUse",
            "turn_end": "agentStop",
            "session_end": "sessionEnd",
            "before_compact": "preCompact",
            "subagent_end": "subagentStop",
        },
        file=OwnFile(
            lambda machine: _folder(machine) / "hooks/{name}.agentform.json", ".github/hooks/{name}.agentform.json"
        ),
        shape="own-flat",
        fixed={"version": 1},
        timeout=("timeoutSec", 1),
        decisions=("ask", "allow"),
        reply={
            "decision": "permissionDecision",
            "reason": "permissionDecisionReason",
            "context": "additionalContext",
            "arguments": "modifiedArgs",
        },
        fields={
            "sessionId": "session_id",
            "toolName": "tool_name",
            "toolArgs": "tool_input",
            "toolResult": "tool_response",
        },
        arguments={"path": "file_path", "file_text": "content", "old_str": "old_string", "new_str": "new_string"},
        tools={
            "bash": "Bash",
            "powershell": "Bash",
            "view": "Read",
            "grep": "Grep",
            "edit": "Edit",
            "apply_patch": "Edit",
            "create": "Write",
            "web_fetch": "WebFetch",
        },
        mcp="{server}-{tool}",
        noise=r"shellId: \d+",
        denies_by_reply=True,
        blocks_on_failure=True,
        telltale="timestamp",
    ),
    asking=Asking(
        ("--model=stand-in", "-p", GREETING),
        env={
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": "<url>",
            "COPILOT_PROVIDER_API_KEY": "<key>",
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        },
        server=r"name <name>-",
        keeps_conversation=True,
    ),
)
