from pathlib import Path

from ..spec.agent import Agent, Evidence, Folder, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    DESCRIBED,
    PromptFiles,
)

_SKILLS = (".roo/skills", ".agents/skills")


def _storage(machine: Machine) -> Path:
    return machine.app_config / "Code/User/globalStorage/rooveterinaryinc.roo-cline"


ROO = Agent(
    id="roo",
    title="Roo Code",
    rank=14,
    evidence=Evidence("source"),
    traces=lambda machine: [_storage(machine), machine.home / ".roo"],
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_storage(machine) / "settings/mcp_settings.json"],
        project_files=(".roo/mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": "streamable-http", "sse": "sse"},
            cwd="cwd",
            timeout=Timeout("timeout", "seconds", minimum=1, maximum=3600),
            switch=Switch("disabled", on=False),
            references=References(form="${env:NAME}", expanded=r"\$\{(?:env:\w+|workspaceFolder)\}"),
            project_root="${workspaceFolder}",
        ),
        implied={("type",): "stdio", ("args",): [], ("disabled",): False},
        permissions=Permissions(places={"deny": RulePlace(("disabledTools",)), "approve": RulePlace(("alwaysAllow",))}),
        relists=False,
    ),
    user_skills=lambda machine: [machine.home / folder for folder in _SKILLS],
    project_skills=_SKILLS,
    derived_skills=Folder(lambda machine: machine.home / ".roo/commands", ".roo/commands"),
    instructions=InstructionFiles(
        user=lambda machine: [machine.home / ".roo/rules/AGENTS.md"],
        project=("AGENTS.md", "AGENT.md"),
    ),
    prompts={"commands": PromptFiles(lambda machine: machine.home / ".roo/commands", ".roo/commands", keys=DESCRIBED)},
)
