"""How the entries in one file start the runtime."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...schema.loading.loader import ManifestSource
from ...schema.manifest.fields import GATEWAY_NAME
from ...schema.manifest.model import Manifest
from ...targets.runtime.entries import Launch
from ...targets.spec.machine import Machine
from ..workspace.git.layouts import Layout
from ..workspace.host import MANIFEST_NAME
from .filling import own_paths


def launch_for(
    source: ManifestSource, machine: Machine, paths: Mapping[str, str], layout: Layout | None, file: Path
) -> Launch:
    manifest, name = source.manifest, source.path.name
    launcher = paths.get("launcher") or own_paths(source, machine)["launcher"]
    launch = Launch(manifest.scope, machine.os, launcher, name, name == MANIFEST_NAME)
    if manifest.scope == "project" or layout is None or not layout.reaches_git(file):
        return launch
    return replace(launch, name=shared_name(manifest), from_path=manifest.launcher == "path" or machine.os == "windows")


def shared_name(manifest: Manifest) -> str:
    """Not the manifest's default name, which is its folder's and differs between clones."""
    given = manifest.name or (manifest.gateway.name if manifest.gateway else GATEWAY_NAME)
    return re.sub(r"[^a-z0-9]+", "-", given.lower()).strip("-") or GATEWAY_NAME
