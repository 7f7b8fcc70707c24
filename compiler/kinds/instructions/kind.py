"""Instructions as a kind. A block is an entry: its markers make it ours, however its text is edited."""

from collections.abc import Iterable

from ....schema.diagnostics import Refusal
from ....schema.manifest.model import Manifest
from ....targets.formats.markdown import BLOCKS, TEXT
from ...engine.claims import Doc, Entry, Origin, Terms, Wanted
from ..filling import Filler
from ..kind import Context, Gathered, Kind
from .delivery import Delivery


class InstructionBlocks(Kind):
    terms = Terms(
        "instructions",
        "instructions",
        keeping="this text, move it into the source or out of the block",
        apart="Give each manifest a `name` of its own; each then has its own block.",
    )
    undelivered = frozenset({"no-instruction-file", "would-shadow", "instructions-unread", "unresolved-import"})

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        source, layout, origin = context.source, context.layout, Origin(self.terms, keys=("instructions",))
        filler = Filler.here(source, context.machine, context.profile)
        path = filler.local_path(source.manifest.instructions or "", origin.keys)
        if (path := path and filler.own_file(path, origin.keys)) is None:
            return Wanted(diagnostics=filler.problems)
        # The manifest's default name is its folder's, which differs between clones.
        name, project = source.manifest.name or "instructions", context.workspace.places.project
        delivery = Delivery(path, name, context.machine, project, source.locate(*origin.keys))
        try:
            delivery.plan(list(context.agents.values()), layout.reaches_git if layout else None)
        except Refusal as refusal:
            return Wanted(diagnostics=refusal.diagnostics)
        claims = [
            Entry(Doc(file, "markdown", agent.id), (BLOCKS, name), {(TEXT,): text}, origin)
            for agent, (file, text) in delivery.blocks.items()
        ]
        return Wanted(claims, delivery.warnings, delivery.inputs)

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        return [manifest.instructions]


KIND = InstructionBlocks()
