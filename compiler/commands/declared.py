"""The manifest's servers as the runtime would start them, whether or not they have been applied."""

from collections.abc import Sequence
from pathlib import Path

from ...schema.diagnostics import Refusal, error, refuse_on_errors, suggestion
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.manifest.model import Server
from ...targets.runtime.bundling import Bundle, ServerSpec
from ..kinds.servers.kind import resolution_of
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
    desired = want(context := gather(open_context(options)))
    refuse_on_errors(desired.diagnostics)
    return Declared(context.source, context.workspace, context.profile, resolution_of(desired).bundle)
