"""Agents that have a plugin by their own means, and so must not get it from the manifest as well."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ....schema.diagnostics import Diagnostic, Location, Refusal, warning
from ....schema.loading.loader import ManifestSource
from ....schema.values import Value, is_map, lookup
from ....targets.agents import AGENTS
from ....targets.declared import agents_of
from ....targets.spec.agent import Agent, OwnPlugins
from ...engine.observe import snapshot
from ...workspace.host import real
from ...workspace.workspace import Workspace
from ..kind import Context
from ..settings.files import settings_doc
from .package import Plugin

PARTS = ("servers", "skills", "subagents", "commands", "hooks")


class NativeInstalls:
    """In a project only its own files count, so that every machine writes the same."""

    def __init__(self, source: ManifestSource, workspace: Workspace) -> None:
        self._context, self._agents = Context(source, workspace, None, workspace.machine), agents_of(source)
        self._switches = cache(self._read_switches)

    def share_out(
        self, plugin: Plugin, agents: frozenset[str], at: Location
    ) -> tuple[dict[str, frozenset[str]], list[Diagnostic]]:
        """For each part of the plugin, the agents to give it to."""
        having = {
            name: own.parts
            for name, agent in self._agents.items()
            if name in agents and (own := agent.own_plugins) and self._has(agent, own, plugin)
        }
        takers = {part: frozenset(name for name in agents if part not in having.get(name, ())) for part in PARTS}
        message = f"{', '.join(having)} has the plugin `{plugin.own_name}` installed itself, and is not given it again"
        remedy = "To have the manifest's version there, turn that one off. Or leave the agent out of `agents`."
        return takers, [warning("plugin-native", message, remedy, at)] if having else []

    def marketplaces(self) -> Iterator[tuple[str, tuple[str, str | None, str | None]]]:
        """Those that the agents have added, each with its repository and ref."""
        for own in (agent.own_plugins for agent in AGENTS.values()):
            if own is not None and own.marketplaces is not None:
                with suppress(Refusal):
                    for name, row in snapshot(
                        real(own.marketplaces(self._context.machine)), "jsonc"
                    ).document.value.items():
                        repo, url, ref = (lookup(row, ("source", key)) for key in ("repo", "url", "ref"))
                        if isinstance(address := repo if isinstance(repo, str) else url, str):
                            yield name, (address, ref if isinstance(ref, str) else None, None)

    def _has(self, agent: Agent, own: OwnPlugins, plugin: Plugin) -> bool:
        in_project, machine = self._context.workspace.in_project, self._context.machine
        if own.key is None:
            return not in_project and own.folder is not None and own.folder(machine, plugin.own_name, "").is_dir()
        for label, switch in self._switches(agent, own).items():
            name, _, marketplace = label.partition("@")
            is_on = switch.get("enabled", True) if is_map(switch) else switch
            is_fetched = in_project or own.folder is None or own.folder(machine, name, marketplace).is_dir()
            if name == plugin.own_name and plugin.marketplace in (None, marketplace) and is_on and is_fetched:
                return True
        return False

    def _read_switches(self, agent: Agent, own: OwnPlugins) -> dict[str, Value]:
        """Its file's, with the manifest's `settings` over them."""
        layers: list[Value] = []
        with suppress(Refusal):  # Observing the file says what is wrong with it.
            if doc := settings_doc(self._context, agent):
                layers.append(snapshot(real(doc.path), doc.format).document.value)
        layers.append(self._context.source.manifest.settings.get(agent.id))
        tables = (lookup(layer, (own.key or "",)) for layer in layers)
        return {label: switch for table in tables if is_map(table) for label, switch in table.items()}
