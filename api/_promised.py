"""The promised API. It has types of its own, so that the compiler's stay free to change."""

import os
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..compiler.apply.session import writing
from ..compiler.apply.transaction import execute
from ..compiler.commands.saved_plans import Replay
from ..compiler.report.document import describe_diagnostics
from ..compiler.report.shapes import Report
from ..compiler.workspace.host import Options
from ..compiler.workspace.workspace import open_manifest
from ..schema import diagnostics as internal
from .reading import plan as plan_and_report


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
    report: Report = field(repr=False)
    """The document of `agentform plan --json`, with secrets masked."""
    diagnostics: tuple[Diagnostic, ...]
    _replay: Replay = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Applied:
    """What `apply` did."""

    generation: int | None
    """Its number in `agentform history`; None if there was nothing to write."""
    diagnostics: tuple[Diagnostic, ...]


def load(path: str | os.PathLike[str] | None = None, *, home: str | os.PathLike[str] | None = None) -> Manifest:
    """Find and check a manifest. `path` and `home` mean what `-f` and `--home` do. Raises `Error`."""
    options = Options(manifest=None if path is None else Path(path), home=None if home is None else Path(home))
    with _raising_error():
        source, workspace = open_manifest(options)
        internal.refuse_on_errors(source.diagnostics)
    # Both paths are absolute, so the caller may change folder between the steps.
    stand_in = None if home is None else workspace.machine.home
    return Manifest(path=source.path, profiles=tuple(source.manifest.profiles), home=stand_in)


def plan(manifest: Manifest, *, profile: str | None = None, force: bool = False, diff: bool = False) -> Plan:
    """Compare the manifest, as it is on disk now, with the agents' files, and change neither. Raises `Error`."""
    options = Options(manifest.path, profile, manifest.home)
    with _raising_error():
        planned, report = plan_and_report(options, force=force, diff=diff)
        return Plan(
            has_changes=planned.has_changes,
            report=report,
            diagnostics=_public(planned.diagnostics),
            _replay=Replay.of(planned, options),
        )


def apply(plan: Plan) -> Applied:
    """Make all of this plan's edits or none, without asking. Raises `Error`, also if the plan is stale."""
    replay = plan._replay  # pyright: ignore[reportPrivateUsage]
    notices: list[internal.Diagnostic] = []

    def note_recovery(notice: str) -> None:
        remedy = "Plan again to see what it left undone."
        notices.append(internal.warning("recovered", notice, remedy))

    with _raising_error(notices), writing(replay.options, replay.plan, note_recovery) as planned:
        number = execute(planned).number if planned.has_work else None
    return Applied(generation=number, diagnostics=_public([*notices, *planned.diagnostics]))


@contextmanager
def _raising_error(notices: Iterable[internal.Diagnostic] = ()) -> Generator[None]:
    try:
        with internal.refusing_system_errors():
            yield
    except internal.Refusal as refusal:
        problem = Error(*_public([*notices, *refusal.diagnostics]))
        # The transaction reports Ctrl-C as a refusal, but a caller's `except Error` must not swallow it.
        if isinstance(refusal.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from problem
        raise problem from None


def _public(diagnostics: Iterable[internal.Diagnostic]) -> tuple[Diagnostic, ...]:
    return tuple(Diagnostic(**each) for each in describe_diagnostics(diagnostics))
