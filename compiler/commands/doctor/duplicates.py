"""One server under two names. The planner finds those that an agent reads from two files, or beside the gateway."""

from collections.abc import Iterator

from ....schema.diagnostics import Diagnostic, warning
from ....schema.values import Value, is_list, same
from ....targets.servers.respelling import unnested
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import Agent
from ...workspace.host import real
from .subject import Config, Subject

Words = tuple[str, ...]
"""A command with its arguments, or a URL."""


def duplicates(subject: Subject) -> Iterator[Diagnostic]:
    yield from _in_manifest(subject)
    for config in subject.configs:
        yield from _in_config(subject, config)


def _in_manifest(subject: Subject) -> Iterator[Diagnostic]:
    """Two names are harmless while no agent gets both."""
    if subject.desired is None or subject.source is None:
        return
    agents: dict[str, set[str]] = {}
    for each in subject.desired.routed:
        agents.setdefault(each.server.name, set()).add(each.agent.id)
    earlier: dict[str, list[str]] = {}
    for spec in subject.desired.bundle.servers:
        twins = earlier.setdefault(spec.launch_key, [])
        for twin in twins:
            if both := agents.get(spec.name, set()) & agents.get(twin, set()):
                message = f"`{spec.name}` is the same server as `{twin}`, and both reach {', '.join(sorted(both))}"
                remedy = "Remove one of them, or give them different `agents`."
                yield warning("same-server", message, remedy, subject.source.locate("servers", spec.name))
                break
        twins.append(spec.name)


def _in_config(subject: Subject, config: Config) -> Iterator[Diagnostic]:
    agent, path = config.agent, config.snapshot.path
    desired = subject.desired
    targets = [each for each in desired.targets if real(each.path) == path] if desired else []
    ours = {claim.path[-1] for target in targets for claim in target.claims if claim.path[:-1] == agent.mcp.key}
    planned = (
        (entry for file in subject.plan.files if file.path == path for entry in file.entries) if subject.plan else ()
    )
    leaving = {entry.path[-1] for entry in planned if entry.action == "delete"}
    declared = {
        _declared_words(each.server): each.server.name
        for each in (desired.routed if desired else ())
        if each.agent is agent and each.route != "gateway" and each.server.active and each.server.enabled
    }
    seen: dict[Words, list[tuple[str, list[Value]]]] = {}
    for name, written in config.entries.items():
        entry, switch = unnested(agent, written), agent.mcp.dialect.switch
        is_off = switch is not None and entry.get(switch.key) is (not switch.on)
        if name in ours or name in leaving or is_off or not (words := _entry_words(agent, entry)):
            continue
        # One program with two sets of variables is likely two accounts.
        settings = [
            entry.get(key) or None
            for key in (agent.mcp.dialect.env, agent.mcp.dialect.headers, agent.mcp.dialect.cwd)
            if key
        ]
        equal = (other for other, theirs in seen.setdefault(words, []) if same(theirs, settings))
        if (twin := declared.get(words) or next(equal, None)) not in (None, name):
            message = f"{agent.id} gets one server twice, as `{twin}` and as `{name}`"
            yield warning("same-entry", message, "Remove this entry, unless you need both.", config.locate(name))
        seen[words].append((name, settings))


def _declared_words(server: ResolvedServer) -> Words:
    return tuple("".join(map(str, text)) for text in (server.url or server.command, *server.args))


def _entry_words(agent: Agent, entry: dict[str, Value]) -> Words:
    dialect = agent.mcp.dialect
    keys = (dialect.command, dialect.args, dialect.url, dialect.http_url, *dialect.other_urls)
    parts = (entry[key] for key in keys if key and entry.get(key))
    return tuple(str(word) for part in parts for word in (part if is_list(part) else [part]))
