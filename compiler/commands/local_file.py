"""Keeping one machine's values out of what is committed."""

import os
from collections.abc import Callable
from pathlib import Path

from ...schema.diagnostics import Diagnostic, Location, error, warning
from ...schema.loading.loader import ManifestSource, local_path
from ...schema.values import KeyPath, Value
from ..engine.claims import Desired
from ..workspace.git.tracking import Tracking


def tracking_warnings(source: ManifestSource) -> list[Diagnostic]:
    path = local_path(source.path)
    if not (os.path.lexists(path) and Tracking().is_tracked(path)):
        return []
    message = f"git tracks {path.name}, which is meant for one machine's values"
    remedy = f"Run `git rm --cached {path.name}`, and add it to .gitignore."
    return [warning("local-file-tracked", message, remedy, Location(str(path)))]


def changes_to_tracked(
    source: ManifestSource, here: Desired, shared: Desired, in_git: Callable[[Path], bool]
) -> list[Diagnostic]:
    """The entries that differ from what a machine without the local file would write. In a project they are errors."""
    local, mine, theirs = source.layers[-1], _entries(here), _entries(shared)
    found: dict[str, Diagnostic] = {}
    for file, path in {**mine, **theirs}:
        if in_git(file) and mine.get((file, path)) != theirs.get((file, path)):
            name = str(path[-1]) if path else ""
            what = f"the entry `{name}`" if name in source.manifest.servers else "what stands"
            message = f"{local.path.name} would change {what} in {os.path.basename(file)}, which all machines share"
            remedy = (
                "Make this change in the manifest. Or give the server `route: wrap` there, or add a `gateway`: "
                "its settings then stay out of what git tracks."
            )
            at = local.locate(("servers", name) if name in source.manifest.servers else ())
            found.setdefault(
                what, (error if source.manifest.scope == "project" else warning)("not-portable", message, remedy, at)
            )
    return list(found.values())


def _entries(desired: Desired) -> dict[tuple[Path, KeyPath], Value]:
    files: dict[tuple[Path, KeyPath], Value] = {(doc.path, ()): True for doc in desired.docs}
    return {(claim.doc.path, claim.path): claim.value for claim in desired.values} | files
