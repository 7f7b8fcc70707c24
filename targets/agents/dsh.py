from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.machine import Machine


def _folder(machine: Machine) -> Path:
    return machine.folder("DSH_HOME", ".dsh")


def _profiles(folder: Path) -> dict[str, Path]:
    found = (each for each in sorted(folder.glob("profiles/*/")) if each.is_dir() and each.name != "node_modules")
    return {each.name: each / "cordis.patch.yml" for each in found}


DSH = Agent(
    id="dsh",
    title="DeepSeek Harness",
    rank=19,
    evidence=Evidence("run", "0.2.1rc2"),
    commands=("dsh",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="dsh",
        key=("servers",),
        user_files=lambda machine: [_folder(machine) / "cordis.patch.yml"],
        dialect=Dialect(
            types={"stdio": "stdio", "http": "streamable-http"},
            name="serverName",
            cwd="cwd",
            timeout=Timeout("toolCallTimeoutMs", "milliseconds"),
            switch=Switch("disabled", on=False),
            # The format presents `!!js process.env.NAME` in this form, and writes it back as code.
            references=References(
                form="${env:NAME}",
                fails_if_unset=True,
                form_with_default="${env:NAME:-DEFAULT}",
                expanded=r"\$\{env:[A-Za-z_][A-Za-z0-9_]*(?::-[^}]*)?\}",
            ),
            name_characters="A-Za-z0-9_-",
            longest_name=32,
        ),
        implied={("args",): []},
        profiles=_profiles,
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".dsh/skills", ".agents/skills"),
    instructions=InstructionFiles(user=lambda machine: [_folder(machine) / "AGENTS.md"]),
)
