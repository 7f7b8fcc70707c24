"""Turning tools off and on in the manifest's `policies`, where the last rule that matches wins."""

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from .....schema.diagnostics import Refusal, error, suggestion
from .....schema.frozen import frozen
from .....schema.manifest.fields import GATEWAY_NAME
from .....schema.secrets import quoted_name
from .....schema.values import is_list, is_map
from ....editing.manifest_text import ManifestText

_WILDCARD = re.compile(r"[*?]|\[.*\]")


@frozen
class _Rule:
    index: int
    glob: str
    access: str
    says_more: bool
    """It has other settings too, or is in an included file, and so is never removed."""


def tool_glob(given: str, servers: Collection[str], *, has_plugins: bool) -> str:
    """`server/tool`, from that or from `server__tool`. A plugin's servers are not in the manifest to compare with."""
    server, separator, tool = given.partition("__")
    if not separator or ("/" in server and server not in servers):
        server, tool = _parts(given)
    if not (server and tool):
        remedy = "Write it like github/delete_repo, or 'github/*' for all of a server's tools."
        raise Refusal(error("bad-tool-name", f"{quoted_name(given)} is not of the form server/tool", remedy))
    if not (has_plugins or _WILDCARD.search(server) or server in (*servers, GATEWAY_NAME)):
        message = f"the manifest has no server {quoted_name(server)}"
        raise Refusal(error("no-server", message, suggestion(server, servers)))
    return given if given == "*" else f"{server}/{tool}"


def disable_tools(text: ManifestText, glob: str) -> ManifestText:
    """`ask` rules stay, to decide again once the tools are enabled."""
    if _holds(text, glob, denied=True):
        return text
    text = _without(text, lambda rule: rule.access != "ask" and _covers(glob, rule.glob))
    return text if _holds(text, glob, denied=True) else _with_rule(text, glob, "deny")


def enable_tools(text: ManifestText, glob: str) -> ManifestText:
    """Only lifts denials: a tool that a rule says to ask about is still asked about."""
    if _holds(text, glob, denied=False):
        return text
    text = _without(text, lambda rule: rule.access == "deny" and _covers(glob, rule.glob))
    if _holds(text, glob, denied=False):
        return text
    # A wider denial remains. The exception to it comes last, so it must repeat what the other rules say.
    exceptions = {glob: "allow"}
    for rule in _rules(text):
        if rule.access == "deny" or not _overlap(glob, rule.glob):
            continue
        if _covers(rule.glob, glob):
            exceptions = {glob: rule.access}
        elif rule.access == "ask" or "ask" in exceptions.values():
            exceptions.pop(shared := _shared(glob, rule.glob), None)
            exceptions[shared] = rule.access
    text = _without(text, lambda rule: _covers(glob, rule.glob))
    for each, access in exceptions.items():
        text = _with_rule(text, each, access)
    return text


def part_matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name, pattern)


def _rules(text: ManifestText) -> list[_Rule]:
    policies = text.document.value.get("policies")
    listed = [*text.included_policies, *(policies if is_list(policies) else [policies])]
    return [
        _Rule(index, policy["match"], policy["access"], len(policy) > 2 or index < 0)
        for index, policy in enumerate(listed, -len(text.included_policies))
        if is_map(policy) and policy.get("access") and isinstance(policy.get("match"), str)
    ]


def _holds(text: ManifestText, glob: str, *, denied: bool) -> bool:
    """Whether it is certain that all of these tools are denied, or that none is."""
    for rule in reversed(_rules(text)):
        if _overlap(glob, rule.glob) and (rule.access == "deny") != denied:
            return False
        if _covers(rule.glob, glob):
            return True
    return not denied


def _without(text: ManifestText, unwanted: Callable[[_Rule], bool]) -> ManifestText:
    for rule in reversed(_rules(text)):
        if unwanted(rule) and not rule.says_more:
            text = text.remove_item("policies", rule.index)
    return text


def _with_rule(text: ManifestText, glob: str, access: str) -> ManifestText:
    return text.append_items("policies", {"match": glob, "access": access})


def _parts(glob: str) -> tuple[str, str]:
    server, _, tool = ("*/*" if glob == "*" else glob).rpartition("/")
    return server, tool


def _covers(wide: str, narrow: str) -> bool:
    """False where in doubt."""
    return all(map(_part_covers, _parts(wide), _parts(narrow)))


def _part_covers(wide: str, narrow: str) -> bool:
    if wide in ("*", narrow):
        return True
    # Read as text, the narrow pattern's wildcards can only be taken up by the wide one's stars.
    is_comparable = not _WILDCARD.search(narrow) or (not re.search(r"[?\[]", wide) and "[" not in narrow)
    return is_comparable and fnmatchcase(narrow, wide)


def _overlap(one: str, other: str) -> bool:
    """True where in doubt."""
    return all(map(_parts_overlap, _parts(one), _parts(other)))


def _parts_overlap(one: str, other: str) -> bool:
    ones, others = _WILDCARD.split(one), _WILDCARD.split(other)
    if len(ones) == 1 or len(others) == 1:
        return part_matches(one, other) or part_matches(other, one)
    starts_agree = ones[0].startswith(others[0]) or others[0].startswith(ones[0])
    return starts_agree and (ones[-1].endswith(others[-1]) or others[-1].endswith(ones[-1]))


def _shared(glob: str, other: str) -> str:
    """The glob for just the tools that both match."""
    parts: list[str] = []
    for ours, theirs in zip(_parts(glob), _parts(other), strict=True):
        if not (_part_covers(ours, theirs) or _part_covers(theirs, ours)):
            message = f"enabling `{glob}` would also override the rule for `{other}`, which it partly overlaps"
            raise Refusal(error("overlapping-rules", message, "Name the tools one by one, or edit `policies` by hand."))
        parts.append(theirs if _part_covers(ours, theirs) else ours)
    return "/".join(parts)
