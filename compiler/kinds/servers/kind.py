"""Servers as a kind: an entry in each agent's file, the agents' own rules about tools, and the bundle."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ....gateway.bundle import MODEL_FILES
from ....schema.diagnostics import Diagnostic, Refusal, error
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource, load_manifest
from ....schema.secrets import mask_text
from ....schema.values import KeyPath, Value, is_map, lookup
from ....targets.agents import AGENTS, REFERENCE_AGENT
from ....targets.declared import agents_of
from ....targets.runtime.bundling import Bundle
from ....targets.servers.respelling import unnested
from ....targets.spec.agent import McpAgent, with_mcp
from ...engine.claims import Desired, Leaf, Origin, Sense, Wanted
from ...engine.observe import snapshot
from ...engine.plan import Plan, Unmanaged
from ...engine.sites import Observed
from ...workspace.host import real
from ...workspace.workspace import Workspace
from ..kind import Context, Gathered, Kind
from .entries import SERVER, ServerSense, Target
from .remarks.behind_gateway import native_twins, stranded_rules
from .remarks.only_copies import guard_pasted_secrets
from .remarks.other_readers import other_readers
from .remarks.short_of_the_model import short_of_the_model
from .resolve import Resolution, resolve

if TYPE_CHECKING:
    from ...importing.importer import Importer
    from ...importing.search import Search

_BUILT_IN_TYPES = (None, "builtin", "platform", "frontend")


@frozen
class _WantedServers(Wanted):
    _: KW_ONLY
    resolution: Resolution


def resolution_of(desired: Desired) -> Resolution:
    """Each server's route, and the bundle before pins and other kinds have added to it."""
    return cast(_WantedServers, desired.by_kind[SERVER.kind]).resolution


class Servers(Kind):
    terms = SERVER
    undelivered = frozenset({"defeated", "no-mcp"})

    def want(self, context: Context, gathered: Gathered) -> Wanted:
        source, more = context.source, context.given(SERVER.kind)
        found = resolve(
            source, context.machine, context.profile, context.paths, more_servers=more, layout=context.layout
        )
        bundle = found.bundle
        if bundle.pins != "off":
            from ...runtime.pinning import with_pins

            bundle = with_pins(bundle, source, context.workspace)
        return _WantedServers(
            [claim for target in found.targets for claim in (*_required(context, target), *target.claims)],
            found.diagnostics,
            found.inputs,
            docs=[target.doc for target in found.targets],
            parked=[(target.doc, path) for target in found.targets for path in target.parked],
            resources=list(source.manifest.servers),
            bundle=vars(bundle),
            starts_runtime=found.uses_runtime,
            alias=found.alias,
            resolution=found,
        )

    def found(self, search: "Search") -> "Importer":
        from .importing.importer import ServerImporter

        return ServerImporter(search)

    def review(self, context: Context, desired: Desired, plan: Plan) -> Plan:
        found = resolution_of(desired)
        active = [each for each in found.routed if each.server.active]
        remarks = [
            *native_twins(found.routed, plan.files),
            *other_readers(plan.workspace, found.targets, found.routed, plan.files),
            *stranded_rules(found.routed, plan.files, found.bundle.policies),
            *short_of_the_model(context.source, found.routed, found.bundle),
            *_missing_embeddings(context.source, found.bundle),
            *_idle_policies(context),
        ]
        routes = ({"server": e.server.name, "agent": e.agent.id, "route": e.route, "reason": e.reason} for e in active)
        plan = replace(plan, routes=tuple(routes), diagnostics=(*remarks, *plan.diagnostics))
        return guard_pasted_secrets(plan, active)

    def lint(self, context: Context, desired: Desired) -> Iterator[Diagnostic]:
        from ...runtime.pin_checks import unguarded_servers, unpinned_packages

        yield from unpinned_packages(context.source)
        yield from _idle_policies(context)
        yield from unguarded_servers(context.source, desired.lock, desired.bundle)

    def sense(self, workspace: Workspace, agents: Sequence[str], path: KeyPath) -> Sense:
        """Only the manifest knows a declared agent's dialect. While it does not say, the usual one stands in."""
        known = dict(AGENTS)
        if not known.keys() >= set(agents):
            with suppress(Refusal):
                known |= agents_of(load_manifest(workspace.manifest_path))
        readers = (
            each for each in with_mcp(known[name] for name in agents if name in known) if each.mcp.key == path[:-1]
        )
        reader = next(readers, None) or replace(
            usual := with_mcp([REFERENCE_AGENT])[0], mcp=replace(usual.mcp, implied={})
        )
        return ServerSense(reader, None if workspace.in_project else workspace.machine.os)

    def unmanaged(self, context: Context, desired: Desired, observed: Observed) -> Iterator[Unmanaged]:
        # An agent's first target has its servers, and a later one its rules.
        configs = {each.agent.id: each for each in reversed(resolution_of(desired).targets)}
        for site, before in observed:
            known = {*site.claims, *site.held, *(path for path, entry in site.owned.items() if entry.value is not None)}
            names = {
                (doc.agent, doc.path.name)
                for doc in desired.docs
                if doc.agent in site.agents and real(doc.path) == site.path
            }
            readers: dict[KeyPath, list[str]] = {}
            for name in site.agents:
                if (config := configs.get(name)) and (name, config.path.name) in names:
                    for path in _entries(config.agent, before.document.value):
                        readers.setdefault(path, []).append(name)
            for path, ids in readers.items():
                if path not in known:
                    yield Unmanaged(
                        SERVER.noun, mask_text(str(path[-1])), tuple(ids), site.path, site.names[0], (before, path)
                    )


