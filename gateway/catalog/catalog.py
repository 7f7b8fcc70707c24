"""What a server offers, kept on disk so that listing and searching need not start it."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..core.masking import Masker, masked
from ..core.private_files import read_json, write_json
from ..core.service import Json, array_at, is_array, is_object, object_at

_VERSION = 1
_MOST_FILES = 64
"""For each way of launching a server."""


class ListKind(NamedTuple):
    method: str
    key: str
    """Holds the items in the method's result."""
    identity: str
    capability: str

    @property
    def changed(self) -> str:
        return f"notifications/{self.capability}/list_changed"


TOOLS = ListKind("tools/list", "tools", "name", "tools")
PROMPTS = ListKind("prompts/list", "prompts", "name", "prompts")
RESOURCES = ListKind("resources/list", "resources", "uri", "resources")
TEMPLATES = ListKind("resources/templates/list", "resourceTemplates", "uriTemplate", "resources")
KINDS = (TOOLS, PROMPTS, RESOURCES, TEMPLATES)
BY_METHOD = {kind.method: kind for kind in KINDS}
LIST_CHANGES = tuple(dict.fromkeys(kind.changed for kind in KINDS))


class CatalogEntry:
    """One file for each way of launching a server and each set of `circumstances`, shared by all gateways."""

    def __init__(self, cache: Path, launch_key: str, circumstances: str) -> None:
        self._path = cache / "catalog" / f"{launch_key}.{circumstances}.json"
        self.roots: str | None = None
        """A digest of the client's roots. The lists of a server that asked for roots hold only for those."""
        self.awaits_roots = False
        self.about: Json = {}
        """The server's `capabilities`, `serverInfo` and `instructions`."""
        self.items: dict[ListKind, list[Json]] = {}
        self.injected: list[str] = []
        """The values that the server was given and that `items` may hold, which pins leave out."""
        self._listed_at: dict[ListKind, float] = {}
        self.load()

    def load(self) -> None:
        """Take what is newer on disk: another gateway may have listed this server since."""
        stored = read_json(self._path)
        if not is_object(stored) or stored.get("version") != _VERSION or not is_object(about := stored.get("about")):
            return
        self.awaits_roots = stored.get("roots") not in (None, self.roots)
        if self.awaits_roots:
            return
        self.about = self.about or about
        for kind in KINDS:
            if not is_object(listing := stored.get(kind.key)) or not is_array(items := listing.get("items")):
                continue
            if isinstance(at := listing.get("at"), int | float) and self._listed_at.get(kind, -1) < at <= time.time():
                self.items[kind], self._listed_at[kind] = _usable(kind, items), at
                self.injected = sorted({*self.injected, *map(str, array_at(stored, "ordinary"))})

    def is_fresh(self, kind: ListKind, max_age: float) -> bool:
        return kind in self.items and time.time() - self._listed_at[kind] < max_age

    def store(
        self, about: Json, listed: dict[ListKind, list[Any]], injected: Sequence[str], mask: Masker
    ) -> list[ListKind]:
        """Returns the kinds that changed. A server may repeat its secrets in a listing; `mask` keeps them off disk."""
        before = dict(self.items)
        self.load()
        self.about, self.injected = about, list(injected)
        for kind, items in listed.items():
            self.items[kind], self._listed_at[kind] = _usable(kind, items), time.time()
        lists = {kind.key: {"at": self._listed_at[kind], "items": items} for kind, items in self.items.items()}
        stored = {"version": _VERSION, "about": about, "roots": self.roots, **lists}
        if not self._path.exists():
            for old in _files(self._path.parent, self._path.name.partition(".")[0])[_MOST_FILES - 1 :]:
                with suppress(OSError):
                    old.unlink()
        if injected:
            stored = masked(stored, mask)
            # Only those that the file shows anyway. With them, pins can be checked without a start.
            tools = self.items.get(TOOLS, [])
            ordinary = [each for each in injected if mask(each) == each and masked(tools, Masker([each])) != tools]
            stored["ordinary"] = ordinary
        write_json(self._path, stored)
        self.items |= {kind: items for kind, items in before.items() if items == self.items[kind]}
        return [kind for kind, items in self.items.items() if items != before.get(kind, [])]


def last_seen_tools(cache: Path, launch_key: str) -> list[Json] | None:
    """Under whatever circumstances, and so only good for an estimate."""
    for path in _files(cache / "catalog", launch_key):
        if is_object(stored := read_json(path)) and is_array(tools := object_at(stored, TOOLS.key).get("items")):
            return _usable(TOOLS, tools)
    return None


def _files(folder: Path, launch_key: str) -> list[Path]:
    """The newest first."""
    try:
        return sorted(folder.glob(f"{launch_key}.*"), key=lambda path: -path.stat().st_mtime)
    except OSError:
        return []


def _usable(kind: ListKind, items: list[Any]) -> list[Json]:
    named: dict[str, Json] = {}
    for item in items:
        if is_object(item) and isinstance(identity := item.get(kind.identity), str):
            named.setdefault(identity, item)
    return list(named.values())
