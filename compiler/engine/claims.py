"""The three claims. A kind turns its part of the manifest into these, and the engine sees nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

from ...schema.diagnostics import Diagnostic
from ...schema.frozen import frozen
from ...schema.stored.ownership import Format, Node
from ...schema.values import ABSENT, KeyPath, Value, nest
from ..workspace.trees import Tree, content_digest
from .observe import Snapshot

Keys = tuple[str | int, ...]
"""A place in the manifest."""

Fields = Mapping[KeyPath, Value]


@frozen
class Terms:
    """How the engine speaks of a kind."""

    kind: str
    """Its key in the manifest."""
    noun: str
    keeping: str = "this value, say the same in the manifest"
    """Follows "To keep" in a conflict's remedy. `{resource}` and `{agent}` are filled in."""
    apart: str = "Keep it in only one of them: remove it from the other, and apply that one first."
    """The remedy where two manifests claim one place."""
    main_file: str | None = None
    """The file by which one of its folders is known."""


@frozen
class Origin:
    """The resource that a claim is part of."""

    terms: Terms
    name: str = ""
    keys: Keys = ()

    @property
    def resource(self) -> str:
        return f"{self.terms.kind}/{self.name}" if self.name else self.terms.kind


@frozen
class Doc:
    """A file that an agent reads and others write too, links unresolved."""

    path: Path
    format: Format
    agent: str


class Sense:
    """What an entry means to its agent beyond its values. This one adds nothing."""

    def respelled(self, fields: Fields, actual: Value) -> Fields:
        """The fields, written as the actual entry writes them wherever that means the same."""
        return fields

    def implied(self, field: KeyPath, actual: Value) -> Value:
        """What the absence of a field means."""
        return ABSENT

    def defeating(self, entry: dict[str, Value], fields: Fields) -> list[KeyPath]:
        """Keys of others in the entry that work against these fields."""
        return []

    def recognised(self, actual: Value, fields: Fields) -> dict[str, Value] | None:
        """Our part of an entry that only agentform would write, and that works only with it."""
        return None

    def remarks(self, path: KeyPath, defeating: Sequence[KeyPath], file: Snapshot) -> list[Diagnostic]:
        return []


PLAIN = Sense()


@frozen
class Entry:
    """A named map, owned field by field. It goes whole, with what others have added to it."""

    doc: Doc
    path: KeyPath
    fields: Fields
    origin: Origin
    sense: Sense = field(default=PLAIN)

    @property
    def value(self) -> Value:
        return nest(self.fields)


@frozen
class Leaf:
    """One value among the user's own. For a list's element, the path ends in `element(...)` and the value is True."""

    doc: Doc
    path: KeyPath
    value: Value
    origin: Origin
    adopts: bool = True
    """Whether an equal value that was written by hand becomes ours. Either way it outlasts the claim."""


@frozen
class Link:
    text: str
    source: Path
    """What it leads to."""


@frozen
class Copy:
    source: Path
    holds: Tree | str
    """A folder's files, or a file's digest."""


@frozen
class Text:
    """A generated file."""

    text: str
    runnable: bool = False


Content = Link | Copy | Text


@frozen
class Item:
    """A path, replaced whole."""

    path: Path
    content: Content
    origin: Origin
    agents: tuple[str, ...] = ()
    shown: str = ""
    """Its stored name. Give one only with a `path` whose folder has its links resolved; otherwise that is done later."""
    displaces: bool | None = None
    """What becomes of someone else's file or folder there: it is archived, it stays, or (None) it is a conflict."""

    @cached_property
    def node(self) -> Node:
        if isinstance(content := self.content, Link):
            return Node(kind="link", content=content.text)
        holds = content_digest(content.text.encode()) if isinstance(content, Text) else content.holds
        return Node(kind="file", content=holds) if isinstance(holds, str) else Node(kind="folder", content=holds.digest)


Claim = Entry | Leaf | Item
