"""A manifest's skills as the `skill` commands see them: all that were found, and none held to the version gate."""

from dataclasses import replace
from functools import cached_property
from typing import Self

from ....schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, suggestion
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....targets.declared import agents_of
from ....targets.skill_views import read_folders
from ...kinds.plugins.gather import gather_plugins
from ...kinds.skills.discover import Discovery, discover_skills
from ...kinds.skills.skill import Found
from ...sources.locate import Locator
from ...workspace.host import Options, real
from ...workspace.workspace import Workspace, choose_profile, open_manifest


@frozen
class Catalog:
    source: ManifestSource
    workspace: Workspace
    profile: str | None
    locator: Locator

    @classmethod
    def open(cls, options: Options) -> Self:
        source, workspace = open_manifest(options)
        refuse_on_errors(source.diagnostics)
        profile = choose_profile(source, options.profile, workspace.record.profile)
        return cls(source, workspace, profile, Locator(source, workspace.machine, profile, workspace.lock_section.pins))

    @cached_property
    def discovery(self) -> Discovery:
        plugins = gather_plugins(self.source, self.locator, self.workspace)
        discovered = discover_skills(self.source, self.locator, self.workspace.lock_section, bundled=plugins.skills)
        machine, project = self.workspace.machine, self.workspace.places.project
        agents = agents_of(self.source).values()
        able = {agent.id for agent in agents if agent.mcp or read_folders(agent, machine, project)}
        found = tuple(replace(each, agents=each.agents & able) for each in discovered.found)
        return Discovery(found, (*plugins.diagnostics, *discovered.diagnostics))

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.discovery.diagnostics if diagnostic.severity == "error"]

    def find(self, name: str) -> Found | None:
        """Of namesakes, the one that the manifest gives to agents."""
        named = [found for found in self.discovery.found if found.name == name]
        meant = {real(found.folder): found for found in [found for found in named if found.agents] or named}
        if len(meant) > 1:
            origins = " and ".join(f"`{found.origin}`" for found in meant.values())
            remedy = "Rename one, or leave it out with its source's `exclude`."
            raise Refusal(error("skill-collision", f"there are skills named `{name}` in {origins}", remedy))
        return next(iter(meant.values()), None)

    def require(self, name: str) -> Found:
        if found := self.find(name):
            return found
        remedy = suggestion(name, {found.name for found in self.discovery.found})
        if name in self.workspace.lock_section.tombstones:
            remedy = f"It was removed. `agentform skill restore {name}` brings it back."
        # A source that could not be read may be why it is missing.
        raise Refusal(*self.errors, error("unknown-skill", f"there is no skill `{name}`", remedy))
