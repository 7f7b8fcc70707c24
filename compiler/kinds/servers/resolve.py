"""From the manifest to the servers' entries that each file should hold, on one machine and under one profile."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ....schema.diagnostics import Diagnostic, warning
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import Server, When
from ....schema.references import EnvRef
from ....targets.declared import agent_problems, agents_of
from ....targets.runtime.bundling import PROJECT_VARIABLE, Bundle
from ....targets.servers.server import ResolvedServer
from ....targets.spec.agent import McpAgent, with_mcp
from ....targets.spec.machine import Machine
from ...workspace.git.layouts import Layout
from ...workspace.host import model_folder
from ...workspace.variables import Variables
from ..filling import Filler, own_paths
from ..launching import launch_for
from .entries import DeclaredServer, Target
from .fields import ServerFiller
from .routing import Routed, Router


@frozen
class Resolution:
    targets: list[Target]
    diagnostics: list[Diagnostic]
    inputs: dict[str, str]
    routed: list[Routed]
    bundle: Bundle
    uses_runtime: bool
    alias: str | None


def resolve(
    source: ManifestSource,
    machine: Machine,
    profile: str | None,
    paths: Mapping[str, str] | None = None,
    *,
    more_servers: Sequence[DeclaredServer] = (),
    layout: Layout | None = None,
) -> Resolution:
    """`paths` stands in for the values of `${path.*}`, and the `launcher`. With no `layout`, nothing is tracked."""
    return _Resolver(source, machine, profile, {**own_paths(source, machine), **(paths or {})}, layout).run(
        more_servers
    )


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
        self.here = Filler.here(source, machine, profile)
        self.problems = self.here.problems
        self.inputs: dict[str, str] = {}

    def run(self, more_servers: Sequence[DeclaredServer]) -> Resolution:
        self.problems += agent_problems(self.source)
        agents = agents_of(self.source)
        targets = {agent.id: target for agent in with_mcp(agents.values()) if (target := self._target(agent))}
        servers = {
            name: each for name, server in self.manifest.servers.items() if (each := self._declared(name, server))
        }
        for extra in more_servers:
            if extra.server.transport == "stdio":  # It is told where its plugin is on this machine.
                extra = replace(extra, server=replace(extra.server, varying=(("env", "PLUGIN_ROOT"),)))
            if servers.setdefault(name := extra.server.name, extra) is not extra:
                self.here.fail(extra.keys, "duplicate-server", f"two servers are named `{name}`", "Rename one of them.")
        router = Router(
            self.source,
            self.machine,
            cache(partial(launch_for, self.source, self.machine, self.paths, self.layout)),
            targets,
        )
        router.place(list(servers.values()))
        for name in (name for name, agent in agents.items() if agent.mcp is None):
            if any(each.agents is None or name in each.agents for each in servers.values()):
                message, remedy = (
                    f"{name} has no MCP, so it gets no servers",
                    "If it has, give it `path` and `dialect`.",
                )
                self.problems.append(warning("no-mcp", message, remedy, self.source.locate("agents", name)))
        bundle = router.bundle(self._model())
        diagnostics = [*self.source.diagnostics, *self.problems, *dict.fromkeys(router.problems)]
        return Resolution(
            [*targets.values(), *router.rule_targets.values()],
            diagnostics,
            self.inputs,
            router.routed,
            bundle,
            router.uses_runtime,
            router.alias,
        )

    def _model(self) -> str:
        if self.manifest.model is None:
            return str(model_folder(self.machine))
        return str(self.here.local_path(self.manifest.model, ("model",), portable=False))

    def _target(self, agent: McpAgent) -> Target | None:
        name = agent.id
        keys = ("agents", name)
        folder = self.source.path.parent
        if (given := self.manifest.agents[name].path) is not None:
            path = self.here.local_path(given, (*keys, "path"))
            return path and Target(Path(os.path.normpath(path)), agent, agent.mcp.format)
        files = (
            [folder / file for file in agent.mcp.project_files]
            if self.in_project
            else agent.mcp.user_files(self.machine)
        )
        if not files:
            remedy = "Take it out of `agents`, and list it in a manifest with `scope: user`."
            return self.here.fail(keys, "no-project-scope", f"{name} reads no config from a project", remedy)
        return Target(next((file for file in files if os.path.lexists(file)), files[0]), agent, agent.mcp.format)

    def _declared(self, name: str, server: Server) -> DeclaredServer | None:
        when = server.when or When(profile=None, os=None)
        active = (when.os is None or self.machine.os in when.os) and (
            when.profile is None or self.profile in when.profile
        )
        keys, filler = ("servers", name), ServerFiller(self.source, self.server_variables)
        resolved = filler.server(name, server)
        if not active:  # It may need a var that only its own profile sets.
            filler.problems[:] = [each for each in filler.problems if each.code != "profile-var"]
        if self.in_project:
            filler.require_portable([each for each in filler.varying if each[2] == "extra"])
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
            return ServerFiller(self.source, variables).server(name, server)

        agents = None if server.agents is None else frozenset(server.agents)
        return DeclaredServer(resolved, agents, keys, causes, with_paths)