KIND = Servers()


def _required(context: Context, target: Target) -> Iterator[Leaf]:
    if not (target.claims and (required := target.agent.mcp.required)):
        return
    owned = {
        entry.path for file in context.workspace.owns.files if target.agent.id in file.agents for entry in file.entries
    }
    with suppress(Refusal):  # Observing the file says what is wrong with it.
        given = snapshot(real(target.path), target.format).document.value
        for key, value in required.items():
            if key not in given or ((key,) in owned and given[key] == value):
                yield Leaf(
                    target.doc, (key,), value, Origin(replace(SERVER, noun="setting"), keys=("agents", target.agent.id))
                )


def _entries(agent: McpAgent, document: Value) -> Iterator[KeyPath]:
    """Also those that the agent files under the folder in which they were added."""
    key, by_folder = agent.mcp.key, agent.mcp.per_folder_key
    folders = lookup(document, (by_folder,)) if by_folder else None
    for path in (key, *((str(by_folder), folder, *key) for folder in (folders if is_map(folders) else ()))):
        for name, entry in found.items() if is_map(found := lookup(document, path)) else ():
            if is_map(entry) and not _is_built_in(agent, entry):
                yield (*path, name)


def _is_built_in(agent: McpAgent, entry: dict[str, Value]) -> bool:
    """It only holds the settings of something that the agent, or one of its extensions, brings along."""
    dialect, flat = agent.mcp.dialect, unnested(agent, entry)
    starts_something = any(flat.get(key) for key in (dialect.command, dialect.url, *dialect.other_urls))
    return not starts_something and flat.get("type") in _BUILT_IN_TYPES


def _idle_policies(context: Context) -> Iterable[Diagnostic]:
    lock = context.workspace.lock_section
    if not (context.source.manifest.policies and lock.servers):
        return ()
    from ...runtime.pin_checks import idle_policies

    return idle_policies(context.source, lock, [each.server.name for each in context.given(SERVER.kind)])


def _missing_embeddings(source: ManifestSource, bundle: Bundle) -> list[Diagnostic]:
    if bundle.model is None:
        return []
    at = source.locate(
        *(("gateway", "search") if bundle.search == "hybrid" else ("breakers", "stagnation", "detector"))
    )
    problems: list[Diagnostic] = []
    if absent := [name for name in ("onnxruntime", "tokenizers") if find_spec(name) is None]:
        remedy = 'In agentform\'s clone, install it again with its extra: pip install ".[embeddings]"'
        problems.append(error("no-embeddings", f"embeddings need {' and '.join(absent)}", remedy, at))
    if absent := [name for name in MODEL_FILES if not Path(bundle.model, name).is_file()]:
        remedy = "Correct `model`." if source.manifest.model else "Run `agentform models download`."
        problems.append(error("no-embeddings", f"the embedding model has no {absent[0]} in {bundle.model}", remedy, at))
    return problems
