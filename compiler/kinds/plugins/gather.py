"""All of a manifest's plugins, as servers, skills, subagents and commands for the plan."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, error, warning
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import PluginSource
from ....schema.secrets import quoted_name
from ...engine.claims import Keys
from ...sources.locate import Located, Locator
from ...workspace.host import real
from ...workspace.workspace import Workspace
from ..hooks.scripts import Script
from ..prompts.offered import Offered
from ..servers.entries import DeclaredServer
from ..skills.bundled import Bundled
from .marketplaces import Finder
from .metadata import plain_name
from .native import NativeInstalls
from .package import Plugin, read_plugin
from .placeholders import Placeholders, spelled


@dataclass
class Plugins:
    source: ManifestSource
    workspace: Workspace
    by_index: dict[int, Plugin] = field(default_factory=dict[int, Plugin])
    """By their places in the manifest's list. Rejected ones are not here."""
    servers: list[DeclaredServer] = field(default_factory=list[DeclaredServer])
    skills: list[Bundled] = field(default_factory=list[Bundled])
    prompts: dict[str, list[Offered]] = field(default_factory=lambda: {"subagents": [], "commands": []})
    hooks: list[Script] = field(default_factory=list[Script])
    data_folders: list[Path] = field(default_factory=list[Path])
    """Those that must exist before a server starts. Nothing ever removes them."""
    diagnostics: list[Diagnostic] = field(default_factory=list[Diagnostic])
    _holders: dict[str, str] = field(default_factory=dict[str, str])
    """For each server's name, whose it is."""

    @property
    def plugins(self) -> list[Plugin]:
        return list(self.by_index.values())

    @property
    def digest(self) -> str:
        return hashlib.sha256("".join(plugin.digest for plugin in self.plugins).encode()).hexdigest()

    @cached_property
    def _native(self) -> NativeInstalls:
        return NativeInstalls(self.source, self.workspace)

    def add(self, index: int, entry: PluginSource, located: Located, plugin: Plugin) -> None:
        keys = ("plugins", index)
        agents = frozenset(entry.agents or self.source.manifest.agents)
        self.diagnostics += plugin.warnings
        if namesake := next((other for other in self.plugins if other.name == plugin.name), None):
            message = f"the plugins at {namesake.origin} and {plugin.origin} are both named `{plugin.name}`"
            self._clash(keys, message, "Remove one, or give it another `name` in the manifest.")
            return
        self.by_index[index] = plugin
        takers, remarks = self._native.share_out(plugin, agents, self.source.locate(*keys))
        self.diagnostics += remarks
        prose = self._for_prose(plugin)
        fill = prose and prose.in_skill
        for name, folder in plugin.skills.items() if takers["skills"] else ():
            names = (name, plain_name(plugin.name, name))
            self.skills.append(
                Bundled(folder, plugin.bounds, plugin.origin, located.fetched, takers["skills"], *names, fill)
            )
        for kind, prompts in (("subagents", plugin.subagents), ("commands", plugin.commands)):
            for each in prompts if takers[kind] else ():
                text = prose.in_prose(each.text) if prose else each.text
                self.prompts[kind].append(Offered(each.name, plugin.name, text, each.file, takers[kind], keys))
        if plugin.hooks and takers["hooks"] and entry.hooks is None:
            message = f"the plugin `{plugin.name}` has hooks, which run only if you say so"
            remedy = "`agentform plugin list` shows them. Give its entry `hooks: true`, or `hooks: false`."
            self.diagnostics.append(warning("plugin-hooks-off", message, remedy, self.source.locate(*keys)))
        for row in plugin.hooks if entry.hooks and takers["hooks"] else ():
            self.hooks.append(Script(keys, row | {"agents": sorted(takers["hooks"])}))
        for key, server in plugin.servers.items():
            label = f"server {quoted_name(key)} of plugin `{plugin.name}` ({plugin.origin})"
            in_manifest = server.name in self.source.manifest.servers
            if holder := f"the manifest's server `{server.name}`" if in_manifest else self._holders.get(server.name):
                message = f"{label} and {holder} would both be named `{server.name}`"
                self._clash(keys, message, "Rename a server, or give the plugin another `name`.")
            else:
                self._holders[server.name] = label
                if server.transport == "stdio" and self.source.manifest.scope == "project":
                    server = replace(server, varying=(("env", "PLUGIN_ROOT"),))  # A path of this machine.
                self.servers.append(DeclaredServer(server, takers["servers"], keys))
        if entry.hooks or any(server.transport == "stdio" for server in plugin.servers.values()):
            self.data_folders.append(plugin.data_folder)

    def _for_prose(self, plugin: Plugin) -> Placeholders | None:
        if plugin.placeholders is None:
            return None
        home, project = real(self.workspace.machine.home), self.workspace.places.project
        root, data = (spelled(real(folder), home, project) for folder in (plugin.root, plugin.data_folder))
        return replace(plugin.placeholders, root=root, data=data)

    def _clash(self, keys: Keys, message: str, remedy: str) -> None:
        self.diagnostics.append(error("plugin-clash", message, remedy, self.source.locate(*keys)))


def gather_plugins(source: ManifestSource, locator: Locator, workspace: Workspace) -> Plugins:
    found, finder = Plugins(source, workspace), Finder(locator)
    for index, entry in enumerate(source.manifest.plugins):
        try:
            found.add(index, entry, *load_plugin(finder, index))
        except Refusal as refusal:
            found.diagnostics += refusal.diagnostics
    return found


def load_plugin(finder: Finder, index: int) -> tuple[Located, Plugin]:
    entry, machine = finder.locator.source.manifest.plugins[index], finder.locator.machine
    located, offer = finder.find(entry, ("plugins", index))
    repository = located.repository if located.folder == located.checkout else None
    return located, read_plugin(
        located.folder, located.origin, machine, name=entry.name, offer=offer, repository=repository
    )
