from pathlib import Path

from ..spec.agent import Agent, Evidence, InstructionFiles, Mcp, OtherFiles, OwnPlugins, SettingsFile
from ..spec.asking import GREETING, Asking
from ..spec.dialect import Dialect, References, Timeout
from ..spec.hooks import USUAL_EVENTS, USUAL_REPLY, Hooks
from ..spec.machine import Machine
from ..spec.permissions import Permissions, RulePlace
from ..spec.prompts import (
    DESCRIBED,
    NAMED,
    NOT_FOR_THE_MODEL,
    Placeholders,
    PromptFiles,
    Scoping,
    ToolLimit,
)
from ..spec.tools import ToolNames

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
    user_only_skills=NOT_FOR_THE_MODEL,
    tools=ToolNames(
        {
            "Bash": "run_shell_command",
            "Read": "read_file",
            "Grep": "grep_search",
            "Glob": "glob list_directory",
            "Edit": "edit",
            "Write": "write_file",
            "WebFetch": "web_fetch",
            "WebSearch": "web_search",
            "Skill": "skill",
            "TodoWrite": "todo_write",
        },
        "mcp__{server}__{tool}",
    ),
    prompts={
        "subagents": PromptFiles(
            lambda machine: _folder(machine) / "agents",
            ".qwen/agents",
            keys=NAMED,
            limit=ToolLimit("tools", deny_key="disallowedTools"),
        ),
        "commands": PromptFiles(
            lambda machine: _folder(machine) / "commands",
            ".qwen/commands",
            nests=True,
            keys=DESCRIBED,
            placeholders=Placeholders(arguments="{{args}}", shell=("!{", "}"), file=("@{", "}")),
        ),
        "rules": PromptFiles(
            lambda machine: _folder(machine) / "rules", ".qwen/rules", nests=True, scoping=Scoping("paths")
        ),
    },
    settings=SettingsFile(
        bookkeeping=("$schema", "$version", "*hasSeen*", "security.auth", "ui.feedbackLastShownTimestamp"),
        whole_lists=("context.fileName",),
        expands=True,
    ),
    own_plugins=OwnPlugins(
        ("servers", "skills", "subagents", "commands", "hooks"),
        folder=lambda machine, name, _: _folder(machine) / "extensions" / name,
    ),
    hooks=Hooks(
        USUAL_EVENTS,
        failure_event="PostToolUseFailure",
        root_variable="QWEN_PROJECT_DIR",
        decisions=("ask",),
        noise=r"PGID: \d+",
        reply={key: path for key, path in USUAL_REPLY.items() if key != "arguments"},
        arguments={"directory": "workdir", "absolute_path": "file_path"},
    ),
    asking=Asking(
        (
            "--auth-type=anthropic",
            "--model=stand-in",
            "--chat-recording=false",
            "--output-format=stream-json",
            f"--prompt={GREETING}",
        ),
        env={
            "ANTHROPIC_BASE_URL": "<url>",
            "ANTHROPIC_API_KEY": "<key>",
            "ANTHROPIC_MODEL": "stand-in",
            "QWEN_TELEMETRY_ENABLED": "false",
            "QWEN_USAGE_STATISTICS_ENABLED": "false",
        },
        server="mcp__<name>__",
        lists={"commands": r'"slash_commands":\[[^\]]*"<name>"', "subagents": r'"agents":\[[^\]]*"<name>"'},
    ),
)
