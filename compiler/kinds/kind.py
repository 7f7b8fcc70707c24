"""What a kind of resource says to the pipeline, and what it is told."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...schema.diagnostics import Diagnostic
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.manifest.model import Manifest
from ...schema.secrets import mask_text
from ...schema.stored.format import Stored
from ...schema.values import KeyPath
from ...targets.declared import agents_of
from ...targets.spec.agent import Agent
from ...targets.spec.machine import Machine
from ..engine.claims import PLAIN, Desired, Sense, Terms, Wanted
from ..engine.items import held_by_neighbours
from ..engine.plan import NO_FORCING, Forcing, Plan, Unmanaged
from ..engine.sites import Observed
from ..workspace.archive import Archive
from ..workspace.dotfiles import listing
from ..workspace.git.layouts import Layout
from ..workspace.host import real
from ..workspace.workspace import Workspace

if TYPE_CHECKING:
    from ..importing.importer import Importer
    from ..importing.search import Search
    from ..sources.locate import Locator


@frozen
class Gathered:
    """What a kind has read from its sources."""

    own: Sequence[Any] = ()
    """For its own `want`."""
    gives: Mapping[str, Sequence[Any]] = field(default_factory=dict[str, Sequence[Any]])
    """For other kinds, by their names."""
    lock: Mapping[str, Mapping[str, Stored]] = field(default_factory=dict[str, Mapping[str, Stored]])
    """Whole tables. A kind that has used the locator gives its `pins`."""
    inputs: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    diagnostics: Sequence[Diagnostic] = ()
    archive: Archive | None = None


@frozen
class Context:
    source: ManifestSource
    workspace: Workspace
    profile: str | None
    machine: Machine
    """The one to write for. `validate` and `check --repo` also try other systems."""
    layout: Layout | None = None
    """Without one, no file counts as tracked by git."""
    paths: Mapping[str, str] = field(default_factory=dict[str, str])
    """Stand-ins for the values of `${path.*}`, and for the `launcher`."""
    needs_items: bool = False
    """If not, a kind may leave out items that cost a look at this machine's folders."""
    forcing: Forcing = NO_FORCING
    gate: bool = False
    """Whether sources are held to what the lock says of them; with a `base`, to that commit's lock too."""
    base: str | None = None
    gathered: Mapping[str, Gathered] = field(default_factory=dict[str, Gathered])

    @cached_property
    def agents(self) -> dict[str, Agent]:
        return agents_of(self.source)

    @cached_property
    def locator(self) -> "Locator":
        """Finds folders and git sources. All kinds share one, since the lock keeps only the pins that it has used."""
        from ..sources.locate import Locator

        return Locator(self.source, self.machine, self.profile, self.workspace.lock_section.pins)

    def gathered_by(self, kind: str) -> Sequence[Any]:
        return self.gathered.get(kind, Gathered()).own

    def given(self, kind: str) -> list[Any]:
        """By the kinds that have gathered so far."""
        return [each for gathered in self.gathered.values() for each in gathered.gives.get(kind, ())]


class Kind:
    """Most kinds need only `terms`, `gather` and `want`."""

    terms: Terms
    undelivered: frozenset[str] = frozenset()
    """The codes of its warnings that an agent does not get something. They are part of the verdict."""

    def gather(self, context: Context) -> Gathered:
        """Read the sources, once for each profile. Only this step may fetch."""
        return Gathered()

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        """It may be asked for several systems, and with nothing gathered."""
        return Wanted()

    def found(self, search: "Search") -> "Importer | None":
        """What `import` can take from the agents."""
        return None

    def review(self, context: Context, desired: Desired, plan: Plan) -> Plan:
        """With what can be said only once this machine's files have been compared."""
        return plan

    def lint(self, context: Context, desired: Desired) -> Iterable[Diagnostic]:
        """What only `validate` says."""
        return ()

    def sense(self, workspace: Workspace, agents: Sequence[str], path: KeyPath) -> Sense:
        """Of an entry that is on record, where no claim gives one."""
        return PLAIN

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        """The local paths that the manifest names for it, which git should not ignore."""
        return ()

    def folders(self, agent: Agent, machine: Machine, project: Path | None) -> list[Path]:
        """Where the agent looks for its items. `unmanaged`, `--keep` and the lock's `tracked` rows go by these."""
        return []

    def unmanaged(self, context: Context, desired: Desired, observed: Observed) -> Iterator[Unmanaged]:
        """By default, whatever else is in its folders. Agents keep their own in hidden ones."""
        workspace, places = context.workspace, context.workspace.places
        folders: dict[Path, tuple[str, dict[str, None]]] = {}
        for agent in context.agents.values():
            for folder in self.folders(agent, workspace.machine, places.project):
                folders.setdefault(real(folder), (places.name(folder), {}))[1][agent.id] = None
        ours = {*(item.path for item in desired.items), *held_by_neighbours(workspace)}
        ours.update(
            above for folder in {item.path.parent for item in desired.items} for above in (folder, *folder.parents)
        )
        owned = {view.path for view in workspace.owns.views if view.node is not None}
        for folder, (shown, agents) in folders.items():
            for name in sorted(listing(folder)):
                if name[0] != "." and folder / name not in ours and f"{shown}/{name}" not in owned:
                    yield Unmanaged(self.terms.noun, mask_text(name), tuple(agents), folder / name, f"{shown}/{name}")
