"""The manifest's rules that span several fields, and its warnings.

They read the data as written, of any shape, so that one fault in a server does not hide the next.
"""

import math
import re
from collections.abc import Collection, Iterator

from ..diagnostics import suggestion
from ..secrets import announcing_flags, mask_value, quoted_name
from ..values import Value, is_list, is_map
from .fields import Invalid, Unquoted, as_list, check_references, is_null
from .model import PROMPT_KINDS, Server, Source
from .problems import Keys, Problem, subject

_LIKELY_MILLISECONDS = 10_000


def check_manifest(data: dict[str, Value], misspelt: Collection[Keys]) -> Iterator[Problem]:
    """`misspelt` holds the keys that an unknown key probably stands for: their absence is already explained."""
    agents = _names(data.get("agents")) or None
    profiles = data.get("profiles")
    profiles_known = ("profiles",) not in misspelt and (is_map(profiles) or is_null(profiles))
    yield from _literal_secrets(("vars",), _map(data.get("vars")))
    for name, profile in _map(profiles).items():
        yield from _literal_secrets(("profiles", name, "vars"), _map(_map(profile).get("vars")))
    for name, written in _map(data.get("servers")).items():
        if not is_map(written) and not is_null(written):
            continue
        keys, server = ("servers", name), Server.given(_map(written))
        yield from _launch(keys, server, misspelt)
        yield from _repeated_headers(keys, server)
        yield from _native_values((*keys, "extra"), server.get("extra"))
        yield from _likely_slips(keys, server)
        if agents is not None:
            yield from _listed_agents(keys, server, agents)
        if profiles_known:
            yield from _defined_profiles(keys, server, _map(profiles))
        for field in ("command", "args", "env", "url", "headers", "proxy", "oauth", "extra"):
            yield from _literal_secrets((*keys, field), server.get(field))
    skills = _map(data.get("skills"))
    yield from _sources(("skills", "sources"), skills.get("sources"), agents, misspelt)
    for section in ("plugins", *PROMPT_KINDS):
        yield from _sources((section,), data.get(section), agents, misspelt)
    for name, hook in _map(data.get("hooks")).items():
        yield from _unlisted_agents(("hooks", name, "agents"), _map(hook).get("agents"), agents)
    for index, policy in enumerate(listed if is_list(listed := data.get("policies")) else ()):
        for key in ("agents", "accept_gap"):
            yield from _unlisted_agents(("policies", index, key), as_list(_map(policy).get(key)), agents)
    yield from _unlisted_agents(("settings",), _map(data.get("settings")), agents)
    yield from _native_values(("settings",), data.get("settings"))
    for index, entry in enumerate(listed if is_list(listed := data.get("instructions")) else ()):
        yield from _unlisted_agents(("instructions", index, "agents"), _map(entry).get("agents"), agents)
    yield from _unlisted_agents(("skills", "agents"), skills.get("agents"), agents)


def leaves(value: Value, keys: Keys = ()) -> Iterator[tuple[Keys, Value]]:
    if is_map(value) or is_list(value):
        for key, item in value.items() if is_map(value) else enumerate(value):
            yield from leaves(item, (*keys, key))
    else:
        yield keys, value


def _map(value: Value) -> dict[str, Value]:
    return value if is_map(value) else {}


def _names(value: Value) -> list[str]:
    names: list[Value] = list(value) if is_map(value) or is_list(value) else []
    return names if all(isinstance(name, str) for name in names) else []


