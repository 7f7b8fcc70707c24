"""Instructions as a kind. A block is an entry: its markers make it ours, however its text is edited."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ....schema.diagnostics import Location, Refusal, error
from ....schema.manifest.model import Manifest
from ....targets.formats.markdown import BLOCKS, MARKER_LINE, TEXT
from ...engine.claims import Doc, Entry, Origin, Terms, Wanted
from ...workspace.host import real
from ..filling import Filler
from ..kind import Context, Gathered, Kind
from .delivery import Delivery
from .placement import Placement, candidates
from .sections import Section
from .texts import Part, named_sources, read_markdown

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search


class InstructionBlocks(Kind):
    terms = Terms(
        "instructions",
        "instructions",
        keeping="this text, move it into the source or out of the block",
        apart="Give each manifest a `name` of its own; each then has its own block.",
    )
    undelivered = frozenset({"no-instruction-file", "would-shadow", "instructions-unread", "unresolved-import"})

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        source, layout, project = context.source, context.layout, context.workspace.places.project
        filler = Filler.here(source, context.machine, context.profile)
        named = [
            (keys, path and filler.own_file(path, keys), ids)
            for keys, given, ids in named_sources(source.manifest)
            for path in [filler.local_path(given, keys)]
        ]
        if filler.problems:
            return Wanted(diagnostics=filler.problems)
        # The manifest's default name is its folder's, which differs between clones.
        name, agents = source.manifest.name or "instructions", list(context.agents.values())
        agents_files = {real(path) for agent in agents for path in candidates(agent, context.machine, project)}
        delivery, parts = Delivery(name, context.machine, project), list[Part]()
        try:
            for keys, path, ids in named:
                if path is not None:
                    at, shown = source.locate(*keys), context.workspace.places.name(path)
                    text, digest = read_markdown(path, at, name if path in agents_files else None)
                    delivery.inputs["instructions" + f" {shown}" * (len(named) > 1)] = digest
                    parts.append(Part(shown, text, frozenset(ids or context.agents), at, path))
            sections: list[Section] = context.given(self.terms.kind)
            parts += [_as_part(each, source.locate(*each.place)) for each in sections]
            delivery.plan(parts, agents, layout.reaches_git if layout else None)
        except Refusal as refusal:
            return Wanted(diagnostics=refusal.diagnostics)
        origin = Origin(self.terms, keys=("instructions",) if named or not sections else sections[0].place)
        claims = [
            Entry(Doc(file, "markdown", agent.id), (BLOCKS, name), {(TEXT,): text}, origin)
            for (agent, file), text in delivery.blocks.items()
        ]
        return Wanted(claims, delivery.warnings, delivery.inputs)

    def found(self, search: "Search") -> "Importer":
        from .importer import InstructionImporter

        return InstructionImporter(search)

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        return [path for _, path, _ in named_sources(manifest)]


def also_reached(context: Context, agents: frozenset[str]) -> frozenset[str]:
    """The other agents that read a file into which a section for these would go."""
    at, everyone = context.source.locate("agents"), frozenset(context.agents)
    section = Part("", "text", agents, at)
    parts = [
        Part(path, "text", frozenset(ids or everyone), at) for _, path, ids in named_sources(context.source.manifest)
    ]
    name, project = context.source.manifest.name or "instructions", context.workspace.places.project
    placement = Placement([*parts, section], list(context.agents.values()), name, context.machine, project)
    files = placement.files(section).values()
    return frozenset(agent.id for file in files for agent in placement.reached_by(real(file))) - agents


def _as_part(section: Section, at: Location) -> Part:
    text = re.sub(r"\r+\n?", "\n", section.text)
    if MARKER_LINE.search(text):
        message = f"{section.name} holds a marker of agentform's, and blocks cannot nest"
        raise Refusal(error("bad-instructions", message, "Delete the marker, or indent it by four spaces.", at))
    return Part(section.name, text, frozenset(section.agents), at)


KIND = InstructionBlocks()
