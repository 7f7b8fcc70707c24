from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OtherFiles
from ..spec.dialect import Dialect, References, Timeout
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace

_INSTRUCTIONS = ("QWEN.md", "AGENTS.md")


def _folder(machine: Machine) -> Path:
    return machine.folder("QWEN_HOME", ".qwen")


QWEN = Agent(
    id="qwen",
    title="Qwen Code",
    rank=11,
    evidence=Evidence("run", "0.24.4"),
    commands=("qwen",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json-comments",
        key=("mcpServers",),
        user_files=lambda machine: [_folder(machine) / "settings.json"],
        project_files=(".qwen/settings.json",),
        also_reads=OtherFiles(project=(".mcp.json",)),
        # It ignores `type` and `disabled`.
        dialect=Dialect(
            types={"stdio": None, "http": None, "sse": None},
            cwd="cwd",
            http_url="httpUrl",
            other_urls=("httpUrl",),
            timeout=Timeout("timeout", "milliseconds", default=600),
            references=References(form="${NAME}", expanded=r"\$[A-Za-z_]|\$\{[^}]+\}"),
            inherits_all=True,
            bare_url="sse",
        ),
        implied={("args",): []},
        excluded_list=("mcp", "excluded"),
        allowed_list=("mcp", "allowed"),
        permissions=Permissions(places={"deny": RulePlace(("excludeTools",))}, allow_list="includeTools"),
        relists=False,
    ),
    user_skills=lambda machine: [_folder(machine) / "skills", machine.home / ".agents/skills"],
    project_skills=(".qwen/skills", ".agents/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / name for name in _INSTRUCTIONS], project=_INSTRUCTIONS, reads_all=True
    ),
)
