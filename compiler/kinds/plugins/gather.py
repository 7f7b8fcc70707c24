"""All of a manifest's plugins, as servers and skills for the plan."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, error
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import PluginSource
from ....schema.secrets import quoted_name
from ....targets.spec.machine import Machine
from ...engine.claims import Keys
from ...sources.locate import Located, Locator
from ..servers.entries import DeclaredServer
from ..skills.gather import Bundled
from .package import Plugin, read_plugin


@dataclass
class Plugins:
    source: ManifestSource
    by_index: dict[int, Plugin] = field(default_factory=dict[int, Plugin])
    """By their places in the manifest's list. Rejected ones are not here."""
    servers: list[DeclaredServer] = field(default_factory=list[DeclaredServer])
    skills: list[Bundled] = field(default_factory=list[Bundled])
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

    def add(self, index: int, entry: PluginSource, located: Located, plugin: Plugin) -> None:
        keys = ("plugins", index)
        agents = frozenset(entry.agents or self.source.manifest.agents)
        self.diagnostics += plugin.warnings
        if namesake := next((other for other in self.plugins if other.name == plugin.name), None):
            message = f"the plugins at {namesake.origin} and {plugin.origin} are both named `{plugin.name}`"
            self._clash(keys, message, "Remove one, or give it another `name` in the manifest.")
            return
        self.by_index[index] = plugin
        self.skills += [
            Bundled(folder, plugin.root, plugin.origin, located.fetched, agents) for folder in plugin.skills
        ]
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
                self.servers.append(DeclaredServer(server, agents, keys))
        if any(server.transport == "stdio" for server in plugin.servers.values()):
            self.data_folders.append(plugin.data_folder)

    def _clash(self, keys: Keys, message: str, remedy: str) -> None:
        self.diagnostics.append(error("plugin-clash", message, remedy, self.source.locate(*keys)))


def gather_plugins(source: ManifestSource, locator: Locator, machine: Machine) -> Plugins:
    found = Plugins(source)
    for index, entry in enumerate(source.manifest.plugins):
        try:
            located = locator.folder(entry, ("plugins", index))
            found.add(index, entry, located, read_plugin(located.folder, located.origin, machine, name=entry.name))
        except Refusal as refusal:
            found.diagnostics += refusal.diagnostics
    return found
