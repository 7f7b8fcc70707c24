"""`plugin.json`, and names for a plugin's servers and data folder that every agent and file system accepts."""

import hashlib
import re

from ....schema.diagnostics import Diagnostic, suggestion, warning
from ....schema.secrets import quoted_name
from ....schema.values import is_list, is_map
from .files import JsonFile

_NAME = re.compile(r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?")
_TEXT_KEYS = ("version", "description", "homepage", "repository", "license")
_KEYS = ("$schema", "name", *_TEXT_KEYS, "author", "keywords", "extensions")
_AUTHOR_KEYS = ("name", "email", "url")
MAX_LENGTH = 64


def is_plugin_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def check_metadata(file: JsonFile) -> list[Diagnostic]:
    """Warnings of unknown keys and an odd `extensions`. Any other fault raises `Invalid`."""
    fields = file.value
    file.require_schema("plugin")
    if not is_plugin_name(fields.get("name")):
        remedy = "Use 1 to 64 of a-z, 0-9, `-` and `.`, with a letter or digit at each end and no `--` or `..`."
        file.fail(("name",), f"`name` is {'not valid' if 'name' in fields else 'missing'}", remedy)
    for key in _TEXT_KEYS:
        if not isinstance(fields.get(key, ""), str):
            file.fail((key,), f"`{key}` is not a string", "Put it in quotes, or leave it out.")
    keywords = fields.get("keywords", [])
    if not (is_list(keywords) and all(isinstance(word, str) for word in keywords)):
        file.fail(("keywords",), "`keywords` is not a list of strings", 'Write ["one", "two"].')
    author = fields.get("author", {})
    if not (is_map(author) and all(key in _AUTHOR_KEYS and isinstance(text, str) for key, text in author.items())):
        file.fail(
            ("author",), "`author` is not valid", "Make it an object with only `name`, `email` and `url` strings."
        )
    ignored = [(key, "is unknown", suggestion(key, _KEYS)) for key in fields if key not in _KEYS]
    if not is_map(fields.get("extensions", {})):
        ignored.append(("extensions", "is not an object", "Make it an object, or leave it out."))
    return [
        warning("plugin-key-ignored", f"the key {quoted_name(key)} {why}, and is ignored", remedy, file.locate(key))
        for key, why, remedy in ignored
    ]


def server_name(plugin: str, server: str) -> str:
    """`PLUGIN-SERVER`. It depends on nothing else, so that a new neighbour never renames a server's tools."""
    name = _reduced(f"{plugin}-{server}")
    # Dots, underscores and spaces plainly become hyphens. Where more is lost, a digest keeps names apart.
    if len(name) <= MAX_LENGTH and re.fullmatch(r"[A-Za-z0-9]+(?:[-_. ][A-Za-z0-9]+)*", server):
        return name
    return _with_digest(f"{plugin}/{server}")


def plain_name(*words: str) -> str:
    """For a skill, a subagent or a command: lower-case letters, digits and single hyphens."""
    text = "-".join(words)
    name = _reduced(text)
    return (name if text.isascii() and 0 < len(name) <= MAX_LENGTH else _with_digest(text)).lower()


def folder_name(plugin: str) -> str:
    """A name that the manifest gives need not be fit for a folder."""
    return plugin if is_plugin_name(plugin) else _with_digest(plugin)


def _with_digest(text: str) -> str:
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
    return _reduced(f"{_reduced(text)[: MAX_LENGTH - 9]}-{digest}")


def _reduced(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")
