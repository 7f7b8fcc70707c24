"""One poll of `watch`: restore what has drifted, and report or apply a changed manifest."""

import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ....schema.diagnostics import Diagnostic, Refusal, refuse_on_errors, refusing_system_errors
from ....schema.frozen import frozen
from ...apply.session import writing
from ...apply.transaction import execute
from ...engine.clashes import shown_key
from ...engine.plan import Plan
from ...workspace.host import Options, find_manifest, state_folder, this_machine
from ...workspace.store import Store
from ...workspace.workspace import open_history
from ..planner import plan_apply
from .changes import Changes, ManifestInputs, Stamp, is_news, reason_to_hold, rest_after, stamp
from .restoring import Restoration, guarded, plan_restore, runtime_files

Kind = Literal["watching", "restored", "drift", "changed", "applied", "waiting", "recovered", "failed"]


@frozen
class Event:
    kind: Kind
    text: str
    """Names places and entries, never their values."""


class Watcher:
    def __init__(self, options: Options, tell: Callable[[Event], None], *, strict: bool, auto_apply: bool) -> None:
        machine = this_machine(options.home)
        self.manifest = find_manifest(options.manifest, machine)
        self.options, self.store = replace(options, manifest=self.manifest), Store(state_folder(machine))
        self.tell, self.strict, self.auto_apply = tell, strict, auto_apply
        self.workspace = open_history(self.options)
        self.inputs = ManifestInputs(self.options, self.manifest)
        self.changes = Changes()
        self.paths: list[Path] = []
        self.rest = 0.0
        """The least pause before the next poll, where there is much to look at."""
        self._state: Stamp = ()
        self._announced: object = None
        self._handled: str | None = None
        """The digest of the inputs that were last reported or applied."""
        self._serial_before_change = 0
        self._standing: dict[Path, set[Event]] = {}
        """Drift that was reported and not fixed, so that it is reported once."""
        self._is_waiting = False

    def poll(self) -> bool | None:
        """Whether its work succeeded; None if there was none, or it had to wait."""
        try:
            with refusing_system_errors():
                return self._poll()
        except Refusal as refusal:
            if any(each.code == "locked" for each in refusal.diagnostics):
                return self._wait()
            self.tell(Event("failed", self._described(refusal.diagnostics)))
            return False

    def _poll(self) -> bool | None:
        if self.store.interrupted:
            if self.strict:
                return self._wait()
            with writing(self.options, lambda: self._plan_restore(()).plan, self._recovered):
                pass
        if (state := self._state_stamp()) != self._state:
            self._follow()
            self._state = state
        was_read = self.inputs.poll()
        started = time.monotonic()
        due = self.changes.due(self.paths)
        self.rest = rest_after(started)
        try:
            if due:
                self._mend(due)
        finally:  # A broken agent's file must not hide a changed manifest.
            is_changed = self.inputs.is_settled and self.inputs.digest != self._handled
            if is_changed:
                self._take_up_manifest()
            elif was_read and self.inputs.digest == self._handled:
                self._serial_before_change = self.workspace.record.serial
        if not (due or is_changed):
            return None
        self._is_waiting = False
        return True

    def _state_stamp(self) -> Stamp:
        records = sorted(self.store.root.glob(str(self.store.record_file("*").relative_to(self.store.root))))
        return stamp(self.workspace.lock_path), *map(stamp, records)

    def _follow(self) -> None:
        """After an apply, a rollback, a destroy or a pull, other things are to be kept."""
        before, workspace = self.workspace, open_history(self.options)
        self.workspace, owns = workspace, guarded(workspace)
        names = [*(file.paths[0] for file in owns.files), *(view.path for view in owns.views)]
        self.paths = [*map(workspace.places.path, names), *runtime_files(workspace)]
        facts = owns, workspace.record.served and workspace.record.served.bundle, workspace.record.head
        if facts != self._announced or before.lock != workspace.lock:
            self._announced, self.changes = facts, Changes()
            what = f"{len(self.paths)} path{'s' * (len(self.paths) != 1)}, as last applied"
            self.tell(Event("watching", what if self.paths else "nothing, until the next `agentform apply`"))

    def _wait(self) -> None:
        if not self._is_waiting:
            self.tell(Event("waiting", "another apply is in progress, or was interrupted"))
        self._is_waiting = True

    def _recovered(self, notice: str) -> None:
        self.tell(Event("recovered", notice))

    def _plan_restore(self, paths: Iterable[Path]) -> Restoration:
        return plan_restore(open_history(self.options), set(paths), self.inputs.contents)

    def _mend(self, due: set[Path]) -> None:
        drifted: set[Path] = set()
        failures: list[Diagnostic] = []
        for path in sorted(due):
            started = time.monotonic()
            found = plan_restore(self.workspace, {path}, self.inputs.contents)
            if self.store.interrupted or self._state_stamp() != self._state:
                return  # What looks like drift may be another command's work.
            events = [Event("drift", self._described([each])) for each in found.unrestorable]
            events += [Event("drift", text) for text in self._places(found.plan)] if self.strict else []
            for event in events:
                if event not in self._standing.get(path, ()):
                    self.tell(event)
            self._standing[path] = set(events)
            failures += found.failures
            if found.writes and not self.strict:
                drifted.add(path)
            elif not found.failures:
                self.changes.mark_read([path], rest_after(started))
        if drifted:
            # These stay unread: the next look finds no drift, unless someone else has written meanwhile.
            with writing(self.options, lambda: self._plan_restore(drifted).plan, self._recovered) as plan:
                if places := self._places(plan):
                    execute(plan)
            for text in places:
                self.tell(Event("restored", text))
        refuse_on_errors(failures)

    def _take_up_manifest(self) -> None:
        is_first, digest = self._handled is None, self.inputs.digest
        try:
            plan = plan_apply(self.options)
            refuse_on_errors(plan.diagnostics)
        except Refusal as refusal:
            self.tell(Event("changed", f"the manifest cannot be applied: {self._described(refusal.diagnostics)}"))
        else:
            if is_news(plan):
                self.tell(self._apply(plan))
            elif not is_first:
                self.tell(Event("changed", "the manifest has changed, and there is nothing to apply"))
        self._handled = digest

    def _apply(self, unlocked: Plan) -> Event:
        advice = "Review it with `agentform plan`, then run `agentform apply`."
        if not self.auto_apply:
            return Event("changed", f"the manifest or a skill differs from what was last applied. {advice}")
        if (reason := reason_to_hold(unlocked.workspace, self._serial_before_change)) is None:
            with writing(self.options, lambda: plan_apply(self.options), self._recovered) as plan:
                if (reason := reason_to_hold(plan.workspace, self._serial_before_change)) is None:
                    if not plan.has_work:
                        return Event("changed", "the manifest has changed, and there is nothing to apply")
                    places = "; ".join(self._places(plan)) or "no agent's file changed"
                    return Event("applied", f"generation {execute(plan).number}: {places}")
        return Event("changed", f"the manifest was not applied, as {reason}. {advice}")

    def _places(self, plan: Plan) -> list[str]:
        files = (file for file in plan.files if file.writes)
        return [
            *(f"{file.shown}: {', '.join(shown_key(e.path) for e in file.entries if e.edits())}" for file in files),
            *(node.shown for node in plan.nodes if node.writes),
            *(self.workspace.places.name(file.path) for file in plan.own_files),
        ]

    def _described(self, diagnostics: Iterable[Diagnostic]) -> str:
        found = list(diagnostics)
        shown = [each for each in found if each.severity == "error"] or found
        return "; ".join(f"{each.location}: {each.message}" if each.location else each.message for each in shown)
