from pathlib import Path

from ..spec.agent import Agent, Evidence, Mcp, SettingsFile
from ..spec.dialect import Dialect, References, Switch
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("HERMES_HOME", ".hermes")


HERMES = Agent(
    id="hermes",
    title="Hermes",
    evidence=Evidence("run", "0.19.0"),
    commands=("hermes",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="yaml",
        key=("mcp_servers",),
        user_files=lambda machine: [_folder(machine) / "config.yaml"],
        dialect=Dialect(
            types={"stdio": None, "http": None, "sse": "sse"},
            type_key="transport",
            switch=Switch("enabled"),
            references=References(form="${NAME}", expanded=r"\$\{[^}]+\}"),
            bare_url="http",
        ),
        implied={("args",): [], ("enabled",): True},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills"],
    settings=SettingsFile(bookkeeping=("_config_version", "onboarding"), expands=True),
)
