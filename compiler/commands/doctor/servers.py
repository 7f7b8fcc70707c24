"""What the servers need in order to start, as this shell sees it, and one server under two names."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from ....schema.diagnostics import Diagnostic, Location, error, warning
from ....schema.references import EnvRef, parse_references
from ....schema.secrets import mask_text
from ....schema.values import Value, is_list, same
from ....targets.runtime.bundling import ServerSpec
from ....targets.servers.respelling import unnested
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import McpAgent
from ...workspace.host import real
from .subject import Config, Subject

Words = tuple[str, ...]
"""A command with its arguments, or a URL."""

_FIRST_PROGRAM = re.compile(r"\s*([\w./-]+)(?:\s[^|]*(?:\|[^|]+)*)?")
"""A shell line that plainly starts with a program, and has no `||` to fall back on."""

_SHELL_WORD = re.compile(
    r"\.|case|cd|command|echo|eval|exec|exit|export|for|if|printf|read|set|source|test|unset|while"
    + ("|call|type" if os.name == "nt" else "")
)


def missing_variables(subject: Subject) -> Iterator[Diagnostic]:
    for spec in _servers(subject):
        parts = (part for text in spec.templates for part in parse_references(text))
        required = {part.name for part in parts if isinstance(part, EnvRef) and part.default is None}
        for name in sorted(required - spec.env_from.keys() - set(spec.allow_empty)):
            if not os.environ.get(name):
                message = f"`{spec.name}` needs {name}, which is {'empty' if name in os.environ else 'not set'} here"
                remedy = "Set it where the agents start, get it with `env_from`, or list it in `allow_empty`."
                yield error("missing-variable", message, remedy, _locate(subject, spec))


def missing_commands(subject: Subject) -> Iterator[Diagnostic]:
    served = subject.workspace and subject.workspace.record.served
    for spec in _servers(subject):
        # A launcher adds the PATH of the last apply.
        fallback = [served.search_path] if served and served.search_path and spec.routes else []
        search_path = os.pathsep.join([os.environ.get("PATH", os.defpath), *fallback])
        yield from _missing_to_start(subject, spec, search_path, fallback)
        yield from _missing_for_env_from(subject, spec, search_path)


def _missing_to_start(
    subject: Subject, spec: ServerSpec, search_path: str, fallback: list[str]
) -> Iterator[Diagnostic]:
    if (ca_file := _filled(spec, spec.ca_file or "")) and not os.path.isfile(os.path.expanduser(ca_file)):
        message = f"`{spec.name}` needs the certificates in {spec.ca_file}, which is no file"
        yield error("missing-file", message, "Correct its `ca_file`.", _locate(subject, spec, "ca_file"))
    cwd, command = _filled(spec, spec.cwd or ""), _filled(spec, spec.command)
    own_path = _filled(spec, spec.env.get("PATH", ""))
    if cwd and not os.path.isdir(cwd):
        message = f"`{spec.name}` starts in {spec.cwd}, which is no folder"
        yield error("missing-folder", message, "Create it, or correct its `cwd`.", _locate(subject, spec, "cwd"))
    elif command and cwd is not None and own_path is not None:
        search_path = os.pathsep.join([own_path, *fallback]) if own_path else search_path
        if fault := _fault(command, spec.command, cwd, search_path):
            message, at = f"`{spec.name}` runs {fault[0]}", _locate(subject, spec, "command")
            yield error("missing-command", message, fault[1], at)


def _missing_for_env_from(subject: Subject, spec: ServerSpec, search_path: str) -> Iterator[Diagnostic]:
    folder = str(subject.path.parent) if subject.path else ""
    for name, line in spec.env_from.items():
        first = _FIRST_PROGRAM.fullmatch(line) if isinstance(line, str) else None
        if first is None or _SHELL_WORD.fullmatch(first[1]) or name in spec.allow_empty:
            continue
        if fault := _fault(first[1], first[1], folder, search_path):
            message = f"`{spec.name}` gets {name} from {fault[0]}"
            yield error("missing-command", message, fault[1], _locate(subject, spec, "env_from", name))


def _fault(program: str, written: str, folder: str, search_path: str) -> tuple[str, str] | None:
    """The end of a message, and a remedy. Both quote it as `written`, since a variable's value is never shown."""
    shown, is_path = mask_text(written), bool(os.path.dirname(program))
    place = os.path.join(folder, program) if is_path else program
    if shutil.which(place, path=search_path):
        return None
    if not is_path:
        remedy = "Put its arguments in `args`." if " " in program else "Install it, or give its full path."
        return f"`{shown}`, which is not on PATH", remedy
    if not os.path.isfile(place):
        return f"`{shown}`, which is no file", "Install it there, or correct the path."
    remedy = f"Run `chmod +x {shlex.quote(place)}`." if shown == program else "Make it executable."
    return f"`{shown}`, which is not executable", remedy


def _filled(spec: ServerSpec, template: str) -> str | None:
    """None if it needs a variable that has no value here."""
    pieces: list[str] = []
    for part in parse_references(template):
        if not isinstance(part, EnvRef):
            pieces.append(str(part))
        elif part.name in spec.env_from or (value := os.environ.get(part.name) or part.default) is None:
            return None
        else:
            pieces.append(value)
    return "".join(pieces)


def _servers(subject: Subject) -> list[ServerSpec]:
    return subject.desired.bundle.servers if subject.desired else []


def _locate(subject: Subject, spec: ServerSpec, *keys: str) -> Location | None:
    if (source := subject.source) is None:
        return None
    return source.locate(*(("servers", spec.name, *keys) if spec.name in source.manifest.servers else ("plugins",)))


def duplicates(subject: Subject) -> Iterator[Diagnostic]:
    """The planner finds those that an agent reads from two files, or beside the gateway."""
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


def _entry_words(agent: McpAgent, entry: dict[str, Value]) -> Words:
    dialect = agent.mcp.dialect
    keys = (dialect.command, dialect.args, dialect.url, dialect.http_url, *dialect.other_urls)
    parts = (entry[key] for key in keys if key and entry.get(key))
    return tuple(str(word) for part in parts for word in (part if is_list(part) else [part]))
