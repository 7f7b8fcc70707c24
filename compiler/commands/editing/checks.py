"""Judging an edit of the manifest before it is saved. Nothing is fetched, and nothing is started."""

from collections.abc import Collection
from dataclasses import replace
from itertools import product
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, warning
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.problems import subject
from ....schema.values import is_map, lookup
from ....targets.spec.machine import Machine
from ...editing.manifest_text import ManifestText
from ...kinds.servers.editing.policies import part_matches
from ...workspace.machines import machines_for
from ..pipeline import diagnose


def check_edit(
    before: ManifestSource, edited: ManifestText, machine: Machine, coming: Collection[Path] = ()
) -> list[Diagnostic]:
    """Refuses an edit that brings an error, and returns the warnings that it brings.

    Faults that the manifest already had pass, so that it can be fixed one edit at a time. `coming` are
    files that will be written together with it.
    """
    known = {(each.code, each.message) for each in _diagnose(before, machine)}
    overridden: list[Diagnostic] = []
    try:
        after = edited.load()
        _refuse_escaping_rules(before, after)
        found, overridden = _diagnose(after, machine), _overridden(before, after)
    except Refusal as refusal:
        found = refusal.diagnostics
    found = [each for each in found if not any(each.message == f"there is no file {path}" for path in coming)]
    # A location in the manifest would point into a text that is not on disk.
    found = [replace(d, location=None) if d.location and d.location.file == str(edited.path) else d for d in found]
    news = [*dict.fromkeys(each for each in found if (each.code, each.message) not in known), *overridden]
    refuse_on_errors(news)
    return news


def _refuse_escaping_rules(before: ManifestSource, after: ManifestSource) -> None:
    """A rename rewrites the manifest's own policies, but not those of other files."""
    old, new = set(before.manifest.servers), set(after.manifest.servers)
    for gone, added in product(old - new, new - old):
        for index, policy in enumerate(after.manifest.policies):
            servers, at = (policy.match or "").rpartition("/")[0], after.locate("policies", index)
            if (
                policy.match
                and at.file != str(after.path)
                and part_matches(servers, gone) != part_matches(servers, added)
            ):
                message = f"a policy in {at.file} matches only one of the two names"
                raise Refusal(error("rename-changes-rules", message, "Change that policy first.", at))


def _overridden(before: ManifestSource, after: ManifestSource) -> list[Diagnostic]:
    """Warnings where the local file has the last word on what was edited."""
    if (local := after.layers[-1]).role != "local":
        return []
    old, new = before.origin.layer.data, after.origin.layer.data
    servers = local.data.get("servers")
    places = [("servers", name) for name in servers] if is_map(servers) else []
    return [
        warning(
            "overridden",
            f"{local.path.name} also sets {subject(keys)}, and has the last word on this machine",
            "Check that it does not undo this edit.",
            local.locate(keys),
        )
        for keys in (*places, ("policies",))
        if keys[0] in local.data and lookup(old, keys) != lookup(new, keys)
    ]


def _diagnose(source: ManifestSource, machine: Machine) -> list[Diagnostic]:
    manifest = source.manifest
    return [
        diagnostic
        for each in machines_for(manifest, machine)
        for profile in (None, *manifest.profiles)
        for diagnostic in diagnose(source, each, profile)
        # A manifest may be meant for use with a profile only.
        if diagnostic.code != "profile-var" or profile is not None or not manifest.profiles
    ]
