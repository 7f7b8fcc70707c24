"""A manifest's agents: the known ones that it lists, and those that it declares itself."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PureWindowsPath

from ..schema.diagnostics import Diagnostic, error, suggestion
from ..schema.loading.loader import ManifestSource
from ..schema.manifest.agent_options import AGENT_ID, DECLARING_KEYS, AgentOptions
from ..schema.manifest.problems import unknown_choice
from ..schema.stored.ownership import Format
from ..schema.values import Value
from .agents import AGENTS
from .skill_views import DERIVED_SKILLS
from .spec.agent import Agent, InstructionFiles, Mcp, with_mcp
from .spec.machine import Machine

_BY_EXTENSION: dict[str, Format] = {".jsonc": "jsonc", ".toml": "toml", ".yaml": "yaml", ".yml": "yaml"}
# The references of a patch are code, which works in no other format; nor does a list of named entries.
DIALECTS = {
    agent.id: agent.mcp for agent in with_mcp(AGENTS.values()) if not agent.mcp.format.endswith(("dsh", "named"))
}


def agents_of(source: ManifestSource) -> dict[str, Agent]:
    """By id, in the manifest's order. One that `agent_problems` objects to is left out."""
    return {
        name: AGENTS.get(name) or _declared(name, options, source.path.parent)
        for name, options in source.manifest.agents.items()
        if not any(_problems(source, name, options))
    }


def agent_problems(source: ManifestSource) -> list[Diagnostic]:
    found = [each for name, options in source.manifest.agents.items() for each in _problems(source, name, options)]
    for index, name in enumerate(source.manifest.skills.derived if source.manifest.skills else ()):
        if name not in DERIVED_SKILLS:
            wrong = unknown_choice(("skills", "derived", index), name, list(DERIVED_SKILLS))
            found.append(error(wrong.code, wrong.message, wrong.remedy, source.locate(*wrong.keys)))
    return found


def json_schema() -> dict[str, Value]:
    from ..schema.manifest.json_schema import manifest_json_schema

    return manifest_json_schema(list(AGENTS), list(DIALECTS), list(DERIVED_SKILLS))


def _problems(source: ManifestSource, name: str, options: AgentOptions) -> Iterator[Diagnostic]:
    def problem(message: str, remedy: str, *keys: str) -> Diagnostic:
        return error("bad-agent", message, remedy, source.locate("agents", name, *keys))

    given = [key for key in DECLARING_KEYS if getattr(options, key) is not None]
    if name in AGENTS:
        for key in given:
            yield problem(f"{name} is a known agent, so it takes no `{key}`", "Remove it, or use another id.", key)
        return
    if not given:
        remedy = f"{suggestion(name, AGENTS)} To declare an agent of your own, give it `path` and `dialect`."
        yield error("unknown-agent", f"there is no agent `{name}`", remedy, source.locate("agents", name))
        return
    if not re.fullmatch(AGENT_ID, name):
        yield problem("a declared agent's id holds only letters, digits, `.`, `_` and `-`", "Rename it.")
    for key in ("path", "dialect") if options.path or {*given} - {"skills", "instructions"} else ():
        if getattr(options, key) is None:
            remedy = f"Add it, as in {{path: FILE, dialect: cursor}}. Or use a known agent. {suggestion(name, AGENTS)}"
            yield problem(f"the declared agent `{name}` needs `{key}`", remedy)
    if options.dialect is not None and options.dialect not in DIALECTS:
        yield problem(f"there is no dialect `{options.dialect}`", suggestion(options.dialect, DIALECTS), "dialect")
    for key, path in (("skills", options.skills or ""), ("instructions", options.instructions or "")):
        parts = PureWindowsPath(path)
        if "${" in path:
            yield problem(f"`{key}` cannot hold a reference", "Start from `~`, or from the manifest's folder.", key)
        elif source.manifest.scope == "project" and (parts.anchor or {"..", ".git", "~"} & {*parts.parts}):
            yield problem(f"in a project, `{key}` must be one of the project's own paths", "Use a relative path.", key)


def _declared(name: str, options: AgentOptions, folder: Path) -> Agent:
    return Agent(
        id=name,
        title=name,
        traces=_located(options.path or options.skills or options.instructions, folder),
        mcp=_declared_mcp(options, DIALECTS[options.dialect], folder) if options.dialect else None,
        user_skills=_located(options.skills, folder),
        project_skills=_if_given(options.skills),
        instructions=InstructionFiles(
            user=_located(options.instructions, folder), project=_if_given(options.instructions)
        ),
    )


def _declared_mcp(options: AgentOptions, model: Mcp, folder: Path) -> Mcp:
    """It borrows only the spelling of entries: rules about tools are never assumed, so the runtime enforces them."""
    return Mcp(
        format=options.format or _BY_EXTENSION.get(Path(options.path or "").suffix.lower(), "json"),
        key=tuple(options.key or model.key),
        user_files=_located(options.path, folder),
        project_files=_if_given(options.path),
        dialect=model.dialect,
        implied=model.implied,
    )


def _if_given(path: str | None) -> tuple[str, ...]:
    return () if path is None else (path,)


def _located(path: str | None, folder: Path) -> Callable[[Machine], list[Path]]:
    return lambda machine: [
        Path(os.path.normpath(machine.home / each[2:] if each[:2] in ("~", "~/", "~\\") else folder / each))
        for each in _if_given(path)
    ]
