"""What the state folder holds: a record for each manifest, and its generations."""

from typing import Annotated, Literal

from ..values import KeyPath, Value
from .format import Since, Stored
from .lock import LockSection
from .ownership import Format, Node, Ownership, Spelled, Spot

RESTORE = "watch"
"""The command of a generation that only fixes drift. `rollback` passes over it, and it is pruned apart."""


class Served(Stored):
    """What the runtime was given. Kept here, so that `rollback` needs no backup to write it again."""

    bundle: Value
    search_path: str = ""
    launcher: str | None = None
    """The launcher's digest; None if no agent starts it."""
    recipe: str | None = None
    """A digest of what the launcher was made from."""
    alias: Annotated[str | None, Since(2)] = None
    """The file under `launchers/` that tracked entries name, since the launcher's own path is this machine's."""


class Record(Stored):
    """One manifest, as last applied on this machine."""

    name: str
    manifest: str
    scope: Literal["user", "project"]
    profile: str | None = None
    serial: int = 0
    """The newest generation."""
    head: int | None = None
    """The generation that `rollback` would undo."""
    owns: Ownership = Ownership()
    served: Served | None = None
    archive: str | None = None
    """`skills.archive`, for the commands that read no manifest."""


class Step(Stored):
    """One value's change; None is absence. The first `depth` keys of the path name its entry."""

    path: KeyPath
    depth: int
    before: Spelled | None = None
    after: Spelled | None = None


class Write(Stored):
    """One file's change, with all that is needed to undo it. A digest of None means that there is no file."""

    path: str
    before: str | None = None
    after: str | None = None
    mode: int | None = None
    format: Format | None = None
    """None for agentform's own files, which are replaced whole."""
    agents: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    containers: tuple[Spot, ...] = ()
    """Maps that this write made or was the first to fill."""


class Swap(Stored):
    """One link, folder or flat file, replaced whole."""

    path: str
    shown: str
    agents: tuple[str, ...] = ()
    before: Node | None = None
    after: Node | None = None
    left_to: str | None = None
    came_from: str | None = None


class Generation(Stored):
    """One transaction: the journal while it runs, and history once it is committed."""

    owner: str
    number: int
    command: str
    scope: Literal["user", "project"]
    at: str
    profile: str | None = None
    summary: dict[str, int]
    undoes: int | None = None
    writes: tuple[Write, ...] = ()
    swaps: tuple[Swap, ...] = ()
    folders: tuple[str, ...] = ()
    """Folders that this transaction made."""
    previous: Record
    previous_lock: LockSection = LockSection()
    lock: LockSection = LockSection()