def _launch(keys: Keys, server: dict[str, Value], misspelt: Collection[Keys]) -> Iterator[Problem]:
    local, remote = "command" in server, "url" in server
    if local and remote:
        message = f"{subject(keys)} has both `command` and `url`"
        yield Problem((*keys, "url"), "command-or-url", message, "Keep one, or make two servers.", on_key=True)
    elif not local and not remote:
        if (*keys, "command") not in misspelt and (*keys, "url") not in misspelt:
            remedy = "Add `command` for a program to start, or `url` for a remote server, indented below the name."
            yield Problem(keys, "command-or-url", f"{subject(keys)} needs `command` or `url`", remedy, on_key=True)
    else:
        kind, other = ("command", "url") if local else ("url", "command")
        instead = "give a command its settings in `env`" if local else "give a remote server its settings in `headers`"
        for field in ("headers", "proxy", "ca_file", "oauth") if local else ("args", "env", "cwd"):
            if server.get(field):
                message = f"{subject((*keys, field))} works only with `{other}`, and this server has `{kind}`"
                yield Problem((*keys, field), "misplaced-key", message, f"Remove it; {instead}.", on_key=True)
        if (transport := server.get("transport")) in (("http", "sse") if local else ("stdio",)):
            message = f"{subject((*keys, 'transport'))} is {transport}, which needs `{other}`, not `{kind}`"
            yield Problem((*keys, "transport"), "wrong-transport", message, f"Remove `transport`, or give `{other}`.")


def _sources(keys: Keys, written: Value, agents: list[str] | None, misspelt: Collection[Keys]) -> Iterator[Problem]:
    entries = None if is_null(written) else as_list(written)
    for index, entry in enumerate(entries if is_list(entries) else []):
        at = (*keys, index)
        if is_list(entry) or (*at, "path") in misspelt or (*at, "git") in misspelt:
            continue
        source = Source.given(entry if is_map(entry) else {"path": entry})
        if "git" not in source:
            if "path" not in source:
                remedy = "Give a folder, as in ./skills, or a repository, as in {git: URL}."
                yield Problem(at, "path-or-git", f"{subject(at)} needs `path` or `git`", remedy)
            elif re.match(r"[a-z+]{2,20}://|git@[^/]+:", str(source["path"])):
                yield Problem(at, "path-or-git", f"{subject(at)} is a URL, not a folder", "Write it as {git: URL}.")
            elif "ref" in source:
                message = f"{subject((*at, 'ref'))} works only with `git`"
                yield Problem((*at, "ref"), "misplaced-key", message, "Remove it, or add `git`.", on_key=True)
        elif isinstance(url := source["git"], str) and mask_value(url) != url:
            message = f"{subject((*at, 'git'))} seems to hold a secret"
            remedy = "Leave it out, and let a git credential helper or SSH sign in."
            yield Problem((*at, "git"), "literal-secret", message, remedy, "warning")
        yield from _unlisted_agents((*at, "agents"), source.get("agents"), agents)


def _unlisted_agents(keys: Keys, written: Value, agents: list[str] | None) -> Iterator[Problem]:
    for index, agent in enumerate(_names(written)):
        if agents is not None and agent not in agents:
            yield _unlisted((*keys, agent if is_map(written) else index), agent, agents)


def _unlisted(place: Keys, agent: str, agents: list[str]) -> Problem:
    message = f"{subject(place[:-1])} names {quoted_name(agent)}, which is not in the manifest's `agents`"
    remedy = f"{suggestion(agent[:80], agents)} Or add it to the manifest's `agents`."
    return Problem(place, "unlisted-agent", message, remedy, on_key=True)


def _repeated_headers(keys: Keys, server: dict[str, Value]) -> Iterator[Problem]:
    first: dict[str, str] = {}
    for name in _map(server.get("headers")):
        if first.setdefault(name.lower(), name) != name:
            message = f"{subject((*keys, 'headers'))} has {quoted_name(name)} twice: header names ignore case"
            yield Problem((*keys, "headers", name), "invalid-name", message, "Keep one of them.", on_key=True)


