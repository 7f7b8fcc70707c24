"""How an agent keeps subagents, commands and rules: one file each, with a header and a text."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, field
from pathlib import Path
from typing import Literal

from ...schema.frozen import frozen
from ...schema.values import Value
from .machine import Machine

PromptKind = Literal["subagents", "commands", "rules"]


@frozen
class Placeholders:
    """What an agent fills in when a command is run. What it lacks is explained to the model instead."""

    _: KW_ONLY
    arguments: str | None = None
    first_number: int | None = None
    """The N for which `$N` is the first argument."""
    shell: tuple[str, str] | None = None
    """What stands before and after a command whose output it inserts."""
    file: tuple[str, str] | None = None


@frozen
class ToolLimit:
    """Without a `key`, a subagent has all its parent's tools."""

    key: str | None = None
    _: KW_ONLY
    is_permissions: bool = False
    """The key holds a map from tool to decision, in which the last match wins; otherwise a list of tools."""
    deny_key: str | None = None
    read_only_key: str | None = None


@frozen
class Scoping:
    """How a rule is limited to some files."""

    key: str
    style: Literal["list", "commas", "bare"] = "list"
    """`bare` is with commas, and unquoted even where YAML would object."""
    scoped: Mapping[str, Value] = field(default_factory=dict[str, Value])
    always: Mapping[str, Value] = field(default_factory=dict[str, Value])


@frozen
class PromptFiles:
    user: Callable[[Machine], Path] | None
    project: str | None
    _: KW_ONLY
    suffix: str = ".md"
    body_key: str | None = None
    """Makes it a TOML file, with the text under this key."""
    nests: bool = False
    """Whether it looks in subfolders."""
    follows_links: bool = True
    older_name: str | None = None
    """Of a folder beside its own that it reads as well."""
    reads_reference: bool = False
    """It also lists what is in the reference agent's folder, even if it has a copy of its own."""
    is_reference: bool = False
    """Sources are in this form."""
    keys: Mapping[str, str] = field(default_factory=dict[str, str])
    """Its own header keys by the reference form's. It is given no others, since some agents refuse them."""
    fixed: Mapping[str, Value] = field(default_factory=dict[str, Value])
    placeholders: Placeholders = field(default_factory=Placeholders)
    limit: ToolLimit = field(default_factory=ToolLimit)
    scoping: Scoping | None = None

    def folder(self, machine: Machine, project: Path | None) -> Path | None:
        if project is not None:
            return project / self.project if self.project else None
        return self.user(machine) if self.user else None

    def folders(self, machine: Machine, project: Path | None) -> list[Path]:
        """All that it reads, the one to write to first."""
        if (folder := self.folder(machine, project)) is None:
            return []
        return [folder, folder.with_name(self.older_name)] if self.older_name else [folder]


@frozen
class UserOnly:
    """What keeps the model from starting a skill by itself: keys of its header, or a file beside it."""

    header: Mapping[str, Value] = field(default_factory=dict[str, Value])
    files: Mapping[str, str] = field(default_factory=dict[str, str])


DESCRIBED = {"description": "description"}
NAMED = {"name": "name", **DESCRIBED}
NOT_FOR_THE_MODEL = UserOnly({"disable-model-invocation": True})
