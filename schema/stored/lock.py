"""`agentform.lock`: committed beside the manifest, and the same on every machine and profile."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..values import Value
from .format import Since, Stored, dump, parse
from .ownership import Ownership

LOCK_NAME = "agentform.lock"

# Listed by hand: Python's own tables grow with its version, and the lock must not depend on that.
_INVISIBLE = (
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f\u2000-\u200f"
    r"\u2028-\u202f\u205f-\u206f\u2800\u3000\u3164\ue000-\uf8ff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\uffff"
    r"\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U0010ffff]"
)


class Baseline(Stored):
    """A skill as the version gate last let it through."""

    version: str | None = None
    digest: str
    files: dict[str, str] = Field(default={})
    """A digest for each file, so that the gate can say which ones changed."""


class Pin(Stored):
    commit: str = Field(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")


class Tombstone(Stored):
    """A removed skill. It holds no date, so that two clones that remove the same skill agree."""

    version: str | None = None
    folder: str | None = None
    """Where its source was, as `skill restore` needs it; None for a fetched skill."""


class PinnedTools(Stored):
    """A server's tools as they were accepted: whole, so that a change can be read in a pull request, and counted."""

    tools: dict[str, dict[str, Value]] = Field(default={})
    """Each definition by its name, which it does not repeat."""

    def __eq__(self, other: object) -> bool:
        """As JSON: to Python, a default that goes from 0 to `false` is no change."""
        return isinstance(other, PinnedTools) and (
            json.dumps(self.tools, sort_keys=True) == json.dumps(other.tools, sort_keys=True)
        )


class Kept(Stored):
    """Where the repository keeps a file or folder of the home."""

    path: str
    """From the manifest's folder, with `/`."""


class Accepted(Stored):
    """Content whose findings a person has read."""

    digest: str


Difference = tuple[str, str, Stored | None, Stored | None]
"""A table, a key, and its value before and after."""


class LockSection(Stored):
    skills: dict[str, Baseline] = Field(default={})
    tombstones: dict[str, Tombstone] = Field(default={})
    pins: dict[str, Pin] = Field(default={})
    """By a git source's URL and, after `#`, its ref."""
    servers: dict[str, PinnedTools] = Field(default={})
    tracked: Annotated[dict[str, Kept], Since(2)] = Field(default={})
    """Where git keeps the agents' files, so that a bare clone can be checked."""
    accepted: Annotated[dict[str, Accepted], Since(2)] = Field(default={})
    """By the resource and its file or tool, as `audit` names them."""
    owns: Ownership = Field(default=Ownership())
    """Project scope only; a user's ownership is in the state folder."""

    def differences(self, other: "LockSection") -> Iterator[Difference]:
        """The rows that count as a change. Where files are kept does not: each machine may link them its own way."""
        return (row for row in self._unequal_rows(other) if row[0] != "tracked")

    def _unequal_rows(self, other: "LockSection") -> Iterator[Difference]:
        for table in type(self).model_fields:
            if table != "owns" and (mine := getattr(self, table)) != (theirs := getattr(other, table)):
                keys = (key for key in sorted({*mine, *theirs}) if mine.get(key) != theirs.get(key))
                yield from ((table, key, mine.get(key), theirs.get(key)) for key in keys)

    def reverting(self, before: "LockSection", after: "LockSection") -> "LockSection":
        """With the step from `before` to `after` taken back; what has changed again since, as by git, stays."""
        tables: dict[str, dict[str, Stored]] = {}
        for table, key, old, new in before._unequal_rows(after):
            rows = tables.setdefault(table, dict(getattr(self, table)))
            if rows.get(key) == new:
                rows.pop(key, None)
                rows.update({key: old} if old is not None else {})
        return self.replacing(**tables).model_copy(update={"owns": before.owns})

    def replacing(self, **tables: Mapping[str, Stored]) -> "LockSection":
        """With these tables, each in order, so that the file does not depend on the order of events."""
        return self.model_copy(update={name: dict(sorted(table.items())) for name, table in tables.items()})


class Lock(Stored):
    manifests: dict[str, LockSection] = Field(default={})
    """By the manifest's file name, since its default `name` changes with the folder of each clone."""

    def section(self, manifest: Path) -> LockSection:
        return self.manifests.get(manifest.name, LockSection())

    def dump_with(self, manifest: Path, section: LockSection) -> bytes | None:
        """The file with that section replaced, or None if it would say nothing."""
        sections = {**self.manifests, manifest.name: section}
        kept = {name: sections[name] for name in sorted(sections) if sections[name] != LockSection()}
        return visible(dump(Lock(manifests=kept)).decode()).encode() if kept else None


def visible(text: str) -> str:
    """With JSON's escape for each character that a model reads and a reviewer would not see."""
    return re.sub(_INVISIBLE, lambda match: json.dumps(match[0])[1:-1], text)


def parse_lock(data: bytes | None, path: Path) -> Lock:
    if data is None:
        return Lock()
    remedy = (
        f"During a merge, `git checkout --merge {LOCK_NAME}` brings both sides back for `agentform apply` to merge. "
        "Otherwise restore it from git."
    )
    return parse(Lock, data, path, what="the lock", remedy=remedy)