def _native_values(keys: Keys, by_agent: Value) -> Iterator[Problem]:
    for place, value in leaves(_map(by_agent), keys):
        if isinstance(value, Unquoted) and isinstance(value.typed, float) and not math.isfinite(value.typed):
            message = f"{subject(place)} is not a finite number"
            yield Problem(place, "invalid-value", message, "Put it in quotes if it is text.")
        try:
            check_references(value)
        except Invalid as invalid:
            yield Problem(place, invalid.code, f"{subject(place)} {invalid}", invalid.remedy)


def _listed_agents(keys: Keys, server: dict[str, Value], agents: list[str]) -> Iterator[Problem]:
    chosen = _names(server.get("agents")) if is_list(server.get("agents")) else []
    uses = [((*keys, "agents", index), agent) for index, agent in enumerate(chosen)]
    uses += [((*keys, "extra", agent), agent) for agent in _map(server.get("extra"))]
    for place, agent in uses:
        if agent not in agents:
            yield _unlisted(place, agent, agents)
        elif chosen and agent not in chosen:
            message = f"{subject(place)} has no effect: that agent is not in this server's `agents`"
            yield Problem(place, "unused-extra", message, "Remove it, or add the agent.", "warning", on_key=True)


def _defined_profiles(keys: Keys, server: dict[str, Value], profiles: Collection[str]) -> Iterator[Problem]:
    written = _map(server.get("when")).get("profile")
    if is_null(written) or is_map(written):
        return
    place = (*keys, "when", "profile")
    for index, name in enumerate(_names(as_list(written))):
        if name not in profiles:
            message = f"{subject(place)} names {quoted_name(name)}, which is not in `profiles`"
            remedy = f"{suggestion(name[:80], profiles)} A profile is defined by its name under `profiles:`."
            yield Problem((*place, index), "undefined-profile", message, remedy)


def _likely_slips(keys: Keys, server: dict[str, Value]) -> Iterator[Problem]:
    command, timeout = server.get("command"), server.get("timeout")
    if isinstance(command, str) and _is_command_line(command):
        message = f"{subject((*keys, 'command'))} looks like a whole command line, but no shell will split it"
        remedy = "Give the program alone as `command`, and its arguments as `args: [...]`."
        yield Problem((*keys, "command"), "command-line", message, remedy, "warning")
    for field in ("env", "headers"):
        for name, value in _map(server.get(field)).items():
            if isinstance(value, str) and re.fullmatch(r"(?:Bearer )?\$[A-Z_][A-Z0-9_]*", value):
                message = f"{subject((*keys, field, name))} is plain text, since it has no braces"
                remedy = "To read a variable, write ${NAME}."
                yield Problem((*keys, field, name), "bare-variable", message, remedy, "warning")
    if isinstance(timeout, Unquoted) and type(timeout.typed) is int and timeout.typed >= _LIKELY_MILLISECONDS:
        message = f"{subject((*keys, 'timeout'))} is read as seconds, but looks like milliseconds"
        yield Problem((*keys, "timeout"), "timeout-unit", message, "Add the unit: `ms` or `s`.", "warning")


def _is_command_line(command: str) -> bool:
    """A path may hold spaces, but does not start with a bare word or go on with a flag or another path."""
    first, *rest = re.sub(r"\$\{[^{}]*\}", "/x", command).split() or [""]
    return bool(rest) and (not re.search(r"[/\\]", first) or any(re.match(r"--?\w|[/@~]|\./", word) for word in rest))


def _literal_secrets(keys: Keys, value: Value, name: str = "") -> Iterator[Problem]:
    if is_map(value):
        for key, item in value.items():
            yield from _literal_secrets((*keys, key), item, key)
    elif is_list(value):
        for index, flag in enumerate(announcing_flags(value)):
            yield from _literal_secrets((*keys, index), value[index], flag or name)
    elif isinstance(value, str) and mask_value(value, name) != value:
        message = f"{subject(keys)} looks like a secret, and would be copied into each agent's config"
        remedy = "Keep it in an environment variable, and write ${NAME} here, with no default."
        yield Problem(keys, "literal-secret", message, remedy, "warning")
