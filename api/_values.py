"""What the API gives back. These are its own types, so that the compiler's stay free to change."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..compiler.commands.saved_plans import Replay


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One problem. `code` is for programs; the wording of `message` and `remedy` may change."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    remedy: str
    file: str | None
    line: int | None
    column: int | None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        return ": ".join(filter(None, (place, self.severity, f"{self.message}. {self.remedy}")))


class Error(Exception):
    """The work was refused, or failed. `diagnostics` holds every reason, and any warnings."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics: tuple[Diagnostic, ...] = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A manifest that `load` found and checked."""

    path: Path
    profiles: tuple[str, ...]
    home: Path | None
    """The stand-in for the home folder, if one was given."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """The edits that `apply` would make."""

    has_changes: bool
    report: dict[str, Any] = field(repr=False)
    """The document of `agentform plan --json`, with secrets masked, less `context` and `budget`."""
    diagnostics: tuple[Diagnostic, ...]
    _replay: Replay = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Applied:
    """What `apply` did."""

    generation: int | None
    """Its number in `agentform history`; None if there was nothing to write."""
    diagnostics: tuple[Diagnostic, ...]
