"""Policies about an agent's own tools: which of them its own rules can hold, and which need our hook. Pure."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from ..schema.frozen import frozen
from ..schema.values import KeyPath, Value, element
from .spec.agent import Agent

Policy = Mapping[str, Value]
"""`subject`, `pattern`, its `index` in the manifest, and some of `access`, `auto_approve` and `agents`."""
Action = Literal["deny", "ask", "approve"]

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_SUBJECT_TOOLS = {"shell": "Bash", "read": "Read", "edit": "Edit", "fetch": "WebFetch"}
_FILE_TOOLS = {"read": '"read_file"', "edit": '["replace", "write_file"]'}
_PLAIN_WORDS = r"[\w@%+=:,./-]+(?: [\w@%+=:,./-]+)*"


@frozen
class Route:
    policy: Policy
    action: Action
    how: Literal["native", "hook", "not enforced", "no such tool"]
    rules: tuple[str, ...] = ()
    """The agent's own, as patterns in its style. Beside a hook they hold for the plain spellings."""
    remark: str = ""


def hook_tools(agent: Agent) -> dict[str, str]:
    """The reference agent's name for each tool that its hooks see."""
    if agent.hooks and agent.hooks.tools is not None:
        return dict(agent.hooks.tools)
    return {own: theirs for theirs in reversed([*agent.tools.own]) for own in agent.tools.of(theirs)}


def routes(
    agent: Agent, policies: Sequence[Policy], *, in_project: bool, unwritable: Sequence[str] = ()
) -> list[Route]:
    """`unwritable` are the subjects for which the agent's file has no room for patterns."""
    own = [each for each in policies if agent.id in each.get("agents", [agent.id])]
    file = agent.own_rules and agent.own_rules.file
    style = agent.own_rules.style if agent.own_rules and not (file and in_project and not file.project) else None
    found: list[Route] = []
    for place, policy in enumerate(own):
        rivals = [(index, each) for index, each in enumerate(own) if _overlap(policy, each)]
        later, others = [each for index, each in rivals if index > place], [each for _, each in rivals]
        actions: list[Action] = [policy["access"]] if policy.get("access") in ("ask", "deny") else []
        for action in actions or ["approve"] * bool(policy.get("auto_approve")):
            is_sound = policy["subject"] not in unwritable and _is_sound(action, style, later, others)
            rules, is_exact = _rules(style, policy, action, in_project) if is_sound else ((), False)
            found.append(_route(agent, policy, action, rules, is_exact))
    return found


def _route(agent: Agent, policy: Policy, action: Action, rules: tuple[str, ...], is_exact: bool) -> Route:
    hooks, subject = agent.hooks, policy["subject"]
    lacks_tool = hooks is not None and subject == "fetch" and _SUBJECT_TOOLS[subject] not in hook_tools(agent).values()
    if not agent.has_own_tools or (lacks_tool and agent.tools.own):
        return Route(policy, action, "no such tool")
    if rules and (is_exact or action == "approve"):
        return Route(policy, action, "native", rules, "" if is_exact else "for whole words only")
    if hooks is None or lacks_tool:
        return Route(policy, action, "not enforced", remark="agentform has no hook for it")
    if action == "approve" and "allow" not in hooks.decisions:
        return Route(policy, action, "not enforced", remark="it has no such rule here, and its hooks cannot approve")
    if action == "ask" and "ask" not in hooks.decisions:
        return Route(
            policy, action, "hook", rules, "blocks what its own rule misses" if rules else "blocks, as it cannot ask"
        )
    return Route(policy, action, "hook", rules)


def _is_sound(action: Action, style: str | None, later: Sequence[Policy], others: Sequence[Policy]) -> bool:
    """An agent's rule has no exceptions, so it is written only where no later policy makes one."""
    if action != "approve":
        return all(_STRICTNESS[each.get("access", action)] >= _STRICTNESS[action] for each in later)
    # In a map the last match wins, and a new key goes to the end.
    outranks_an_ask = style == "map" and any(each.get("access") == "ask" for each in others)
    return not outranks_an_ask and all(each.get("auto_approve", True) for each in later)


