"""`validate`: everything that is wrong with a manifest, on any system and under any profile."""

from ...schema.diagnostics import Diagnostic
from ...schema.loading.loader import ManifestSource
from ..kinds.servers.resolve import resolve
from ..runtime.pin_checks import idle_policies, unguarded_servers, unpinned_packages
from ..workspace.host import Options
from ..workspace.machines import machines_for
from ..workspace.workspace import choose_profile, open_manifest
from .content import gather_content
from .local_file import tracking_warnings


def validate_manifest(options: Options) -> tuple[ManifestSource, list[Diagnostic]]:
    source, workspace = open_manifest(options, stateless=True)
    manifest, machine = source.manifest, workspace.machine
    asked = options.profile
    profiles = [None, *manifest.profiles] if asked is None else [choose_profile(source, asked, None)]
    machines = machines_for(manifest, machine)
    found, lock = [*tracking_warnings(source), *unpinned_packages(source)], workspace.lock_section
    for profile in profiles:
        content = gather_content(source, workspace, profile, gate=False)
        results = [resolve(source, each, profile, more_servers=content.servers) for each in machines]
        found += idle_policies(source, lock, [each.server.name for each in content.servers])
        found += [each for result in results for each in unguarded_servers(source, lock, result.bundle)]
        diagnostics = [*content.diagnostics, *(diagnostic for result in results for diagnostic in result.diagnostics)]
        # A manifest may be meant for use with a profile only; each profile is then checked for the var.
        found += [d for d in diagnostics if d.code != "profile-var" or profile is not None or len(profiles) == 1]
    return source, list(dict.fromkeys(found))
