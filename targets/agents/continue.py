from pathlib import Path

from ..spec.agent import Agent, Evidence, Mcp
from ..spec.dialect import Dialect, References
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("CONTINUE_GLOBAL_DIR", ".continue")


CONTINUE = Agent(
    id="continue",
    title="Continue",
    evidence=Evidence("run", "1.5.47"),
    commands=("cn",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="yaml-named",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "config.yaml"],
        required={"name": "Local Config", "version": "1.0.0", "schema": "v1"},
        # Its command ends if any remote server is down, so those are wrapped.
        dialect=Dialect(
            types={"stdio": None},
            cwd="cwd",
            references=References(form="${{ secrets.NAME }}", expanded=r"\$\{\{[^}]*\}\}", places=("env",)),
            inherits_all=True,
        ),
        implied={("args",): []},
    ),
    user_skills=lambda machine: [_folder(machine) / "skills"],
    follows_links=False,
)
