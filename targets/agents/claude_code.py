from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References, Timeout
from ..spec.permissions import Permissions, RulePlace

# Claude Code guards more than these; the rest are its own internals.
_KEEPS_LOCAL = """
    ALL_PROXY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_AWS_API_KEY ANTHROPIC_CUSTOM_HEADERS
    ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN ANTHROPIC_IDENTITY_TOKEN AWS_BEARER_TOKEN_BEDROCK
    AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET CLAUDE_CODE_OAUTH_REFRESH_TOKEN CONAN_PASSWORD
    GOOGLE_APPLICATION_CREDENTIALS HTTP_PROXY HTTPS_PROXY IDENTITY_HEADER MCP_CLIENT_SECRET MSI_SECRET NPM_TOKEN
"""

CLAUDE_CODE = Agent(
    id="claude-code",
    title="Claude Code",
    rank=1,
    is_reference=True,
    evidence=Evidence("run", "2.1.358"),
    commands=("claude",),
    traces=lambda machine: [
        machine.folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        machine.folder("CLAUDE_CONFIG_DIR", ".claude"),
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
            user_file=lambda machine: machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json",
            project_file=".claude/settings.json",
        ),
        per_folder_key="projects",
        reads_parent_folders=True,
        relists=True,
        result_room=50_000,
    ),
    user_skills=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "skills"],
    project_skills=(".claude/skills",),
    instructions=InstructionFiles(
        user=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "CLAUDE.md"],
        project=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),
        follows_imports=True,
    ),
)
