"""Servers that stand behind the gateway and are configured natively as well, which cancels the saving."""

from collections.abc import Sequence

from .....schema.diagnostics import Diagnostic, warning
from .....schema.values import is_list, is_map, lookup
from ....engine.plan import FileChange
from ..routing import Routed


def native_twins(routed: Sequence[Routed], files: Sequence[FileChange]) -> list[Diagnostic]:
    found: list[Diagnostic] = []
    for file in files:
        behind = [each for each in routed if each.route == "gateway" and each.agent.id in file.agents]
        if not behind:
            continue
        agent = behind[0].agent
        by_launch = {
            (*map(_plain, (each.server.url or each.server.command, *each.server.args)),): each.server.name
            for each in behind
        }
        names, leaving = {each.server.name for each in behind}, {e.path for e in file.entries if e.action == "delete"}
        managed = {each.server.name for each in routed if each.route != "gateway" and each.agent is agent}
        entries = lookup(file.before.document.value, agent.mcp.key)
        for name, entry in entries.items() if is_map(entries) else ():
            switch = agent.mcp.dialect.switch
            if (
                not is_map(entry)
                or (*agent.mcp.key, name) in leaving
                or name in managed
                or (switch and entry.get(switch.key) is (not switch.on))
            ):
                continue
            parts = (entry.get(key) for key in (agent.mcp.dialect.command, agent.mcp.dialect.args) if key in entry)
            launch = tuple(str(word) for part in parts for word in (part if is_list(part) else [part]))
            launch = launch or (str(entry.get(agent.mcp.dialect.url)),)
            if twin := name if name in names else by_launch.get(launch):
                message = f"`{twin}` is behind the gateway, but {agent.id} also starts it itself, as `{name}`"
                remedy = (
                    "This entry escapes the policies, and its tools stay in the context window. "
                    f"{'Take it over with `agentform import --write`, or remove' if name in names else 'Remove'} it."
                )
                found.append(warning("also-native", message, remedy, file.before.locate((*agent.mcp.key, name))))
    return found


def _plain(text: Sequence[object]) -> str:
    return "".join(map(str, text))
