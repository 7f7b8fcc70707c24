"""What an agent was seen to load, against what the manifest gives it."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...compiler.commands.holdings import Holding
from ...schema.manifest.checks import leaves
from ...schema.secrets import mask_text
from ...targets.spec.agent import Agent
from ...targets.spec.asking import Asking
from .sessions import Seen

Json = dict[str, Any]

_FIRING = ("session_start", "prompt", "turn_end")
_TROUBLE = re.compile(r"(?i)error|fail|invalid|warn|skip|disabled|trust|cannot|connecting|✗")
_REMEDIES = {
    "servers": "`agentform health {name}` shows whether it starts. If so, turn it on or approve it in {agent}.",
    "skills": "See that {agent} has not turned it off, and that its list of skills is not too long.",
    "subagents": "See that {agent} has not turned it off, and takes every key of its `extra`.",
    "commands": "See that {agent} takes every key of its `extra`.",
    "instructions": "See whether {agent} is set to read another file, or to stop at some size.",
    "hooks": "See that {agent} has not turned hooks off, and that it finds agentform on its PATH.",
}


def findings(
    agent: Agent, asking: Asking, held: Sequence[Holding], seen: Seen, gateway: str, untrusted: str | None
) -> Iterator[Json]:
    """`untrusted` is the remedy, if the plan knows that the agent does not trust our hook."""
    request = _plain(" ".join(str(part) for keys, value in leaves(seen.request) for part in (*keys[-1:], value)))
    fired = [each.event in seen.events for each in held if each.event in _FIRING and each.state != "cannot"]
    for each in held:
        if each.kind == "settings" or each.state in ("cannot", "unmanaged") or each.route == "native":
            continue
        kind = {"rules": "instructions", "policies": "hooks"}.get(each.kind, each.kind)
        why = (
            "It shows only once it is used." if seen.request else f"{agent.title} can be asked only about its servers."
        )
        if kind == "servers":
            loaded = _server(gateway if each.route == "gateway" else each.name, asking, seen, request)
        elif kind == "hooks":
            loaded = each.event in seen.events if each.event in _FIRING else any(fired) if fired else None
            loaded = False if untrusted and each.event not in seen.events else loaded if seen.request else None
            why = "It runs only when a tool is called, and none is."
        elif kind in asking.lists and each.route != "skill":
            loaded = _matches(asking.lists[kind], each.name, seen.output)
        elif kind == "commands" and each.route != "skill":
            loaded = _command(each.name, asking, seen)
        else:
            can_show = each.marks and seen.request is not None
            loaded = all(_plain(mark) in request for mark in each.marks) if can_show else None
        row: Json = {"kind": each.kind, "name": each.name, "verdict": "loaded", "reason": None, "remedy": None}
        if loaded is None:
            row |= {"verdict": "not checkable", "reason": why}
        elif not loaded:
            remedy = (
                untrusted
                if kind == "hooks" and untrusted
                else _REMEDIES[kind].format(name=each.name, agent=agent.title)
            )
            reason = _said_about(each.name, seen) or f"{agent.title} gives no reason."
            row |= {
                "verdict": "missing",
                "reason": reason,
                "remedy": remedy if each.state == "ok" else "Run `agentform apply`.",
            }
        yield row


def _server(name: str, asking: Asking, seen: Seen, request: str) -> bool | None:
    if asking.listing and asking.listing.server:
        return _matches(asking.listing.server, name, seen.listing)
    if seen.request is None:
        return None
    if asking.requiring:
        return name not in seen.failed_servers
    return _matches(asking.server, name, request) if asking.server else None


def _command(name: str, asking: Asking, seen: Seen) -> bool | None:
    if asking.listing and asking.listing.command:
        return _matches(asking.listing.command, name, seen.listing)
    return False if _said_about(name, seen, as_file=True) else None


def _matches(pattern: str, name: str, text: str) -> bool:
    """Agents respell whatever in a name is no letter or digit."""
    words = map(re.escape, re.split(r"[^A-Za-z0-9]", name))
    return re.search(pattern.replace("<name>", "[^A-Za-z0-9]".join(words)), text, re.MULTILINE) is not None


def _said_about(name: str, seen: Seen, *, as_file: bool = False) -> str | None:
    named = rf"(?<![\w-]){re.escape(name)}" + (r"\.(?:toml|md)" if as_file else r"(?![\w-])")
    for line in f"{seen.output}\n{seen.listing}".split("\n"):
        # Of a long line of JSON, only the object that names it.
        for part in re.findall(r"\{[^{}]*\}", line) if line.startswith("{") else [line]:
            if re.search(named, part) and _TROUBLE.search(part):
                return mask_text(" ".join(part.split()))[:300]
    return None


def last_words(seen: Seen) -> str:
    lines = [line.strip() for line in (seen.output or seen.listing).split("\n") if line.strip()]
    earlier = [line for line in lines[:-1] if _TROUBLE.search(line)][-2:] or lines[-2:-1]
    return mask_text(" ".join([*earlier, *lines[-1:]]))[-400:]


def _plain(text: str) -> str:
    """Agents wrap, quote and escape what they pass on."""
    return " ".join(html.unescape(text).replace("\\", "").split())
