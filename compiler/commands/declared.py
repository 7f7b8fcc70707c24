"""What a manifest gives the runtime and each agent, whether or not it has been applied."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ...schema.diagnostics import Refusal, error, refuse_on_errors, suggestion
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.manifest.model import Server
from ...schema.values import ABSENT, Value, is_map, lookup
from ...targets.agents import AGENTS
from ...targets.declared import agents_of
from ...targets.runtime.bundling import Bundle, ServerSpec, stored_bundle
from ...targets.spec.agent import McpAgent, with_mcp
from ..engine.plan import Plan, Setup
from ..kinds.kind import Context
from ..kinds.servers.kind import resolution_of
from ..kinds.skills.skill import Skill
from ..workspace.host import Options, cache_folder
from ..workspace.workspace import Workspace
from .pipeline import gather, open_context, want


@frozen
class Declared:
    source: ManifestSource
    workspace: Workspace
    profile: str | None
    bundle: Bundle
    """It has the servers that are enabled, and active on this machine under this profile."""

    @property
    def cache(self) -> Path:
        return cache_folder(self.workspace.machine)

    @property
    def inactive(self) -> dict[str, str]:
        """The manifest's servers that are not in the bundle, each with the reason."""
        active = {spec.name for spec in self.bundle.servers}
        servers = self.source.manifest.servers
        return {name: self._why_inactive(server) for name, server in servers.items() if name not in active}

    def _why_inactive(self, server: Server) -> str:
        if not server.enabled or (when := server.when) is None:
            return "it has `enabled: false`"
        if when.os is not None and self.workspace.machine.os not in when.os:
            return f"it is only for {' or '.join(when.os)}"
        return f"it is only for the profile {' or '.join(when.profile or ())}"

    def select(self, names: Sequence[str]) -> list[ServerSpec]:
        """No name selects all."""
        active = {spec.name: spec for spec in self.bundle.servers}
        if problems := [
            error("inactive-server", f"`{name}` is not active here", "See its `enabled` and `when`, or use --profile.")
            if name in self.source.manifest.servers
            else error("unknown-server", f"there is no server `{name}`", suggestion(name, active))
            for name in names
            if name not in active
        ]:
            raise Refusal(*problems)
        return [active[name] for name in dict.fromkeys(names or active)]


def declared_servers(options: Options) -> Declared:
    return declared_in(open_context(options))


def declared_in(context: Context) -> Declared:
    desired = want(context := gather(context))
    refuse_on_errors(desired.diagnostics)
    return Declared(context.source, context.workspace, context.profile, resolution_of(desired).bundle)


@frozen
class Loadout:
    bundle: Bundle
    """For its policies, and for what the gateway serves."""
    entries: tuple[str, ...] = ()
    """The servers that the agent lists itself: the direct and the wrapped."""
    has_gateway: bool = False


def open_setup(options: Options) -> tuple[Setup, Workspace, Sequence[Skill]]:
    """The manifest as it stands, without a look at the agents' files."""
    desired = want(context := gather(open_context(options)))
    refuse_on_errors(desired.diagnostics)
    return Setup(context.source, desired, context.profile), context.workspace, context.gathered_by("skills")


def loadouts(setup: Setup) -> dict[str, Loadout]:
    """By agent, once the manifest is applied."""
    desired, bundle = resolution_of(setup.desired), setup.desired.bundle
    entries: dict[str, list[str]] = {name: [] for name in agents_of(setup.source)}
    for each in desired.routed:
        if each.server.active and each.route != "gateway":
            entries[each.agent.id].append(each.server.name)
    gateways = {t.agent.id for t in desired.targets for c in t.claims if c.path == (*t.agent.mcp.key, bundle.name)}
    return {agent: Loadout(bundle, tuple(names), agent in gateways) for agent, names in entries.items()}


def present_loadouts(plan: Plan) -> dict[str, Loadout | None]:
    """By agent, as its file is now. None where it names a gateway that was not applied here, as in a fresh clone."""
    setup, workspace = plan.setups[0], plan.workspace
    wanted, served = setup.desired.bundle, workspace.record.served
    applied = served and stored_bundle(served.bundle)
    # A fresh clone's files came with their rules, and hand-written ones with none that we know of.
    bundle = applied or Bundle(name=wanted.name, policies=wanted.policies if workspace.owns else [])
    ours = {*setup.source.manifest.servers, *(each.name for each in (*wanted.servers, *bundle.servers))}
    ours.update(entry.path[-1] for file in workspace.owns.files for entry in file.entries)
    agents = AGENTS | agents_of(setup.source)
    names: dict[str, list[str]] = {}
    for file in plan.files:
        for agent in with_mcp(agents[each] for each in file.agents if each in agents):
            names.setdefault(agent.id, []).extend(_switched_on(agent, file.before.document.value))
    present: dict[str, Loadout | None] = {}
    for agent, found in names.items():
        entries = tuple(name for name in dict.fromkeys(found) if name in ours and name != bundle.name)
        is_unknown = bundle.name in found and applied is None
        present[agent] = None if is_unknown else Loadout(bundle, entries, bundle.name in found)
    return present


def _switched_on(agent: McpAgent, document: Value) -> Iterator[str]:
    entries, switch = lookup(document, agent.mcp.key), agent.mcp.dialect.switch
    for name, entry in entries.items() if is_map(entries) else ():
        if switch is None or lookup(entry, (switch.key,)) in (ABSENT, switch.on):
            yield name
