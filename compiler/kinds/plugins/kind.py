"""Plugins as a kind. They claim nothing themselves, but give servers, skills, subagents and commands."""

from collections.abc import Iterable

from ....schema.manifest.model import Manifest
from ...engine.claims import Terms, Wanted
from ..kind import Context, Gathered, Kind
from .gather import gather_plugins


class PluginPackages(Kind):
    terms = Terms("plugins", "plugin")
    undelivered = frozenset(
        {"plugin-mcp-disabled", "plugin-skills-disabled", "plugin-server-skipped", "plugin-skill-skipped"}
        | {"plugin-prompt-skipped", "plugin-left-out", "plugin-hooks-off", "plugin-hooks-disabled"}
    )

    def gather(self, context: Context) -> Gathered:
        plugins = gather_plugins(context.source, context.locator, context.workspace)
        return Gathered(
            plugins.data_folders,
            gives={"servers": plugins.servers, "skills": plugins.skills, "hooks": plugins.hooks, **plugins.prompts},
            lock={"pins": context.locator.pins},
            inputs={"plugins": plugins.digest},
            diagnostics=plugins.diagnostics,
        )

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        return Wanted(folders=gathered.own)

    def sources(self, manifest: Manifest) -> Iterable[str | None]:
        return (each.path for each in manifest.plugins if each.git is None)


KIND = PluginPackages()
