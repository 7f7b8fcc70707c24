"""Edits to the user's manifest that keep its comments, encoding and line ends. Nothing here writes to disk."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path

from ...schema.diagnostics import Location, Refusal, error
from ...schema.files import as_saved, to_text
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource, load_manifest, read_manifest_bytes
from ...schema.values import KeyPath, Value, element, is_list, is_map, lookup
from ...targets.formats.document import Document
from ...targets.formats.edits import Edit, Put
from ...targets.formats.syntax import FormatError
from .splices import Place, appended, extended, renamed, retyped, sorted_in, without

_CANNOT_EDIT = "cannot-edit-manifest"


@frozen
class ManifestText:
    """Each edit gives a new one, reparsed and verified. To save: `outputs.replace(path, original, encode())`."""

    path: Path
    original: bytes
    document: Document
    other_servers: Mapping[str, Location] = field(default_factory=dict[str, Location])
    """The servers that an included file or the local file names, each with its first place there."""
    included_policies: Sequence[Value] = ()

    @classmethod
    def of(cls, source: ManifestSource) -> "ManifestText":
        """The manifest's own file, with what an edit must know of its other files."""
        servers: dict[str, Location] = {}
        policies: list[Value] = []
        for layer in source.layers:
            if layer.role != "manifest" and is_map(named := layer.data.get("servers")):
                servers = {name: layer.locate(("servers", name)) for name in named} | servers
            if layer.role == "included" and is_list(listed := layer.data.get("policies")):
                policies += listed
        return replace(cls.read(source.path), other_servers=servers, included_policies=policies)

    @classmethod
    def read(cls, path: Path) -> "ManifestText":
        data = read_manifest_bytes(path)
        try:
            return cls(path, data, Document.parse(to_text(data).encode(), "yaml"))
        except UnicodeDecodeError as problem:
            message = f"the manifest is not valid {problem.encoding.upper()}"
            raise Refusal(error("bad-encoding", message, "Save the file as UTF-8.", Location(str(path)))) from None
        except FormatError as problem:
            raise problem.refusal(path, _CANNOT_EDIT) from None

    def encode(self) -> bytes:
        return as_saved(self.document.text, like=self.original)

    def load(self, *, local: bool = True) -> ManifestSource:
        return load_manifest(self.path, content=self.encode(), local=local)

    def edit(self, edits: Sequence[Edit]) -> "ManifestText":
        """Put and remove members of maps."""
        return self._after(lambda: self.document.edit(edits))

    def extending(self, path: KeyPath, items: Sequence[Value]) -> Put:
        """The edit that writes a list anew with more items."""
        return Put(path, extended(lookup(self.document.value, path), items))

    def extend(self, path: KeyPath, items: Sequence[Value]) -> "ManifestText":
        """Add to a list at any depth. One that is there keeps its comments."""
        if not is_list(lookup(self.document.value, path)):
            return self.edit([self.extending(path, items)])
        return self.edit([Put((*path, element(item)), True) for item in items])

    def append_items(self, key: str, *items: Value) -> "ManifestText":
        """Add to the top-level list `key`, which may be missing, null, or one value that stands for a list."""
        return self._after(lambda: appended(self.document, key, list(items))) if items else self

    def remove_item(self, key: str, index: int) -> "ManifestText":
        """The key goes with its last item, unless a comment would go with it."""
        return self._after(lambda: without(self.document, key, index))

    def sort_in(self, key: str, names: Collection[str]) -> "ManifestText":
        """Move new members of the top-level map `key` from its end to their places by name."""
        return self._after(lambda: sorted_in(self.document, key, names)) if names else self

    def rename_key(self, place: Place, name: str) -> "ManifestText":
        """The member keeps its position, its layout and its comments."""
        return self._after(lambda: renamed(self.document, place, name))

    def replace_texts(self, texts: Mapping[Place, str]) -> "ManifestText":
        """Replace strings where they stand, inside lists too."""
        return self._after(lambda: retyped(self.document, texts))

    def _after(self, change: Callable[[], Document]) -> "ManifestText":
        try:
            return replace(self, document=change())
        except FormatError as problem:
            raise problem.refusal(self.path, _CANNOT_EDIT) from None
