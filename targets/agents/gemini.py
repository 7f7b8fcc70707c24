from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OwnPlugins, SettingsFile
from ..spec.asking import GREETING, Asking, BorrowedHome
from ..spec.dialect import Dialect, References, SecondPass, Timeout
from ..spec.hooks import USUAL_REPLY, Hooks, OwnFile, OwnRules
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    DESCRIBED,
    NAMED,
    Placeholders,
    PromptFiles,
    ToolLimit,
)
from ..spec.tools import ToolNames

_SKILLS = (".gemini/skills", ".agents/skills")

_DISCARDS = """
    _FORCE_NODE_OPTIONS _JAVA_OPTIONS BASH_ENV CLASSPATH CORECLR_ENABLE_PROFILING CORECLR_PROFILER_PATH
    DOTNET_STARTUP_HOOKS DYLD_FALLBACK_FRAMEWORK_PATH DYLD_FALLBACK_LIBRARY_PATH DYLD_FORCE_FLAT_NAMESPACE
    DYLD_FRAMEWORK_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH ELECTRON_RUN_AS_NODE ENV JAVA_TOOL_OPTIONS LD_AUDIT
    LD_DEBUG LD_LIBRARY_PATH LD_PRELOAD LD_PROFILE NODE_CLI_FLAGS NODE_OPTIONS NODE_PATH PERL5DB PERL5LIB PERL5OPT
    PYTHONPATH PYTHONSTARTUP RUBYLIB RUBYOPT
"""


GEMINI = Agent(
    id="gemini",
    title="Gemini CLI",
    rank=3,
    evidence=Evidence("run", "0.72.0"),
    commands=("gemini",),
    traces=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini"],
    mcp=Mcp(
        format="json-comments",
        key=("mcpServers",),
        user_files=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini" / "settings.json"],
        project_files=(".gemini/settings.json",),
        dialect=Dialect(
            types={"stdio": None, "http": "http", "sse": "sse"},
            cwd="cwd",
            timeout=Timeout("timeout", "milliseconds", default=600),
            references=References(
                form="${NAME}",
                form_with_default="${NAME:-DEFAULT}",
                expanded=r"\$[A-Za-z_]|\$\{[^}]+\}",
                second_pass=SecondPass(places=("env", "headers"), changes=r"\\\$|\$[A-Za-z_]", on_windows=r"%\w+%"),
            ),
            discarded_env=tuple(_DISCARDS.split()),
            other_urls=("httpUrl",),
            bare_url="http",
        ),
        implied={("type",): "stdio", ("args",): []},
        excluded_list=("mcp", "excluded"),
        allowed_list=("mcp", "allowed"),
        permissions=Permissions(places={"deny": RulePlace(("excludeTools",))}, allow_list="includeTools"),
        relists=True,
        result_room=40_000,
    ),
    user_skills=lambda machine: [machine.folder("GEMINI_CLI_HOME") / folder for folder in _SKILLS],
    project_skills=_SKILLS,
    instructions=InstructionFiles(
        user=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini" / "GEMINI.md"],
        project=("GEMINI.md",),
        follows_imports=True,
    ),
    tools=ToolNames(
        {
            "Bash": "run_shell_command",
            "Read": "read_file read_many_files",
            "Grep": "grep_search",
            "Glob": "glob list_directory",
            "Edit": "replace",
            "Write": "write_file",
            "WebFetch": "web_fetch",
            "WebSearch": "google_web_search",
            "Skill": "activate_skill",
        },
        "mcp_{server}_{tool}",
    ),
    prompts={
        "subagents": PromptFiles(
            lambda machine: machine.folder("GEMINI_CLI_HOME") / ".gemini/agents",
            ".gemini/agents",
            follows_links=False,
            keys={**NAMED, "maxTurns": "max_turns"},
            limit=ToolLimit("tools"),
        ),
        "commands": PromptFiles(
            lambda machine: machine.folder("GEMINI_CLI_HOME") / ".gemini/commands",
            ".gemini/commands",
            suffix=".toml",
            body_key="prompt",
            nests=True,
            keys=DESCRIBED,
            placeholders=Placeholders(arguments="{{args}}", shell=("!{", "}"), file=("@{", "}")),
        ),
    },
    settings=SettingsFile(
        bookkeeping=("$schema", "*hasSeen*", "security.auth", "selectedAuthType", "*.warningAcknowledged"),
        whole_lists=("context.fileName", "ui.footer.items"),
        expands=True,
    ),
    own_plugins=OwnPlugins(
        ("servers", "skills", "subagents", "commands", "hooks"),
        folder=lambda machine, name, _: machine.folder("GEMINI_CLI_HOME") / ".gemini/extensions" / name,
    ),
    hooks=Hooks(
        {
            "session_start": "SessionStart",
            "prompt": "BeforeAgent",
            "before_tool": "BeforeTool",
            "after_tool": "AfterTool",
            "turn_end": "AfterAgent",
            "session_end": "SessionEnd",
            "before_compact": "PreCompress",
        },
        timeout=("timeout", 1000),
        root_variable="GEMINI_PROJECT_DIR",
        # Its hooks can ask too, but with nobody there it then waits for ever.
        noise=r"PGID: \d+",
        reply={**USUAL_REPLY, "arguments": "hookSpecificOutput.tool_input"},
        arguments={"dir_path": "path"},
        blocks_on_failure=True,
        consent="Accept its question about this folder.",
    ),
    own_rules=OwnRules(
        "policy-file",
        OwnFile(lambda machine: machine.folder("GEMINI_CLI_HOME") / ".gemini/policies/{name}.agentform.toml", None),
    ),
    asking=Asking(
        # With nobody to ask, it offers only the tools that are allowed.
        ("--model=gemini-2.5-pro", "--allowed-tools=mcp_*", f"--prompt={GREETING}"),
        env={
            **dict.fromkeys(("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"), "<url>"),
            "GEMINI_API_KEY": "<key>",
            "GEMINI_TELEMETRY_ENABLED": "false",
        },
        # It ignores system settings that root does not own, and may save GEMINI_CLI_AUTH_OVERRIDE into the user's.
        home=BorrowedHome(
            "GEMINI_CLI_HOME",
            ".gemini/settings.json",
            "json-comments",
            changes={
                "security.auth.selectedType": "gemini-api-key",
                "security.auth.enforcedType": "gemini-api-key",  # So it stops if a project picks a real login.
                "privacy.usageStatisticsEnabled": False,
                "general.enableAutoUpdate": False,
            },
            withheld=("oauth_creds.json", "google_accounts.json", "projects.json", "history", "tmp"),
            also_read=(".agents", ".env"),
        ),
        trusting={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        distrust="is not running in a trusted directory",
        server="name mcp_<name>_",
    ),
)
