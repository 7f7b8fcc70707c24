"""Everything that bears on one real file: the agents that reach it, our claims, our record, and the neighbours'."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, Refusal, error
from ...schema.stored.ownership import Format, OwnedEntry, OwnedFile, Spot
from ...schema.stored.state import Write
from ...schema.values import KeyPath, nest, same
from ...targets.spec.agent import Agent
from ..kinds.servers.claims import Claim, Target
from ..workspace.host import Places, real
from ..workspace.workspace import Workspace
from .observe import follow_links

_JSON_BY_STRICTNESS: tuple[Format, ...] = ("json", "json-comments", "jsonc")


@dataclass
class Site:
    path: Path
    format: Format
    names: list[str] = field(default_factory=list[str])
    """The stored names of the paths that lead here."""
    agents: list[str] = field(default_factory=list[str])
    claims: dict[KeyPath, Claim] = field(default_factory=dict[KeyPath, Claim])
    owned: dict[KeyPath, OwnedEntry] = field(default_factory=dict[KeyPath, OwnedEntry])
    held: dict[KeyPath, tuple[str, OwnedEntry]] = field(default_factory=dict[KeyPath, tuple[str, OwnedEntry]])
    """Entries of other manifests, each with its holder."""
    owed: dict[KeyPath, OwnedEntry] = field(default_factory=dict[KeyPath, OwnedEntry])
    """Originals that other manifests have removed. Whoever takes such a name also takes on putting it back."""
    containers: dict[KeyPath, Spot] = field(default_factory=dict[KeyPath, Spot])
    parked: set[KeyPath] = field(default_factory=set[KeyPath])
    kept_by: Agent | None = None
    """An agent that has left the manifest, and keeps what it has here."""
    created: bool = False
    linked: bool = False

    def inherit(self, file: OwnedFile) -> None:
        """Whichever owner leaves last clears up, so each knows what any of them made."""
        self.created |= file.created
        self.containers = {spot.path: spot for spot in file.containers} | self.containers


class Sites:
    """Sites by real path. Problems are gathered, so that all are reported together."""

    def __init__(self, workspace: Workspace, targets: Iterable[Target], writes: Iterable[Write] = ()) -> None:
        self.workspace = workspace
        self.by_path: dict[Path, Site] = {}
        self.problems: list[Diagnostic] = []
        for target in targets:
            self._add_target(target)
        for file in workspace.owns.files:
            self._add_owned(file)
        self.written = [(write, site) for write in writes if (site := self._add_written(write)) is not None]
        self._add_neighbours()

    def _reach(self, path: Path, format: Format) -> Site | None:
        try:
            found = follow_links(path)
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return None
        project = self.workspace.places.project
        if project is not None and (not found.is_relative_to(project) or ".git" in found.relative_to(project).parts):
            message = f"this leads to {found}, and a project manifest changes only the project's own files"
            remedy = "Use a file inside the project, or manage that one from a manifest with `scope: user`."
            self.problems.append(error("outside-project", message, remedy, Location(str(path))))
            return None
        if found in (self.workspace.manifest_path, self.workspace.lock_path):
            message = "this is agentform's own file, not an agent's config"
            self.problems.append(error("bad-path", message, "Mend the agent's `path`.", Location(str(path))))
            return None
        site = self.by_path.setdefault(found, Site(found, format))
        site.linked |= path.is_symlink()
        return site

    def _add_target(self, target: Target) -> None:
        agent = target.agent
        if (site := self._reach(target.path, target.format)) is None:
            return
        if site.format in _JSON_BY_STRICTNESS and target.format in _JSON_BY_STRICTNESS:
            site.format = next(each for each in _JSON_BY_STRICTNESS if each in (site.format, target.format))
        elif site.format != target.format:
            self._clash(site, f"{site.agents[0]} and {agent.id} both read this file, in different formats")
            return
        site.agents.append(agent.id)
        site.parked.update(target.parked)
        if (name := self.workspace.places.name(target.path)) not in site.names:
            site.names.append(name)
        for claim in target.claims:
            first = site.claims.setdefault(claim.path, claim)
            if first is not claim and not same(nest(first.fields), nest(claim.fields)):
                who = f"{first.agent.id} and {agent.id}"
                self._clash(site, f"{who} both read this file, but need different entries for `{claim.path[-1]}`")

    def _clash(self, site: Site, message: str) -> None:
        remedy = "Give each agent a file of its own, or list only one of them."
        self.problems.append(error("unequal-claims", message, remedy, Location(str(site.path))))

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
