"""For each agent: its own rules, the entries that start our hook, and what neither can give it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, error, warning
from ....schema.values import Value, element, is_list, lookup
from ....targets.own_rules import Route, hook_tools, map_key, routes, rule_file, rule_leaves
from ....targets.runtime.bundling import Safety
from ....targets.runtime.hook_entries import Call, dialect, handler, is_ours, own_file
from ....targets.spec.agent import Agent
from ....targets.spec.hooks import Hooks, OwnFile
from ...engine.claims import Claim, Doc, Item, Keys, Leaf, Origin, Terms, Text, Wanted
from ...engine.observe import snapshot
from ...report.wording import first_few
from ...workspace.host import cache_folder, real
from ..kind import Context
from ..launching import launch_for, shared_name
from ..settings.files import settings_doc
from .scripts import Script, scripts_and_policies

_TOOLS = {
    "shell": ("Bash", "PowerShell"),
    "read": ("Read", "Grep"),
    "edit": ("Edit", "Write", "NotebookEdit", "MultiEdit"),
    "fetch": ("WebFetch",),
}
_EVERY_TOOL = "*"


class Wiring:
    def __init__(self, context: Context, terms: Terms) -> None:
        self.context, self.terms, self.manifest = context, terms, context.source.manifest
        self.scripts, self.policies, self.diagnostics = scripts_and_policies(context)
        self.routes = {name: self._routes(agent) for name, agent in context.agents.items()}
        watches = self.manifest.breakers is not None and self.manifest.breakers.builtin_tools
        self.breakers = Safety.of(self.manifest).breakers if watches else {}
        self.claims: list[Claim] = []
        self.alias: str | None = None

    def wanted(self) -> Wanted:
        context, dialects = self.context, dict[str, Value]()
        servers = [*self.manifest.servers, *(each.server.name for each in context.given("servers"))]
        servers += [self.manifest.gateway.name] if self.manifest.gateway else []
        for name, agent in context.agents.items():
            self._claim_rules(agent)
            self.diagnostics += self._gaps(agent)
            if agent.hooks and self._claim_entries(agent, agent.hooks):
                dialects[name] = dialect(agent, agent.hooks, self._own_asks(agent, agent.hooks), servers)
        section: dict[str, Value] = {
            "agents": dialects,
            "policies": self.policies,
            "scripts": [each.row for each in self.scripts],
        }
        section |= {"breakers": self.breakers, "cache": str(cache_folder(context.machine))} if self.breakers else {}
        section |= {"in_project": True} if context.workspace.in_project else {}
        return Wanted(
            [claim for claim in self.claims if context.needs_items or not isinstance(claim, Item)],
            self.diagnostics,
            resources=list(self.manifest.hooks),
            bundle={"hooks": section} if dialects else {},
            starts_runtime=bool(dialects),
            alias=self.alias,
        )

    def _routes(self, agent: Agent) -> list[Route]:
        unwritable: list[str] = []
        if self.policies and agent.own_rules and agent.own_rules.style == "map":
            # One word for all of a tool's calls leaves no room for patterns.
            rules = lookup(_read(settings_doc(self.context, agent)), ("permission",))
            given = self.manifest.settings.get(agent.id, {}).get("permission")
            words = (
                s for s in _TOOLS for each in (rules, given) if str in (type(each), type(lookup(each, (map_key(s),))))
            )
            unwritable = list(words)
        return routes(agent, self.policies, in_project=self.context.workspace.in_project, unwritable=unwritable)

    def _place(self, file: OwnFile) -> Path | None:
        return file.path(self.context.machine, self.context.workspace.places.project, shared_name(self.manifest))

    def _claim_rules(self, agent: Agent) -> None:
        if (own := agent.own_rules) is None or not (found := self.routes[agent.id]):
            return
        if own.file is None and (doc := settings_doc(self.context, agent)):
            for route, path, value in rule_leaves(own.style, found):
                origin = Origin(self.terms, "policies", ("policies", route.policy["index"]))
                self.claims.append(Leaf(doc, path, value, origin, adopts=False))
        elif own.file and (path := self._place(own.file)) and (text := rule_file(own.style, found)):
            self.claims.append(Item(path, Text(text), Origin(self.terms, "policies", ("policies",)), (agent.id,)))

    def _own_asks(self, agent: Agent, hooks: Hooks) -> dict[str, list[str]]:
        """What the agent asks about itself, so that a hook which cannot ask need not block it."""
        asks: dict[str, list[str]] = {}
        for route in self.routes[agent.id] if "ask" not in hooks.decisions else ():
            if route.action == "ask" and route.rules:
                subject = route.policy["subject"]
                asks.setdefault(subject, []).extend(route.rules if subject == "shell" else [route.policy["pattern"]])
        return asks

    def _calls(self, agent: Agent, hooks: Hooks) -> list[Call]:
        subjects: dict[str, set[str]] = {}
        by_hook = [route for route in self.routes[agent.id] if route.how == "hook"]
        for route in by_hook:
            subject = route.policy["subject"]
            subjects.setdefault("before_tool", set()).update((subject, "shell") if subject != "fetch" else (subject,))
            if (subject, route.action) == ("read", "deny") and "Grep" in hook_tools(agent).values():
                subjects.setdefault("after_tool", set()).add("read")
        for event in ("before_tool", "after_tool") if self.breakers and "after_tool" in hooks.events else ():
            subjects.setdefault(event, set()).update(_TOOLS)
        for script in self._scripts_of(agent):
            subjects.setdefault(script.row["event"], set()).update(script.row.get("tools", [_EVERY_TOOL]))
        calls: list[Call] = []
        for event in (event for event in hooks.events if event in subjects):
            names = {name for subject in subjects[event] for name in _TOOLS.get(subject, ())}
            tools = [own for own, theirs in hook_tools(agent).items() if theirs in names]
            # An entry that never changes never has to be trusted again.
            is_for_all = hooks.trusts_by_position or not subjects[event] <= _TOOLS.keys()
            is_strict = event == "before_tool" and any(route.action == "deny" for route in by_hook)
            own_events = [hooks.events[event], *filter(None, [hooks.failure_event] * (event == "after_tool"))]
            if tools or is_for_all:
                calls += (Call(event, own, None if is_for_all else sorted(tools), is_strict) for own in own_events)
        return calls

    def _scripts_of(self, agent: Agent) -> list[Script]:
        return [each for each in self.scripts if agent.id in each.row.get("agents", [agent.id])]

    def _claim_entries(self, agent: Agent, hooks: Hooks) -> bool:
        """Whether the agent has any."""
        calls, context = self._calls(agent, hooks), self.context
        path = self._place(hooks.file) if hooks.file else None
        doc = (path and Doc(path, "json", agent.id)) if hooks.file else settings_doc(context, agent)
        if doc is None or not (calls or hooks.trusts_by_position):
            return False
        launch = launch_for(context.source, context.machine, context.paths, context.layout, doc.path)
        if (
            context.machine.os == "windows" and launch.scope == "user"
        ):  # Agents there use three shells that quote differently.
            launch = replace(launch, name=shared_name(self.manifest), from_path=True)
        origin = Origin(self.terms, keys=self._keys)
        if hooks.shape in ("own-flat", "script"):
            self.claims.append(Item(doc.path, Text(own_file(agent, hooks, launch, calls)), origin, (agent.id,)))
        else:
            groups = {call.own_event: handler(agent, hooks, launch, call) for call in calls}
            groups |= self._standing(agent, doc, groups) if hooks.trusts_by_position else {}
            if not groups:
                return False
            self.claims += (Leaf(doc, (key,), value, origin, adopts=False) for key, value in hooks.fixed.items())
            self.claims += (
                Leaf(doc, ("hooks", event, element(group)), True, origin) for event, group in groups.items()
            )
        self.alias = self.alias or launch.alias
        return True

    def _standing(self, agent: Agent, doc: Doc, wanted: dict[str, Value]) -> dict[str, Value]:
        """Entries of ours that others follow. Moving those would make the agent stop trusting them."""
        owned = {entry.path for file in self.context.workspace.owns.files for entry in file.entries if entry.value}
        kept: dict[str, Value] = {}
        for event in agent.hooks.events.values() if agent.hooks else ():
            groups = found if is_list(found := lookup(_read(doc), ("hooks", event))) else []
            for group in groups[:-1]:
                if is_ours(group) and ("hooks", event, element(group)) in owned and group != wanted.get(event):
                    kept[event] = group
                    message = f"agentform's {event} entry stays, or {agent.id} would distrust the hooks after it"
                    remedy = f"Move it to the end of that list in {doc.path.name}, and trust the others again."
                    self.diagnostics.append(
                        warning("entry-kept", message, remedy, self.context.source.locate(*self._keys))
                    )
        return kept

    @property
    def _keys(self) -> Keys:
        return ("hooks",) if self.manifest.hooks else ("policies",) if self.policies else ("agents",)

    def _gaps(self, agent: Agent) -> Iterator[Diagnostic]:
        locate, events = self.context.source.locate, list(agent.hooks.events if agent.hooks else ())
        if missed := [
            each for each in self._scripts_of(agent) if each.row["event"] not in events and agent.has_own_tools
        ]:
            why = f"has no {missed[0].row['event']} event" if agent.hooks else "has no hooks that agentform can write"
            message = f"{agent.id} {why}, so it does not run {first_few([each.row['name'] for each in missed], 5)}"
            yield warning("no-such-event", message, "Leave it out with the hook's `agents`.", locate(*missed[0].keys))
        if self.breakers and agent.has_own_tools and "after_tool" not in events:
            message = f"the breakers do not see {agent.id}'s own tools, since no hook of its reports their results"
            yield warning(
                "no-such-event", message, "They still see its servers' tools.", locate("breakers", "builtin_tools")
            )
        gaps: dict[tuple[str, str], list[Route]] = {}
        for route in self.routes[agent.id]:
            is_gap = route.how == "not enforced" or (route.action == "ask" and route.remark and not route.rules)
            if is_gap and agent.id not in self.manifest.policies[int(route.policy["index"])].accept_gap:
                gaps.setdefault((route.action, route.remark), []).append(route)
        for (action, remark), some in gaps.items():
            at, remedy = (
                locate("policies", some[0].policy["index"]),
                f"To accept that, give the policy `accept_gap: [{agent.id}]`.",
            )
            if some[0].how == "hook":
                yield warning(
                    "ask-blocks", f"{agent.id} cannot ask about {_named(some)}, so its hook blocks that", remedy, at
                )
            else:
                message = f"{agent.id} will not {action} {_named(some)}: {remark}"
                yield (error if action == "deny" else warning)("unenforced-policy", message, remedy, at)


def _named(some: Sequence[Route]) -> str:
    return first_few([re.sub(r"\s", " ", f"`{each.policy['subject']}: {each.policy['pattern']}`") for each in some], 3)


def _read(doc: Doc | None) -> Value:
    with suppress(Refusal):  # Observing the file says what is wrong with it.
        return doc and snapshot(real(doc.path), doc.format).document.value
    return None
