"""A plugin as plain data, for the terminal and for JSON."""

from ....schema.references import Text, literal
from ....schema.secrets import mask_text, mask_value
from ....schema.values import Value
from ....targets.servers.server import ResolvedServer
from .package import Plugin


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
