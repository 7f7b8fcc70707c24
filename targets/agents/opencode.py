from pathlib import Path

from ..spec.agent import Agent, Evidence, Folder, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.machine import Machine
from ..spec.permissions import TOOL, Permissions, RulePlace

_NAMES = ("opencode.json", "opencode.jsonc")
_SKILLS = (".opencode/skills", ".agents/skills", ".claude/skills")
PERMISSIONS = Permissions(
    places={
        "deny": RulePlace(("permission", TOOL), "deny"),
        "ask": RulePlace(("permission", TOOL), "ask"),
        "approve": RulePlace(("permission", TOOL), "allow"),
    },
    prefix="{server}_",
    wildcards=True,
)


def _user_files(machine: Machine) -> list[Path]:
    if named := machine.named("OPENCODE_CONFIG"):
        return [named]
    return [machine.xdg_config / "opencode" / name for name in _NAMES]


OPENCODE = Agent(
    id="opencode",
    title="OpenCode",
    rank=4,
    evidence=Evidence("run", "1.19.5"),
    commands=("opencode",),
    traces=lambda machine: [machine.xdg_config / "opencode", machine.home / ".opencode"],
    mcp=Mcp(
        format="jsonc",
        key=("mcp",),
        user_files=_user_files,
        project_files=_NAMES,
        dialect=Dialect(
            types={"stdio": "local", "http": "remote", "sse": "remote"},
            args=None,
            env="environment",
            cwd="cwd",
            timeout=Timeout("timeout", "milliseconds"),
            inherits_all=True,
            switch=Switch("enabled"),
            references=References(form="{env:NAME}", expanded=r"\{(?:env|file):[^}]*\}?"),
        ),
        implied={("enabled",): True},
        permissions=PERMISSIONS,
        relists=True,
        result_room=51_200,
    ),
    user_skills=lambda machine: [machine.xdg_config / "opencode/skills", *(machine.home / each for each in _SKILLS)],
    project_skills=_SKILLS,
    derived_skills=Folder(lambda machine: machine.xdg_config / "opencode/commands", ".opencode/commands"),
    instructions=InstructionFiles(
        user=lambda machine: [machine.xdg_config / "opencode/AGENTS.md", machine.home / ".claude/CLAUDE.md"],
        project=("AGENTS.md", "CLAUDE.md"),
    ),
)
