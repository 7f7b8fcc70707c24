"""`extra` in the place of a server's own settings, for what only one agent can read, such as `${input:token}`."""

from collections.abc import Iterator
from typing import cast

from ...schema.references import Text
from ...schema.values import KeyPath, Value, flatten, is_list
from ..spec.agent import McpAgent
from .problems import Field, Problem
from .reading.text import AgentOnly, native_parts
from .server import ResolvedServer


def give_way_to_extra(
    agent: McpAgent, server: ResolvedServer, fields: dict[KeyPath, Value], problems: list[Problem]
) -> None:
    """A command or URL that `extra` repeats is written from there, as it stands; so are `args` that only it gives."""
    dialect, extra = agent.mcp.dialect, server.extra.get(agent.id, {})
    given = extra.get(dialect.command)
    line: list[Value] = given if is_list(given) and not server.args else [given]
    if server.transport != "stdio":
        for path in [path for path in fields if len(path) == 1 and extra.get(path[0]) == server.url]:
            del fields[path]
            _forget(problems, ("url",))
        return
    is_repeated = line[:1] == [server.command]
    is_under_cmd = fields.get((dialect.args or "",), [])[:1] == ["/c"]
    if is_repeated and (not is_under_cmd or dialect.args in extra):
        fields.pop((dialect.command,), None)
        _forget(problems, ("command",))
    if dialect.args is not None and dialect.args in extra and not server.args and (is_repeated or not is_under_cmd):
        fields.pop((dialect.args,), None)


def ties_to_agent(agent: McpAgent, server: ResolvedServer) -> list[Problem]:
    """Why only the agent itself can start this server. Our runtime would miss these settings, or take them as text."""
    reason = "only this agent can read it, so the server cannot run behind agentform's runtime"
    remedy = "Say the same in the server's own settings, or take away what needs the runtime."
    return [Problem(("extra", agent.id, *path), reason, remedy) for path in _tied_paths(agent, server)]


def _tied_paths(agent: McpAgent, server: ResolvedServer) -> Iterator[KeyPath]:
    dialect = agent.mcp.dialect
    for path, value in flatten(server.extra.get(agent.id, {})).items():
        is_native = isinstance(value, tuple) and _is_native(agent, cast(Text, value))
        if path[0] in (dialect.command, dialect.args, dialect.cwd) or (path[0] == dialect.env and is_native):
            yield path


def _is_native(agent: McpAgent, text: Text) -> bool:
    runs = (run for run in text if isinstance(run, str))
    return any(isinstance(part, AgentOnly) for run in runs for part in native_parts(agent.mcp.dialect, run, "env"))


def _forget(problems: list[Problem], field: Field) -> None:
    problems[:] = [problem for problem in problems if problem.field != field]
