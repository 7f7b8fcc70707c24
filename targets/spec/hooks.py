"""How an agent runs hooks, and where it keeps its own rules about commands, files and addresses."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, field
from pathlib import Path
from typing import Literal

from ...schema.frozen import frozen
from ...schema.values import Value
from .machine import Machine

USUAL_EVENTS = {
    "session_start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "before_tool": "PreToolUse",
    "after_tool": "PostToolUse",
    "turn_end": "Stop",
    "session_end": "SessionEnd",
    "before_compact": "PreCompact",
    "subagent_end": "SubagentStop",
}
USUAL_REPLY = {
    "decision": "hookSpecificOutput.permissionDecision",
    "reason": "hookSpecificOutput.permissionDecisionReason",
    "context": "hookSpecificOutput.additionalContext",
    "arguments": "hookSpecificOutput.updatedInput",
    "note": "systemMessage",
}


@frozen
class OwnFile:
    """With `{name}` in it, the whole file is one manifest's."""

    user: Callable[[Machine], Path] | None
    project: str | None

    def path(self, machine: Machine, project: Path | None, name: str) -> Path | None:
        found = self.user and self.user(machine) if project is None else self.project and project / self.project
        return found.with_name(found.name.replace("{name}", name)) if isinstance(found, Path) else None


@frozen
class Hooks:
    events: Mapping[str, str]
    """Its names for the manifest's events."""
    _: KW_ONLY
    file: OwnFile | None = None
    """Default: its settings file."""
    shape: Literal["nested", "flat", "own-flat", "script"] = "nested"
    """`nested` puts handlers in groups. The last two are a whole file: JSON, or a JavaScript plugin."""
    fixed: Mapping[str, Value] = field(default_factory=dict[str, Value])
    """Keys that the file needs beside `hooks`."""
    timeout: tuple[str, int] = ("timeout", 1)
    """Its key, and how many of its units make a second."""
    failure_event: str | None = None
    """Comes instead of `after_tool` when a tool fails."""
    root_variable: str | None = None
    decisions: tuple[str, ...] = ()
    """Of `ask` and `allow`, those that a hook can give."""
    reply: Mapping[str, str] = field(default_factory=lambda: USUAL_REPLY)
    fields: Mapping[str, str] = field(default_factory=dict[str, str])
    """The reference agent's names for keys of its payload."""
    arguments: Mapping[str, str] = field(default_factory=dict[str, str])
    """The same for the arguments of its own tools."""
    tools: Mapping[str, str] | None = None
    """The same for those tools, where hooks call them otherwise than subagents do."""
    mcp: str | None = None
    noise: str | None = None
    """A pattern for what it adds to a tool's result that differs on every run."""
    denies_by_reply: bool = False
    """After exit 2 the model is not told why, so a call is denied as a decision."""
    blocks_on_failure: bool = False
    """A hook that cannot be started blocks the call."""
    telltale: str | None = None
    """A key that only its payload has. It also runs the reference agent's hooks, and is known there by this."""
    trusts_by_position: bool = False
    consent: str | None = None
    """What the user must do before a new hook runs."""


@frozen
class OwnRules:
    style: Literal["lists", "map", "prefix-rules", "policy-file"]
    file: OwnFile | None = None
    """Default: its settings file."""
