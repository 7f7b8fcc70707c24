from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles
from ..spec.dialect import Dialect, Forwarding, References, Switch, Timeout
from ..spec.guarded_variables import GOOSE_DISCARDS
from ..spec.machine import Machine
from ..spec.permissions import Permissions


def _folder(machine: Machine) -> Path:
    if (root := machine.folder("GOOSE_PATH_ROOT")) != machine.home:
        return root / "config"
    return machine.app_config / "Block/goose/config" if machine.os == "windows" else machine.xdg_config / "goose"


GOOSE = Agent(
    id="goose",
    title="Goose",
    evidence=Evidence("source"),
    format="yaml",
    key=("extensions",),
    user_files=lambda machine: [_folder(machine) / "config.yaml"],
    commands=("goose",),
    traces=lambda machine: [_folder(machine)],
    dialect=Dialect(
        types={"stdio": "stdio", "http": "streamable_http"},
        name="name",
        command="cmd",
        env="envs",
        cwd="cwd",
        url="uri",
        timeout=Timeout("timeout", "seconds", default=300),
        switch=Switch("enabled", mandatory=True),
        references=References(
            form="${NAME}", expanded=r"\$\{\s*(\w+)\s*\}|\$(\w+)", places=("cwd", "url", "headers"), listed_only=True
        ),
        forwarding=Forwarding(env="env_keys", upper_case_only=True),
        inherits_all=True,
        discarded_env=GOOSE_DISCARDS,
    ),
    implied={("timeout",): 300},
    permissions=Permissions(allow_list="available_tools"),
    user_skills=lambda machine: [machine.home / ".agents/skills", machine.home / ".claude/skills"],
    project_skills=(".agents/skills", ".goose/skills", ".claude/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / ".goosehints"]),
)
