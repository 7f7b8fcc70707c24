from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.asking import Asking, Listing
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("GROK_HOME", ".grok")


GROK = Agent(
    id="grok",
    title="Grok Build",
    evidence=Evidence("run", "1.0.41"),
    commands=("grok",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="toml",
        key=("mcp_servers",),
        user_files=lambda machine: [_folder(machine) / "config.toml"],
        project_files=(".grok/config.toml",),
        dialect=Dialect(
            types={"stdio": None, "http": None},
            switch=Switch("enabled"),
            references=References(
                form="${NAME}", form_with_default="${NAME:-DEFAULT}", expanded=r"\$[A-Za-z_$]|\$\{[^}]+\}"
            ),
            inherits_all=True,
        ),
        implied={("args",): [], ("enabled",): True},
    ),
    user_skills=lambda machine: [
        _folder(machine) / "skills",
        *(machine.home / each / "skills" for each in (".agents", ".claude")),
    ],
    project_skills=(".grok/skills",),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / "AGENTS.md"], project=("AGENTS.md",)),
    settings=SettingsFile(),
    asking=Asking(None, listing=Listing(("mcp", "doctor"), server=r"^  <name> \(.*\n(?:    .*\n)*?    ✓ handshake OK")),
)
