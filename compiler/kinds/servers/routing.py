"""Giving each server a route into each agent, and the agents the entries that follow from that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from ....schema.diagnostics import Diagnostic, error, suggestion, warning
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.model import Gateway
from ....schema.values import KeyPath, Value, same
from ....targets.runtime.bundling import Bundle, Safety, compile_bundle
from ....targets.runtime.bundling import Route as RuntimeRoute
from ....targets.runtime.entries import Launch, gateway_entry, wrap_entry
from ....targets.servers.native_rules import NativeRules, access_rules, approval_rules, policies_of, runtime_only
from ....targets.servers.routes import Choice, Route, choose_route
from ....targets.servers.server import LEAVE_OUT, Field, Inexpressible, Problem, ResolvedServer, Scope
from ....targets.spec.agent import McpAgent
from ....targets.spec.machine import Machine
from ...engine.claims import Entry, Fields, Keys, Leaf, Origin
from ...workspace.host import real, state_folder
from .entries import SERVER, TOOL_RULE, DeclaredServer, ServerSense, Target
from .portability import Placed, choose_portably


@frozen
class Routed:
    server: ResolvedServer
    agent: McpAgent
    route: Route
    reason: str


@dataclass
class Router:
    source: ManifestSource
    machine: Machine
    launch_in: Callable[[Path], Launch]
    """By file. It asks git, so it is called only for what depends on the answer."""
    targets: Mapping[str, Target]
    rule_targets: dict[str, Target] = field(default_factory=dict[str, Target])
    """By agent, the file that holds its rules about tools, where that is not the file with its servers."""
    routed: list[Routed] = field(default_factory=list[Routed])
    problems: list[Diagnostic] = field(default_factory=list[Diagnostic])
    alias: str | None = None
    servers: list[ResolvedServer] = field(default_factory=list[ResolvedServer])
    """For the bundle."""
    joint_views: dict[str, set[str]] = field(default_factory=dict[str, set[str]])
    """The servers behind a shared gateway entry that is no single agent's, by the id that it is started with."""

    @cached_property
    def gateway(self) -> Gateway:
        return self.source.manifest.gateway or Gateway.model_validate({})

    @cached_property
    def safety(self) -> Safety:
        return Safety.of(self.source.manifest)

    @property
    def scope(self) -> Scope:
        return self.source.manifest.scope

    def place(self, servers: Sequence[DeclaredServer]) -> None:
        groups = _by_file(self.targets.values())
        for each in servers:
            if each.server.name == self.gateway.name:
                message = f"the server `{each.server.name}` has the gateway's name"
                self.problems.append(error("duplicate-server", message, "Rename it.", self.source.locate(*each.keys)))
                continue
            is_tracked = each.server.varying and any(self.launch_in(group[0].path).is_portable for group in groups)
            if each.server.active or is_tracked:
                self.servers.append(each.server if is_tracked else replace(each.server, other_variables=frozenset()))
            for group in groups:
                if each.server.active or self.launch_in(group[0].path).is_portable:
                    self._place_in_file([t for t in group if each.agents is None or t.agent.id in each.agents], each)
        for group in groups:
            self._place_gateway(group)
        names = {*self.source.manifest.servers, *(each.server.name for each in servers)}
        matched = {index for name in names for index, _, _ in policies_of(self.safety.policies, name)}
        for index in sorted({index for index, each in enumerate(self.safety.policies) if each["match"]} - matched):
            remedy = suggestion(self.safety.policies[index]["match"].partition("/")[0], names)
            at = self.source.locate("policies", index, "match")
            self.problems.append(warning("unmatched-policy", "this policy matches no server", remedy, at))

    def bundle(self, model: str) -> Bundle:
        routes: dict[str, dict[str, RuntimeRoute]] = {}
        for each in self.routed:
            if each.route != "direct":
                routes.setdefault(each.server.name, {})[each.agent.id] = each.route
        for view, names in self.joint_views.items():
            for name in names:
                routes[name][view] = "gateway"
        in_project = self.scope == "project"
        needs_model = self.gateway.search == "hybrid" or self.safety.compares_embeddings
        settings = {
            **self.gateway.model_dump(exclude={"token"}),
            **vars(self.safety),
            "model": model if needs_model else None,
            "agents": [*self.targets, *self.joint_views],
            "tokens": str(state_folder(self.machine) / "tokens"),
        }
        if self.source.manifest.gateway is not None:
            settings["disabled"] = sorted(each.name for each in self.servers if not each.enabled)
        if self.gateway.surface == "progressive":
            declared = {name: target.agent.mcp.relists for name, target in self.targets.items()}
            settings["relists"] = {name: relists for name, relists in declared.items() if relists is not None}
        return compile_bundle(self.source.path, settings, self.servers, routes, in_project=in_project)

    @property
    def uses_runtime(self) -> bool:
        manifest = self.source.manifest
        has_gateway = manifest.gateway is not None or any(map(manifest.needs_gateway, self.targets))
        return has_gateway or any(each.route != "direct" for each in self.routed)

    def _place_in_file(self, group: Sequence[Target], declared: DeclaredServer) -> None:
        """One entry serves all agents of a file, so a server that is wrapped for one is wrapped for all."""
        server = declared.server
        wrapping: list[str] = []
        for target in group if len(group) > 1 and server.enabled else ():
            with suppress(Inexpressible):
                access = access_rules(target.agent, self.safety.policies, server.name)
                wrapping += [target.agent.id] * (self._choose(target, declared, access).choice.route == "wrap")
        for target in group:
            self._place(target, declared, min(wrapping, default=None))
        if wrapping:
            _unite_entries(group, server.name)

    def _choose(self, target: Target, declared: DeclaredServer, access: NativeRules) -> Placed:
        agent, server = target.agent, declared.server
        has_gateway = self.source.manifest.gateway is not None
        needs = self._needs(agent, server, access) if server.enabled else []
        choose = partial(choose_route, agent, scope=self.scope, os=self.machine.os, gateway=has_gateway, needs=needs)
        if not server.varying:
            return Placed(choose(server), server)
        return choose_portably(declared, agent, self.launch_in(target.path), choose)

    def _place(self, target: Target, declared: DeclaredServer, wrapped_for: str | None) -> None:
        agent, keys, server = target.agent, declared.keys, declared.server
        is_for_others = not server.active and self.scope == "user"
        access = access_rules(agent, self.safety.policies, server.name)
        try:
            placed = self._choose(target, declared, access)
            choice, server = placed.choice, placed.server
            if placed.unportable is not None:
                self._warn_of_unportable(server, keys, placed.unportable)
            if wrapped_for not in (None, agent.id):
                choice = Choice("wrap", f"it shares its file, and so this entry, with {wrapped_for}")
            if (choice.route != "direct" and not server.enabled) or (choice.route != "gateway" and is_for_others):
                return None
            fields = choice.fields
            if choice.route == "wrap":
                view = wrapped_for or agent.id
                own = replace(server, extra={view: server.extra.get(agent.id, {})})
                fields = wrap_entry(replace(agent, id=view), self._launch(target), own)
        except Inexpressible as refusal:
            return None if is_for_others else self._refuse(agent, server.name, keys, refusal)
        rules = access.rules if choice.route == "direct" and not access.unmet else {}
        if choice.route == "gateway":
            target.parked.append((*agent.mcp.key, server.name))
        else:
            rules = self._approvals(agent, server, None) | rules
        self._claim(target, server.name, keys, fields, rules)
        if server.enabled:
            self.routed.append(Routed(server, agent, choice.route, choice.reason))
        if not is_for_others and (choice.route == "wrap" or (choice.route == "gateway" and self.gateway.url is None)):
            self._warn_of_unseen_variables(agent, server, keys)
        return None

    def _launch(self, target: Target) -> Launch:
        """For an entry that is about to be written."""
        launch = self.launch_in(target.path)
        self.alias = self.alias or launch.alias
        return launch

    def _warn_of_unportable(self, server: ResolvedServer, keys: Keys, field: Field) -> None:
        message = (
            f"`{'.'.join(map(str, field))}` of server `{server.name}` differs between machines, and goes into files "
            "that git tracks, so two machines will undo each other's apply"
        )
        remedy = (
            "Give the server `route: gateway`, which keeps it out of those files."
            if field == ("when",)
            else "Take away the server's `route: direct` or its `extra`, or use an environment reference."
        )
        self.problems.append(warning("not-portable", message, remedy, self.source.locate(*keys, *field)))

    def _needs(self, agent: McpAgent, server: ResolvedServer, access: NativeRules) -> list[Problem]:
        """The policies, guards and breakers that keep a server from being direct."""
        own_keys = _keys_from_extra(agent, server)
        if any(path[0] in own_keys for path in access.rules):
            access.unmet += [
                index for index, _, policy in policies_of(self.safety.policies, server.name) if "access" in policy
            ]
        remedy = f"Name the tools one by one, or {LEAVE_OUT}."
        reason = "it has no rule of its own that means exactly this"
        needs = [Problem(("policies", index), reason, remedy, in_server=False) for index in access.unmet]
        others: list[Field] = [(section,) for section in self.safety.sections]
        others += [("policies", index) for index in runtime_only(self.safety.policies, server.name)]
        return needs + [Problem(each, "only agentform has it", "Remove it.", False) for each in others]

    def _approvals(self, agent: McpAgent, server: ResolvedServer, gateway: str | None) -> dict[KeyPath, Value]:
        approvals = approval_rules(agent, self.safety.policies, server.name, gateway)
        for index in approvals.unmet:
            message = f"{agent.id} has no rule of its own that approves exactly these tools, so it will still ask"
            remedy = "Name the tools one by one, or approve them in that agent."
            self.problems.append(warning("not-approved", message, remedy, self.source.locate("policies", index)))
        own_keys = _keys_from_extra(agent, server)
        return {path: value for path, value in approvals.rules.items() if path[0] not in own_keys}

    def _place_gateway(self, group: Sequence[Target]) -> None:
        view = group[0].agent.id if len(group) == 1 else self._shared_view([target.agent for target in group])
        for target in group:
            self._claim_gateway(target, view)
        _unite_entries(group, self.gateway.name)

    def _behind(self, agent: McpAgent) -> list[ResolvedServer]:
        return [each.server for each in self.routed if each.agent is agent and each.route == "gateway"]

    def _shared_view(self, agents: Sequence[McpAgent]) -> str:
        """The id that one gateway entry of several agents starts with. It serves only what all of them may have."""
        views = {agent.id: {server.name for server in self._behind(agent)} for agent in agents}
        common = set[str].intersection(*views.values())
        self.routed = [
            each
            for each in self.routed
            if each.agent.id not in views or each.route != "gateway" or each.server.name in common
        ]
        for name, view in views.items():
            if withheld := view - common - {each.server.name for each in self.routed if each.agent.id in views}:
                message = (
                    f"{' and '.join(views)} share one file, and so one gateway entry, which serves only the servers "
                    f"of them all: {name} does not get {', '.join(f'`{each}`' for each in sorted(withheld))}"
                )
                remedy = "Give them the same servers, or each a file of its own."
                self.problems.append(warning("shared-gateway", message, remedy, self.source.locate("agents", name)))
        # An agent without a folder of skills gets them through the gateway, under its own id only.
        needs = self.source.manifest.needs_gateway
        for agent in sorted(agents, key=lambda each: (not needs(each.id), bool(each.project_skills), each.id)):
            if views[agent.id] == common:
                return agent.id
        self.joint_views[joint := "+".join(sorted(views))] = common
        return joint

    def _claim_gateway(self, target: Target, view: str) -> None:
        agent, name, behind = target.agent, self.gateway.name, self._behind(target.agent)
        if behind:
            self._rule_target(target)  # Read even with nothing to write: its rules may name these servers.
        if behind or self.source.manifest.needs_gateway(agent.id):
            rules = {path: value for each in behind for path, value in self._approvals(agent, each, name).items()}
            try:
                fields = gateway_entry(replace(agent, id=view), self._launch(target), self.gateway, behind)
                self._claim(target, name, ("gateway",), fields, rules)
            except Inexpressible as refusal:
                self._refuse(agent, name, ("gateway",), refusal)

    def _rule_target(self, target: Target) -> Target:
        agent, permissions = target.agent, target.agent.mcp.permissions
        if permissions.user_file is None or permissions.project_file is None:
            return target
        in_project = self.scope == "project"
        path = self.source.path.parent / permissions.project_file if in_project else permissions.user_file(self.machine)
        return self.rule_targets.setdefault(agent.id, Target(path, agent, agent.mcp.format))

    def _claim(self, target: Target, name: str, keys: Keys, fields: Fields | None, rules: Fields) -> None:
        agent = target.agent
        if fields is None:
            return
        in_entry = agent.mcp.permissions.prefix is None
        sense = ServerSense(agent, self.machine.os, self.machine.env) if self.scope == "user" else ServerSense(agent)
        fields = {**fields, **rules} if in_entry else fields
        target.claims.append(Entry(target.doc, (*agent.mcp.key, name), fields, Origin(SERVER, name, keys), sense))
        if rules and not in_entry:
            file, origin = self._rule_target(target), Origin(TOOL_RULE, name, ("policies",))
            file.claims.extend(Leaf(file.doc, path, value, origin, adopts=False) for path, value in rules.items())

    def _refuse(self, agent: McpAgent, name: str, keys: Keys, refusal: Inexpressible) -> None:
        for problem in refusal.problems:
            whose = f"{'of' if problem.in_server else 'for'} server `{name}`"
            message = f"{agent.id} cannot express {problem.subject} {whose}: {problem.reason}"
            remedy = "Leave this agent out of the plugin's `agents`." if keys[0] == "plugins" else problem.remedy
            self.problems.append(
                error("inexpressible", message, remedy, self.source.locate(*keys * problem.in_server, *problem.field))
            )

    def _warn_of_unseen_variables(self, agent: McpAgent, server: ResolvedServer, keys: Keys) -> None:
        dialect = agent.mcp.dialect
        if server.variables and not (dialect.inherits_all or dialect.references or dialect.forwarding):
            names = ", ".join(sorted(server.variables))
            message = f"{agent.id} passes on few variables, so `{server.name}` will probably not get {names} there"
            remedy = "Have `env_from` fetch the value, as from a password manager."
            self.problems.append(warning("unseen-variable", message, remedy, self.source.locate(*keys)))


