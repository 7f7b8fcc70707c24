"""What `validate` says about pins: packages without a version, and settings that the lock shows to do nothing."""

from collections.abc import Iterator, Sequence

from ...schema.diagnostics import Diagnostic, suggestion, warning
from ...schema.loading.loader import ManifestSource
from ...schema.secrets import quoted_name
from ...schema.stored.lock import LockSection
from ...targets.runtime.bundling import Bundle, matches, split_glob
from .packages import packages_of
from .pinning import local_servers


def unpinned_packages(source: ManifestSource) -> Iterator[Diagnostic]:
    for each in packages_of({name: server for name, server in source.manifest.servers.items() if server.enabled}):
        if each.version is None:
            message = f"{each.runner} may run another version of {quoted_name(each.name)} at any start"
            remedy = f"Add an exact version, as in PACKAGE@1.2.3. `agentform upgrade {each.server}` pins the newest."
            yield warning(
                "unpinned-package", message, remedy, source.locate("servers", each.server, "args", each.place)
            )


def idle_policies(source: ManifestSource, lock: LockSection, plugin_servers: Sequence[str]) -> Iterator[Diagnostic]:
    """Only where every server that a policy names is pinned is it known that no tool matches."""
    servers = [*source.manifest.servers, *plugin_servers]
    for index, policy in enumerate(source.manifest.policies):
        server_glob, tool_glob = split_glob(policy.match or "")
        named = [name for name in servers if matches(server_glob, name)]
        if not named or tool_glob == "*" or any(name not in lock.servers for name in named):
            continue
        tools = {tool for name in named for tool in lock.servers[name].tools}
        if not any(matches(tool_glob, tool) for tool in tools):
            remedy = f"{suggestion(tool_glob, tools)} If the lock is out of date, run `agentform lock --update`."
            at = source.locate("policies", index, "match")
            yield warning("policy-without-tool", "this policy matches no pinned tool", remedy, at)


def unguarded_servers(source: ManifestSource, lock: LockSection, bundle: Bundle) -> Iterator[Diagnostic]:
    """Where `gateway.pins` does more, or less, than its author would think."""
    private = local_servers(source)
    for spec in bundle.servers if bundle.pins != "off" else ():
        name, at = quoted_name(spec.name), source.locate("servers", spec.name)
        if spec.name in private:
            message = f"{name} is only in the local file, so it has no pins and its tools are not checked"
            yield warning("pins-unchecked", message, "To have it pinned, move it into the manifest.", at)
        elif not spec.routes:
            message = f"agents start {name} themselves, so `gateway.pins` cannot check its tools"
            yield warning("pins-unchecked", message, "Give it `route: wrap`, or run `agentform lock --check`.", at)
        elif spec.name not in lock.servers:
            fate = "withheld" if bundle.pins == "enforce" else "marked as new"
            yield warning("no-pins", f"{name} has no pins, so all its tools are {fate}", "Run `agentform lock`.", at)
