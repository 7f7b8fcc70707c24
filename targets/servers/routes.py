"""For one server and one agent, the lightest route that honours all that was declared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ...schema.frozen import frozen
from ...schema.values import KeyPath, Value
from ..spec.agent import McpAgent
from ..spec.machine import OperatingSystem
from .entries import render_entry, ties_to_agent
from .server import Inexpressible, Problem, ResolvedServer, Scope

Route = Literal["direct", "wrap", "gateway"]


@frozen
class Choice:
    route: Route
    reason: str
    fields: dict[KeyPath, Value] | None = None
    """The entry, on the direct route. None there means that a disabled server is left out."""


def choose_route(
    agent: McpAgent,
    server: ResolvedServer,
    scope: Scope,
    os: OperatingSystem,
    *,
    gateway: bool,
    needs: Sequence[Problem] = (),
) -> Choice:
    """Raises Inexpressible if no allowed route will do.

    `gateway` says that the manifest has that section; `needs` is what else in it only the runtime can honour.
    """
    asked = server.route
    has_extra = bool(server.extra.get(agent.id))
    if asked == "gateway" and has_extra:
        reason = "behind the gateway the server has no entry of its own to hold it"
        raise Inexpressible([Problem(("extra", agent.id), reason, "Remove it, or use `route: auto`.")])
    if asked == "gateway":
        return Choice("gateway", "`route: gateway`")
    # An editor with no folder open refuses an entry that names one, and the gateway's would take all servers with it.
    needs_folder = scope == "user" and agent.mcp.dialect.project_root is not None and server.names_project
    if asked == "auto" and gateway and not (has_extra or needs_folder):
        names = {name.lower() for name in server.headers}
        may_need_login = server.transport != "stdio" and "authorization" not in names
        login = f"; if it needs a login, run `agentform auth login {server.name}`" * may_need_login
        return Choice("gateway", f"the manifest has a gateway{login}")
    _refuse(_needing_gateway(server))
    if asked == "wrap":
        _refuse(ties_to_agent(agent, server))
        return Choice("wrap", "`route: wrap`")

    problems = [*_needing_runtime(server), *needs]
    try:
        fields = render_entry(agent, server, scope, os)
        if not problems:
            usual = f"`{'extra' if has_extra else '${path.project}'}` needs an entry of its own"
            usual = usual if gateway else f"{agent.id} can express all of it"
            return Choice("direct", "`route: direct`" if asked == "direct" else usual, fields)
    except Inexpressible as refusal:
        problems += refusal.problems
    if asked == "direct":
        raise Inexpressible([replace(p, remedy=f"Use `route: auto`. Or: {p.remedy}") for p in problems])
    # A wrapped server keeps its name and its native keys, so wrapping cures neither.
    _refuse([problem for problem in problems if problem.field[:1] in ((), ("extra",))])
    _refuse(ties_to_agent(agent, server))
    first = problems[0]
    return Choice("wrap", f"{agent.id} cannot express {first.subject}: {first.reason}")


def _needing_runtime(server: ResolvedServer) -> list[Problem]:
    problems = [
        Problem((key,), "only agentform has this setting", "Remove it.")
        for key in server.runtime
        if key not in ("description", "guide")
    ]
    remedy = "Use a relative path or an environment reference."
    reason = "it differs between machines, profiles or projects, and this file is shared by all of them"
    return problems + [Problem(field, reason, remedy) for field in server.varying if field != ("when",)]


def _needing_gateway(server: ResolvedServer) -> list[Problem]:
    reasons = {
        ("guide",): "only the gateway serves a guide" * ("guide" in server.runtime),
        ("when",): "a project's files are the same on every machine and profile" * (("when",) in server.varying),
    }
    return [
        Problem(field, reason, "Remove it, or use `route: gateway`.") for field, reason in reasons.items() if reason
    ]


def _refuse(problems: list[Problem]) -> None:
    if problems:
        raise Inexpressible(problems)
