from pathlib import Path

from ..spec.agent import Agent, Evidence, Mcp, SettingsFile
from ..spec.asking import Asking, Listing
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("OPENCLAW_STATE_DIR", ".openclaw")


OPENCLAW = Agent(
    id="openclaw",
    title="OpenClaw",
    evidence=Evidence("run", "2026.9.6"),
    commands=("openclaw",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="jsonc",
        key=("mcp", "servers"),
        user_files=lambda machine: [_folder(machine) / "openclaw.json"],
        dialect=Dialect(
            types={"stdio": None, "http": "streamable-http", "sse": "sse"},
            type_key="transport",
            cwd="cwd",
            switch=Switch("enabled"),
            references=References(form="${NAME}", expanded=r"\$\$?\{[A-Z_][^}]*\}"),
            bare_url="sse",
        ),
        implied={("args",): [], ("enabled",): True},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    follows_links=False,
    settings=SettingsFile(bookkeeping=("meta", "wizard", "auth", "gateway.auth"), expands=True),
    asking=Asking(None, listing=Listing(("mcp", "probe"), server=r"^- <name>: \d+ tool")),
)
