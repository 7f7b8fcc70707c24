from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    PromptFiles,
    Scoping,
    UserOnly,
)


def _folders(machine: Machine) -> list[Path]:
    """Under its present name, Devin Desktop, and under its first."""
    settings = machine.app_config if machine.os == "windows" else machine.xdg_config
    return [settings / "devin", machine.home / ".codeium/windsurf"]


WINDSURF = Agent(
    id="windsurf",
    title="Windsurf (Devin Desktop)",
    rank=15,
    evidence=Evidence("reports"),
    commands=("windsurf", "devin"),
    traces=_folders,
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [folder / "mcp_config.json" for folder in _folders(machine)],
        project_files=(".devin/mcp_config.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            other_urls=("serverUrl",),
            switch=Switch("disabled", on=False),
            references=References(form="${env:NAME}", expanded=r"\$\{[^}]+\}"),
        ),
        implied={("args",): [], ("disabled",): False},
        permissions=Permissions(places={"deny": RulePlace(("disabledTools",))}, writable=False),
    ),
    user_skills=lambda machine: [folder / "skills" for folder in _folders(machine)],
    project_skills=(".devin/skills", ".windsurf/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folders(machine)[0] / "AGENTS.md"], project=("AGENTS.md",)),
    user_only_skills=UserOnly({"triggers": ["user"]}),
    prompts={
        "rules": PromptFiles(
            None, ".devin/rules", scoping=Scoping("globs", scoped={"trigger": "glob"}, always={"trigger": "always_on"})
        )
    },
    settings=SettingsFile(
        format="json-comments",
        user=lambda machine: [_folders(machine)[0] / "config.json"],
        project=(".devin/config.json",),
        bookkeeping=("version",),
    ),
)
