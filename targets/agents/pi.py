from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.asking import Asking, Listing
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.machine import Machine
from ..spec.prompts import DESCRIBED, NOT_FOR_THE_MODEL, Placeholders, PromptFiles


def _folder(machine: Machine) -> Path:
    return machine.folder("PI_CODING_AGENT_DIR", ".pi/agent")


PI = Agent(
    id="pi",
    title="pi",
    evidence=Evidence("run", "1.11.0"),
    commands=("pi",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "mcp.json"],
        project_files=(".pi/mcp.json",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            cwd="cwd",
            timeout=Timeout("timeout", "seconds"),
            switch=Switch("enabled"),
            # It runs a value that starts with `!`.
            references=References(form="${NAME}", expanded=r"\$\{\w+\}|\$[A-Za-z_$!]|\A!", places=("env", "headers")),
            name_characters="A-Za-z0-9_-",
            inherits_all=True,
        ),
        implied={("args",): [], ("enabled",): True},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".pi/skills", ".agents/skills"),
    user_only_skills=NOT_FOR_THE_MODEL,
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "AGENTS.md"], project=("AGENTS.md", "CLAUDE.md")
    ),
    prompts={
        "commands": PromptFiles(
            lambda machine: _folder(machine) / "prompts",
            ".pi/prompts",
            keys=DESCRIBED,
            placeholders=Placeholders(arguments="$ARGUMENTS", first_number=1),
        )
    },
    settings=SettingsFile(
        user=lambda machine: [_folder(machine) / "settings.json"],
        project=(".pi/settings.json",),
        bookkeeping=("$schema", "lastChangelogVersion"),
    ),
    asking=Asking(None, env={"PI_OFFLINE": "1"}, listing=Listing(("mcp", "list"), server=r"^<name>: connected")),
)
