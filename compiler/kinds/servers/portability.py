"""Choosing a server's route so that a file which git tracks is the same on every machine."""

from collections.abc import Callable
from dataclasses import replace

from ....schema.frozen import frozen
from ....schema.references import EnvRef
from ....targets.runtime.entries import Launch
from ....targets.servers.routes import Choice
from ....targets.servers.server import PROJECT_MARK, Field, Inexpressible, ResolvedServer
from ....targets.spec.agent import McpAgent
from .entries import DeclaredServer

_PROJECT, _HOME = "path.project", "path.home"


@frozen
class Placed:
    choice: Choice
    server: ResolvedServer
    """With what its entry of the runtime may hold."""
    unportable: Field | None = None
    """A field that ties the file to this machine, since no route avoids that."""


def choose_portably(
    declared: DeclaredServer, agent: McpAgent, launch: Launch, choose: Callable[[ResolvedServer], Choice]
) -> Placed:
    """Raises Inexpressible. A project's files must be portable; a user's tracked ones are where they can be."""
    server = declared.server

    def attempt(*, portable: bool) -> Placed:
        seen = _as_seen(declared, agent, launch, portable=portable)
        others = server.other_variables if portable else frozenset[str]()
        return Placed(choose(seen), replace(server, extra=seen.extra, other_variables=others))

    if launch.scope == "project":
        return attempt(portable=True)
    here = attempt(portable=False)
    if not launch.is_portable:
        return here
    fields = _fields_for(agent, server)
    try:
        placed = attempt(portable=True)
    except Inexpressible:
        return replace(here, unportable=fields[0])
    if placed.choice.route == here.choice.route:
        return placed
    reason = f"git tracks its file, and `{'.'.join(map(str, fields[0]))}` differs between machines"
    return replace(placed, choice=replace(placed.choice, reason=reason))


def _fields_for(agent: McpAgent, server: ResolvedServer) -> list[Field]:
    return [field for field in server.varying if field[0] != "extra" or field[1] == agent.id]


def _as_seen(declared: DeclaredServer, agent: McpAgent, launch: Launch, *, portable: bool) -> ResolvedServer:
    """With the paths that the agent has a name for spelled so. `varying` keeps what its entry still cannot hold."""
    server = declared.server
    spelled: dict[str, str | EnvRef] = {}
    if agent.mcp.dialect.project_root is not None:
        spelled[_PROJECT] = PROJECT_MARK
    if portable and launch.is_posix_only:
        spelled[_HOME] = EnvRef("HOME")
    causes = {field: declared.causes.get(field, frozenset({"machine"})) for field in _fields_for(agent, server)}
    used = {name: spelled[name] for each in causes.values() for name in each if name in spelled}
    left = [
        field for field, each in causes.items() if any(portable or name == _PROJECT for name in each.difference(used))
    ]
    names_project = server.names_project
    if used and declared.with_paths is not None:
        server = declared.with_paths({name.removeprefix("path."): value for name, value in used.items()})
    return replace(server, varying=tuple(left), active=declared.server.active, names_project=names_project)
