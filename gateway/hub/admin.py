"""Functions with which a model edits the manifest. They run the `server` commands and `plan`, and apply nothing."""

import asyncio
import contextlib
import json
import os
import sys
from functools import partial
from pathlib import Path

from ..core.service import Call, Json
from ..core.tools import OwnTool, ToolError, whole_sentences
from ..upstream.fleet import Fleet

COMMAND_SECONDS = 60

_NOT_ENACTED = (
    "Nothing is in effect yet: only a person's `agentform apply` enacts this. Ask the user to review and run it."
)
_MAX_PLAN = 20_000
_NAME: Json = {"type": "string", "description": "The server's name in the manifest."}
_TEXT: Json = {"type": ["string", "null"]}
_TEXTS: Json = {"type": ["array", "null"], "items": {"type": "string"}}
_TEXT_MAP: Json = {"type": ["object", "null"], "additionalProperties": _TEXT}
_SETTINGS: Json = {
    "command": _TEXT,
    "args": _TEXTS,
    "env": {**_TEXT_MAP, "description": "Give a secret as ${NAME}."},
    "cwd": _TEXT,
    "url": _TEXT,
    "transport": {**_TEXT, "description": "With url: http or sse."},
    "headers": _TEXT_MAP,
    "timeout": {**_TEXT, "description": "For one call, as in 60s."},
    "lifecycle": {**_TEXT, "description": "lazy, lazy-keep-alive, eager or keep-alive."},
    "agents": _TEXTS,
    "description": _TEXT,
}
_GUIDE: Json = {"guide": {"type": "string", "description": "Markdown. Empty removes the guide."}}
_FUNCTIONS: tuple[tuple[str, str, str, Json], ...] = (
    ("add_server", "add", "Add (install) an MCP server, by command or url.", _SETTINGS),
    ("update_server", "update", "Change an MCP server's settings; null removes one.", _SETTINGS),
    ("remove_server", "remove", "Remove (uninstall) an MCP server.", {}),
    ("enable_server", "enable", "Turn a disabled MCP server on.", {}),
    ("disable_server", "disable", "Turn an MCP server off, keeping its settings.", {}),
    ("set_guide", "guide", "Set the guide for using an MCP server.", _GUIDE),
)


def admin_tools(fleet: Fleet) -> list[OwnTool]:
    turn = asyncio.Lock()  # Of two edits at once, one would be refused.
    return [
        OwnTool(
            name,
            f"{summary} Edits the manifest and returns the plan, which a person must apply.",
            {
                "type": "object",
                "properties": {"name": _NAME, **properties},
                "required": ["name", *_GUIDE] if properties is _GUIDE else ["name"],
                "additionalProperties": False,
            },
            partial(_edit, command, properties, turn, fleet),
            destructive=True,
            listed=False,
        )
        for name, command, summary, properties in _FUNCTIONS
    ]


async def _edit(command: str, properties: Json, turn: asyncio.Lock, fleet: Fleet, arguments: Json, _call: Call) -> str:
    name, settings = arguments["name"], {key: value for key, value in arguments.items() if key != "name"}
    if not isinstance(name, str) or not name.isprintable():
        raise ToolError("`name` must be a server's name.")
    if not settings.keys() <= properties.keys():
        raise ToolError(f"This function takes only: {', '.join(['name', *properties])}.")
    document = {"mcpServers": {name: settings}} if command == "add" else settings
    given = str(settings["guide"]) if command == "guide" else json.dumps(document)
    async with turn:
        succeeded, report = await _run(fleet, ["server", command, "--from-gateway"], name, given)
        if not succeeded:
            raise ToolError(f"The manifest was not changed.\n{report}")
        try:
            planned, plan = await _run(fleet, ["plan"])
        except ToolError as problem:
            planned, plan = False, str(problem)
    heading = "The plan:" if planned else "No plan could be made:"
    if len(plan) > _MAX_PLAN:
        plan = f"{whole_sentences(plan, _MAX_PLAN)}\n(Cut here. `agentform plan` shows the rest.)"
    return f"{report}\n\n{heading}\n{plan}\n\n{_NOT_ENACTED}"


async def _run(fleet: Fleet, words: list[str], operand: str | None = None, given: str = "") -> tuple[bool, str]:
    """Whether the command succeeded, and what it printed. The commands mask secrets themselves."""
    if not (manifest := fleet.bundle.manifest):
        raise ToolError("This gateway serves no manifest.")
    options, variables = _same_places(fleet.cache, fleet.path)
    # -P keeps the working folder, which a model may write to, off the import path.
    python = [sys.executable, *["-E"] * sys.flags.ignore_environment, "-P", "-X", "utf8", "-m", "agentform.cli"]
    try:
        process = await asyncio.create_subprocess_exec(
            *(*python, *words, f"--file={manifest}", *options, *(() if operand is None else ("--", operand))),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env={**os.environ, **variables, "NO_COLOR": "1"},
        )
    except OSError as problem:
        raise ToolError(f"agentform could not be run: {problem.strerror}.") from None
    try:
        output, _ = await asyncio.wait_for(process.communicate(given.encode(errors="replace")), COMMAND_SECONDS)
    except TimeoutError:
        stopped = f"`agentform {words[0]}` was stopped after {COMMAND_SECONDS} s."
        raise ToolError(f"{stopped} Ask the user to look at `agentform plan`.") from None
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    return process.returncode == 0, output.decode(errors="replace").strip()


def _same_places(cache: Path, bundle: str | None) -> tuple[list[str], dict[str, str]]:
    """Options and variables for this gateway's home and state, which an agent's environment may not lead to."""
    # The folders are CACHE/agentform and STATE/agentform/gateways/ID/bundle.json.
    caches, home = cache.parent, cache.parent.parent
    state = Path(bundle).parent.parent.parent.parent if bundle else None
    is_a_home = state == home / ".local" / "state" if state else os.environ.get("XDG_CACHE_HOME") != str(caches)
    if is_a_home and caches.name == ".cache" and home != Path.home():
        return [f"--home={home}"], {}
    return [], {"XDG_CACHE_HOME": str(caches), **({"XDG_STATE_HOME": str(state)} if state else {})}
