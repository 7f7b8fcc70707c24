"""What the `plugin` commands would do. Saving the result is the caller's job."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ....schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, suggestion
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ...editing.manifest_text import ManifestText
from ...engine.bookkeeping import plan_bookkeeping
from ...engine.plan import Plan
from ...sources.locate import Locator
from ...workspace.host import Options
from ...workspace.store import digest
from ...workspace.workspace import Workspace, choose_profile, open_manifest
from ..servers.resolve import resolve
from .entries import find_entry, new_item, with_item
from .gather import Plugins, gather_plugins, load_plugin
from .marketplaces import Finder
from .native import NativeInstalls
from .package import Plugin


@frozen
class Update:
    plan: Plan
    plugins: list[tuple[Plugin, str | None, str]]
    """Each with its former commit, if it was pinned, and its new one."""


@frozen
class DeclaredPlugins:
    source: ManifestSource
    workspace: Workspace
    profile: str | None
    text: ManifestText

    @classmethod
    def open(cls, options: Options) -> "DeclaredPlugins":
        source, workspace = open_manifest(options)
        # With errors, faulty items are left out of the list, and indexes no longer match the file.
        refuse_on_errors(source.diagnostics)
        text = ManifestText.read(source.path)
        if digest(text.original) != source.origin.layer.digest:
            raise Refusal(error("changed-meanwhile", "the manifest changed while it was read", "Run this again."))
        return cls(source, workspace, choose_profile(source, options.profile, workspace.record.profile), text)

    def gather(self) -> Plugins:
        return gather_plugins(self.source, self._locator(), self.workspace)

    def add(
        self,
        given: str,
        *,
        ref: str | None,
        path: str | None,
        plugin: str | None,
        name: str | None,
        hooks: bool,
        agents: Sequence[str],
    ) -> tuple[ManifestText, Plugin]:
        if (short := re.fullmatch(r"([\w.-]+)@(?![^/]*:(?!//))(.+)", given)) and not os.path.lexists(given):
            plugin, (given, known_ref, known_path) = short[1], self._marketplace(short[2])
            ref, path = ref or known_ref, path or known_path
        item = new_item(
            self.source,
            self.workspace.machine.home,
            given,
            ref=ref,
            path=path,
            plugin=plugin,
            name=name,
            hooks=hooks,
            agents=agents,
        )
        extended, index = replace(self, source=with_item(self.source, item)), len(self.source.manifest.plugins)
        found = extended.gather()
        # Faults that the manifest already had are no reason to refuse this plugin.
        problems = Counter(extended._problems(found)) - Counter(self._problems(self.gather()))
        choose = "Name only other agents, with --agent."
        refuse_on_errors(replace(each, remedy=choose) if each.code == "inexpressible" else each for each in problems)
        if index not in found.by_index:
            raise Refusal(*dict.fromkeys(found.diagnostics))
        if (added := found.by_index[index]).is_empty and added.placeholders is not None:
            message = (
                f"the plugin `{added.name}` has no server, skill, subagent, command or hook that agentform can give"
            )
            raise Refusal(
                *added.warnings, error("empty-plugin", message, "Install it in the agent that it is made for.")
            )
        return self.text.append_items("plugins", item), added

    def _marketplace(self, given: str) -> tuple[str, str | None, str | None]:
        """Its address, ref and path. A plain name is that of one which the manifest or an agent already uses."""
        if not re.fullmatch(r"\w[\w.-]*", given) or os.path.isdir(given):
            return given, None, None
        known = dict(NativeInstalls(self.source, self.workspace).marketplaces())
        for index, plugin in self.gather().by_index.items():
            if (entry := self.source.manifest.plugins[index]).plugin and plugin.marketplace:
                folder = str(self._locator().path(entry.path or ".", ("plugins", index)))
                known[plugin.marketplace] = (entry.git, entry.ref, entry.path) if entry.git else (folder, None, None)
        if given not in known:
            remedy = f"Name its repository, as in PLUGIN@OWNER/REPO. {suggestion(given, known) if known else ''}"
            raise Refusal(error("unknown-marketplace", f"no marketplace here is named `{given}`", remedy.strip()))
        return known[given]

    def remove(self, name: str) -> tuple[ManifestText, Plugin | None]:
        """The plugin is None if it cannot be read."""
        readable = self.gather().by_index
        index = self._find(name, readable)
        written = self.source.origin.find(("plugins", index))
        if written.layer.role != "manifest":
            message = f"the plugin `{name}` is in {written.layer.path}, and this command edits only the manifest"
            raise Refusal(error("plugin-elsewhere", message, "Edit that file.", self.source.locate("plugins", index)))
        return self.text.remove_item("plugins", int(written.keys[-1])), readable.get(index)

    def update(self, name: str | None) -> Update:
        entries, lock = self.source.manifest.plugins, self.workspace.lock_section
        chosen = [index for index, entry in enumerate(entries) if entry.git or entry.plugin]
        if name is not None:
            chosen = [self._find(name, self.gather().by_index)]
        # This locator meets only the chosen plugins, so only their pins move.
        finder = Finder(locator := self._locator(refresh=True))
        updated: list[tuple[Plugin, str | None, str]] = []
        warnings: list[Diagnostic] = []
        for index in chosen:
            located, plugin = load_plugin(finder, index)
            warnings += plugin.warnings
            if (key := located.pin) is not None:
                updated.append((plugin, lock.pins[key].commit if key in lock.pins else None, locator.pins[key].commit))
            elif name is not None:
                message = f"plugin `{name}` is a local folder, and has no pin to move"
                remedy = "`agentform apply` picks up its changes."
                raise Refusal(error("not-fetched", message, remedy, self.source.locate("plugins", index)))
        plan = plan_bookkeeping(self.workspace, "plugin update", lock.replacing(pins={**lock.pins, **locator.pins}))
        return Update(replace(plan, diagnostics=(*plan.diagnostics, *warnings)), updated)

    def _problems(self, found: Plugins) -> list[Diagnostic]:
        desired = resolve(self.source, self.workspace.machine, self.profile, more_servers=found.servers)
        return [*found.diagnostics, *desired.diagnostics]

    def _locator(self, *, refresh: bool = False) -> Locator:
        pins = self.workspace.lock_section.pins
        return Locator(self.source, self.workspace.machine, self.profile, pins, refresh=lambda _: refresh)

    def _find(self, name: str, readable: dict[int, Plugin]) -> int:
        return find_entry(self.source, {index: plugin.name for index, plugin in readable.items()}, name)
