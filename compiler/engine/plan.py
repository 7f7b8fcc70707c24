"""A plan as plain data: the same value feeds the terminal, JSON and apply."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import Literal

from ...schema.diagnostics import Diagnostic, error, suggestion
from ...schema.frozen import frozen
from ...schema.loading.loader import ManifestSource
from ...schema.stored.lock import LockSection
from ...schema.stored.ownership import Node
from ...schema.stored.state import Record
from ...schema.values import ABSENT, KeyPath, Value
from ...targets.formats.document import Document
from ...targets.formats.edits import Edit, Prune, Put, Remove
from ...targets.formats.syntax import FormatError
from ..workspace.workspace import Workspace
from .claims import Content, Desired, Terms, Text
from .observe import Snapshot

Action = Literal["create", "update", "delete", "adopt", "release", "conflict"]
"""`adopt` and `release` change only who owns something; a `conflict` stops apply."""

Cause = Literal["manifest", "drift", "both", "unowned", "undo"]
"""Who moved: the manifest, the file, or both; `unowned` is a value that we never wrote; `undo` goes back."""

EDITING: tuple[Action, ...] = ("create", "update", "delete")

ONLY_COPY = "only-copy"
"""The code of a warning that stops the commands that write: what they would replace may exist nowhere else."""


@frozen
class Forcing:
    everything: bool = False
    named: Sequence[str] = ()
    """As the user typed them: `KIND/NAME` or `NAME`."""

    def covers(self, resource: str) -> bool:
        """`resource` is `KIND/NAME`, with the kind as the manifest's key."""
        return self.everything or any(_names(given, resource) for given in self.named)

    def problems(self, resources: Collection[str]) -> list[Diagnostic]:
        """A name must stand for exactly one resource, or a slip would overwrite nothing, or too much."""
        found: list[Diagnostic] = []
        for given in self.named:
            meant = sorted({resource for resource in resources if _names(given, resource)})
            if not meant:
                known = resources if "/" in given else [each.partition("/")[2] or each for each in resources]
                found.append(error("unknown-resource", f"the manifest has no `{given}`", suggestion(given, known)))
            elif len(meant) > 1:
                remedy = f"Name one of them: {' or '.join(meant)}."
                found.append(error("ambiguous-resource", f"`{given}` names {len(meant)} resources", remedy))
        return found


NO_FORCING = Forcing()


def _names(given: str, resource: str) -> bool:
    kind, _, name = resource.partition("/")
    return given in (resource, name or kind, f"{kind.removesuffix('s')}/{name}")


@frozen
class FieldChange:
    field: KeyPath
    """Within the entry; `()` is the whole entry."""
    before: Value
    after: Value
    cause: Cause
    spelling: str | None = None
    """How `after` was written when the file last had it."""


@frozen
class EntryChange:
    path: KeyPath
    action: Action
    cause: Cause
    fields: tuple[FieldChange, ...] = ()
    ours: tuple[Value, ...] = ()
    """Versions of the entry that came from the manifest, and so may be shown."""
    terms: Terms | None = None
    is_leaf: bool = False

    def edits(self) -> list[Put | Remove]:
        if self.action not in EDITING:
            return []
        return [
            Remove(self.path + each.field)
            if each.after is ABSENT
            else Put(self.path + each.field, each.after, each.spelling)
            for each in self.fields
        ]


@frozen
class Watched:
    """What a plan relies on in a file: that these entries exist or not, and that these fields keep their values."""

    entries: tuple[KeyPath, ...]
    fields: tuple[KeyPath, ...]

    @classmethod
    def of(cls, places: Iterable[tuple[KeyPath, KeyPath]]) -> "Watched":
        """From pairs of an entry and a field within it."""
        pairs = list(places)
        entries = dict.fromkeys(entry for entry, _ in pairs)
        return cls(tuple(entries), tuple(dict.fromkeys(entry + field for entry, field in pairs if field)))


@frozen
class FileChange:
    shown: str
    agents: tuple[str, ...]
    before: Snapshot
    entries: tuple[EntryChange, ...]
    watched: Watched
    prunes: tuple[Prune, ...] = ()
    disposable: bool = False
    """We made the file, so it goes once it is blank."""
    after: Document | None = None
    """None if the file goes, or has no edits."""
    mode: int | None = None
    """For a file that does not exist yet; None leaves it to the umask."""

    @property
    def path(self) -> Path:
        return self.before.path

    @property
    def writes(self) -> bool:
        return any(entry.action in EDITING for entry in self.entries)

    def edits(self) -> list[Edit]:
        return [*(edit for entry in self.entries for edit in entry.edits()), *self.prunes]

    def spliced(self, before: Snapshot) -> "FileChange":
        """With its edits made in the file as it was then."""
        try:
            edited = before.document.edit(self.edits())
        except FormatError as problem:
            raise problem.refusal(self.path) from None
        return replace(self, before=before, after=None if self.disposable and not edited.text.strip() else edited)


