"""From the manifest to the entries that each file should hold, on one machine and under one profile."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Protocol

from ....schema.diagnostics import Diagnostic, Refusal, error
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.fields import GATEWAY_NAME
from ....schema.manifest.model import Server, When
from ....schema.references import EnvRef, literal
from ....targets.declared import agent_problems, agents_of
from ....targets.formats.markdown import BLOCKS, TEXT
from ....targets.runtime.bundling import PROJECT_VARIABLE, Bundle, launcher_name
from ....targets.runtime.entries import Launch
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import Agent
from ....targets.spec.machine import Machine
from ...workspace.host import MANIFEST_NAME, gateway_folder, model_folder
from ...workspace.variables import Variables
from .claims import Claim, DeclaredServer, Keys, Target
from .fields import Filler
from .routing import Routed, Router


@frozen
class Desired:
    targets: list[Target]
    diagnostics: list[Diagnostic]
    inputs: dict[str, str]
    """Digests of the files that were read beside the manifest."""
    routed: list[Routed]
    bundle: Bundle
    uses_runtime: bool
    alias: str | None
    """The file under `launchers/` that tracked entries name, if any does."""


class Layout(Protocol):
    def reaches_git(self, path: Path) -> bool: ...


def resolve(
    source: ManifestSource,
    machine: Machine,
    profile: str | None,
    paths: Mapping[str, str] | None = None,
    *,
    more_servers: Sequence[DeclaredServer] = (),
    layout: Layout | None = None,
) -> Desired:
    """`paths` stands in for the values of `${path.*}`, and the `launcher`. With no `layout`, nothing is tracked."""
    paths = {**_own_paths(source, machine), **(paths or {})}
    desired = _Resolver(source, machine, profile, paths, layout).run(more_servers)
    in_project = source.manifest.scope == "project"
    if source.shared is None or any(each.severity == "error" for each in desired.diagnostics):
        return desired
    tracked = {each.path for each in desired.targets if in_project or (layout and layout.reaches_git(each.path))}
    if in_project or tracked:
        from ...commands.local_file import changes_to_tracked

        shared = resolve(source.shared, machine, profile, paths, more_servers=more_servers, layout=layout)
        errors = [each for each in shared.diagnostics if each.severity == "error" and in_project]
        here, there = ([t for t in each.targets if in_project or t.path in tracked] for each in (desired, shared))
        desired.diagnostics.extend(errors or changes_to_tracked(source, here, there))
    return desired


def _own_paths(source: ManifestSource, machine: Machine) -> dict[str, str]:
    launcher = gateway_folder(machine, source.path) / launcher_name(machine.os)
    return {"home": str(machine.home), "manifest": str(source.path.parent), "launcher": str(launcher)}


class _Resolver:
    def __init__(
        self,
        source: ManifestSource,
        machine: Machine,
        profile: str | None,
        paths: Mapping[str, str],
        layout: Layout | None,
    ) -> None:
        self.source, self.machine, self.profile, self.paths, self.layout = source, machine, profile, paths, layout
        self.manifest = source.manifest
        self.in_project = self.manifest.scope == "project"
        project = paths["manifest"] if self.in_project else EnvRef(PROJECT_VARIABLE)
        self.server_variables = Variables(self.manifest, profile, {**paths, "project": project})
        self.problems: list[Diagnostic] = []
        self.inputs: dict[str, str] = {}

    def run(self, more_servers: Sequence[DeclaredServer]) -> Desired:
        self.problems += agent_problems(self.source)
        targets = {name: target for name, agent in agents_of(self.source).items() if (target := self._target(agent))}
        servers = {
            name: each for name, server in self.manifest.servers.items() if (each := self._declared(name, server))
        }
        for extra in more_servers:
            if extra.server.transport == "stdio":  # It is told where its plugin is on this machine.
                extra = replace(extra, server=replace(extra.server, varying=(("env", "PLUGIN_ROOT"),)))
            if servers.setdefault(name := extra.server.name, extra) is not extra:
                self._fail(extra.keys, "duplicate-server", f"two servers are named `{name}`", "Rename one of them.")
        router = Router(self.source, self.machine, cache(self._launch), targets)
        router.place(list(servers.values()))
        blocks = self._instructions([target.agent for target in targets.values()])
        bundle = router.bundle(self._model())
        diagnostics = [*self.source.diagnostics, *self.problems, *dict.fromkeys(router.problems)]
        return Desired(
            [*targets.values(), *router.rule_targets.values(), *blocks],
            diagnostics,
            self.inputs,
            router.routed,
            bundle,
            router.uses_runtime,
            router.alias,
        )

    def _launch(self, file: Path) -> Launch:
        """How the entries of this file start the runtime."""
        manifest, name = self.manifest, self.source.path.name
        launch = Launch(manifest.scope, self.machine.os, self.paths["launcher"], name, name == MANIFEST_NAME)
        if self.in_project or self.layout is None or not self.layout.reaches_git(file):
            return launch
        # Not the manifest's default name, which is its folder's and differs between clones.
        given = manifest.name or (manifest.gateway.name if manifest.gateway else GATEWAY_NAME)
        from_path = manifest.launcher == "path" or self.machine.os == "windows"
        return replace(
            launch, name=re.sub(r"[^a-z0-9]+", "-", given.lower()).strip("-") or GATEWAY_NAME, from_path=from_path
        )

    def _model(self) -> str:
        if self.manifest.model is None:
            return str(model_folder(self.machine))
        return str(self._path(self.manifest.model, ("model",)))

    def _instructions(self, agents: list[Agent]) -> list[Target]:
        if self.manifest.instructions is None or (path := self._instructions_path(self.manifest.instructions)) is None:
            return []
        from ..instructions.delivery import Delivery

        # The manifest's default name is its folder's, which differs between clones.
        name, layout = self.manifest.name or "instructions", self.layout
        project = self.source.path.parent if self.in_project else None
        named_at = self.source.locate("instructions")
        delivery = Delivery(name, self.machine, project, layout.reaches_git if layout else lambda _: False, named_at)
        try:
            delivery.plan(path, agents)
        except Refusal as refusal:
            self.problems += refusal.diagnostics
            return []
        self.inputs |= delivery.inputs
        self.problems += delivery.warnings
        return [
            Target(file, agent, "markdown", [Claim((BLOCKS, name), {(TEXT,): text}, agent, resource="instructions")])
            for agent, (file, text) in delivery.blocks.items()
        ]

    def _path(self, given: str, keys: Keys, *, portable: bool = False) -> Path | None:
        """Of something that is read here and now, so stand-ins for `${path.*}` will not do."""
        filler = Filler(self.source, Variables(self.manifest, self.profile, _own_paths(self.source, self.machine)))
        path = literal(filler.path(given, keys))
        if portable and self.in_project:
            self._require_portable(filler, list(filler.varying))
        if path is None:
            remedy = "Use ${path.home}, ${path.manifest} or a var."
            filler.fail(keys, "bad-path", f"`{keys[-1]}` cannot hold an environment reference", remedy)
        self.problems += filler.problems
        return None if filler.problems or path is None else self.source.path.parent / path

    def _instructions_path(self, given: str) -> Path | None:
        path = self._path(given, keys := ("instructions",), portable=True)
        return path and Filler(self.source, self.server_variables, self.problems).own_file(path, keys)

    def _fail(self, keys: Keys, code: str, message: str, remedy: str) -> None:
        self.problems.append(error(code, message, remedy, self.source.locate(*keys)))

    def _target(self, agent: Agent) -> Target | None:
        name = agent.id
        keys = ("agents", name)
        folder = self.source.path.parent
        if (given := self.manifest.agents[name].path) is not None:
            path = self._path(given, (*keys, "path"), portable=True)
            return path and Target(Path(os.path.normpath(path)), agent, agent.format)
        files = [folder / file for file in agent.project_files] if self.in_project else agent.user_files(self.machine)
        if not files:
            remedy = "Take it out of `agents`, and list it in a manifest with `scope: user`."
            return self._fail(keys, "no-project-scope", f"{name} reads no config from a project", remedy)
        return Target(next((file for file in files if os.path.lexists(file)), files[0]), agent, agent.format)

    def _declared(self, name: str, server: Server) -> DeclaredServer | None:
        when = server.when or When(profile=None, os=None)
        active = (when.os is None or self.machine.os in when.os) and (
            when.profile is None or self.profile in when.profile
        )
        keys, filler = ("servers", name), Filler(self.source, self.server_variables)
        resolved = filler.server(name, server)
        if not active:  # It may need a var that only its own profile sets.
            filler.problems[:] = [each for each in filler.problems if each.code != "profile-var"]
        if self.in_project:
            self._require_portable(filler, [each for each in filler.varying if each[2] == "extra"])
        if active or self.in_project:
            self.problems += filler.problems
            self.inputs |= filler.inputs
        if filler.problems:
            return None
        causes = {each[2:]: names for each, names in filler.varying.items()}
        varying = (*([("when",)] if server.when else []), *causes)
        names = {name for each in causes.values() for name in each}
        by_profile = varying if self.in_project else any(name.startswith("var.") for name in names)
        resolved = replace(
            resolved,
            active=active,
            varying=varying,
            other_variables=self.server_variables.environment_names() if by_profile else frozenset[str](),
            names_project="path.project" in names,
        )

        def with_paths(paths: Mapping[str, str | EnvRef]) -> ResolvedServer:
            variables = Variables(self.manifest, self.profile, {**self.server_variables.paths, **paths})
            return Filler(self.source, variables).server(name, server)

        agents = None if server.agents is None else frozenset(server.agents)
        return DeclaredServer(resolved, agents, keys, causes, with_paths)

    def _require_portable(self, filler: Filler, fields: Iterable[Keys]) -> None:
        for keys in fields:
            if causes := sorted(filler.varying[keys] - {"path.project"}):
                message = (
                    f"${{{causes[0]}}} differs between machines or profiles, "
                    "and a project's files are shared by all of them"
                )
                remedy = "Use a relative path or an environment reference, or a manifest with `scope: user`."
                filler.fail(keys, "not-portable", message, remedy)
