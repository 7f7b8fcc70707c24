from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.asking import Asking, Listing
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("QODER_CONFIG_DIR", ".qoder")


QODER = Agent(
    id="qoder",
    title="Qoder",
    evidence=Evidence("run", "1.1.52"),
    commands=("qodercli",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json-comments",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "settings.json"],
        dialect=Dialect(
            types={"stdio": None, "http": "http", "sse": "sse"},
            cwd="cwd",
            switch=Switch("disabled", on=False),
            references=References(
                form="${NAME}", form_with_default="${NAME:-DEFAULT}", expanded=r"\$[A-Za-z_]|\$\{[^}]+\}"
            ),
        ),
        implied={("type",): "stdio", ("args",): [], ("disabled",): False},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / "AGENTS.md"]),
    settings=SettingsFile(expands=True),
    asking=Asking(None, listing=Listing(("mcp", "list"), server=r"^✓ <name>: ")),
)
