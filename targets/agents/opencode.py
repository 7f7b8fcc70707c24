from collections.abc import Callable
from pathlib import Path

from ..spec.agent import Agent, Evidence, Folder, InstructionFiles, Mcp, SettingsFile
from ..spec.asking import GREETING, Asking, Listing
from ..spec.dialect import Dialect, References, Switch, Timeout
from ..spec.hooks import USUAL_EVENTS, Hooks, OwnFile, OwnRules
from ..spec.machine import Machine
from ..spec.permissions import TOOL, Permissions, RulePlace
from ..spec.prompts import (
    DESCRIBED,
    Placeholders,
    PromptFiles,
    PromptKind,
    ToolLimit,
)
from ..spec.tools import ToolNames

_NAMES = ("opencode.json", "opencode.jsonc")
_SKILLS = (".opencode/skills", ".agents/skills", ".claude/skills")
PERMISSIONS = Permissions(
    places={
        "deny": RulePlace(("permission", TOOL), "deny"),
        "ask": RulePlace(("permission", TOOL), "ask"),
        "approve": RulePlace(("permission", TOOL), "allow"),
    },
    prefix="{server}_",
    wildcards=True,
)


def _user_files(machine: Machine) -> list[Path]:
    if named := machine.named("OPENCODE_CONFIG"):
        return [named]
    return [machine.xdg_config / "opencode" / name for name in _NAMES]


TOOLS = ToolNames(
    {
        "Bash": "bash",
        "Read": "read",
        "Grep": "grep",
        "Glob": "glob list",
        "Edit": "edit apply_patch multiedit",
        "Write": "write edit",
        "WebFetch": "webfetch",
        "WebSearch": "websearch codesearch",
        "Agent": "task",
        "Skill": "skill",
        "TodoWrite": "todowrite",
        "LSP": "lsp",
    },
    "{server}_{tool}",
)
SETTINGS = SettingsFile(bookkeeping=("$schema",), whole_lists=("*.command",), expands=True)


def prompts_in(user: Callable[[Machine], Path], project: str) -> dict[PromptKind, PromptFiles]:
    return {
        "subagents": PromptFiles(
            lambda machine: user(machine) / "agents",
            f"{project}/agents",
            older_name="agent",
            nests=True,
            keys={**DESCRIBED, "maxTurns": "steps"},
            fixed={"mode": "subagent"},
            limit=ToolLimit("permission", is_permissions=True),
        ),
        "commands": PromptFiles(
            lambda machine: user(machine) / "commands",
            f"{project}/commands",
            older_name="command",
            nests=True,
            keys=DESCRIBED,
            placeholders=Placeholders(arguments="$ARGUMENTS", first_number=1, shell=("!`", "`")),
        ),
    }


def hooks_in(user: Callable[[Machine], Path], project: str) -> Hooks:
    return Hooks(
        {event: event for event in USUAL_EVENTS if event != "session_end"},
        file=OwnFile(
            lambda machine: user(machine) / "plugins/{name}.agentform.js", f"{project}/plugins/{{name}}.agentform.js"
        ),
        shape="script",
        reply={"context": "context", "arguments": "arguments"},
        arguments={
            "filePath": "file_path",
            "oldString": "old_string",
            "newString": "new_string",
            "patchText": "command",
        },
    )


def asking_as(prefix: str) -> Asking:
    provider = (
        '{"npm": "@ai-sdk/anthropic", "options": {"baseURL": "<url>/v1", "apiKey": "<key>"}, "models": {"m": {}}}'
    )
    only = '"enabled_providers": ["stand-in"], "small_model": "stand-in/m", "share": "disabled"'
    env = {"CONFIG_CONTENT": f'{{{only}, "provider": {{"stand-in": {provider}}}}}', "DB": ":memory:"}
    env |= {"DISABLE_AUTOUPDATE": "1", "DISABLE_MODELS_FETCH": "1", "DISABLE_DEFAULT_PLUGINS": "1"}
    return Asking(
        ("run", "--model=stand-in/m", "--title=verify", "--print-logs", "--log-level=WARN", GREETING),
        env={f"{prefix}_{name}": value for name, value in env.items()},
        server=r"name <name>_",
        listing=Listing(("debug", "config"), command=r'^    "<name>": \{\n(?:      .*\n)*?      "template"'),
    )


OPENCODE = Agent(
    id="opencode",
    title="OpenCode",
    rank=4,
    evidence=Evidence("run", "1.19.5"),
    commands=("opencode",),
    traces=lambda machine: [machine.xdg_config / "opencode", machine.home / ".opencode"],
    mcp=Mcp(
        format="jsonc",
        key=("mcp",),
        user_files=_user_files,
        project_files=_NAMES,
        dialect=Dialect(
            types={"stdio": "local", "http": "remote", "sse": "remote"},
            args=None,
            env="environment",
            cwd="cwd",
            timeout=Timeout("timeout", "milliseconds"),
            inherits_all=True,
            switch=Switch("enabled"),
            references=References(form="{env:NAME}", expanded=r"\{(?:env|file):[^}]*\}?"),
        ),
        implied={("enabled",): True},
        permissions=PERMISSIONS,
        relists=True,
        result_room=51_200,
    ),
    user_skills=lambda machine: [machine.xdg_config / "opencode/skills", *(machine.home / each for each in _SKILLS)],
    project_skills=_SKILLS,
    derived_skills=Folder(lambda machine: machine.xdg_config / "opencode/commands", ".opencode/commands"),
    instructions=InstructionFiles(
        user=lambda machine: [machine.xdg_config / "opencode/AGENTS.md", machine.home / ".claude/CLAUDE.md"],
        project=("AGENTS.md", "CLAUDE.md"),
    ),
    tools=TOOLS,
    prompts=prompts_in(lambda machine: machine.xdg_config / "opencode", ".opencode"),
    settings=SETTINGS,
    hooks=hooks_in(lambda machine: machine.xdg_config / "opencode", ".opencode"),
    own_rules=OwnRules("map"),
    asking=asking_as("OPENCODE"),
)
