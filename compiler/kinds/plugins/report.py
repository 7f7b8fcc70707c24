"""Finding the plugins in a folder without a manifest, and describing one as plain data."""

import os
from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error
from ....schema.references import Text, literal
from ....schema.secrets import mask_text, mask_value
from ....schema.values import Value
from ....targets.servers.server import ResolvedServer
from ....targets.spec.machine import Machine
from .package import METADATA_NAME, Plugin, read_plugin


def scan(folder: Path, machine: Machine) -> tuple[list[Plugin], list[Diagnostic]]:
    if not folder.is_dir():
        raise Refusal(error("no-folder", "this is not a folder", "Mend the path.", Location(str(folder))))
    plugins: list[Plugin] = []
    diagnostics: list[Diagnostic] = []
    for root in _roots(folder):
        try:
            plugins.append(plugin := read_plugin(root, str(root), machine))
            diagnostics += plugin.warnings
        except Refusal as refusal:
            diagnostics += refusal.diagnostics
    if not plugins and not diagnostics:
        remedy = f"A plugin has a {METADATA_NAME} at its root. Hidden folders are not searched."
        raise Refusal(error("not-a-plugin", "there is no plugin in this folder", remedy, Location(str(folder))))
    return plugins, diagnostics


def _roots(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        if METADATA_NAME in files:
            folders.clear()
            yield Path(place)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        # A link may be a plugin, but is not searched: it could lead anywhere, or in a circle.
        links = (Path(place, name) for name in folders if os.path.islink(os.path.join(place, name)))
        yield from (link for link in links if os.path.lexists(link / METADATA_NAME))


def describe_plugin(plugin: Plugin) -> dict[str, Value]:
    return {
        "name": plugin.name,
        "version": plugin.version,
        "description": plugin.description,
        "origin": plugin.origin,
        "root": str(plugin.root),
        "data_folder": str(plugin.data_folder),
        "servers": [_server(server) for server in plugin.servers.values()],
        "skills": [folder.name for folder in plugin.skills],
    }


def _server(server: ResolvedServer) -> dict[str, Value]:
    named: dict[str, Value] = {"name": server.name, "transport": server.transport}
    if server.transport != "stdio":
        headers = {name: _plain(text) for name, text in server.headers.items()}
        return {**named, "url": mask_text(_plain(server.url)), "headers": mask_value(headers)}
    return {
        **named,
        "command": _plain(server.command),
        "args": mask_value([_plain(arg) for arg in server.args]),
        "env": mask_value({name: _plain(text) for name, text in server.env.items()}),
        "cwd": _plain(server.cwd or ()),
    }


def _plain(text: Text) -> str:
    return literal(text) or ""
