"""From an item of the manifest's `plugins` to a folder, through a marketplace if the item names a `plugin` in one."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ....schema.diagnostics import Refusal, error, suggestion
from ....schema.frozen import frozen
from ....schema.manifest.model import PluginSource, Source
from ....schema.secrets import quoted_name
from ....schema.values import Value, is_list, is_map
from ...engine.claims import Keys
from ...sources.addresses import github
from ...sources.locate import Located, Locator
from ...sources.remote import is_local
from ...workspace.host import real
from .files import Invalid, JsonFile, read_json

CATALOGS = (
    ".claude-plugin/marketplace.json",
    ".agents/plugins/marketplace.json",
    ".cursor-plugin/marketplace.json",
    ".github/plugin/marketplace.json",
    ".factory-plugin/marketplace.json",
    "marketplace.json",
)
_MAX_CATALOG_BYTES = 16 * 1024 * 1024
_GIT_SOURCES = ("github", "url", "git", "git-subdir")


@frozen
class Offer:
    """A marketplace's entry for one plugin."""

    name: str
    marketplace: str | None
    folder: Path
    """The marketplace's own, and real."""
    entry: JsonFile
    base: str
    """Where the marketplace keeps the plugins that it names without `./`."""

    def local_folder(self) -> Path | None:
        """None if the plugin is kept elsewhere. Raises `Invalid`."""
        source = self.entry.value.get("source")
        if is_map(source) and source.get("source") != "local":
            return None
        written = source.get("path") if is_map(source) else source
        if not isinstance(written, str) or "\0" in written:
            self.entry.fail((), "its `source` is missing or not a path", 'Write "source": "./folder".')
        inside = self.folder / written
        if not written.startswith(".") or not os.path.lexists(inside):
            inside = self.folder / self.base / written
        if not (folder := real(inside)).is_relative_to(self.folder):
            self.entry.fail((), "its `source` leads out of the marketplace", "Keep it inside, links included.")
        if not os.path.isdir(folder):
            self.entry.fail((), f"its folder {quoted_name(written)} does not exist", "Correct `source`.")
        return folder

    def repository(self, *, may_be_local: bool) -> Source:
        """Raises `Invalid`."""
        source = self.entry.value["source"]
        if (kind := source.get("source")) not in _GIT_SOURCES:
            remedy = "Get the plugin yourself, and name its folder."
            self.entry.fail((), f"it comes from {quoted_name(str(kind))}, and agentform fetches only with git", remedy)
        url, ref, path = (
            source.get("repo") or source.get("url"),
            source.get("sha") or source.get("ref"),
            source.get("path"),
        )
        if not url or not all(isinstance(each, str | None) for each in (url, ref, path)):
            self.entry.fail((), "its `source` lacks a repository, or holds something other than text", "Correct it.")
        if re.fullmatch(r"\w[\w.-]*/[\w.-]+", url):
            url = github(url)
        if is_local(url) or url.startswith("file:"):
            if not may_be_local:
                self.entry.fail((), "a fetched marketplace names a repository on this machine", "Name it yourself.")
            url = url if url.startswith("file:") else str(self.folder / url)
        texts = {"git": url, "ref": ref, "path": path}
        return Source.model_construct(None, **{key: text.replace("${", "$${") for key, text in texts.items() if text})


def offers_in(folder: Path) -> dict[str, Offer]:
    """Of all its catalogs. Where two list one name, the first counts. Raises `Invalid`."""
    offers: dict[str, Offer] = {}
    for path in (folder / name for name in CATALOGS if os.path.lexists(folder / name)):
        for offer in _offers(read_json(path, folder, _MAX_CATALOG_BYTES), folder):
            offers.setdefault(offer.name, offer)
    return offers


def _offers(catalog: JsonFile, folder: Path) -> Iterator[Offer]:
    if not is_list(entries := catalog.value.get("plugins")):
        catalog.fail(("plugins",), "`plugins` is missing or not a list", "Make it a list of entries.")
    metadata = catalog.value.get("metadata")
    base = _text(metadata.get("pluginRoot")) if is_map(metadata) else None
    for entry in entries:
        if is_map(entry) and (name := _text(entry.get("name"))):
            file = replace(catalog, value=entry, entry=name)
            yield Offer(name, _text(catalog.value.get("name")), folder, file, base or ".")


def _text(value: Value) -> str | None:
    return value if isinstance(value, str) and value.isprintable() else None


class Finder:
    """Reads each marketplace once."""

    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self._marketplaces: dict[tuple[str | None, ...], tuple[Located, dict[str, Offer]]] = {}

    def find(self, entry: PluginSource, keys: Keys) -> tuple[Located, Offer | None]:
        if entry.plugin is None:
            return self.locator.folder(entry, keys), None
        try:
            marketplace, offer = self._offer(entry, entry.plugin, keys)
            if (folder := offer.local_folder()) is None:
                return self._external(offer, marketplace, keys), offer
        except Invalid as fault:
            message = f"the plugin `{entry.plugin}` cannot be had from its marketplace: {fault.cause}"
            raise Refusal(error("plugin-rejected", message, fault.remedy, fault.location)) from None
        if any(map(folder.is_relative_to, marketplace.submodules)):
            message = (
                f"the plugin `{offer.name}` lies in a submodule of {marketplace.origin}, and those are not fetched"
            )
            remedy = "Name the submodule's own repository as `git`."
            raise Refusal(error("no-source", message, remedy, self.locator.source.locate(*keys)))
        return replace(marketplace, folder=folder, origin=f"{marketplace.origin} ({offer.name})"), offer

    def _offer(self, entry: PluginSource, name: str, keys: Keys) -> tuple[Located, Offer]:
        if (key := (entry.git, entry.ref, entry.path)) not in self._marketplaces:
            located = self.locator.folder(entry, keys)
            self._marketplaces[key] = located, offers_in(located.folder)
        located, offers = self._marketplaces[key]
        if name in offers:
            return located, offers[name]
        message, remedy = f"the marketplace at {located.origin} has no plugin `{name}`", suggestion(name, list(offers))
        if not offers:
            message = f"{located.origin} is not a marketplace, or lists no plugins"
            remedy = f"Name the folder that holds {CATALOGS[0]}, or leave `plugin` out."
        raise Refusal(error("unknown-plugin", message, remedy, self.locator.source.locate(*keys, "plugin")))

    def _external(self, offer: Offer, marketplace: Located, keys: Keys) -> Located:
        try:
            return self.locator.folder(offer.repository(may_be_local=not marketplace.fetched), keys)
        except Refusal as refusal:
            first = refusal.diagnostics[0]
            message = f"the marketplace keeps the plugin `{offer.name}` elsewhere: {first.message}"
            raise Refusal(replace(first, message=message)) from None
