from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References, Switch
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    NAMED,
    PromptFiles,
    Scoping,
    ToolLimit,
)
from ..spec.tools import ToolNames

KIRO = Agent(
    id="kiro",
    title="Kiro",
    rank=16,
    evidence=Evidence("docs"),
    commands=("kiro", "kiro-cli"),
    traces=lambda machine: [machine.home / ".kiro"],
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [machine.home / ".kiro/settings/mcp.json"],
        project_files=(".kiro/settings/mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            switch=Switch("disabled", on=False),
            references=References(form="${NAME}", expanded=r"\$\{[^}]+\}", places=("env", "headers", "extra")),
        ),
        implied={("args",): [], ("disabled",): False},
        permissions=Permissions(places={"deny": RulePlace(("disabledTools",)), "approve": RulePlace(("autoApprove",))}),
    ),
    user_skills=lambda machine: [machine.home / ".kiro/skills"],
    project_skills=(".kiro/skills",),
    follows_links=False,
    instructions=InstructionFiles(
        user=lambda machine: [machine.home / ".kiro/steering/AGENTS.md"], project=("AGENTS.md",)
    ),
    tools=ToolNames(
        dict.fromkeys(("Read", "Grep", "Glob"), "read")
        | {"Bash": "shell", "Edit": "write", "Write": "write", "WebFetch": "web", "WebSearch": "web"},
        "@{server}/{tool}",
    ),
    prompts={
        "subagents": PromptFiles(
            lambda machine: machine.home / ".kiro/agents", ".kiro/agents", keys=NAMED, limit=ToolLimit("tools")
        ),
        "rules": PromptFiles(
            lambda machine: machine.home / ".kiro/steering",
            ".kiro/steering",
            scoping=Scoping("fileMatchPattern", scoped={"inclusion": "fileMatch"}),
        ),
    },
    settings=SettingsFile(user=lambda machine: [machine.home / ".kiro/settings/cli.json"], project=()),
)
