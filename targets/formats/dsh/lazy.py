"""The servers in a dsh patch's row for the dsh-mcp-lazy plugin. They are read, and never written."""

from ruamel.yaml.nodes import SequenceNode

from ....schema.values import Value, is_list, is_map, lookup
from ..yaml.tree import children, top_level
from .values import read

_ROW = (("id", "mcp-lazy"), ("name", "dsh-mcp-lazy"))
_PLUGIN_KEYS = ("lifecycle", "idleTimeout", "directTools")
"""dsh's own client has no such settings."""


def lazy_servers(text: str) -> dict[str, Value]:
    """By name, as the entries of dsh's own rows."""
    found: dict[str, Value] = {}
    for patch in map(read, children(top_level(text, SequenceNode, "list", "Write `- insert:` items there."))):
        for row in inserted if is_list(inserted := lookup(patch, ("insert",))) else [patch]:
            listed = lookup(row, ("config", "servers"))
            if not (is_list(listed) and any(row.get(key) == value for key, value in _ROW)):
                continue
            for entry in listed:
                if is_map(entry) and isinstance(name := entry.get("serverName"), str):
                    found[name] = {
                        "type" if k == "transport" else k: v for k, v in entry.items() if k not in _PLUGIN_KEYS
                    }
    return found
