from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.asking import Asking, Listing
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine
from ..spec.prompts import DESCRIBED, NAMED, Placeholders, PromptFiles, ToolLimit
from ..spec.tools import ToolNames


def _folder(machine: Machine) -> Path:
    return machine.home / ".factory"


DROID = Agent(
    id="droid",
    title="Factory Droid",
    evidence=Evidence("run", "0.215.0"),
    commands=("droid",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "mcp.json"],
        project_files=(".factory/mcp.json",),
        dialect=Dialect(
            types={"stdio": "stdio", "http": "http", "sse": "sse"},
            switch=Switch("disabled", on=False),
            references=References(
                form="${NAME}",
                form_with_default="${NAME:-DEFAULT}",
                expanded=r"\$\{[A-Za-z_]\w*(?::-[^}]*)?\}",
                places=("env", "headers"),
            ),
            inherits_all=True,
        ),
        implied={("type",): "stdio", ("args",): [], ("disabled",): False},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills"],
    project_skills=(".factory/skills", ".agents/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / "AGENTS.md"], project=("AGENTS.md",)),
    tools=ToolNames(
        {
            "Bash": "Execute",
            "Read": "Read",
            "Grep": "Grep",
            "Glob": "Glob LS",
            "Edit": "Edit ApplyPatch",
            "Write": "Create",
            "WebFetch": "FetchUrl",
            "WebSearch": "WebSearch",
        }
    ),
    prompts={
        "subagents": PromptFiles(
            lambda machine: _folder(machine) / "droids", ".factory/droids", keys=NAMED, limit=ToolLimit("tools")
        ),
        "commands": PromptFiles(
            lambda machine: _folder(machine) / "commands",
            ".factory/commands",
            keys=DESCRIBED,
            placeholders=Placeholders(arguments="$ARGUMENTS"),
        ),
    },
    settings=SettingsFile(
        format="json-comments",
        user=lambda machine: [_folder(machine) / "settings.json"],
        project=(".factory/settings.json",),
    ),
    asking=Asking(
        None,
        env={"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"},
        listing=Listing(("mcp", "list"), server=r"^  <name>  \w+  connected"),
    ),
)
