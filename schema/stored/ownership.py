"""What a manifest owns in the user's files, and what was there before."""

from typing import Annotated, Literal

from pydantic import Field

from ..values import KeyPath, Value, is_map
from .format import Since, Stored

Format = Literal["json", "json-comments", "jsonc", "toml", "yaml", "markdown", "dsh", "toml-named", "yaml-named"]
"""`json` is strict, `json-comments` allows comments, and `jsonc` trailing commas as well."""

_LEAF = "(rule)"
"""The one field under which a single value is stored."""

_BARE_SPELLINGS = (None, "", "{}", "[]", "null")
"""Ways to write an empty map that hold no comment and no line end, and so may be committed."""


def inferred_kind(format: Format | None) -> str:
    """Of what is stored without one: an entry in a file of that format, or else a whole path."""
    return "skills" if format is None else "instructions" if format == "markdown" else "servers"


def stored_kind(kind: str, format: Format | None) -> str | None:
    """Left out where it can be inferred, so that an older release still reads the file."""
    return None if kind == inferred_kind(format) else kind


def as_leaf(value: Value) -> dict[str, Value]:
    return {_LEAF: value}


def leaf_in(stored: Value) -> Value:
    """The inverse of `as_leaf`; any other value stays as it is."""
    return stored.get(_LEAF, stored) if is_map(stored) else stored


class Spelled(Stored):
    """A value, and how the file wrote it."""

    value: Value
    spelling: str | None = None


class Spot(Stored):
    """A place in a document, and its text before we changed it (None: it did not exist)."""

    path: KeyPath
    spelling: str | None = None


class Original(Spelled):
    """An entry as it was before we adopted or overwrote it. It may hold secrets, so it never enters the lock."""

    taken: tuple[Spot, ...] = ()
    """The fields that we have since changed or removed."""


class OwnedEntry(Stored):
    path: KeyPath = Field(min_length=1)
    value: dict[str, Value] | None = None
    """The owned fields as last applied. None once the entry is removed and only its original is remembered."""
    adopted: bool = False
    original: Original | None = None
    pasted: tuple[str, ...] = ()
    """Variables that are to replace secrets which `import` found pasted here, and whose only copy this may be."""
    beside: Annotated[dict[str, Value] | None, Since(2)] = None
    """The user's own keys, kept while the entry is out of the file only because its server is behind the gateway."""
    kind: Annotated[str | None, Since(2)] = None

    @property
    def is_leaf(self) -> bool:
        return self.value is not None and _LEAF in self.value

    @property
    def applied(self) -> Value:
        """As its claim had it."""
        return leaf_in(self.value)


class OwnedFile(Stored):
    paths: tuple[str, ...] = Field(min_length=1)
    """As the agents name it, links unresolved: `~/...`, absolute, or relative to the project."""
    format: Format
    agents: tuple[str, ...] = ()
    created: bool = False
    containers: tuple[Spot, ...] = ()
    """Maps that we made or were the first to fill."""
    entries: tuple[OwnedEntry, ...] = ()

    def kind_of(self, entry: OwnedEntry) -> str:
        return entry.kind or inferred_kind(self.format)


class Node(Stored):
    """What stands at a path."""

    kind: Literal["link", "folder", "file"]
    content: str
    """A link's text, or else a digest."""


class OwnedView(Stored):
    path: str = Field(pattern=r"/\.*[^./\\][^/\\]*$")
    node: Node | None = None
    """As last applied. None once the view is removed and only what it displaced is remembered."""
    adopted: bool = False
    archived: str | None = None
    """Where the folder that stood here went. A path of this machine, so it never enters the lock."""
    kind: Annotated[str | None, Since(2)] = None
    generated: Annotated[bool, Since(2)] = False
    """It is text that agentform wrote, so its changes can be shown line by line."""

    @property
    def of_kind(self) -> str:
        return self.kind or inferred_kind(None)


class Ownership(Stored):
    files: tuple[OwnedFile, ...] = ()
    views: tuple[OwnedView, ...] = ()
    folders: tuple[str, ...] = ()
    """Folders that we made, to be removed once they are empty."""

    def __bool__(self) -> bool:
        return bool(self.files or self.views)

    def public(self) -> "Ownership":
        """The part that may be committed: nothing that was read from the user's files."""
        files = [
            file.model_copy(
                update={
                    "containers": tuple(spot for spot in file.containers if spot.spelling in _BARE_SPELLINGS),
                    "entries": tuple(e.model_copy(update=_private(None)) for e in file.entries if e.value),
                }
            )
            for file in self.files
        ]
        views = tuple(view.model_copy(update={"archived": None}) for view in self.views if view.node)
        return self.model_copy(update={"files": tuple(file for file in files if file.entries), "views": views})

    def with_private(self, local: "Ownership") -> "Ownership":
        """Committed ownership, plus what only this machine remembers of the same files."""
        if local.public() == self:
            return local
        remembered = {file.paths: file for file in local.files}
        files = tuple(_with_private(file, remembered.get(file.paths)) for file in self.files)
        archived = {view.path: view.archived for view in local.views}
        views = tuple(view.model_copy(update={"archived": archived.get(view.path)}) for view in self.views)
        return self.model_copy(update={"files": files, "views": views})


def _private(entry: OwnedEntry | None) -> dict[str, Value]:
    return {"original": entry.original, "pasted": entry.pasted} if entry else {"original": None, "pasted": ()}


def _with_private(file: OwnedFile, local: OwnedFile | None) -> OwnedFile:
    if local is None:
        return file
    remembered = {entry.path: entry for entry in local.entries}
    entries = [e.model_copy(update=_private(remembered.get(e.path))) if e.adopted else e for e in file.entries]
    containers = {spot.path: spot for spot in (*local.containers, *file.containers)}
    return file.model_copy(update={"entries": tuple(entries), "containers": tuple(containers.values())})
