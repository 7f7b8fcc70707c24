"""One plugin's folder, validated. Each fault costs only the narrowest part that holds it."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.frozen import frozen
from ....schema.values import Value, is_map
from ....targets.servers.server import ResolvedServer
from ....targets.spec.machine import Machine
from ...workspace.host import data_folder, real
from .files import Invalid, JsonFile, losing, read_json
from .layouts import METADATA_NAME, Declaration, has_parts, metadata_in
from .marketplaces import CATALOGS, Offer
from .metadata import check_metadata, folder_name, server_name
from .placeholders import Placeholders
from .published.hooks import read_hooks
from .published.prompts import Prompt, find_prompts
from .published.servers import read_published_servers, server_entries
from .servers import Installation, read_servers
from .skills import find_published_skills, find_skills


@frozen
class Plugin:
    name: str
    own_name: str
    """By which an agent knows it, whatever the manifest calls it."""
    marketplace: str | None
    version: str | None
    description: str
    origin: str
    """Its source, for people: as the manifest names it, without credentials."""
    root: Path
    bounds: Path
    """The real folder that no link may leave."""
    data_folder: Path
    servers: dict[str, ResolvedServer]
    """By their names in the plugin; each carries its namespaced one."""
    skills: dict[str, Path]
    subagents: list[Prompt]
    commands: list[Prompt]
    hooks: list[dict[str, Value]]
    left_out: list[str]
    """What it has that agentform gives to no agent."""
    placeholders: Placeholders | None
    """None in an Agent Plugins package, whose skills have none."""
    warnings: list[Diagnostic]
    digest: str
    """Of the JSON files that were read."""

    @property
    def is_empty(self) -> bool:
        return not (self.servers or self.skills or self.subagents or self.commands or self.hooks)


def read_plugin(
    folder: Path,
    origin: str,
    machine: Machine,
    *,
    name: str | None = None,
    offer: Offer | None = None,
    repository: str | None = None,
) -> Plugin:
    """`name` replaces the plugin's own, and `repository` its folder's. Raises `Refusal` if the plugin is rejected."""
    root = real(folder)
    bounds = offer.folder if offer and root.is_relative_to(offer.folder) else root
    paths = metadata_in(root)
    if offer is None and not paths:
        _require_parts(root, origin)
    try:
        standard = read_json(root / METADATA_NAME, bounds) if root / METADATA_NAME in paths else None
        if standard and "claude" in str(standard.value.get("$schema", "claude")):  # An agent's own, at the top.
            standard = None
        warnings = check_metadata(standard) if standard else []
        files = [read_json(path, bounds) for path in paths[:1] if not (standard and path == standard.path)]
    except Invalid as fault:
        message = f"the plugin at {origin} is rejected: {fault.cause}"
        raise Refusal(error("plugin-rejected", message, fault.remedy, fault.location)) from None
    declared = Declaration(root, bounds, [*files, *([offer.entry] if offer else [])])
    about = replace(declared, files=[*filter(None, [standard]), *declared.files])
    own_name = offer.name if offer else _printable(about.text("name")) or repository or root.name
    name = name or own_name
    installation = Installation(
        name, root, data_folder(machine) / "plugins" / folder_name(name), machine.os == "windows"
    )
    # An Agent Plugins package has only servers and skills, unless it is also published in an agent's own format.
    is_published = standard is None or bool(declared.files)
    left_out = declared.undelivered() if is_published else []
    read, placeholders = list(about.files), None
    if standard:
        servers, skills = _standard_parts(installation, read, warnings)
    else:
        entries = server_entries(declared, name, warnings)
        read += (file for file, _, _ in entries.values())
        placeholders = _placeholders(declared, installation, own_name, list(entries))
        servers = read_published_servers(entries, installation, placeholders, warnings, left_out)
        skills = find_published_skills(declared, name, warnings, shares_root=bool(offer and root == offer.folder))
    subagents, commands = find_prompts(declared, name, warnings) if is_published else ([], [])
    hooks = list(read_hooks(declared, installation, warnings, left_out)) if is_published else []
    if left_out:
        message = f"agentform gives no agent this of plugin `{name}`: {'; '.join(left_out)}"
        remedy = "An agent gets it by installing the plugin itself, and agentform then leaves that agent's part to it."
        warnings.append(warning("plugin-left-out", message, remedy, Location(str(root))))
    return Plugin(
        name=name,
        own_name=own_name,
        marketplace=offer.marketplace if offer else None,
        version=about.text("version"),
        description=about.text("description") or "",
        origin=origin,
        root=root,
        bounds=bounds,
        data_folder=installation.data,
        servers=servers,
        skills=skills,
        subagents=subagents,
        commands=commands,
        hooks=hooks,
        left_out=left_out,
        placeholders=placeholders,
        warnings=list(dict.fromkeys(warnings)),
        digest=hashlib.sha256("\0".join(file.text for file in read).encode(errors="surrogatepass")).hexdigest(),
    )


def _require_parts(root: Path, origin: str) -> None:
    if any(os.path.lexists(root / catalog) for catalog in CATALOGS):
        message = f"{origin} is a marketplace, not one plugin"
        remedy = "Choose one of its plugins with `plugin: NAME` in the manifest, or --plugin NAME for `plugin add`."
    elif not has_parts(root):
        message = f"{origin} has no {METADATA_NAME}, nor a plugin's skills, commands, subagents or servers"
        remedy = "Name the plugin's own folder; `agentform plugin scan DIR` finds such folders."
    else:
        return
    raise Refusal(error("not-a-plugin", message, remedy, Location(str(root))))


def _printable(name: str | None) -> str | None:
    return name if name and name.isprintable() else None


def _standard_parts(
    plugin: Installation, read: list[JsonFile], warnings: list[Diagnostic]
) -> tuple[dict[str, ResolvedServer], dict[str, Path]]:
    servers: dict[str, ResolvedServer] = {}
    skills: list[Path] = []
    with losing(f"the servers of plugin `{plugin.name}` are disabled", "plugin-mcp-disabled", warnings):
        if os.path.lexists(plugin.root / "mcp.json"):
            read.append(file := read_json(plugin.root / "mcp.json", plugin.root))
            servers = read_servers(file, plugin, warnings)
    with losing(f"the skills of plugin `{plugin.name}` are disabled", "plugin-skills-disabled", warnings):
        skills = find_skills(plugin.root, plugin.name, warnings)
    return servers, {folder.name: folder for folder in skills}


def _placeholders(declared: Declaration, plugin: Installation, own_name: str, servers: list[str]) -> Placeholders:
    options: dict[str, str | None] = {}
    for _, asked in declared.values("userConfig"):
        for key, option in asked.items() if is_map(asked) else ():
            if is_map(option) and isinstance(default := option.get("default"), str | int | float):
                options[key] = default if isinstance(default, str) else str(default).lower()
            elif is_map(option) and not option.get("required"):
                options[key] = ""
    tools = {f"mcp__plugin_{own_name}_{key}": f"mcp__{server_name(plugin.name, key)}" for key in servers}
    return Placeholders(plugin.root, str(plugin.root), str(plugin.data), options, tools)
