"""The entries through which an agent starts our hook: one for each event, whatever the manifest hangs on it."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence

from ...schema.frozen import frozen
from ...schema.values import Value, is_list, is_map
from ..own_rules import hook_tools
from ..spec.agent import Agent
from ..spec.hooks import Hooks
from ..templates import with_one_value
from .bundling import LAUNCHERS
from .entries import Launch

PATIENCE = 600
"""Seconds that the agent is to wait. The runtime enforces each hook's own timeout."""
_OURS = r"(?:agentform|agentform[/\\]\S+|launch') hook run \w+ --agent "


@frozen
class Call:
    event: str
    own_event: str
    tools: Sequence[str] | None
    """The agent's own tools that it is for. None for all."""
    is_strict: bool


def words(agent: Agent, hooks: Hooks, launch: Launch, call: Call) -> list[str]:
    """The first may start with `~/`."""
    rest = ["hook", "run", call.event, "--agent", agent.id, *["--strict"] * call.is_strict]
    if launch.scope == "project":
        root = ["--root-from", hooks.root_variable] if hooks.root_variable else []
        return ["agentform", *rest, "--project", launch.manifest_file, *root]
    if launch.name is None:
        return [launch.launcher, *rest]
    return (
        ["agentform", *rest, "--launcher", launch.name] if launch.from_path else [f"~/{LAUNCHERS}/{launch.name}", *rest]
    )


def _quoted(program: str, launch: Launch) -> str:
    if launch.os != "windows":
        return program if program.startswith("~/") else shlex.quote(program)
    # The agent may use Git's bash, cmd or PowerShell. All take slashes, and cmd knows only double quotes.
    program = program.replace("\\", "/")
    return program if re.fullmatch(r"[\w:/.-]+", program) else f'"{program}"'


def handler(agent: Agent, hooks: Hooks, launch: Launch, call: Call) -> dict[str, Value]:
    """An element of the event's list."""
    program, *rest = words(agent, hooks, launch, call)
    line = f"{_quoted(program, launch)} {shlex.join(rest)}"
    # Without agentform the shell ends with 127, after which most agents go on.
    line += " || exit 2" * (call.is_strict and not hooks.blocks_on_failure)
    command = {"command": line, hooks.timeout[0]: PATIENCE * hooks.timeout[1]}
    matcher = {"matcher": f"^({'|'.join(call.tools)})$"} if call.tools else {}
    if hooks.shape == "nested":
        return {**matcher, "hooks": [{"type": "command", **command}]}
    return {**matcher, **command} if hooks.shape == "flat" else {"type": "command", **matcher, **command}


def own_file(agent: Agent, hooks: Hooks, launch: Launch, calls: Sequence[Call]) -> str:
    if hooks.shape == "script":
        table = {
            call.event: {"words": words(agent, hooks, launch, call), "tools": call.tools, "strict": call.is_strict}
            for call in calls
        }
        rows = ",\n".join(f"  {event}: {json.dumps(row)}" for event, row in table.items())
        return with_one_value("plugin.js.j2", "rows", rows)
    events = {call.own_event: [handler(agent, hooks, launch, call)] for call in calls}
    return json.dumps({**hooks.fixed, "hooks": events}, indent=2) + "\n"


def is_ours(group: Value) -> bool:
    handlers = group.get("hooks", [group]) if is_map(group) else None
    commands = [each.get("command") for each in handlers if is_map(each)] if is_list(handlers) else []
    return any(isinstance(each, str) and re.search(_OURS, each) for each in commands)


def dialect(
    agent: Agent, hooks: Hooks, own_asks: Mapping[str, Sequence[str]], servers: Sequence[str]
) -> dict[str, Value]:
    """What the runtime must know to read this agent's payloads and to answer it."""
    mcp = hooks.mcp or agent.tools.mcp
    known: dict[str, Value] = {
        "fields": dict(hooks.fields),
        "arguments": dict(hooks.arguments),
        "reply": dict(hooks.reply),
        "decisions": list(hooks.decisions),
        "root_variable": hooks.root_variable,
        "noise": hooks.noise,
        "denies_by_reply": hooks.denies_by_reply,
        "telltale": hooks.telltale,
        "is_borrowed": agent.is_reference,
        "own_asks": {subject: list(patterns) for subject, patterns in own_asks.items()},
        "mcp": mcp,
        # The last that fits counts, since one name may start with another.
        "servers": sorted(servers, key=len) if mcp else None,
    }
    return {"tools": hook_tools(agent), **{key: value for key, value in known.items() if value}}
