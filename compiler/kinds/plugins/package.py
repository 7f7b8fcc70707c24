"""One plugin's folder, validated. Each fault costs only the narrowest part that holds it."""

import hashlib
import os
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error
from ....schema.frozen import frozen
from ....targets.servers.server import ResolvedServer
from ....targets.spec.machine import Machine
from ...workspace.host import data_folder, real
from .files import Invalid, losing, read_json
from .metadata import check_metadata, folder_name
from .servers import Installation, read_servers
from .skills import find_skills

METADATA_NAME = "plugin.json"


@frozen
class Plugin:
    name: str
    version: str | None
    description: str
    origin: str
    """Its source, for people: as the manifest names it, without credentials."""
    root: Path
    data_folder: Path
    servers: dict[str, ResolvedServer]
    """By their names in the plugin; each carries its namespaced one."""
    skills: list[Path]
    warnings: list[Diagnostic]
    digest: str
    """Of the JSON files that were read."""


def read_plugin(folder: Path, origin: str, machine: Machine, *, name: str | None = None) -> Plugin:
    """`name` replaces the plugin's own. Raises `Refusal` if the plugin is rejected."""
    root = real(folder)
    if not os.path.lexists(root / METADATA_NAME):
        remedy = "Name the folder that holds it; `agentform plugin scan DIR` finds such folders."
        raise Refusal(error("not-a-plugin", f"{origin} has no {METADATA_NAME}", remedy, Location(str(root))))
    try:
        metadata = read_json(root / METADATA_NAME, root)
        warnings = check_metadata(metadata)
    except Invalid as fault:
        message = f"the plugin at {origin} is rejected: {fault.cause}"
        raise Refusal(error("plugin-rejected", message, fault.remedy, fault.location)) from None
    name = name or str(metadata.value["name"])
    data = data_folder(machine) / "plugins" / folder_name(name)
    texts = [metadata.text]
    servers: dict[str, ResolvedServer] = {}
    skills: list[Path] = []
    with losing(f"the servers of plugin `{name}` are disabled", "plugin-mcp-disabled", warnings):
        if os.path.lexists(root / "mcp.json"):
            file = read_json(root / "mcp.json", root)
            texts.append(file.text)
            servers = read_servers(file, Installation(name, root, data, machine.os == "windows"), warnings)
    with losing(f"the skills of plugin `{name}` are disabled", "plugin-skills-disabled", warnings):
        skills = find_skills(root, name, warnings)
    return Plugin(
        name=name,
        version=metadata.value.get("version"),
        description=metadata.value.get("description", ""),
        origin=origin,
        root=root,
        data_folder=data,
        servers=servers,
        skills=skills,
        warnings=warnings,
        digest=hashlib.sha256("\0".join(texts).encode(errors="surrogatepass")).hexdigest(),
    )
