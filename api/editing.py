"""The operations that edit the manifest, and never an agent's files."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Any, Literal

from ..compiler.apply import outputs
from ..compiler.commands.editing.checks import check_edit
from ..compiler.editing.manifest_text import ManifestText
from ..compiler.kinds.servers.editing import servers
from ..compiler.workspace import host
from ..compiler.workspace.host import Options, cache_folder, find_manifest, state_folder, this_machine
from ..compiler.workspace.workspace import choose_profile
from ..gateway.bundle import BUNDLE_FILE
from ..schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, warning
from ..schema.frozen import frozen
from ..schema.loading.loader import ManifestSource, load_manifest
from ..schema.secrets import mask_value
from ..schema.stored.format import dump
from ..schema.stored.lock import LOCK_NAME, Lock
from ..targets.spec.machine import Machine

Settings = dict[str, Any]


def init(
    options: Options, scope: Literal["user", "project"], agents: Sequence[str], name: str | None, *, gateway: bool
) -> tuple[Path, list[str], bool]:
    """Writes a first manifest. Gives its path as the user would type it, its agents, and whether those are a guess."""
    from ..compiler.commands.editing.starter import SCHEMA_NAME, manifest_text, schema_text
    from ..compiler.workspace.machines import installed_agents
    from ..targets.agents import REFERENCE_AGENT

    given = Path(os.path.expanduser(options.manifest or "."))
    shown = given / host.MANIFEST_NAME if given.is_dir() or not (given.suffix or given.exists()) else given
    path = Path(os.path.abspath(shown))
    project = path.parent if scope == "project" else None
    found = agents or installed_agents(this_machine(options.home), project, search_path=options.home is None)
    listed = list(dict.fromkeys(found)) or [REFERENCE_AGENT.id]
    name = " ".join((name or path.parent.name).split()) or "agentform"
    outputs.create(path, manifest_text(name, scope, listed, gateway=gateway))
    if not os.path.lexists(path.with_name(SCHEMA_NAME)):
        outputs.create(path.with_name(SCHEMA_NAME), schema_text())
    return shown, listed, not found


@frozen
class Edited:
    path: Path
    changed: bool
    warnings: Sequence[Diagnostic]
    exports: Mapping[str, str] = field(default_factory=dict[str, str])
    """The variables that now stand for secrets, each with the place of its secret."""


@frozen
class Editor:
    options: Options
    source: ManifestSource
    text: ManifestText
    machine: Machine
    from_gateway: bool
    """The edit is a model's, made through the gateway's admin tools."""

    @classmethod
    def open(cls, options: Options, from_gateway: bool = False) -> "Editor":
        machine = this_machine(options.home)
        source = load_manifest(find_manifest(options.manifest, machine))
        choose_profile(source, options.profile, None)
        return cls(options, source, ManifestText.of(source), machine, from_gateway)

    def list_servers(self) -> list[Settings]:
        refuse_on_errors(self.source.diagnostics)
        return [
            {"name": name, "enabled": each.enabled, **mask_value(each.model_dump(mode="json", exclude_defaults=True))}
            for name, each in self.source.manifest.servers.items()
        ]

    def add_servers(self, added: Mapping[str, Settings]) -> Edited:
        text, exports = servers.add_servers(self.text, {name: self._safe(each) for name, each in added.items()})
        return replace(self._save(text), exports=exports)

    def update_server(self, name: str, changes: Settings) -> Edited:
        text, exports = servers.update_server(self.text, name, self._safe(changes))
        return replace(self._save(text), exports=exports)

    def remove_server(self, name: str) -> Edited:
        return self._save(servers.remove_server(self.text, name))

    def switch_server(self, name: str, *, enabled: bool) -> Edited:
        return self._save(servers.switch_server(self.text, name, enabled=enabled))

    def set_guide(self, name: str, markdown: str) -> Edited:
        return self._save(servers.set_guide(self.text, name, markdown))

    def forget_server(self, name: str, on_recovery: Callable[[str], None]) -> Edited:
        from ..compiler.apply.session import writing
        from ..compiler.apply.transaction import execute
        from ..compiler.commands.editing.forgetting import plan_forget, refuse_declared_elsewhere

        refuse_declared_elsewhere(self.source, name)
        edited = servers.remove_server(self.text, name)
        warnings = check_edit(self.source, edited, self.machine)
        with writing(self.options, lambda: plan_forget(self.options, name, edited), on_recovery) as plan:
            if plan.record.owns == plan.workspace.owns:
                outputs.replace(edited.path, edited.original, edited.encode())
            else:
                execute(plan)
        return Edited(edited.path, edited.document.text != self.text.document.text, warnings)

    def rename_server(
        self, name: str, new_name: str, on_recovery: Callable[[str], None]
    ) -> tuple[Edited, OSError | None]:
        """With its pins, its login and its usage counts; the error says why the counts stayed.

        This makes no generation: `rollback` would move the pins back, but not the name.
        """
        from ..compiler.apply.session import writing
        from ..compiler.runtime.pinning import plan_moved_pins
        from ..compiler.workspace.git.lock_file import read_lock
        from ..gateway.monitoring.usage import rename_usage
        from ..gateway.upstream.http.logins import rename_logins

        manifest = self.source.path
        lock = manifest.with_name(LOCK_NAME)
        if {name, new_name}.isdisjoint(read_lock(lock)[1].section(manifest).servers):
            edited = self._save(servers.rename_server(self.text, name, new_name))
        else:
            with writing(self.options, lambda: plan_moved_pins(self.options, name, new_name), on_recovery) as plan:
                edited = self._save(servers.rename_server(self.text, name, new_name))
                moved = plan.workspace.lock.dump_with(manifest, plan.lock) or dump(Lock())
                outputs.replace(host.real(lock), plan.workspace.lock_bytes or b"", moved)
        try:
            applied = host.gateway_folder(self.machine, manifest) / BUNDLE_FILE
            rename_logins(state_folder(self.machine) / "tokens", str(manifest), applied, name, new_name)
        except OSError as problem:
            message = f"the login stays under the old name: {problem.strerror}"
            stayed = warning("oauth", message, f"After `agentform apply`, run `agentform auth login {new_name}`.")
            edited = replace(edited, warnings=[*edited.warnings, stayed])
        try:
            rename_usage(cache_folder(self.machine), str(manifest), name, new_name)
        except OSError as problem:
            return edited, problem
        return edited, None

    def switch_tools(self, tools: Sequence[str], *, enabled: bool) -> tuple[Edited, list[str]]:
        """Also gives the globs that the names stand for."""
        from ..compiler.kinds.servers.editing.policies import disable_tools, enable_tools, tool_glob

        text, known = self.text, [*servers.declared_servers(self.text), *self.text.other_servers]
        globs = [tool_glob(tool, known, has_plugins=bool(self.source.manifest.plugins)) for tool in tools]
        for glob in globs:
            text = (enable_tools if enabled else disable_tools)(text, glob)
        return self._save(text), globs

    def _safe(self, settings: Settings) -> Settings:
        """A model must not read a file by naming it as a guide."""
        if self.from_gateway and isinstance(text := settings.get("guide"), str):
            return settings | {"guide": servers.as_guide_text(text)}
        return settings

    def _save(self, edited: ManifestText) -> Edited:
        if edited.document.text == self.text.document.text:
            return Edited(edited.path, False, ())
        warnings = check_edit(self.source, edited, self.machine)
        if self.from_gateway:
            self._mark()
        outputs.replace(edited.path, edited.original, edited.encode())
        return Edited(edited.path, True, warnings)

    def _mark(self) -> None:
        """Before the edit, so that no watcher can see the edit without the marker."""
        folder = host.gateway_folder(self.machine, self.source.path)
        if not (folder / BUNDLE_FILE).is_file():
            message = "this manifest's applied state was not found, so a model may not edit it"
            raise Refusal(error("not-applied", message, "Run `agentform apply`, and start the agent again."))
        if not (folder / host.ADMIN_MARKER).exists():
            outputs.create(folder / host.ADMIN_MARKER, "A model has edited the manifest since the last apply.\n")
