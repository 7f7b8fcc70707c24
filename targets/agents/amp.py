from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace

_NAMES = ("settings.json", "settings.jsonc")


def _user_files(machine: Machine) -> list[Path]:
    if named := machine.named("AMP_SETTINGS_FILE"):
        return [named]
    return [machine.xdg_config / "amp" / name for name in _NAMES]


AMP = Agent(
    id="amp",
    title="Amp",
    rank=17,
    evidence=Evidence("docs"),
    commands=("amp",),
    traces=lambda machine: [machine.xdg_config / "amp"],
    mcp=Mcp(
        format="json-comments",
        key=("amp.mcpServers",),
        user_files=_user_files,
        project_files=tuple(f".amp/{name}" for name in _NAMES),
        dialect=Dialect(
            types={"stdio": None, "http": None, "sse": None},
            references=References(form="${NAME}", expanded=r"\$\{[^}]+\}"),
        ),
        implied={("args",): []},
        permissions=Permissions(
            places={"deny": RulePlace(("amp.tools.disable",))},
            prefix="mcp__{server}__",
            wildcards=True,
            allow_list="includeTools",
            writable=False,
        ),
    ),
    user_skills=lambda machine: [
        machine.home / folder / "skills" for folder in (".config/amp", ".config/agents", ".agents", ".claude")
    ],
    project_skills=(".agents/skills", ".claude/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [machine.home / ".config/amp/AGENTS.md"], project=("AGENTS.md", "AGENT.md", "CLAUDE.md")
    ),
    settings=SettingsFile(),
)
