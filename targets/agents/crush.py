from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, SettingsFile
from ..spec.dialect import Dialect, References, Switch
from ..spec.hooks import Hooks
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace


def _folder(machine: Machine) -> Path:
    return machine.named("CRUSH_GLOBAL_CONFIG") or machine.xdg_config / "crush"


def _skills(machine: Machine) -> list[Path]:
    if only := machine.named("CRUSH_SKILLS_DIR"):
        return [only]
    config, home = machine.xdg_config, machine.home
    return [config / "crush/skills", config / "agents/skills", home / ".agents/skills", home / ".claude/skills"]


CRUSH = Agent(
    id="crush",
    title="Crush",
    rank=18,
    evidence=Evidence("run", "0.46.1"),
    commands=("crush",),
    traces=lambda machine: [_folder(machine)],
    mcp=Mcp(
        format="json",
        key=("mcp",),
        user_files=lambda machine: [_folder(machine) / "crush.json"],
        project_files=(".crush.json", "crush.json"),
        # Its `timeout` limits connecting, not a call.
        dialect=Dialect(
            types={"stdio": "stdio", "http": "http", "sse": "sse"},
            switch=Switch("disabled", on=False),
            # Each string is a shell's here-document, which runs `$(...)` and backticks, inside a default too.
            # Older releases pass `args` on as they are.
            references=References(
                form="${NAME}", expanded=r"\$\{\w+\}|[$`]|\\(?:[\\$\"\r\n]|\Z)", unreliable=("args",)
            ),
            inherits_all=True,
        ),
        implied={("args",): [], ("disabled",): False},
        permissions=Permissions(places={"deny": RulePlace(("disabled_tools",))}, allow_list="enabled_tools"),
    ),
    user_skills=_skills,
    project_skills=(".crush/skills", ".agents/skills", ".claude/skills", ".cursor/skills"),
    instructions=InstructionFiles(
        user=lambda machine: [_folder(machine) / "CRUSH.md"],
        project=("AGENTS.md", "CRUSH.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules"),
        reads_all=True,
    ),
    settings=SettingsFile(bookkeeping=("$schema", "recent_models"), whole_lists=("*.args",), expands=True),
    hooks=Hooks(
        {"before_tool": "PreToolUse"},
        shape="flat",
        root_variable="CRUSH_PROJECT_DIR",
        decisions=("allow",),
        reply={"decision": "decision", "reason": "reason", "context": "context", "arguments": "updated_input"},
        tools={
            "bash": "Bash",
            "view": "Read",
            "grep": "Grep",
            "edit": "Edit",
            "multiedit": "Edit",
            "write": "Write",
            "fetch": "WebFetch",
            "download": "WebFetch",
        },
        mcp="mcp_{server}_{tool}",
    ),
)
