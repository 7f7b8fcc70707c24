"""An agent's own payload as the reference agent's, in which scripts and policies see it."""

import json
import os
import re
from typing import Any, TypeGuard

Json = dict[str, Any]

NAMES = {
    "session_start": "SessionStart",
    "prompt": "UserPromptSubmit",
    "before_tool": "PreToolUse",
    "after_tool": "PostToolUse",
    "turn_end": "Stop",
    "session_end": "SessionEnd",
    "before_compact": "PreCompact",
    "subagent_end": "SubagentStop",
}
SUBJECTS = {
    "Bash": "shell",
    "PowerShell": "shell",
    **dict.fromkeys(("Read", "Grep"), "read"),
    **dict.fromkeys(("Edit", "Write", "NotebookEdit", "MultiEdit"), "edit"),
    "WebFetch": "fetch",
}
_PATCHED = r"(?m)^\s*\*\*\* (Add File|Update File|Delete File|Move to): (.+?)\s*$"


def is_object(value: object) -> TypeGuard[Json]:
    return isinstance(value, dict)


class Event:
    def __init__(self, name: str, agent: str, native: Json, dialect: Json) -> None:
        self.name, self.agent, self.native, self.dialect = name, agent, native, dialect
        given = _renamed(native, dialect.get("fields", {}))
        self.cwd: str = given["cwd"] if isinstance(given.get("cwd"), str) and given["cwd"] else os.getcwd()
        self.session = str(given.get("session_id", ""))
        self.payload = given | {"cwd": self.cwd, "hook_event_name": NAMES[name], "agent": agent, "native": native}
        self.own_tool = self.tool = ""
        self.input: Json = {}
        self.failed = "error" in given or (
            is_object(answer := given.get("tool_response")) and bool(answer.get("error"))
        )
        if name in ("before_tool", "after_tool"):
            self._read_call(given)

    def _read_call(self, given: Json) -> None:
        """Raises ValueError, since a call that cannot be read cannot be judged."""
        tool, arguments = given.get("tool_name"), given.get("tool_input", {})
        if isinstance(arguments, str):
            arguments = json.loads(arguments) if arguments.lstrip().startswith("{") else {"command": arguments}
        if not (isinstance(tool, str) and is_object(arguments)):
            raise ValueError("it names no tool, or no arguments")
        self.own_tool, self.tool = tool, self.dialect["tools"].get(tool, tool)
        self.input = _renamed(arguments, self.dialect.get("arguments", {})) if self.tool in SUBJECTS else arguments
        if self.subject == "shell" and not isinstance(self.input.get("command"), str):
            raise ValueError("it has no command")
        for server in self.dialect.get("servers", ()) if tool not in self.dialect["tools"] else ():
            if tool.startswith(prefix := self.dialect["mcp"].format(server=server, tool="")):
                self.tool = f"mcp__{server}__{tool.removeprefix(prefix)}"
        if isinstance(path := self.input.get("file_path"), str) and self.subject:
            self.input["file_path"] = os.path.join(self.cwd, os.path.expanduser(path))
        if self.subject == "fetch" and "url" not in self.input:
            self.input["url"] = next(iter(self.urls), "")
        self.payload |= {"tool_name": self.tool, "tool_input": self.input}

    @property
    def subject(self) -> str | None:
        return SUBJECTS.get(self.tool)

    @property
    def patched(self) -> list[tuple[str, str]]:
        """For a patch, also one that is given to the shell: what it does to each file."""
        text = self.input.get("command") if self.subject in ("shell", "edit") else None
        return re.findall(_PATCHED, text) if isinstance(text, str) and "*** Begin Patch" in text else []

    @property
    def paths(self) -> list[str]:
        given = (self.input.get(key) for key in ("file_path", "notebook_path", "path", "paths"))
        listed: list[Any] = [each if isinstance(each, list) else [each] for each in given]
        return [path for some in listed for path in some if isinstance(path, str)]

    @property
    def urls(self) -> list[str]:
        url = self.input.get("url")
        return (
            [url]
            if isinstance(url, str) and url
            else re.findall(r"(?i)https?://[^\s\"'<>]+", str(self.input.get("prompt", "")))
        )

    @property
    def result(self) -> str:
        """All the text that the tool gave."""
        waiting: list[Any] = [self.payload.get("error"), self.payload.get("tool_response")]
        texts: list[str] = []
        while waiting:
            if isinstance(value := waiting.pop(), str):
                texts.append(value)
            elif is_object(value):
                waiting += value.values()
            elif type(value) is list:
                waiting += [*value]  # pyright: ignore[reportUnknownVariableType]
        return "\n".join(texts)

    def for_scripts(self) -> list[Json]:
        """A script expects one file for each call, so a patch becomes several."""
        if not (patched := self.patched) or (
            self.subject == "shell" and not self.input["command"].startswith("apply_patch")
        ):
            return [self.payload]
        return [
            self.payload
            | {
                "tool_name": "Write" if action == "Add File" else "Edit",
                "tool_input": {"file_path": os.path.join(self.cwd, path), "patch": self.input["command"]},
            }
            for action, path in patched
        ]

    def as_native(self, arguments: Json) -> Json:
        """Changed arguments under the agent's own names."""
        own = self.native.get("tool_input")
        names: dict[str, str] = self.dialect.get("arguments", {})
        return _renamed(arguments, {ours: theirs for theirs, ours in names.items() if is_object(own) and theirs in own})


def _renamed(fields: Json, names: dict[str, str]) -> Json:
    return {names.get(key, key): value for key, value in fields.items()}
