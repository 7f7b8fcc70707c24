"""Names for plugins' servers and data folders that every agent and file system accepts."""

import hashlib
import re

from .metadata import is_plugin_name

MAX_LENGTH = 64


def server_name(plugin: str, server: str) -> str:
    """`PLUGIN-SERVER`. It depends on nothing else, so that a new neighbour never renames a server's tools."""
    name = _reduced(f"{plugin}-{server}")
    # Dots, underscores and spaces plainly become hyphens. Where more is lost, a digest keeps names apart.
    if len(name) <= MAX_LENGTH and re.fullmatch(r"[A-Za-z0-9]+(?:[-_. ][A-Za-z0-9]+)*", server):
        return name
    return _with_digest(f"{plugin}/{server}")


def folder_name(plugin: str) -> str:
    """A name that the manifest gives need not be fit for a folder."""
    return plugin if is_plugin_name(plugin) else _with_digest(plugin)


def _with_digest(text: str) -> str:
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
    return _reduced(f"{_reduced(text)[: MAX_LENGTH - 9]}-{digest}")


def _reduced(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")
