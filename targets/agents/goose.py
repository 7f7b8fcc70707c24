from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, Forwarding, References, Switch, Timeout
from ..spec.machine import Machine
from ..spec.permissions import Permissions


def _folder(machine: Machine) -> Path:
    if root := machine.named("GOOSE_PATH_ROOT"):
        return root / "config"
    return machine.app_config / "Block/goose/config" if machine.os == "windows" else machine.xdg_config / "goose"


_DISCARDS = """
    APPINIT_DLLS CLASSPATH COMSPEC DYLD_FRAMEWORK_PATH DYLD_INSERT_LIBRARIES DYLD_LIBRARY_PATH GEM_HOME GEM_PATH
    GO111MODULE GOROOT HOMEDRIVE HOMEPATH LD_ASSUME_KERNEL LD_AUDIT LD_BIND_NOW LD_DEBUG LD_LIBRARY_PATH LD_PRELOAD
    LOCALAPPDATA NODE_OPTIONS PATH PATHEXT PYTHONHOME PYTHONPATH RUBYOPT SESSIONNAME SYSTEMROOT TEMP TMP USERPROFILE
    WINDIR
"""

GOOSE = Agent(
    id="goose",
    title="Goose",
    rank=9,
    evidence=Evidence("source"),
    commands=("goose",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="yaml",
        key=("extensions",),
        user_files=lambda machine: [_folder(machine) / "config.yaml"],
        dialect=Dialect(
            types={"stdio": "stdio", "http": "streamable_http"},
            name="name",
            command="cmd",
            env="envs",
            cwd="cwd",
            url="uri",
            timeout=Timeout("timeout", "seconds", default=300, writes_default=True),
            switch=Switch("enabled", mandatory=True),
            references=References(
                form="${NAME}",
                expanded=r"\$\{\s*(\w+)\s*\}|\$(\w+)",
                places=("cwd", "url", "headers"),
                listed_only=True,
            ),
            forwarding=Forwarding(env="env_keys", upper_case_only=True),
            inherits_all=True,
            discarded_env=tuple(_DISCARDS.split()),
            labels=("description", "display_name", "bundled"),
        ),
        implied={("timeout",): 300},
        permissions=Permissions(allow_list="available_tools", empty_allows_all=True),
    ),
    user_skills=lambda machine: [machine.home / ".agents/skills", machine.home / ".claude/skills"],
    project_skills=(".agents/skills", ".goose/skills", ".claude/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / ".goosehints"]),
    settings=SettingsFile(bookkeeping=("GOOSE_TELEMETRY_ENABLED", "*_configured")),
)
