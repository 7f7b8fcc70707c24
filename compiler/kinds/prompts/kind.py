"""Subagents, commands and rules as kinds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ....schema.diagnostics import Diagnostic
from ....schema.frozen import frozen
from ....schema.manifest.model import Manifest, PromptSource
from ....schema.secrets import mask_text
from ....targets.prompts.translation import as_section
from ....targets.skill_views import read_folders
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ....targets.spec.prompts import PromptKind
from ...engine.claims import Desired, Terms, Wanted
from ...engine.items import held_by_neighbours
from ...engine.plan import Plan, Unmanaged
from ...engine.sites import Observed
from ...workspace.host import real
from ...workspace.store import digest
from ..kind import Context, Gathered, Kind
from .delivery import Delivery
from .folders import files_in
from .sources import Reading, Sourced

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search


@frozen
class _WantedPrompts(Wanted):
    losses: Sequence[Diagnostic] = ()


class Prompts(Kind):
    undelivered = frozenset(
        {
            "prompt-skipped",
            "no-prompts",
            "no-such-kind",
            "tool-limit",
            "linked-file",
            "untranslated",
            "dotfiles-pending",
        }
    )

    def __init__(self, kind: PromptKind) -> None:
        self.kind: PromptKind = kind
        self.terms = Terms(kind, kind.removesuffix("s"), keeping="this text, copy it into the source")

    def gather(self, context: Context) -> Gathered:
        reading = Reading(context, self.kind)
        contents = [(each.prompt, each.text, sorted(each.agents)) for each in reading.found]
        return Gathered(
            reading.found,
            lock={"pins": context.locator.pins},
            inputs={self.kind: digest(repr(contents).encode(errors="surrogatepass"))} if contents else {},
            diagnostics=reading.diagnostics,
        )

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        found: Sequence[Sourced] = gathered.own
        delivery = Delivery(context, self.kind, self.terms, found)
        for each, served in zip(found, self._served_otherwise(delivery, found), strict=True):
            delivery.remark_on_readers(each, context.agents.values())
            for agent in (agent for agent in context.agents.values() if agent.id in each.agents - served):
                if delivery.folders(agent):
                    delivery.give(each, agent)
                else:
                    message = f"{agent.id} has no {self.kind} in this scope, so it does not get {{}}"
                    delivery.remarks.add(each, "no-such-kind", message, "Leave it out with the source's `agents`.")
        claims = list(delivery.items.values()) if context.needs_items else []
        names = [each.prompt.name for each in found]
        said = [*delivery.errors, *delivery.remarks.diagnostics()]
        return _WantedPrompts(claims, said, resources=names, losses=delivery.remarks.losses())

    def _served_otherwise(self, delivery: Delivery, found: Sequence[Sourced]) -> list[set[str]]:
        """For each, the agents that get it in some other way than as a file of this kind."""
        return [set() for _ in found]

    def review(self, context: Context, desired: Desired, plan: Plan) -> Plan:
        """What an agent loses is said when the files change, and by `validate`."""
        losses = self.lint(context, desired) if any(change.terms == self.terms for change in plan.nodes) else ()
        return replace(plan, diagnostics=(*plan.diagnostics, *losses))

    def lint(self, context: Context, desired: Desired) -> Iterable[Diagnostic]:
        return cast(_WantedPrompts, desired.by_kind[self.kind]).losses

    def found(self, search: "Search") -> "Importer":
        from .importer import IMPORTERS

        return IMPORTERS[self.kind](search)

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        entries: list[PromptSource] = getattr(manifest, self.kind)
        return (each.path for each in entries if each.git is None)

    def folders(self, agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
        return agent.prompts[self.kind].folders(machine, project) if self.kind in agent.prompts else []

    def unmanaged(self, context: Context, desired: Desired, observed: Observed) -> Iterator[Unmanaged]:
        if not getattr(context.source.manifest, self.kind):
            return
        workspace, found = context.workspace, list[Sourced](context.gathered_by(self.kind))
        ours = {*(item.path for item in desired.items), *held_by_neighbours(workspace)}
        owned = {view.path for view in workspace.owns.views if view.node is not None}
        for agent in context.agents.values():
            names = {name for each in found if agent.id in each.agents for name in (each.prompt.name, each.file.stem)}
            for folder in Prompts.folders(self, agent, workspace.machine, workspace.places.project):
                inside, shown = real(folder), workspace.places.name(folder)
                for name, file in files_in(inside, agent.prompts[self.kind]):
                    place = f"{shown}/{file.relative_to(inside).as_posix()}"
                    if file not in ours and place not in owned and names.isdisjoint((name, file.stem)):
                        ours.add(file)
                        yield Unmanaged(self.terms.noun, mask_text(name), (agent.id,), file, place)


class Commands(Prompts):
    def _served_otherwise(self, delivery: Delivery, found: Sequence[Sourced]) -> list[set[str]]:
        if all(map(delivery.folders, delivery.context.agents.values())):
            return super()._served_otherwise(delivery, found)
        from .as_skills import SkillDelivery

        return list(map(SkillDelivery(delivery).give, found))

    def folders(self, agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
        return super().folders(agent, machine, project) or read_folders(agent, machine, project)


class Rules(Prompts):
    def gather(self, context: Context) -> Gathered:
        from ..instructions.kind import also_reached
        from ..instructions.sections import Section

        gathered = super().gather(context)
        delivery = Delivery(context, self.kind, self.terms, gathered.own)
        without = frozenset(name for name, agent in context.agents.items() if not delivery.folders(agent))
        found, sections, readers = list[Sourced](), list[Section](), dict[frozenset[str], frozenset[str]]()
        for each in list[Sourced](gathered.own):
            if needy := each.agents & without:
                if needy not in readers:
                    readers[needy] = also_reached(context, needy)
                # An agent that reads the file with the section would have the rule twice.
                more = {
                    name for name in readers[needy] & each.agents if not delivery.has_source(each, context.agents[name])
                }
                sections.append(Section(f"rules/{each.prompt.name}", as_section(each.prompt), needy | more, each.keys))
                each = replace(each, agents=each.agents - needy - more)
            found.append(each)
        return replace(gathered, own=found, gives={"instructions": sections})


KINDS = {"subagents": Prompts("subagents"), "commands": Commands("commands"), "rules": Rules("rules")}
