"""The steps of `agentform plan --out FILE` and `agentform apply FILE`, without the file or the terminal."""

import os
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from ..compiler.apply.session import writing
from ..compiler.apply.transaction import execute
from ..compiler.commands.planner import plan_apply
from ..compiler.commands.saved_plans import Replay
from ..compiler.report.document import describe, describe_diagnostics
from ..compiler.workspace.host import Options
from ..compiler.workspace.workspace import open_manifest
from ..schema import diagnostics as internal
from ._values import Applied, Diagnostic, Error, Manifest, Plan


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
        planned = plan_apply(options, force=force)
        internal.refuse_on_errors(planned.diagnostics)
        return Plan(
            has_changes=planned.has_changes,
            report=describe(planned, diff=diff),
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
