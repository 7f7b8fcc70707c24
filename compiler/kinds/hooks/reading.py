"""Agents' own hooks and rules, in the manifest's terms."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from ....schema.values import KeyPath, Value, element, is_list, is_map, lookup
from ....targets.runtime.hook_entries import is_ours
from ....targets.spec.hooks import Hooks

Rule = tuple[KeyPath, str, dict[str, Value] | None]
"""Its keys in the file, its text, and the policy that says the same, if one does."""

_SUBJECTS = {"bash": "shell", "read": "read", "edit": "edit", "write": "edit", "webfetch": "fetch"}
_DECISIONS = {"allow": "allow", "ask": "ask", "prompt": "ask", "ask_user": "ask", "deny": "deny", "forbidden": "deny"}


def handlers(events: Value, hooks: Hooks) -> Iterator[tuple[str, str | None, str | None, dict[str, Value]]]:
    """Each with its event's name there and here, and its matcher."""
    ours = {own: event for event, own in hooks.events.items()}
    for name, groups in events.items() if is_map(events) else ():
        for group in (group for group in groups if is_map(group) and not is_ours(group)) if is_list(groups) else ():
            matcher = given if isinstance(given := group.get("matcher"), str) and given not in ("", "*", ".*") else None
            inner = group.get("hooks", [group])
            yield from (
                ((name, ours.get(name), matcher, each) for each in inner if is_map(each)) if is_list(inner) else ()
            )


def rules_in_settings(style: str, settings: Value) -> Iterator[Rule]:
    if style == "lists":
        for word in ("allow", "ask", "deny"):
            rules = found if is_list(found := lookup(settings, ("permissions", word))) else []
            for rule in (rule for rule in rules if isinstance(rule, str) and not rule.startswith("mcp__")):
                yield ("permissions", word, element(rule)), rule, _from_list(rule, word)
        return
    for tool, rules in found.items() if is_map(found := lookup(settings, ("permission",))) else ():
        for pattern, word in rules.items() if is_map(rules) and tool in _SUBJECTS else ():
            # In a path, its `*` also crosses folders.
            is_plain = tool == "bash" and "?" not in pattern and pattern != "*"
            yield (
                ("permission", tool, pattern),
                f"{tool}: {pattern}",
                _policy("shell", pattern, word) if is_plain else None,
            )


def rules_in_file(style: str, text: str) -> Iterator[Rule]:
    if style == "prefix-rules":
        for call in re.findall(r"(?ms)^prefix_rule\((.*?)\)\s*$", text):
            words, word = (
                re.search(r'pattern\s*=\s*(\[(?:\s*"[^"\s*]+"\s*,?)+\s*\])', call),
                re.search(r'decision\s*=\s*"(\w+)"', call),
            )
            prefix = words and " ".join(re.findall(r'"([^"]+)"', words[1]))
            yield (
                (),
                prefix or " ".join(call.split())[:60],
                _policy("shell", f"{prefix} *", word[1] if word else "allow") if prefix else None,
            )
        return
    with suppress(tomllib.TOMLDecodeError):
        for rule in (rule for rule in tomllib.loads(text).get("rule", ()) if is_map(rule)):
            prefixes = given if is_list(given := rule.get("commandPrefix")) else [given]
            is_plain = rule.keys() <= {"toolName", "commandPrefix", "decision", "priority", "denyMessage"}
            for prefix in prefixes:
                policy = (
                    _policy("shell", f"{prefix.strip()} *", rule.get("decision"))
                    if is_plain and isinstance(prefix, str)
                    else None
                )
                yield (), str(prefix or json.dumps(rule.get("toolName"), default=str)), policy


def _from_list(rule: str, word: str) -> dict[str, Value] | None:
    parts = re.fullmatch(r"(Bash|Read|Edit|WebFetch)(?:\((.+)\))?", rule)
    if parts is None:
        return None
    subject, pattern = _SUBJECTS[parts[1].lower()], parts[2]
    if pattern is None:
        return _policy(subject, "**" if subject in ("read", "edit") else "*", word)
    if subject == "shell":
        return _policy(subject, re.sub(r":\*$", " *", pattern), word)
    if subject == "fetch":
        return _policy(subject, pattern.removeprefix("domain:"), word) if pattern.startswith("domain:") else None
    return _policy(subject, re.sub(r"^//(?=\*\*/)|^/(?=/)|^/(?=.*/)|^\./(?=.*/)", "", pattern), word)


def _policy(subject: str, pattern: str, word: Value) -> dict[str, Value] | None:
    if (decision := _DECISIONS.get(str(word))) is None or not pattern.isprintable():
        return None
    return {
        subject: pattern.replace("${", "$${"),
        **({"auto_approve": True} if decision == "allow" else {"access": decision}),
    }
