"""The agents' own hooks and rules. Only on request do they become `hooks` and `policies`, which hold for all agents."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from ....schema.diagnostics import Refusal
from ....schema.files import read_file, to_text
from ....schema.frozen import frozen
from ....schema.manifest.hooks import LONGEST_HOOK
from ....schema.manifest.safety import Policy
from ....schema.secrets import mask_text
from ....schema.values import ABSENT, KeyPath, Value, element_of, is_element, lookup
from ....targets.declared import agents_of
from ....targets.formats.edits import Edit, Put, Remove
from ....targets.own_rules import hook_tools, routes
from ....targets.spec.agent import Agent
from ....targets.spec.hooks import Hooks, OwnRules
from ...editing.manifest_text import ManifestText
from ...engine.observe import snapshot
from ...importing.choices import Choices
from ...importing.findings import LeftAlone
from ...importing.importer import Importer
from ...importing.search import Search
from ...workspace.host import real
from ..kind import Context
from ..settings.files import settings_doc
from .reading import handlers, rules_in_file, rules_in_settings

_SUBJECTS = {"Bash": "shell", "Read": "read", "Edit": "edit", "Write": "edit", "MultiEdit": "edit", "WebFetch": "fetch"}
_RANKS = {None: 0, "ask": 1, "deny": 2}


@frozen
class _Found:
    agent: Agent
    file: Path
    name: str
    is_rule: bool
    value: dict[str, Value] | None
    """None if the manifest cannot say it."""
    in_settings: bool
    keys: KeyPath = ()


class HookImporter(Importer):
    kind = "hook"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.chosen: list[_Found] = []

    def names(self) -> Iterable[str]:
        return (each.name for each in self._found)

    def choose(self, choices: Choices) -> Iterable[str]:
        manifest, shares = self.source.manifest, self.search.request.share
        known = [each.model_dump(exclude_none=True, exclude={"accept_gap"}) for each in manifest.policies]
        known += [{"run": each.run} for each in manifest.hooks.values()]
        for each in (each for each in self._found if choices.wants(self.kind, each.name)):
            if each.value and (each.value in known or {"run": each.value.get("run")} in known):
                self.search.claimed.add((real(each.file), each.keys))
                continue
            if shares and each.value:
                self.chosen.append(each)
                self.take(each.name, [each.agent.id])
            elif shares:
                self._leave(each, f"the manifest has no words for it, so only {each.agent.id} has it")
            elif not each.in_settings:
                self._leave(
                    each,
                    f"only {each.agent.id} has it, in a file of its own",
                    "To give it to every agent, add --share.",
                )
        return [each.agent.id for each in self.chosen]

    def _leave(self, each: _Found, reason: str, remedy: str = "") -> None:
        noun, where = "permission" if each.is_rule else self.kind, self.workspace.places.name(each.file)
        self.findings.left.append(LeftAlone(noun, each.name, where, reason, remedy))

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        everyone = [*self.source.manifest.agents, *newcomers]
        agents = list(agents_of(self.search.source_for(everyone)).values())
        policies: list[dict[str, Value]] = []
        having: dict[str, tuple[_Found, list[str]]] = {}
        for each in self.chosen:
            if not each.is_rule:
                having.setdefault(repr(each.value), (each, []))[1].append(each.agent.id)
            elif each.value is not None:
                self.search.claimed.add((real(each.file), each.keys))
                policies += [each.value] * (each.value not in policies)
        # In the agents the strictest rule wins, and here the last.
        policies = [_with_gaps(each, agents) for each in sorted(policies, key=lambda each: _RANKS[each.get("access")])]
        edits: list[Edit] = [text.extending(("policies",), policies)] if policies else []
        edits += _out_of_settings(text, self.chosen)
        taken = set(self.source.manifest.hooks)
        for each, owners in having.values():
            name = next(name for n in count(1) if (name := each.name + f"-{n}" * (n > 1)) not in taken)
            taken.add(name)
            # The agent that has it goes on running its own entry.
            if others := [agent for agent in everyone if agent not in owners]:
                edits.append(Put(("hooks", name), {**(each.value or {}), "agents": others}))
        return text.edit(edits)

    @cached_property
    def _found(self) -> list[_Found]:
        context, found = Context(self.source, self.workspace, None, self.workspace.machine), list[_Found]()
        for agent in self.search.readers:
            doc = settings_doc(context, agent)
            with suppress(Refusal):  # The import of its settings reports a broken file.
                settings = (doc.path, snapshot(real(doc.path), doc.format).document.value) if doc else None
                found += self._rules(agent, agent.own_rules, settings) if agent.own_rules else ()
                found += self._hooks(agent, agent.hooks, settings) if agent.hooks else ()
        return found

    def _rules(self, agent: Agent, own: OwnRules, settings: tuple[Path, Value] | None) -> Iterator[_Found]:
        workspace = self.workspace
        ours = {entry.path for file in workspace.owns.files for entry in file.entries if entry.kind == "hooks"}
        rules = (
            [(settings[0], rule) for rule in rules_in_settings(own.style, settings[1])]
            if settings and not own.file
            else []
        )
        if own.file and (pattern := own.file.path(workspace.machine, workspace.places.project, "*")):
            for file in sorted(set(pattern.parent.glob(f"*{pattern.suffix}")) - set(pattern.parent.glob(pattern.name))):
                rules += (
                    (file, rule)
                    for rule in rules_in_file(own.style, to_text(read_file(file, 1 << 20) or b"", "replace"))
                )
        for file, (keys, text, policy) in rules:
            if keys not in ours:
                yield _Found(
                    agent,
                    file,
                    mask_text(text),
                    True,
                    policy if mask_text(text) == text and _is_valid(policy) else None,
                    not own.file,
                    keys,
                )

    def _hooks(self, agent: Agent, hooks: Hooks, settings: tuple[Path, Value] | None) -> Iterator[_Found]:
        if hooks.file is not None:
            file = hooks.file.path(self.workspace.machine, self.workspace.places.project, "")
            settings = (
                (file, snapshot(real(file), "json").document.value)
                if file and hooks.shape in ("nested", "flat")
                else None
            )
        for own_event, event, matcher, handler in handlers(lookup(settings[1], ("hooks",)), hooks) if settings else ():
            line = handler.get("command")
            script = re.search(r"([\w-]+)\.(?:sh|py|js|mjs|ts|ps1)\b", str(line))
            tools = [
                _SUBJECTS.get(hook_tools(agent).get(name, name)) for name in (matcher or "").strip("^$()").split("|")
            ]
            is_sayable = (
                event
                and isinstance(line, str)
                and mask_text(line) == line
                and handler.keys().isdisjoint(("if", "args"))
            )
            value: dict[str, Value] | None = None
            if is_sayable and (matcher is None or (all(tools) and str(event).endswith("_tool"))):
                run = str(line).replace("${", "$${").replace(str(self.workspace.machine.home), "$HOME")
                # Here a leading `./` would start at the manifest, and there it starts where the agent is.
                value = {
                    "event": event,
                    **({"tools": list(dict.fromkeys(tools))} if matcher else {}),
                    "run": re.sub(r"^\./", '"$PWD"/', run),
                }
                if isinstance(timeout := handler.get(hooks.timeout[0]), int | float) and timeout > 0:
                    value["timeout"] = f"{min(timeout / hooks.timeout[1], LONGEST_HOOK):g}s"
            if settings:
                yield _Found(
                    agent, settings[0], script[1] if script else event or own_event, False, value, hooks.file is None
                )


def _out_of_settings(text: ManifestText, chosen: Sequence[_Found]) -> Iterator[Edit]:
    """An earlier import may have put these rules there, and two kinds cannot own one."""
    lists: dict[KeyPath, list[Value]] = {}
    for each in (each for each in chosen if each.keys):
        if lookup(text.document.value, path := ("settings", each.agent.id, *each.keys)) is ABSENT:
            continue
        if is_element(path):
            lists.setdefault(path[:-1], list(lookup(text.document.value, path[:-1]))).remove(element_of(path))
        else:
            yield Remove(path)
    yield from (Put(path, rest) if rest else Remove(path) for path, rest in lists.items())


def _is_valid(policy: dict[str, Value] | None) -> bool:
    with suppress(ValidationError):
        return bool(Policy.model_validate(policy))
    return False


def _with_gaps(policy: dict[str, Value], agents: Sequence[Agent]) -> dict[str, Value]:
    """Agents that cannot deny had no such rule before either."""
    subject, pattern = next(iter(policy.items()))
    row = {"index": 0, "subject": subject, "pattern": pattern, **policy}
    gaps = [
        a.id
        for a in agents
        if any(r.action == "deny" and r.how == "not enforced" for r in routes(a, [row], in_project=False))
    ]
    return policy | ({"accept_gap": gaps} if gaps else {})
