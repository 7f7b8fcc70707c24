from pathlib import Path

from ..spec.agent import Agent, Evidence, Mcp
from ..spec.dialect import Dialect
from ..spec.machine import Machine


def _folders(machine: Machine) -> list[Path]:
    """An MSIX install on Windows has a private copy of the roaming folder, which it reads first."""
    packages = machine.folder("LOCALAPPDATA", "AppData", "Local") / "Packages"
    private = sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude")) if machine.os == "windows" else []
    return [*private, machine.app_config / "Claude"]


CLAUDE_DESKTOP = Agent(
    id="claude-desktop",
    title="Claude Desktop",
    rank=7,
    evidence=Evidence("docs"),
    commands=("claude-desktop",),
    traces=_folders,
    is_desktop_app=True,
    mcp=Mcp(
        format="json",
        key=("mcpServers",),
        user_files=lambda machine: [folder / "claude_desktop_config.json" for folder in _folders(machine)],
        dialect=Dialect(types={"stdio": None}),
        implied={("args",): []},
    ),
    has_own_tools=False,
)
