"""Edits to the manifest's `servers`. Each gives a new text, and none writes it."""

import re
from collections.abc import Iterator

from .....schema.diagnostics import Refusal, error, suggestion
from .....schema.secrets import mask_text, quoted_name
from .....schema.values import ABSENT, Value, is_list, is_map, lookup, same
from .....targets.formats.edits import Edit, Put, Remove
from ....editing.manifest_text import ManifestText
from ....editing.splices import Place
from .pasted_servers import SecretRemover, Settings
from .policies import part_matches

Exports = dict[str, str]
"""For each variable that now stands for a secret, where the secret stood."""

_MERGED_BY_KEY = ("env", "headers", "env_from")


def declared_servers(text: ManifestText) -> dict[str, Value]:
    return servers if is_map(servers := text.document.value.get("servers")) else {}


def add_servers(text: ManifestText, servers: dict[str, Settings]) -> tuple[ManifestText, Exports]:
    for name in servers:
        _refuse_taken(text, name)
    remover = SecretRemover(_variables(declared_servers(text)))
    edits = [Put(("servers", name), remover.clean(name, settings)) for name, settings in servers.items()]
    return text.edit(edits).sort_in("servers", servers), remover.exports


def update_server(text: ManifestText, name: str, changes: Settings) -> tuple[ManifestText, Exports]:
    """A null removes a setting. `env`, `headers` and `env_from` change name by name; all else is replaced."""
    current = _settings(text, name)
    remover = SecretRemover(_variables({**declared_servers(text), name: _untouched(current, changes)}))
    edits: list[Edit] = []
    for key, value in remover.clean(name, changes).items():
        parts = {(key,): value}
        if key in _MERGED_BY_KEY and is_map(value):
            parts = {(key, each): item for each, item in value.items()}
        for path, item in parts.items():
            if item is None:
                edits.append(Remove(("servers", name, *path)))
            elif not same(lookup(current, path), item):
                edits.append(Put(("servers", name, *path), item))
    return text.edit(edits), remover.exports


def remove_server(text: ManifestText, name: str) -> ManifestText:
    """Its policies stay, so that a server that comes back is no less restricted."""
    _refuse_held_elsewhere(text, name)
    _settings(text, name)
    return text.edit([Remove(("servers", name))])


def switch_server(text: ManifestText, name: str, *, enabled: bool) -> ManifestText:
    # Leaving the key out would let another file's `enabled: false` stand.
    by_default = enabled and name not in text.other_servers
    return update_server(text, name, {"enabled": None if by_default else enabled})[0]


def set_guide(text: ManifestText, name: str, guide: str) -> ManifestText:
    return update_server(text, name, {"guide": as_guide_text(guide)})[0]


def as_guide_text(guide: str) -> str | None:
    """Without a line end, a guide that ends in `.md` would be read as the name of a file."""
    return guide.replace("\r\n", "\n").rstrip() + "\n" if guide.strip() else None


def rename_server(text: ManifestText, name: str, new_name: str) -> ManifestText:
    _refuse_held_elsewhere(text, name)
    _settings(text, name)
    _refuse_taken(text, new_name)
    globs: dict[Place, str] = {}
    for place, glob in _tool_globs(text):
        server, _, tool = glob.rpartition("/")
        if server == name:
            globs[place] = f"{new_name}/{tool}"
        elif part_matches(server, name) != part_matches(server, new_name):
            message = f"`{mask_text(glob)}` in `{place[0]}` matches only one of the two names"
            remedy = "The rename would change which rules apply. Change that pattern first, or choose another name."
            raise Refusal(error("rename-changes-rules", message, remedy))
    return text.replace_texts(globs).rename_key(("servers", name), new_name)


def _tool_globs(text: ManifestText) -> Iterator[tuple[Place, str]]:
    manifest = text.document.value
    found = list(_items(("gateway", "direct_tools"), lookup(manifest, ("gateway", "direct_tools"))))
    for place, policy in _items(("policies",), manifest.get("policies")):
        found.append(((*place, "match"), lookup(policy, ("match",))))
    return ((place, glob) for place, glob in found if isinstance(glob, str))


def _items(place: Place, value: Value) -> list[tuple[Place, Value]]:
    """One value may stand for a list of it."""
    if is_list(value):
        return [((*place, index), item) for index, item in enumerate(value)]
    return [] if value is ABSENT else [(place, value)]


def _settings(text: ManifestText, name: str) -> Settings:
    servers = declared_servers(text)
    if name not in servers:
        _refuse_held_elsewhere(text, name)
        remedy = suggestion(name, servers) if servers else "Add one with `agentform server add`."
        raise Refusal(error("no-server", f"the manifest has no server {quoted_name(name)}", remedy))
    return settings if is_map(settings := servers[name]) else {}


def _refuse_held_elsewhere(text: ManifestText, name: str) -> None:
    if (at := text.other_servers.get(name)) is not None:
        message = f"the server {quoted_name(name)} is in {at.file}, and this command edits only {text.path.name}"
        remedy = "Edit that file. To change single settings, give them under the same name in a later file."
        raise Refusal(error("server-elsewhere", message, remedy, at))


def _refuse_taken(text: ManifestText, name: str) -> None:
    if mask_text(name) != name:
        raise Refusal(error("literal-secret", "the server's name looks like a secret", "Choose another name."))
    _refuse_held_elsewhere(text, name)
    if name in declared_servers(text):
        remedy = "Choose another name, or change that one with `agentform server update`."
        raise Refusal(error("server-exists", f"the manifest already has a server {quoted_name(name)}", remedy))


def _untouched(current: Settings, changes: Settings) -> Settings:
    kept = {key: value for key, value in current.items() if key not in changes}
    for key in _MERGED_BY_KEY:
        if is_map(old := current.get(key)) and is_map(new := changes.get(key)):
            kept[key] = {name: value for name, value in old.items() if name not in new}
    return kept


def _variables(servers: Value) -> list[str]:
    """Those in use, which may hold another secret than the one that was pasted."""
    return re.findall(r"\$\{(\w+)", repr(servers))
