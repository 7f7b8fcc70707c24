from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.hooks import OwnRules
from .opencode import PERMISSIONS, SETTINGS, TOOLS, asking_as, hooks_in, prompts_in

_SKILLS = (".kilo/skills", ".agents/skills", ".claude/skills")

KILO = Agent(
    id="kilo",
    title="Kilo",
    rank=12,
    evidence=Evidence("run", "7.7.7"),
    commands=("kilo", "kilocode"),
    traces=lambda machine: [machine.xdg_config / "kilo", machine.home / ".kilo"],
    mcp=Mcp(
        format="jsonc",
        key=("mcp",),
        user_files=lambda machine: [machine.xdg_config / "kilo" / name for name in ("kilo.jsonc", "kilo.json")],
        project_files=("kilo.json", "kilo.jsonc", ".kilo/kilo.json", ".kilo/kilo.jsonc"),
        # A fork of OpenCode that ignores `cwd`.
        dialect=Dialect(
            types={"stdio": "local", "http": "remote", "sse": "remote"},
            args=None,
            env="environment",
            timeout=Timeout("timeout", "milliseconds"),
            inherits_all=True,
            switch=Switch("enabled"),
            references=References(form="{env:NAME}", expanded=r"\{(?:env|file):[^}]*\}?", user_scope_only=True),
        ),
        implied={("enabled",): True},
        permissions=PERMISSIONS,
    ),
    user_skills=lambda machine: [
        machine.xdg_config / "kilo/skills",
        *(machine.home / folder for folder in (*_SKILLS, ".kilocode/skills")),
    ],
    project_skills=_SKILLS,
    instructions=InstructionFiles(
        user=lambda machine: [machine.xdg_config / "kilo/AGENTS.md"], project=("AGENTS.md", "CLAUDE.md")
    ),
    tools=TOOLS,
    prompts=prompts_in(lambda machine: machine.xdg_config / "kilo", ".kilo"),
    settings=SETTINGS,
    hooks=hooks_in(lambda machine: machine.xdg_config / "kilo", ".kilo"),
    own_rules=OwnRules("map"),
    asking=asking_as("KILO"),
)
