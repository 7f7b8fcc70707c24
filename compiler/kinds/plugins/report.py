"""Finding the plugins in a folder without a manifest, and describing one as plain data."""

import os
from collections.abc import Iterator
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, warning
from ....schema.references import Text
from ....schema.secrets import mask_text, mask_value
from ....schema.values import Value
from ....targets.servers.server import ResolvedServer
from ....targets.spec.machine import Machine
from ...workspace.host import real
from .files import Invalid, losing
from .layouts import METADATA_NAME, has_parts, metadata_in
from .marketplaces import Offer, offers_in
from .package import Plugin, read_plugin


def scan(folder: Path, machine: Machine) -> tuple[list[Plugin], list[Diagnostic]]:
    if not folder.is_dir():
        raise Refusal(error("no-folder", "this is not a folder", "Correct the path.", Location(str(folder))))
    plugins: list[Plugin] = []
    diagnostics: list[Diagnostic] = []
    for root, offer in list(_roots(folder, diagnostics)) or [(folder, None)] * has_parts(folder):
        try:
            plugins.append(plugin := read_plugin(root, str(root), machine, offer=offer))
            diagnostics += plugin.warnings
        except Refusal as refusal:
            diagnostics += refusal.diagnostics
    if not plugins and not diagnostics:
        remedy = f"A plugin has a {METADATA_NAME} at its root, or in a folder such as .claude-plugin."
        raise Refusal(error("not-a-plugin", "there is no plugin in this folder", remedy, Location(str(folder))))
    return plugins, diagnostics


def _roots(folder: Path, diagnostics: list[Diagnostic]) -> Iterator[tuple[Path, Offer | None]]:
    offered: set[Path] = set()
    for place, folders, _ in os.walk(folder):
        for root, offer in _offered(real(Path(place)), diagnostics):
            offered.add(root)
            yield root, offer
        if metadata_in(Path(place)):
            folders.clear()
            if real(Path(place)) not in offered:
                yield Path(place), None
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        # A link may be a plugin, but is not searched: it could lead anywhere, or in a circle.
        links = (Path(place, name) for name in folders if os.path.islink(os.path.join(place, name)))
        yield from ((link, None) for link in links if metadata_in(link) and real(link) not in offered)
        folders[:] = (name for name in folders if real(Path(place, name)) not in offered)


def _offered(folder: Path, diagnostics: list[Diagnostic]) -> Iterator[tuple[Path, Offer]]:
    """If it is a marketplace, the plugins that it holds itself."""
    try:
        offers = offers_in(folder)
    except Invalid as fault:
        diagnostics.append(error("plugin-rejected", fault.cause, fault.remedy, fault.location))
        return
    elsewhere: list[str] = []
    for name, offer in offers.items():
        with losing(f"the plugin `{name}` cannot be had", "plugin-rejected", diagnostics):
            if (root := offer.local_folder()) is None:
                elsewhere.append(name)
            else:
                yield root, offer
    if elsewhere:
        message = f"this marketplace also lists plugins that are kept elsewhere, and not read: {', '.join(elsewhere)}"
        remedy = "`agentform plugin add DIR --plugin NAME` fetches and shows one."
        diagnostics.append(warning("plugin-not-fetched", message, remedy, Location(str(folder))))


def describe_plugin(plugin: Plugin) -> dict[str, Value]:
    return {
        "name": plugin.name,
        "version": plugin.version,
        "description": plugin.description,
        "origin": plugin.origin,
        "root": str(plugin.root),
        "data_folder": str(plugin.data_folder),
        "servers": [_server(server) for server in plugin.servers.values()],
        "skills": list(plugin.skills),
        "subagents": [each.name for each in plugin.subagents],
        "commands": [each.name for each in plugin.commands],
        "hooks": [{"event": each["event"], "run": mask_text(each["line"])} for each in plugin.hooks],
        "left_out": plugin.left_out,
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
    return "".join(map(str, text))
