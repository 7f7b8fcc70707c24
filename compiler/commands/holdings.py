"""Every resource in every agent: by which route it gets there, how it stands, and by what words it shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ...schema.frozen import frozen
from ...schema.values import Value
from ...targets.formats.markdown import TEXT
from ...targets.own_rules import routes
from ...targets.prompts.translation import slug
from ...targets.skill_views import read_folders
from ...targets.spec.agent import Agent
from ..engine.claims import Copy, Entry, Item, Leaf
from ..engine.plan import EntryChange, NodeChange, Plan
from ..kinds.hooks.scripts import scripts_and_policies
from ..kinds.instructions.placement import candidates
from ..kinds.instructions.texts import sources_for
from ..kinds.kind import Context
from ..kinds.prompts.sources import Sourced
from ..kinds.servers.kind import resolution_of
from ..kinds.skills.skill import Skill
from ..workspace.host import real

State = Literal["ok", "pending", "drifted", "conflict", "cannot", "unmanaged"]
_WORST_LAST: Sequence[State] = ("ok", "pending", "drifted", "conflict")
_CANNOT = "cannot"


@frozen
class Holding:
    kind: str
    name: str
    agent: str
    route: str
    state: State = "ok"
    marks: tuple[str, ...] = ()
    """Texts that the model's first request holds once the agent has loaded it. None, if it does not show there."""
    event: str = ""


def holdings(context: Context, plan: Plan) -> list[Holding]:
    desired, found = plan.setups[0].desired, list[Holding]()
    states, routes_of = _states(plan), _item_routes(desired.items)
    for each in (*_servers(context, plan), *_files(context, plan), *_hooks(context, plan)):
        key = ("hooks", "", each.agent) if each.kind in ("hooks", "policies") else (each.kind, each.name, each.agent)
        key = ("block", "", each.agent) if each.route == "block" else key
        served = (each.kind, each.name, "") if each.kind != "policies" else ("hooks", "", "")
        known = [states.get(key, "ok"), states.get(served, "ok") if each.route in ("wrap", "gateway", "hook") else "ok"]
        known += [states.get(("servers", desired.bundle.name, each.agent), "ok")] * (each.route == "gateway")
        state = "cannot" if each.route == _CANNOT else max(known, key=_WORST_LAST.index)
        found.append(
            replace(each, route="" if state == "cannot" else each.route or routes_of.get(key, "source"), state=state)
        )
    for each in plan.unmanaged:
        found += (Holding(f"{each.kind}s", each.name, agent, "", "unmanaged") for agent in each.agents)
    return found


def _servers(context: Context, plan: Plan) -> Iterator[Holding]:
    routed = [
        each for each in resolution_of(plan.setups[0].desired).routed if each.server.active and each.server.enabled
    ]
    yield from (Holding("servers", each.server.name, each.agent.id, each.route) for each in routed)
    for name, server in context.source.manifest.servers.items():
        lacking = (agent.id for agent in context.agents.values() if agent.mcp is None)
        yield from (
            Holding("servers", name, agent, _CANNOT) for agent in lacking if agent in (server.agents or [agent])
        )


def _files(context: Context, plan: Plan) -> Iterator[Holding]:
    desired, machine, project = plan.setups[0].desired, context.machine, context.workspace.places.project
    as_skills = {
        (item.origin.name, agent) for item in desired.items if item.path.name == "SKILL.md" for agent in item.agents
    }
    for agent in context.agents.values():
        has_skills = bool(read_folders(agent, machine, project))
        for skill in (each for each in list[Skill](context.gathered_by("skills")) if agent.id in each.agents):
            is_served = agent.mcp is not None and (
                agent.id in skill.on_demand or (not has_skills and context.source.manifest.gateway is not None)
            )
            route = "gateway" if is_served else "" if has_skills else _CANNOT
            yield Holding(
                "skills", skill.name, agent.id, route, marks=() if is_served or _is_hidden(skill) else (skill.name,)
            )
        for kind in ("subagents", "commands", "rules"):
            has_folder = kind in agent.prompts and bool(agent.prompts[kind].folders(machine, project))
            for each in (each for each in list[Sourced](context.gathered_by(kind)) if agent.id in each.agents):
                prompt = each.prompt
                route = (
                    "skill"
                    if kind == "commands" and (prompt.name, agent.id) in as_skills
                    else ""
                    if has_folder
                    else _CANNOT
                )
                marks = (
                    (_start(prompt.description),)
                    if kind == "subagents"
                    else _ends(prompt.body) * (kind == "rules" and not prompt.paths)
                )
                yield Holding(kind, prompt.name, agent.id, route, marks=marks)
        yield from _instructions(context, agent)
    settings = (each for each in desired.values if each.origin.terms.kind == "settings")
    yield from dict.fromkeys(Holding("settings", each.origin.name, each.doc.agent, "file") for each in settings)


