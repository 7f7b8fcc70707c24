"""What one probe is asked to do, and which tools it may call."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches

from ..bundle import Rules, rules_for
from ..core.service import Json, is_object, object_at
from ..core.tools import is_destructive
from .values import snake_case

_READING = "get list read search find show describe count view lookup"
_CHANGING = (
    "add append apply approve archive cancel claim clear close commit consume create delete deploy destroy drop edit "
    "erase exec execute insert install kill lock mark merge modify move next pop publish purge push put remove rename "
    "replace reset restart revoke rm rotate run save send set start stop submit sync truncate update upload upsert "
    "wipe write"
)
_JOINING = "and or then"
_SLOW_NAME = r"(^|_)(a?wait|sleep|long_running)(_|$)"
_SLOW_DESCRIPTION = r"(?i)\s*(waits?|sleeps?|blocks?) (for|until)\b"


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The manifest's `probe` section, which has the defaults. Times are in seconds."""

    pass_score: int
    p95: float
    error_percent: int
    min_samples: int
    calls: int
    tools: int
    concurrency: int
    timeout: float
    time_limit: float


@dataclass(frozen=True, kw_only=True)
class Settings:
    thresholds: Thresholds
    seed: int
    tools: list[str] = field(default_factory=list[str])
    """Those that the user named. With none, the probe picks."""
    arguments: Json | None = None
    allow_mutating: bool = False
    consents: bool = False
    """To calls that a policy asks about."""
    secrets: list[str] = field(default_factory=list[str], repr=False)
    """From the command line. A server may repeat them in an error."""


class CannotProbe(Exception):
    """The user asked for something that must not or cannot be done. No tool has been called."""

    def __init__(self, code: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.code, self.message, self.remedy = code, message, remedy


def choose(
    tools: list[Json], server: str, policies: list[Json], settings: Settings
) -> tuple[list[Json], dict[str, str]]:
    """The tools to call, and why each other one is left alone."""
    by_name = {tool["name"]: tool for tool in tools if isinstance(tool.get("name"), str)}
    rules = {name: rules_for(policies, server, name) for name in by_name}
    if settings.tools:
        for name in settings.tools:
            _require_callable(name, by_name, rules_for(policies, server, name), settings)
        return [by_name[name] for name in dict.fromkeys(settings.tools)], {}
    left = {name: reason for name, tool in by_name.items() if (reason := _objection(tool, rules[name]))}
    safe = [name for name in by_name if name not in left]
    most = settings.thresholds.tools
    return [by_name[name] for name in safe[:most]], left | dict.fromkeys(safe[most:], "beyond `probe.tools`")


def only_reads(tool: Json, rules: Rules) -> bool:
    hints = object_at(tool, "annotations")
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", tool["name"])] or [""]
    if rules.destructive:
        return False
    if "readOnlyHint" in hints:
        # A name such as `delete_all` outweighs a hint that may have been copied from another tool.
        return hints["readOnlyHint"] is True and not is_destructive({"name": tool["name"]})
    if hints.get("destructiveHint") is True:
        return False
    return words[0] in _READING.split() and set(words).isdisjoint([*_CHANGING.split(), *_JOINING.split()])


def _objection(tool: Json, rules: Rules) -> str | None:
    if rules.access != "allow":
        return "denied by a policy" if rules.access == "deny" else "a policy asks first"
    if is_object(execution := tool.get("execution")) and execution.get("taskSupport") == "required":
        return "runs only as a task"
    if not only_reads(tool, rules):
        return "may change data"
    return "slow by design" if _says_it_waits(tool) else None


def _says_it_waits(tool: Json) -> bool:
    """Its time would say nothing about the server. A name such as `get_wait_times` only speaks of waiting."""
    name = snake_case(tool["name"])
    by_name = re.search(_SLOW_NAME, name) and set(name.split("_")).isdisjoint(_READING.split())
    return bool(by_name or re.match(_SLOW_DESCRIPTION, str(tool.get("description"))))


def _require_callable(name: str, tools: dict[str, Json], rules: Rules, settings: Settings) -> None:
    if rules.access == "deny":
        raise CannotProbe("denied", f"a policy denies `{name}`", "Name another tool, or change the policy.")
    if name not in tools:
        nearest = get_close_matches(name, tools, n=1)
        remedy = f"Did you mean `{nearest[0]}`?" if nearest else "Leave --tool out to have the probe pick."
        raise CannotProbe("no-tool", f"the server has no tool `{name}`", remedy)
    if not (settings.allow_mutating or only_reads(tools[name], rules)):
        remedy = "It would be called many times, with odd values too. On data that you can lose, add --allow-mutating."
        raise CannotProbe("mutating", f"`{name}` is not known to be read-only", remedy)
    if rules.access == "ask" and not settings.consents:
        remedy = "If the calls are intended, add --yes."
        raise CannotProbe("needs-consent", f"a policy asks before each call of `{name}`", remedy)
