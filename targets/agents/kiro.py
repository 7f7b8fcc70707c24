from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    NAMED,
    PromptFiles,
    Scoping,
    ToolLimit,
)
from ..spec.tools import ToolNames


def _folder(machine: Machine) -> Path:
    return machine.folder("KIRO_HOME", ".kiro")


KIRO = Agent(
    id="kiro",
    title="Kiro",
    rank=16,
    evidence=Evidence("docs"),
    commands=("kiro", "kiro-cli"),
    traces=lambda machine: [_folder(machine)],
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "settings/mcp.json"],
        project_files=(".kiro/settings/mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            switch=Switch("disabled", on=False),
            references=References(form="${NAME}", expanded=r"\$\{[^}]+\}", places=("env", "headers", "extra")),
        ),
        implied={("args",): [], ("disabled",): False},
        permissions=Permissions(places={"deny": RulePlace(("disabledTools",)), "approve": RulePlace(("autoApprove",))}),
    ),
    user_skills=lambda machine: [_folder(machine) / "skills"],
    project_skills=(".kiro/skills",),
    follows_links=False,
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "steering/AGENTS.md"], project=("AGENTS.md",)
    ),
    tools=ToolNames(
        dict.fromkeys(("Read", "Grep", "Glob"), "read")
        | {"Bash": "shell", "Edit": "write", "Write": "write", "WebFetch": "web", "WebSearch": "web"},
        "@{server}/{tool}",
    ),
    prompts={
        "subagents": PromptFiles(
            lambda machine: _folder(machine) / "agents", ".kiro/agents", keys=NAMED, limit=ToolLimit("tools")
        ),
        "rules": PromptFiles(
            lambda machine: _folder(machine) / "steering",
            ".kiro/steering",
            scoping=Scoping("fileMatchPattern", scoped={"inclusion": "fileMatch"}),
        ),
    },
    settings=SettingsFile(user=lambda machine: [_folder(machine) / "settings/cli.json"], project=()),
)
