"""The tables of agents.md, from the agents' declarations."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from agentform.compiler.kinds.settings.files import candidates
from agentform.targets.agents import AGENTS
from agentform.targets.spec.agent import Agent, McpAgent, with_mcp
from agentform.targets.spec.dialect import Dialect, Timeout
from agentform.targets.spec.hooks import USUAL_EVENTS
from agentform.targets.spec.machine import Machine

from .markdown import table

HOME = Path("/nowhere")
LINUX, MACOS, WINDOWS = (Machine(os, HOME, {}) for os in ("linux", "macos", "windows"))
EVIDENCE = {
    "run": "Run on Linux, version {version}",
    "source": "Its source code; not run",
    "docs": "Its documentation; not run",
    "reports": "Reports of others; not run",
}


class _NotingEnvironment(dict):
    """An empty environment that notes which variables are asked for."""

    def get(self, name: str, default: Any = None) -> Any:
        self[name] = None
        return default


def _code(items: Iterable[str], bold: str | None = None) -> str:
    return ", ".join(f"**`{item}`**" if item == bold else f"`{item}`" for item in items) or "none"


def _short(paths: Iterable[Path]) -> list[str]:
    return list(dict.fromkeys(f"~/{path.relative_to(HOME).as_posix()}" for path in paths))


def _user_files(agent: McpAgent) -> str:
    linux, macos, windows = (agent.mcp.user_files(machine) for machine in (LINUX, MACOS, WINDOWS))
    if macos[0].is_relative_to(MACOS.app_config):
        return _code(f"APP/{path.relative_to(MACOS.app_config).as_posix()}" for path in macos)
    if windows == linux:
        return _code(_short(linux))
    folder = windows[0].parent.relative_to(WINDOWS.app_config).as_posix().replace("/", "\\")
    return f"{_code(_short(linux))}; Windows: in `%APPDATA%\\{folder}`"


def _files(agent: McpAgent) -> Sequence[str]:
    asked = _NotingEnvironment()
    agent.mcp.user_files(Machine("linux", HOME, asked))
    key = "rows" if agent.mcp.format == "dsh" else _code([".".join(agent.mcp.key)])
    return _user_files(agent), _code(asked) if asked else "", _code(agent.mcp.project_files), key


def _also_reads(agent: McpAgent) -> Sequence[str] | None:
    user, project = _short(agent.mcp.also_reads.user(LINUX)), agent.mcp.also_reads.project
    return (_code(user), _code(project)) if user or project else None


def _skills(agent: Agent) -> Sequence[str]:
    scopes = (_short(agent.user_skills(LINUX)), agent.project_skills)
    return [_code(folder.removesuffix("/skills") for folder in folders) for folders in scopes]


def _instructions(agent: Agent) -> Sequence[str]:
    files = agent.instructions

    def cell(names: Sequence[str]) -> str:
        made = next((name for name in names if files.usual_name in (None, Path(name).name)), None)
        return ("Reads all of " if files.reads_all and len(names) > 1 else "") + _code(names, bold=made)

    return cell(_short(files.user(LINUX))), cell(files.project)


def _prompts(agent: Agent) -> Sequence[str]:
    def cell(kind: Any, instead: str) -> str:
        if (form := agent.prompts.get(kind)) is None:
            return instead
        return _code([*_short(form.folders(LINUX, None)[:1]), *filter(None, [form.project])])

    has_instructions = agent.instructions.project or agent.instructions.user(LINUX)
    return (
        cell("subagents", "none"),
        cell("commands", "as skills" if agent.user_skills(LINUX) else "none"),
        cell("rules", "in instructions" if has_instructions else "none"),
    )


def _settings(agent: Agent) -> Sequence[str] | None:
    user, project = (candidates(agent, LINUX, each)[:1] for each in (None, Path()))
    return (_code(_short(user)), _code(path.as_posix() for path in project)) if agent.settings else None


def _hooks(agent: Agent) -> Sequence[str] | None:
    if (hooks := agent.hooks) is None:
        return None
    file = hooks.file and hooks.file.path(LINUX, None, "NAME")
    lacking = _code(event for event in USUAL_EVENTS if event not in hooks.events)
    return _code(_short([file])) if file else "Its settings", lacking, _yes(agent.own_rules)


def _yes(condition: object) -> str:
    return "yes" if condition else "no"


def _sse(dialect: Dialect) -> str:
    is_told_apart = dialect.http_url or dialect.types.get("sse") != dialect.types.get("http")
    return "as a fallback" if "sse" in dialect.types and not is_told_apart else _yes("sse" in dialect.types)


def _timeout(timeout: Timeout | None) -> str:
    if timeout is None:
        return "no"
    limits = [
        timeout.unit == "seconds" and not timeout.fractions and "whole seconds",
        timeout.minimum and f"from {timeout.minimum:g} s",
        timeout.maximum != float("inf") and f"up to {timeout.maximum:g} s",
    ]
    return ", ".join(filter(None, limits)) or "yes"


def _references(dialect: Dialect) -> str:
    if dialect.forwarding is not None:
        return "by name"
    if (references := dialect.references) is None:
        return "no"
    if references.user_scope_only:
        return "in user scope"
    return "anywhere" if "args" in references.places else _code(p for p in references.places if p != "extra")


def _capabilities(agent: McpAgent) -> Sequence[str]:
    dialect, permissions = agent.mcp.dialect, agent.mcp.permissions
    return (
        _yes("http" in dialect.types),
        _sse(dialect),
        _yes(dialect.cwd),
        _timeout(dialect.timeout),
        "written" if dialect.switch else "left out",
        _references(dialect),
        _yes(dialect.references and dialect.references.form_with_default),
        ", ".join(permissions.places if permissions.writable else ()) or "none",
    )


def _evidence(agent: Agent) -> Sequence[str]:
    return agent.title, EVIDENCE[agent.evidence.kind].format(version=agent.evidence.version)


SCOPES = ("User scope", "Project scope")
TABLES = {
    "files": (("User scope", "Moved by", "Project scope", "Key"), _files),
    "also_reads": (SCOPES, _also_reads),
    "skills": (SCOPES, _skills),
    "instructions": (SCOPES, _instructions),
    "prompts": (("Subagents", "Commands", "Rules"), _prompts),
    "settings": (SCOPES, _settings),
    "hooks": (("File", "Events that it lacks", "Own rules are written"), _hooks),
    "capabilities": (
        ("HTTP", "SSE", "`cwd`", "`timeout`", "`enabled: false`", "`${V}`", "`${V:-d}`", "Own rules"),
        _capabilities,
    ),
    "evidence": (("Program", "Evidence"), _evidence),
}


def parts() -> dict[str, str]:
    def rows(cells_of: Callable[[Any], Sequence[str] | None]) -> list[Sequence[str]]:
        agents = with_mcp(AGENTS.values()) if cells_of in (_files, _also_reads, _capabilities) else AGENTS.values()
        return [(f"`{agent.id}`", *cells) for agent in agents if (cells := cells_of(agent))]

    return {name: table(("Agent", *headings), rows(cells_of)) for name, (headings, cells_of) in TABLES.items()}
