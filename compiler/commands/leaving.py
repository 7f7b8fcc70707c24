"""Agents that have left the manifest. What it gave them goes, unless `--keep` lets go of it instead."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, error, warning
from ...schema.loading.loader import ManifestSource
from ...schema.stored.ownership import OwnedView
from ...targets.agents import AGENTS
from ..engine.plan import Plan
from ..engine.sites import Site
from ..kinds.registry import kind_named
from ..report.wording import first_few
from ..workspace.host import real
from ..workspace.workspace import Workspace

_LISTED_NAMES = 5


class Leaving:
    def __init__(self, source: ManifestSource, workspace: Workspace, keep: Sequence[str]) -> None:
        self.workspace, self.keep, self.listed = workspace, keep, source.manifest.agents

    def problems(self) -> Iterator[Diagnostic]:
        had = {agent for file in self.workspace.owns.files for agent in file.agents}
        for agent in self.keep:
            if agent in self.listed:
                message = f"--keep is for an agent that has left the manifest, and {agent} is still listed"
                yield error("usage", message, "Take it out of `agents` first.")
            elif agent not in had and agent not in AGENTS:
                yield error("unknown-agent", f"there is no agent `{agent}`", "Give its id, as `agents` listed it.")

    def let_go(self, sites: Sequence[Site]) -> None:
        for site in sites:
            if kept := [name for name in site.agents if name in self.keep]:
                site.kept = {
                    path
                    for path, entry in site.owned.items()
                    for sense in [kind_named(site.kind_of(entry)).sense(self.workspace, kept, path)]
                    if entry.value is not None and sense.recognised(entry.value, {}) is None
                }

    def keeps(self, view: OwnedView, path: Path) -> bool:
        machine, project, kind = self.workspace.machine, self.workspace.places.project, kind_named(view.of_kind)
        agents = (AGENTS[name] for name in self.keep if name in AGENTS)
        return any(
            path.is_relative_to(real(each)) for agent in agents for each in kind.folders(agent, machine, project)
        )

    def losses(self, plan: Plan) -> Iterator[Diagnostic]:
        """For entries that were the user's before agentform took them over."""
        adopted = {
            (name, entry.path): entry
            for file in self.workspace.owns.files
            for name in file.paths
            for entry in file.entries
            if entry.adopted
        }
        for file in plan.files:
            deleted = {entry.path for entry in file.entries if entry.action == "delete"}
            # Behind the gateway they have no entry of their own, and go with the gateway's.
            names = [
                f"`{path[-1]}`"
                for (name, path), entry in adopted.items()
                if name == file.shown and deleted and (path in deleted or entry.value is None)
            ]
            if names and file.agents and not any(agent in (*self.listed, *self.keep) for agent in file.agents):
                agent, listed = file.agents[0], first_few(names, _LISTED_NAMES)
                message = f"{agent} has left the manifest, and so loses {listed}, which it had before agentform"
                remedy = f"To leave it what it has, run `agentform apply --keep {agent}`."
                yield warning("agent-left", message, remedy, Location(str(file.path)))
