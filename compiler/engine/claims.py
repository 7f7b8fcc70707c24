"""The three claims. A kind turns its part of the manifest into these, and the engine sees nothing else."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

from ...schema.diagnostics import Diagnostic
from ...schema.frozen import frozen
from ...schema.stored.lock import LockSection
from ...schema.stored.ownership import Format, Node
from ...schema.values import ABSENT, KeyPath, Value, nest
from ...targets.runtime.bundling import Bundle
from ..workspace.archive import Archive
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

    def ways_out(self, agent: str) -> str:
        """The remedy for a conflict with what someone else wrote."""
        resource = shlex.quote(self.resource)
        return (
            f"`agentform check` shows how. To keep {self.terms.keeping.format(resource=resource, agent=agent)}. "
            f"To take the manifest's, pass --overwrite {resource}, or --force for all; "
            "`agentform rollback` undoes that."
        )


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
    sense: Sense = PLAIN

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

    @property
    def fields(self) -> Fields:
        return {(): self.value}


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
    """Its stored name. Without one, the pipeline gives it one, and resolves the links in its folder."""
    displaces: bool | None = None
    """What becomes of someone else's file or folder there: it is archived, it stays, or (None) it is a conflict."""

    @cached_property
    def node(self) -> Node:
        if isinstance(content := self.content, Link):
            return Node(kind="link", content=content.text)
        holds = content_digest(content.text.encode()) if isinstance(content, Text) else content.holds
        return Node(kind="file", content=holds) if isinstance(holds, str) else Node(kind="folder", content=holds.digest)


Claim = Entry | Leaf | Item


@frozen
class Wanted:
    """What one kind wants."""

    claims: Sequence[Claim] = ()
    diagnostics: Sequence[Diagnostic] = ()
    inputs: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    """Digests of what was read beside the manifest. A saved plan is stale once one changes."""
    docs: Sequence[Doc] = ()
    """Files to read even if nothing is claimed in them."""
    parked: Sequence[tuple[Doc, KeyPath]] = ()
    resources: Sequence[str] = ()
    """Names that `--overwrite` should know, though nothing is claimed for them here."""
    folders: Sequence[Path] = ()
    """Private folders to make below our data folder. No later plan removes them."""
    bundle: Mapping[str, Value] = field(default_factory=dict[str, Value])
    """Its fields of the runtime's bundle."""
    starts_runtime: bool = False
    alias: str | None = None
    """The file under `launchers/` that its tracked entries name, if any does."""


@frozen
class Desired:
    """What all kinds want together, on one machine and under one profile."""

    lock: LockSection
    """With the rows that gathering brought up to date."""
    archive: Archive
    docs: Sequence[Doc] = ()
    """Every file to compare, whether or not something is claimed in it."""
    values: Sequence[Entry | Leaf] = ()
    items: Sequence[Item] = ()
    parked: Sequence[tuple[Doc, KeyPath]] = ()
    """Entries that are left out for now and expected back, so that the user's own keys in them are remembered."""
    bundle: Bundle = field(default_factory=Bundle)
    diagnostics: Sequence[Diagnostic] = ()
    inputs: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    by_kind: Mapping[str, Wanted] = field(default_factory=dict[str, Wanted])

    @property
    def is_valid(self) -> bool:
        return not any(each.severity == "error" for each in self.diagnostics)
