from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OwnPlugins, SettingsFile
from ..spec.asking import GREETING, Asking
from ..spec.dialect import Dialect, References, Timeout
from ..spec.hooks import USUAL_EVENTS, Hooks, OwnRules
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    NOT_FOR_THE_MODEL,
    PromptFiles,
)
from ..spec.tools import ToolNames

# Claude Code guards more than these; the rest are its own internals.
_KEEPS_LOCAL = """
    ALL_PROXY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_AWS_API_KEY ANTHROPIC_CUSTOM_HEADERS
    ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN ANTHROPIC_IDENTITY_TOKEN AWS_BEARER_TOKEN_BEDROCK
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET CLAUDE_CODE_OAUTH_REFRESH_TOKEN CONAN_PASSWORD
    GOOGLE_APPLICATION_CREDENTIALS HTTP_PROXY HTTPS_PROXY IDENTITY_HEADER MCP_CLIENT_SECRET MSI_SECRET NPM_TOKEN
"""

_TOOLS = "Bash Read Grep Glob Edit Write NotebookEdit WebFetch WebSearch Agent Skill TodoWrite"


def _folder(machine: Machine) -> Path:
    return machine.folder("CLAUDE_CONFIG_DIR", ".claude")


def _prompts(name: str) -> PromptFiles:
    return PromptFiles(lambda machine: _folder(machine) / name, f".claude/{name}", nests=True, is_reference=True)


_STAND_IN = """{"apiKeyHelper": "", "env": {
    "ANTHROPIC_BASE_URL": "<url>", "ANTHROPIC_API_KEY": "<key>", "ANTHROPIC_AUTH_TOKEN": "",
    "ANTHROPIC_CUSTOM_HEADERS": "",
    "CLAUDE_CODE_USE_BEDROCK": "", "CLAUDE_CODE_USE_VERTEX": "", "CLAUDE_CODE_USE_FOUNDRY": ""
}}"""


CLAUDE_CODE = Agent(
    id="claude-code",
    title="Claude Code",
    rank=1,
    is_reference=True,
    evidence=Evidence("run", "2.1.358"),
    commands=("claude",),
    traces=lambda machine: [
        machine.folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        _folder(machine),
    ],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR") / ".claude.json"],
        project_files=(".mcp.json",),
        # It accepts `cwd` and `disabled`, and ignores both.
        dialect=Dialect(
            types={"stdio": "stdio", "http": "http", "sse": "sse"},
            timeout=Timeout("timeout", "milliseconds", minimum=1, default=100_000),
            references=References(
                form="${NAME}",
                form_with_default="${NAME:-DEFAULT}",
                expanded=r"\$\{[A-Za-z_]\w*(?::-[^}]*)?\}",
                withheld=("CLAUDE_CODE_OAUTH_TOKEN",),
                withheld_from_remote=tuple(_KEEPS_LOCAL.split()),
            ),
            reserved_names=("workspace", "claude-in-chrome", "computer-use"),
            inherits_all=True,
            needs_cmd=True,
            http_aliases=("streamable-http",),
        ),
        implied={("type",): "stdio", ("args",): []},
        permissions=Permissions(
            places={
                "deny": RulePlace(("permissions", "deny")),
                "ask": RulePlace(("permissions", "ask")),
                "approve": RulePlace(("permissions", "allow")),
            },
            prefix="mcp__{server}__",
            wildcards=True,
            user_file=lambda machine: _folder(machine) / "settings.json",
            project_file=".claude/settings.json",
        ),
        per_folder_key="projects",
        reads_parent_folders=True,
        relists=True,
        result_room=50_000,
    ),
    user_skills=lambda machine: [_folder(machine) / "skills"],
    project_skills=(".claude/skills",),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "CLAUDE.md"],
        project=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),
        follows_imports=True,
    ),
    user_only_skills=NOT_FOR_THE_MODEL,
    tools=ToolNames({name: name for name in _TOOLS.split()}, "mcp__{server}__{tool}"),
    prompts={"subagents": _prompts("agents"), "commands": _prompts("commands"), "rules": _prompts("rules")},
    settings=SettingsFile(
        format="json",
        user=lambda machine: [_folder(machine) / "settings.json"],
        project=(".claude/settings.json",),
        bookkeeping=("$schema", "feedbackSurveyState", "*Timestamp", "hasCompleted*", "last[A-Z]*", "oauthAccount"),
        consent=("skip*Prompt", "enabledMcpjsonServers", "enableAllProjectMcpServers"),
    ),
    own_plugins=OwnPlugins(
        ("servers", "skills", "subagents", "commands", "hooks"),
        "enabledPlugins",
        marketplaces=lambda machine: (
            machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "plugins" / "known_marketplaces.json"
        ),
    ),
    hooks=Hooks(
        USUAL_EVENTS,
        failure_event="PostToolUseFailure",
        root_variable="CLAUDE_PROJECT_DIR",
        decisions=("ask", "allow"),
        tools={name: name for name in (*_TOOLS.split(), "PowerShell")},
        consent="Accept its question about this folder.",
    ),
    own_rules=OwnRules("lists"),
    asking=Asking(
        (
            "-p",
            GREETING,
            "--output-format=stream-json",
            "--verbose",
            "--no-session-persistence",
            "--settings=<folder>/model.json",
        ),
        env={
            "ANTHROPIC_BASE_URL": "<url>",
            "ANTHROPIC_API_KEY": "<key>",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "30000",  # Otherwise it asks its model before a slow server is up.
        },
        files={"model.json": _STAND_IN},
        server="mcp__<name>__",
        lists={"commands": r'"slash_commands":\[[^\]]*"<name>"'},
    ),
)
