"""One event against the policies, the manifest's hooks and the breakers, in that order."""

import os
import re
from collections.abc import Iterator

from .events import SUBJECTS, Event, Json
from .patterns import matches_command, matches_text
from .policies import Decision, Policies, strictest
from .verdicts import Verdict

_NAMED_IN_RESULTS = r"(?m)^(?:File: (.+)|--- (.+) ---|(\S.*):)$"
"""How the tools that read many files head each one's text."""


def judge(event: Event, section: Json, manifest: str, root: str) -> Verdict:
    def is_for_agent(each: Json) -> bool:
        return event.agent in each.get("agents", [event.agent])

    verdict, policies = Verdict(), Policies(filter(is_for_agent, section["policies"]), root, event.cwd)
    _enforce(event, policies, verdict)
    hooks = [each for each in section["scripts"] if each["event"] == event.name and is_for_agent(each)]
    payloads = [] if verdict.blocks or not hooks else event.for_scripts()
    if calls := [(hook, payload) for payload in payloads for hook in hooks if is_called(hook, payload)]:
        from .scripts import run_scripts

        run_scripts(calls, event, root, verdict)
    if verdict.arguments is not None:
        native = event.native | {"tool_input": event.as_native(verdict.arguments)}
        _enforce(Event(event.name, event.agent, native, event.dialect), policies, verdict)
    if section.get("breakers") and event.subject and not verdict.blocks:
        from .loops import watch

        try:
            watch(event, section, manifest, verdict)
        except OSError as problem:
            verdict.notes.append(f"agentform's breakers cannot keep their counts: {problem}")
    return verdict


def is_called(hook: Json, payload: Json) -> bool:
    tool: str = payload.get("tool_name") or ""
    if (matcher := hook.get("matcher")) is not None:
        subject = tool or str(payload.get("source") or payload.get("trigger") or "")
        is_plain = re.fullmatch(r"[\w|]+", matcher)
        return not subject or (subject in matcher.split("|") if is_plain else re.search(matcher, subject) is not None)
    if "tools" not in hook:
        return True
    names = [name for name in (SUBJECTS.get(tool), *_served(tool, payload.get("tool_input", {}))) if name]
    return any(matches_text(glob, name) and ("/" in glob) == ("/" in name) for glob in hook["tools"] for name in names)


def _served(tool: str, arguments: Json) -> Iterator[str]:
    """`server/tool`, also for one behind the gateway."""
    if tool.startswith("mcp__"):
        yield (name := tool.removeprefix("mcp__").replace("__", "/", 1))
        inner = arguments.get("name") if name.endswith("/call_tool") else name.partition("/")[2]
        yield (
            inner.replace("__", "/", 1)
            if isinstance(inner, str) and "__" in inner
            else str(inner) * ("/" in str(inner))
        )


def _enforce(event: Event, policies: Policies, verdict: Verdict) -> None:
    if event.name == "after_tool" and event.subject == "read" and policies.denies_some("read"):
        verdict.blocks += _withheld(event, policies)
    if event.name != "before_tool":
        return
    decisions = [policies.file("edit", path) for _, path in event.patched]
    is_asked_natively, own_asks = False, event.dialect.get("own_asks", {})
    if event.subject == "shell" and policies.has("shell", "read", "edit"):
        from .shell import Line

        if isinstance(folder := event.input.get("workdir"), str):
            policies.cwd = os.path.join(event.cwd, folder)
        line = Line(text := event.input["command"])
        decisions.append(policies.shell(text, line))
        own = own_asks.get("shell", ()) if line.is_plain and line.is_clear else ()
        is_asked_natively = any(matches_command(pattern, " ".join(words)) for pattern in own for words in line.written)
    elif event.subject in ("read", "edit"):
        decisions += (policies.file(event.subject, path) for path in event.paths)
        deciders = [each.policy["pattern"] for each in decisions if each.policy and each.action == "ask"]
        is_as_written = all(os.path.realpath(path) == os.path.abspath(path) for path in event.paths)
        is_asked_natively = is_as_written and set(deciders) <= set(own_asks.get(event.subject, ()))
    elif event.subject == "fetch":
        decisions += map(policies.fetch, event.urls)
    decision: Decision = strictest(decisions)
    if decision.action == "deny":
        verdict.blocks.append(f"[agentform] {decision.reason} Do not try another way to do it; tell the user.")
    elif decision.action == "ask" and not is_asked_natively:
        verdict.asks.append(f"[agentform] {decision.reason}")
    verdict.approves |= decision.action == "approve"


def _withheld(event: Event, policies: Policies) -> list[str]:
    """A search can reach a file that its arguments do not name."""
    if "file_path" in event.input:
        return []
    folders = {event.cwd, *(os.path.join(event.cwd, path) for path in event.paths)}
    for name in {"".join(groups) for groups in re.findall(_NAMED_IN_RESULTS, event.result)}:
        for folder in (folder for folder in folders if os.path.isfile(os.path.join(folder, name))):
            if (decision := policies.file("read", name, folder)).action == "deny":
                return [f"[agentform] This result is withheld. {decision.reason} Search again, without that file."]
    return []
