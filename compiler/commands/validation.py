"""`validate`: everything that is wrong with a manifest, on any system and under any profile."""

from dataclasses import replace

from ...schema.diagnostics import Diagnostic
from ...schema.loading.loader import ManifestSource
from ..engine.clashes import clashes
from ..kinds.kind import Context
from ..kinds.registry import kinds_of
from ..workspace.host import Options
from ..workspace.machines import machines_for
from ..workspace.workspace import choose_profile, open_manifest
from .local_file import tracking_warnings
from .pipeline import gather, want


def validate_manifest(options: Options) -> tuple[ManifestSource, list[Diagnostic]]:
    source, workspace = open_manifest(options, stateless=True)
    manifest, machine = source.manifest, workspace.machine
    asked = options.profile
    profiles = [None, *manifest.profiles] if asked is None else [choose_profile(source, asked, None)]
    found = tracking_warnings(source)
    for profile in profiles:
        context = gather(Context(source, workspace, profile, machine))
        diagnostics: list[Diagnostic] = []
        for each in machines_for(manifest, machine):
            desired = want(there := replace(context, machine=each))
            found += [problem for kind in kinds_of(manifest).values() for problem in kind.lint(there, desired)]
            # Whether two agents share a file depends on this machine's links, and so is left to `plan`.
            clashing = clashes(source, desired.values, desired.items)
            diagnostics += [*desired.diagnostics, *(each for each in clashing if each.code != "unequal-claims")]
        # A manifest may be meant for use with a profile only; each profile is then checked for the var.
        found += [d for d in diagnostics if d.code != "profile-var" or profile is not None or len(profiles) == 1]
    return source, list(dict.fromkeys(found))