@frozen
class NodeChange:
    path: Path
    """With the links in its folder resolved."""
    shown: str
    action: Action
    cause: Cause
    before: Node | None = None
    after: Node | None = None
    agents: tuple[str, ...] = ()
    content: Content | None = None
    """What the new one is made from."""
    differing: tuple[str, ...] = ()
    """The files in which a copy differs from its source."""
    texts: tuple[str, str] | None = None
    """Before and after, where either is a generated file."""
    leaves_to: Path | None = None
    """Where the old folder or file moves for good. Without it, ours is kept only for as long as the generation."""
    arrives_from: Path | None = None
    """Where the new one waits, if it is moved here and not made."""
    terms: Terms | None = None

    @property
    def writes(self) -> bool:
        return self.action in EDITING

    @property
    def source(self) -> Path | None:
        return None if self.content is None or isinstance(self.content, Text) else self.content.source


def action_between(before: Node | None, after: Node | None) -> Action:
    return "create" if before is None else "delete" if after is None else "update"


@frozen
class Unmanaged:
    """Something that an agent has and no manifest owns. Only its name and place are ever shown."""

    kind: str
    """The kind's noun."""
    name: str
    agents: tuple[str, ...]
    path: Path
    shown: str
    entry: tuple[Snapshot, KeyPath] | None = None
    """From which an entry's line is found, if it is asked for."""


@frozen
class OwnFile:
    """A file that only agentform writes, and so replaces whole. None is no file."""

    path: Path
    before: bytes | None
    after: bytes | None
    mode: int | None


@frozen
class Setup:
    """A manifest as resolved under one profile, and one system if it tells systems apart."""

    source: ManifestSource
    desired: Desired
    profile: str | None
    system: str | None = None


@frozen
class Plan:
    command: str
    workspace: Workspace
    files: tuple[FileChange, ...]
    record: Record
    """The state once this plan is applied, but for its generation numbers."""
    lock: LockSection
    diagnostics: tuple[Diagnostic, ...] = ()
    """Errors here stop `plan` and `apply`; `check` can still report."""
    inputs: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    """Digests of what the plan was made from, beside the lock, the state and the owned fields."""
    forcing: Forcing = NO_FORCING
    keep: tuple[str, ...] = ()
    undoes: int | None = None
    undone_command: str | None = None
    skipped: tuple[tuple[str, str], ...] = ()
    """Files that were not compared, each with the reason."""
    nodes: tuple[NodeChange, ...] = ()
    data_folders: tuple[Path, ...] = ()
    """Folders to make. They are no longer ours once made, so no later plan removes them."""
    routes: tuple[Mapping[str, str], ...] = ()
    """The report's rows on how resources reach agents."""
    undelivered: frozenset[str] = frozenset()
    """The codes of warnings that an agent does not get something that the manifest asks for."""
    served: tuple[EntryChange, ...] = ()
    """Changes to what the runtime serves."""
    own_files: tuple[OwnFile, ...] = ()
    """The bundle and the launcher."""
    keeps_backups: bool = False
    """It replaces a secret that may exist nowhere else, so its generation is never pruned."""
    vacated: tuple[Path, ...] = ()
    """Folders of the archive that go if this plan empties them."""
    system: str | None = None
    """The operating system that `check --repo` compared under, if the manifest tells systems apart."""
    setups: tuple[Setup, ...] = ()
    """What it was resolved from, for the context cost. `check --repo` has one for each profile and system."""
    unmanaged: tuple[Unmanaged, ...] = ()

    def summary(self) -> dict[str, int]:
        entries = [*(entry for file in self.files for entry in file.entries), *self.nodes, *self.served]
        actions = Counter(entry.action for entry in entries)
        return {
            **{action: actions[action] for action in (*EDITING, "adopt", "release", "conflict")},
            "drift": sum(entry.cause in ("drift", "both") for entry in entries),
            "files": sum(file.writes for file in self.files),
            "folders": len({*(node.path.parent for node in self.nodes if node.writes), *self.data_folders}),
            "bundles": int(bool(self.served)),
            "lock": sum(1 for _ in self.workspace.lock_section.differences(self.lock))
            or int(self.workspace.unmerged is not None),
        }

    @property
    def has_changes(self) -> bool:
        """Whether the user's files differ from what they should be. Adopting an equal entry is no change."""
        numbers = self.summary()
        return any(numbers[kind] for kind in (*EDITING, "conflict", "folders", "lock"))

    @property
    def is_bare(self) -> bool:
        """Nothing is owned or declared. A skill that lies where its agents read it is declared, but not owned."""
        wanted = (each for setup in self.setups for each in setup.desired.by_kind.values())
        return not self.record.owns and not any(each.resources for each in wanted)

    @property
    def renews_launcher(self) -> bool:
        """Alone this is no change: two installations may both work, and `check` must pass with either."""
        return any(file.path.stem == "launch" and file.before and file.after for file in self.own_files)

    @property
    def has_work(self) -> bool:
        """Whether applying would write anything, agentform's own records included."""
        workspace = self.workspace
        if self.has_changes or self.own_files or self.undoes is not None or self.lock != workspace.lock_section:
            return True
        return self.record != workspace.record and bool(
            workspace.record.serial or self.record.owns or self.record.profile
        )
