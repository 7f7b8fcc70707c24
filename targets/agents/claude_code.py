from ..spec.agent import Agent, Evidence, InstructionFiles
from ..spec.dialect import Dialect, References, Timeout
from ..spec.guarded_variables import CLAUDE_CODE_KEEPS_LOCAL
from ..spec.permissions import Permissions, RulePlace

CLAUDE_CODE = Agent(
    id="claude-code",
    title="Claude Code",
    evidence=Evidence("run", "2.1.358"),
    format="json",
    key=("mcpServers",),
    user_files=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR") / ".claude.json"],
    project_files=(".mcp.json",),
    commands=("claude",),
    traces=lambda machine: [
        machine.folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        machine.folder("CLAUDE_CONFIG_DIR", ".claude"),
    ],
    # It accepts `cwd` and `disabled`, and ignores both.
    dialect=Dialect(
        types={"stdio": "stdio", "http": "http", "sse": "sse"},
        timeout=Timeout("timeout", "milliseconds", minimum=1, default=100_000),
        references=References(
            form="${NAME}",
            form_with_default="${NAME:-DEFAULT}",
            expanded=r"\$\{[A-Za-z_]\w*(?::-[^}]*)?\}",
            withheld=("CLAUDE_CODE_OAUTH_TOKEN",),
            withheld_from_remote=CLAUDE_CODE_KEEPS_LOCAL,
        ),
        reserved_names=("workspace", "claude-in-chrome", "computer-use"),
        inherits_all=True,
        needs_cmd=True,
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
    user_skills=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "skills"],
    project_skills=(".claude/skills",),
    instructions=InstructionFiles(
        user=lambda machine: [machine.folder("CLAUDE_CONFIG_DIR", ".claude") / "CLAUDE.md"],
        project=("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"),
        follows_imports=True,
    ),
)
