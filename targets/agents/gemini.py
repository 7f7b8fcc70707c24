from ..spec.agent import Agent, Evidence, InstructionFiles
from ..spec.dialect import Dialect, References, SecondPass, Timeout
from ..spec.guarded_variables import GEMINI_DISCARDS
from ..spec.permissions import Permissions, RulePlace

_SKILLS = (".gemini/skills", ".agents/skills")

GEMINI = Agent(
    id="gemini",
    title="Gemini CLI",
    evidence=Evidence("run", "0.72.0"),
    format="json-comments",
    key=("mcpServers",),
    user_files=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini" / "settings.json"],
    project_files=(".gemini/settings.json",),
    commands=("gemini",),
    traces=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini"],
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
        discarded_env=GEMINI_DISCARDS,
        other_urls=("httpUrl",),
    ),
    implied={("type",): "stdio", ("args",): []},
    excluded_list=("mcp", "excluded"),
    allowed_list=("mcp", "allowed"),
    permissions=Permissions(places={"deny": RulePlace(("excludeTools",))}, allow_list="includeTools"),
    user_skills=lambda machine: [machine.folder("GEMINI_CLI_HOME") / folder for folder in _SKILLS],
    project_skills=_SKILLS,
    instructions=InstructionFiles(
        user=lambda machine: [machine.folder("GEMINI_CLI_HOME") / ".gemini" / "GEMINI.md"],
        project=("GEMINI.md",),
        follows_imports=True,
    ),
)