def _rules(style: str | None, policy: Policy, action: Action, in_project: bool) -> tuple[tuple[str, ...], bool]:
    """They match no more than the policy does. The second says that they match all of that, in every spelling."""
    subject, pattern = policy["subject"], policy["pattern"]
    if style == "lists" and not re.search(r"[()\\]|:\*$", pattern):
        if subject == "shell":
            return (f"Bash({pattern})",), action == "approve"
        if subject == "fetch":
            return (
                ((f"WebFetch(domain:{pattern})",), True) if re.fullmatch(r"(?:\*\.)?[\w.-]+", pattern) else ((), False)
            )
        return (f"{_SUBJECT_TOOLS[subject]}({_from_its_root(pattern, in_project)})",), True
    if style == "map" and action != "deny" and not re.search(r"[?[\\]", pattern):
        if subject == "shell":
            return (pattern,), action == "approve"
        return _with_plain_stars(pattern) if subject != "fetch" else (), action == "approve"
    if (
        style == "policy-file"
        and action == "ask"
        and subject in ("read", "edit")
        and re.fullmatch(r"[\w*./-]+", pattern)
    ):
        return _with_plain_stars(pattern), False
    words = re.fullmatch(rf"({_PLAIN_WORDS})( ?)\*", pattern)
    if style in ("prefix-rules", "policy-file") and subject == "shell" and words:
        return (f"{words[1]} *",), action == "approve" and bool(words[2])
    return (), False


def _with_plain_stars(pattern: str) -> tuple[str, ...]:
    """For a path from the project's top, where `*` crosses folders. Only a whole folder or a name can be said so."""
    if re.fullmatch(r"(?![~./])[^*]+/\*\*", pattern):
        return (pattern[:-1],)
    if name := re.fullmatch(r"(?:\*\*/)?(\*?[^*/~]+)", pattern):
        return (name[1],) if name[1][0] == "*" else (name[1], f"*/{name[1]}")
    return ()


def _from_its_root(pattern: str, in_project: bool) -> str:
    if pattern.startswith("**/") or "/" not in pattern.rstrip("/"):
        return f"//**/{pattern.removeprefix('**/')}"
    if pattern.startswith(("/", "~/")):
        return f"/{pattern}" if pattern[0] == "/" else pattern
    return ("/" if in_project else "./") + pattern.removeprefix("./")


def _overlap(left: Policy, right: Policy) -> bool:
    """Whether something may match both. It errs towards yes."""
    if left["subject"] != right["subject"]:
        return False
    is_path = left["subject"] in ("read", "edit")
    one, other = (re.split(r"[*?[]" if is_path else r" \*$|\*", each["pattern"]) for each in (left, right))
    if is_path and any("/" not in each["pattern"].rstrip("/") or each["pattern"][0] in "~/." for each in (left, right)):
        one[0] = ""  # These start elsewhere, so their starts say nothing.
    starts, ends = sorted((one[0], other[0]), key=len), sorted((one[-1], other[-1]), key=len)
    return starts[1].startswith(starts[0]) and (is_path or ends[1].endswith(ends[0]))


def rule_leaves(style: str, found: Sequence[Route]) -> Iterator[tuple[Route, KeyPath, Value]]:
    """For the styles that are keys of a settings file."""
    for route in found:
        word = "allow" if route.action == "approve" else route.action
        for rule in route.rules:
            if style == "lists":
                yield route, ("permissions", word, element(rule)), True
            else:
                yield route, ("permission", map_key(route.policy["subject"]), rule), word


def map_key(subject: str) -> str:
    return "bash" if subject == "shell" else subject


def rule_file(style: str, found: Sequence[Route]) -> str:
    """For the styles that are a file of their own. Empty if there is no rule."""
    parts: list[str] = []
    for route in found:
        why = json.dumps(f"The policy `shell: {route.policy['pattern']}` says so.", ensure_ascii=False)
        for rule in route.rules:
            words = rule.split()[:-1]
            if (tools := _FILE_TOOLS.get(route.policy["subject"])) is not None:
                # The path may be given in full, so this also asks about a deeper folder of that name.
                path = '[^"]*'.join(map(re.escape, f"*{rule.lstrip('*')}".split("*")))
                pattern = f"""'"file_path":"{path}"'"""
                asks = 'decision = "ask_user"\npriority = 800'
                parts.append(f"\n[[rule]]\ntoolName = {tools}\nargsPattern = {pattern}\n{asks}\n")
            elif style == "prefix-rules":
                decision = {"deny": "forbidden", "ask": "prompt", "approve": "allow"}[route.action]
                pattern = json.dumps(words, ensure_ascii=False)
                parts.append(f'prefix_rule(pattern={pattern}, decision="{decision}", justification={why})\n')
            else:
                decision, priority = {"deny": ("deny", 900), "ask": ("ask_user", 800), "approve": ("allow", 1)}[
                    route.action
                ]
                parts.append(
                    f'\n[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "{" ".join(words)}"\n'
                    f'decision = "{decision}"\npriority = {priority}\n'
                    + f"denyMessage = {why}\n"
                    * (decision == "deny")
                )
    return (
        "".join(["# Written by agentform. Edit the manifest's policies instead.\n", *dict.fromkeys(parts)])
        if parts
        else ""
    )
