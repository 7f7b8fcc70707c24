"""Everything that bears on one real file: the agents that reach it, our claims, our record, and the neighbours'."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error, refuse_on_errors
from ...schema.stored.ownership import Format, OwnedEntry, OwnedFile, Spot, inferred_kind
from ...schema.stored.state import Write
from ...schema.values import KeyPath
from ..workspace.host import Places, real
from ..workspace.progress import tracked
from ..workspace.workspace import Workspace
from .claims import Desired, Doc, Entry, Leaf
from .clashes import unshareable
from .observe import Snapshot, follow_links, snapshot

_JSON_BY_STRICTNESS: tuple[Format, ...] = ("json", "json-comments", "jsonc")


@dataclass
class Site:
    path: Path
    format: Format
    names: list[str] = field(default_factory=list[str])
    """The stored names of the paths that lead here."""
    agents: list[str] = field(default_factory=list[str])
    claims: dict[KeyPath, Entry | Leaf] = field(default_factory=dict[KeyPath, Entry | Leaf])
    owned: dict[KeyPath, OwnedEntry] = field(default_factory=dict[KeyPath, OwnedEntry])
    held: dict[KeyPath, tuple[str, OwnedEntry]] = field(default_factory=dict[KeyPath, tuple[str, OwnedEntry]])
    """Entries of other manifests, each with its holder."""
    owed: dict[KeyPath, OwnedEntry] = field(default_factory=dict[KeyPath, OwnedEntry])
    """Originals that other manifests have removed. Whoever takes such a name also takes on putting it back."""
    containers: dict[KeyPath, Spot] = field(default_factory=dict[KeyPath, Spot])
    parked: set[KeyPath] = field(default_factory=set[KeyPath])
    kept: set[KeyPath] | None = None
    """Set if an agent has left the manifest and keeps what it has here: the entries that work without us."""
    created: bool = False
    linked: bool = False

    def kind_of(self, entry: OwnedEntry) -> str:
        return entry.kind or inferred_kind(self.format)

    def inherit(self, file: OwnedFile) -> None:
        """Whichever owner leaves last clears up, so each knows what any of them made."""
        self.created |= file.created
        self.containers = {spot.path: spot for spot in file.containers} | self.containers


class Sites:
    """Sites by real path. Problems are gathered, so that all are reported together."""

    def __init__(self, workspace: Workspace, docs: Iterable[Doc], writes: Iterable[Write] = ()) -> None:
        self.workspace = workspace
        self.by_path: dict[Path, Site] = {}
        self.problems: list[Diagnostic] = []
        self.of_doc = [(doc, site) for doc in docs if (site := self._add_doc(doc)) is not None]
        for file in workspace.owns.files:
            self._add_owned(file)
        self.written = [(write, site) for write in writes if (site := self._add_written(write)) is not None]
        self._add_neighbours()

    def _reach(self, path: Path, format: Format) -> Site | None:
        try:
            remedy = "Use a file inside the project, or manage that one from a manifest with `scope: user`."
            found = within_scope(self.workspace, path, remedy)
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return None
        if found in (self.workspace.manifest_path, self.workspace.lock_path):
            message = "this is agentform's own file, not an agent's config"
            self.problems.append(error("bad-path", message, "Correct the agent's `path`.", Location(str(path))))
            return None
        site = self.by_path.setdefault(found, Site(found, format))
        site.linked |= path.is_symlink()
        return site

    def _add_doc(self, doc: Doc) -> Site | None:
        if (site := self._reach(doc.path, doc.format)) is None:
            return None
        if site.format in _JSON_BY_STRICTNESS and doc.format in _JSON_BY_STRICTNESS:
            site.format = next(each for each in _JSON_BY_STRICTNESS if each in (site.format, doc.format))
        elif site.format != doc.format:
            self.problems.append(unshareable(site.path, site.agents[0], doc.agent, "in different formats"))
            return None
        site.agents += [doc.agent] * (doc.agent not in site.agents)
        if (name := self.workspace.places.name(doc.path)) not in site.names:
            site.names.append(name)
        return site

    def _add_owned(self, file: OwnedFile) -> None:
        for name in file.paths:
            if (site := self._reach(self.workspace.places.path(name), file.format)) is not None:
                site.names = site.names or [name]
                site.agents = site.agents or list(file.agents)
                site.owned.update((entry.path, entry) for entry in file.entries)
                site.inherit(file)

    def _add_written(self, write: Write) -> Site | None:
        path = Places(self.workspace.machine.home).path(write.path)
        if write.format is None or (site := self._reach(path, write.format)) is None:
            return None
        site.names = site.names or [self.workspace.places.name(path)]
        return site

    def _add_neighbours(self) -> None:
        for neighbour in self.workspace.neighbours:
            for file in neighbour.owns.files:
                for path in {real(neighbour.places.path(name)) for name in file.paths} & self.by_path.keys():
                    site = self.by_path[path]
                    site.held.update((e.path, (neighbour.label, e)) for e in file.entries if e.value is not None)
                    site.owed.update((e.path, e) for e in file.entries if e.value is None)
                    site.inherit(file)


def within_scope(workspace: Workspace, path: Path, remedy: str) -> Path:
    """The real path, if this manifest may write there."""
    found, project = follow_links(path), workspace.places.project
    if project is not None and (not found.is_relative_to(project) or ".git" in found.relative_to(project).parts):
        message = f"this leads to {found}, and a project manifest changes only the project's own files"
        raise Refusal(error("outside-project", message, remedy, Location(str(path))))
    return found


Observed = list[tuple[Site, Snapshot]]


def observe(workspace: Workspace, desired: Desired, only: Callable[[Path], bool] = lambda _: True) -> Observed:
    """Read every file that we want or own (`only` chooses by real path), and refuse all broken ones together."""
    sites = Sites(workspace, (doc for doc in desired.docs if only(real(doc.path))))
    site_of = dict(sites.of_doc)
    for claim in desired.values:
        if site := site_of.get(claim.doc):
            site.claims.setdefault(claim.path, claim)
    for doc, path in desired.parked:
        if site := site_of.get(doc):
            site.parked.add(path)
    observed: Observed = []
    for site in tracked("Reading the agents' files", sites.by_path.values()):
        try:
            if only(site.path):
                observed.append((site, snapshot(site.path, site.format)))
        except Refusal as refusal:
            sites.problems += refusal.diagnostics
    refuse_on_errors(sites.problems)
    return observed