def _instructions(context: Context, agent: Agent) -> Iterator[Holding]:
    has_file = bool(candidates(agent, context.machine, context.workspace.places.project))
    for name, text in sources_for(context, agent):
        yield Holding("instructions", name, agent.id, "block" if has_file else _CANNOT, marks=_ends(text))
    for section in (each for each in context.given("instructions") if agent.id in each.agents):
        kind, _, name = section.name.partition("/")
        yield Holding(kind, name, agent.id, "block" if has_file else _CANNOT, marks=_ends(section.text))


def _hooks(context: Context, plan: Plan) -> Iterator[Holding]:
    scripts, policies, _ = scripts_and_policies(context)
    for agent in (agent for agent in context.agents.values() if agent.has_own_tools):
        for row in (each.row for each in scripts if agent.id in each.row.get("agents", [agent.id])):
            can = agent.hooks is not None and row["event"] in agent.hooks.events
            yield Holding("hooks", row["name"], agent.id, "hook" if can else _CANNOT, event=row["event"])
        for route in routes(agent, policies, in_project=context.workspace.in_project):
            if route.how != "no such tool":
                name = f"{route.action} {route.policy['subject']}: {route.policy['pattern']}"
                yield Holding(
                    "policies",
                    name,
                    agent.id,
                    _CANNOT if route.how == "not enforced" else route.how,
                    event="before_tool",
                )


def _states(plan: Plan) -> dict[tuple[str, str, str], State]:
    """By kind, name and agent. What the runtime serves has no agent."""
    desired, states = plan.setups[0].desired, dict[tuple[str, str, str], State]()

    def note(
        claim: Entry | Leaf | Item | None,
        change: EntryChange | NodeChange,
        agents: Sequence[str],
        key: tuple[str, str] | None = None,
    ) -> None:
        if change.action not in ("adopt", "release") and (
            key := key or (claim and (claim.origin.terms.kind, claim.origin.name))
        ):
            state: State = (
                "conflict"
                if change.action == "conflict"
                else "drifted"
                if change.cause in ("drift", "both")
                else "pending"
            )
            for agent in agents:
                place = (key[0], "" if key[0] == "hooks" and agent else key[1], agent)
                states[place] = max((state, states.get(place, "ok")), key=_WORST_LAST.index)

    values = {(real(each.doc.path), each.path): each for each in desired.values}
    items = {each.path: each for each in desired.items}
    for file in plan.files:
        for change in file.entries:
            claim = values.get((file.path, change.path))
            note(claim, change, file.agents)
            if (
                isinstance(claim, Entry) and (TEXT,) in claim.fields
            ):  # One block holds all the instructions and sections.
                note(None, change, file.agents, ("block", ""))
    for node in plan.nodes:
        note(items.get(node.path), node, node.agents)
    for change in plan.served:
        name = change.path[0].removeprefix("(hook ").removeprefix("(skill ").removesuffix(")")
        note(None, change, [""], (change.terms.kind if change.terms else "", "" if name.startswith("(") else name))
    return states


def _item_routes(items: Sequence[Item]) -> dict[tuple[str, str, str], str]:
    return {
        (item.origin.terms.kind, item.origin.name, agent): "copy"
        if isinstance(item.content, Copy)
        else "link"
        if item.node.kind == "link"
        else "file"
        for item in items
        for agent in item.agents
    }


def _is_hidden(skill: Skill) -> bool:
    header: Value = (skill.folder / "SKILL.md").read_bytes()[:4096]
    return b"disable-model-invocation: true" in header or "agents/openai.yaml" in skill.tree.files


def _start(text: str) -> str:
    return " ".join(text.split("\n")[0].split()[:6])


def _ends(text: str) -> tuple[str, ...]:
    """Its first and last words, since agents cut long texts. Comments and imports do not arrive as they are."""
    lines = [line for line in text.split("\n") if slug(line) and not any(each in line for each in ("@", "<!--", "-->"))]
    return tuple(dict.fromkeys(map(_start, (*lines[:1], *lines[-1:]))))