def _keys_from_extra(agent: McpAgent, server: ResolvedServer) -> set[str]:
    """Keys of the entry that the user writes whole, and that therefore cannot also take our rules."""
    return set(server.extra.get(agent.id, ())) if agent.mcp.permissions.prefix is None else set()


def _by_file(targets: Iterable[Target]) -> list[list[Target]]:
    """Agents whose servers are in one map of one file, where each entry has to serve them all."""
    groups: dict[tuple[Path, KeyPath], list[Target]] = {}
    for target in targets:
        groups.setdefault((real(target.path), target.agent.mcp.key), []).append(target)
    return list(groups.values())


def _unite_entries(group: Sequence[Target], name: str) -> None:
    """Give the group's claims on one of the runtime's entries the same fields, if one entry can serve all."""
    named = [(each, c) for each in group for c in each.claims if isinstance(c, Entry) and c.path[-1] == name]
    if len(named) > 1 and (fields := _united(named)) is not None:
        for target, claim in named:
            target.claims[target.claims.index(claim)] = replace(claim, fields=fields)


def _united(claims: Sequence[tuple[Target, Entry]]) -> dict[KeyPath, Value] | None:
    dialects = [target.agent.mcp.dialect for target, _ in claims]
    forms = {dialect.references and dialect.references.form for dialect in dialects}
    fields: dict[KeyPath, Value] = {}
    for target, claim in claims:
        for path, value in claim.fields.items():
            # An agent would take another's reference for text, and pass that on in place of the variable.
            if path[0] == target.agent.mcp.dialect.env and len(forms) > 1:
                return None
            if same(fields.setdefault(path, value), value):
                continue
            if path != ("type",) or "stdio" not in (value, fields[path]):
                return None
            fields[path] = "stdio"
    return fields
