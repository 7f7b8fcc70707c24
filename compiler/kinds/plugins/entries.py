"""Items of the manifest's `plugins`: writing one for a source, and finding one by name."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from ....schema.diagnostics import Diagnostic, Refusal, error, refuse_on_errors, suggestion
from ....schema.loading.loader import ManifestSource
from ....schema.manifest.checks import check_manifest
from ....schema.manifest.model import Manifest, PluginSource
from ....schema.manifest.problems import from_validation
from ....schema.secrets import mask_text
from ....schema.values import Value
from ...sources.addresses import readings
from ...workspace.host import real
from .layouts import metadata_in


def new_item(
    source: ManifestSource,
    home: Path,
    given: str,
    *,
    ref: str | None,
    path: str | None,
    plugin: str | None,
    name: str | None,
    hooks: bool,
    agents: Sequence[str],
) -> Value:
    """What to write for a folder or repository as it was typed, from any working folder."""
    folder = Path(os.path.expanduser(given))
    if (addresses := readings(given)) and not os.path.lexists(folder):
        # A branch with a slash in its name needs --ref.
        address = next((each for each in addresses if each.ref == ref), addresses[0])
        path = "/".join(filter(None, (address.path, path)))
        fields = {"git": _escaped(address.git), "ref": ref or address.ref, "path": path and _escaped(path)}
    elif ref is not None or (given.rstrip("/").endswith(".git") and not metadata_in(folder)):
        fields = {"git": _spelled(folder, source, home), "ref": ref, "path": path and _escaped(path)}
    else:
        fields = {"path": _spelled(folder / (path or ""), source, home)}
    item = {
        key: value
        for key, value in {**fields, "plugin": plugin, "name": name, "hooks": hooks, "agents": list(agents)}.items()
        if value
    }
    return item["path"] if list(item) == ["path"] else item


def with_item(source: ManifestSource, item: Value) -> ManifestSource:
    """The manifest as it would be with one more plugin."""
    data: dict[str, Value] = {"version": "1", "agents": list(source.manifest.agents), "plugins": [item]}
    problems = list(check_manifest(data, ()))
    added: list[PluginSource] = []
    try:
        added = Manifest.model_validate(data).plugins
    except ValidationError as failure:
        problems += from_validation(failure)
    # Warnings refuse as well: the only one is of a secret, which should never reach a committed file.
    refuse_on_errors(Diagnostic("error", each.code, _unnumbered(each.message), each.remedy) for each in problems)
    return replace(source, manifest=source.manifest.model_copy(update={"plugins": [*source.manifest.plugins, *added]}))


def find_entry(source: ManifestSource, names: Mapping[int, str], wanted: str) -> int:
    """`names` holds those of the plugins that could be read. Any other is known by its source, or its last part."""
    entries = source.manifest.plugins
    labels = [
        names.get(index) or entry.name or entry.plugin or _last_part(entry) for index, entry in enumerate(entries)
    ]
    found = [index for index, entry in enumerate(entries) if wanted in (entry.path, entry.git)]
    found = [index for index, label in enumerate(labels) if label == wanted] or found
    if len(found) == 1:
        return found[0]
    if found:
        message = f"{len(found)} plugins answer to `{mask_text(wanted)}`"
        remedy = "Name one by its path or URL as the manifest writes it, or edit the manifest."
        raise Refusal(error("ambiguous-plugin", message, remedy, source.locate("plugins", found[1])))
    message = f"there is no plugin `{mask_text(wanted)}`"
    raise Refusal(error("unknown-plugin", message, suggestion(wanted, labels), source.locate("plugins")))


def _last_part(entry: PluginSource) -> str:
    written = (entry.path or "").rstrip("./\\") or (entry.git or "").rstrip("/").removesuffix(".git")
    return re.split(r"[/\\:]", written)[-1]


def _spelled(folder: Path, source: ManifestSource, home: Path) -> str:
    """Relative to the manifest or to home where it can be, so that the line holds on other machines."""
    folder, base = Path(os.path.abspath(folder)), source.path.parent
    places = (folder, real(folder.parent) / folder.name)
    for prefix, start in (("./", base), ("~/", home), ("~/", real(home))):
        for place in places:
            if place.is_relative_to(start) and (prefix == "./" or source.manifest.scope == "user"):
                return _escaped(prefix + "/".join(place.relative_to(start).parts))
    if source.manifest.scope == "project" and folder.anchor == base.anchor:
        return _escaped(Path(os.path.relpath(places[1], base)).as_posix())
    return _escaped(folder.as_posix())


def _escaped(text: str) -> str:
    return text.replace("${", "$${")


def _unnumbered(message: str) -> str:
    """The new item was checked alone, so its index would point at the wrong one."""
    return message.replace("plugins[0].", "").replace("`plugins[0]`", "the source")
