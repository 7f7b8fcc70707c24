"""The adjustments that make a command line start the same program in every agent."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any

from ...schema.references import Text, literal
from .server import LEAVE_OUT, Problem

_SHIMS = {"npx", "npm", "pnpm", "pnpx", "yarn", "corepack"}
_READ_BY_CMD = re.compile(r'[&|<>^%"\r\n]')


def is_relative(path: Text) -> bool:
    """Whether a path is known to be relative, on any system: a project's files are shared between them."""
    start = path[0] if path else None
    return isinstance(start, str) and not start.startswith(("/", "\\", "~")) and not PureWindowsPath(start).drive


def is_relative_command(command: Text) -> bool:
    """A bare name is looked up on PATH instead."""
    return is_relative(command) and any(isinstance(part, str) and "/" in part for part in command)


def under(root: str, path: str) -> str:
    return root if path in (".", "./") else f"{root}/{path.removeprefix('./')}"


def seen_from(cwd: Text, command: str) -> str | None:
    """A command that is relative to the project, as a process that starts in `cwd` must name it."""
    folder = literal(cwd)
    if folder is None or not is_relative(cwd):
        return None
    steps = [step for step in posixpath.normpath(folder).split("/") if step != "."]
    if ".." in steps:
        return None
    return "../" * len(steps) + command.removeprefix("./") if steps else command


def is_windows_shim(command: Text) -> bool:
    path = PureWindowsPath((literal(command) or "").lower())
    return path.suffix in (".cmd", ".bat") or path.name in _SHIMS


CMD_SWITCHES = ("/d", "/c")
"""Without /d, cmd first runs the registry's AutoRun command, whose output would reach the agent as the server's."""


def after_cmd(line: Sequence[Any]) -> list[Any] | None:
    """The words that a `cmd /c` runs, if the line is one."""
    words = [str(word).lower() for word in line[:3]]
    for switches in (CMD_SWITCHES, CMD_SWITCHES[1:]):
        if words[:1] in (["cmd"], ["cmd.exe"]) and tuple(words[1 : len(switches) + 1]) == switches:
            return list(line[len(switches) + 1 :]) or None
    return None


def problems_under_cmd(command: Text, args: tuple[Text, ...]) -> list[Problem]:
    """`cmd /c` reads its line as a script, and a shim reads it again, so no quoting keeps these as text."""
    remedy = f"Pass the value through `env`, start the server with `node` and its script, or {LEAVE_OUT}."
    reason = "on Windows it starts this command through `cmd /c`, which "
    problems: list[Problem] = []
    program = literal(command) or ""
    # With more than one quoted word, cmd strips the first and last quote of a line that opens with one.
    if _READ_BY_CMD.search(program) or " " in program:
        problems.append(Problem(("command",), reason + "would split its path", "Put it on PATH and give its name."))
    for index, argument in enumerate(args):
        if (text := literal(argument)) is None:
            problems.append(Problem(("args", index), reason + "would read the variable's value as a script", remedy))
        elif _READ_BY_CMD.search(text):
            problems.append(Problem(("args", index), reason + 'acts on & | < > ^ % " and line breaks', remedy))
    return problems
