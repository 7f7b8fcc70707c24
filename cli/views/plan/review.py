"""What a command that writes shows and asks on its way."""

import sys
from collections.abc import Generator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....compiler.report.wording import profile_note
from ..progress import showing_progress
from ..terminal import Notices, confirm, line, note, print_diagnostics, print_json
from .layout import print_plan
from .verdict import print_no_changes, summary

if TYPE_CHECKING:
    from ....compiler.engine.plan import Plan

_DONE = {"apply": "Applied", "rollback": "Rolled back", "destroy": "Destroyed"}


@dataclass
class Review(Notices):
    yes: bool
    diff: bool = False
    verbose: bool = False
    as_json: bool = False

    def planned(self, plan: "Plan") -> None:
        from ....compiler.report.document import describe

        self._plan, self._report = plan, (report := describe(plan, diff=self.diff))
        print_diagnostics(plan.diagnostics, verbose=self.verbose)
        if not self.as_json:
            print_plan(report, verbose=self.verbose)
        # Bookkeeping alone, such as a manifest's new place, needs nobody's consent.
        if not self.yes and (any(report["summary"].values()) or plan.undoes):
            title = f"Rollback of generation {plan.undoes}" if plan.undoes else f"Plan{profile_note(report)}"
            with redirect_stdout(sys.stderr if self.as_json else sys.stdout):
                if self.as_json:  # Nobody should have to confirm edits unseen.
                    print_plan(report, verbose=self.verbose)
                line((f"{title}:", "bold"), f" {summary(report['summary'])}.")
            instead = "Pass --yes" + (", or apply a plan saved with `plan --out`." if plan.command == "apply" else ".")
            confirm("Make these changes?", instead=instead)

    @contextmanager
    def shown(self) -> "Generator[Review]":
        """The block carries out one plan, whose outcome is printed at the end."""
        with showing_progress():
            yield self
        plan, report = self._plan, self._report
        if self.as_json:
            print_json({**report, "generation": self.generation})
        elif self.generation is not None and (any(report["summary"].values()) or plan.undoes):
            which = f" generation {plan.undoes}" if plan.undoes else profile_note(report)
            line((f"{_DONE.get(plan.command, 'Done')}{which}:", "green"), f" {summary(report['summary'], done=True)}.")
            if plan.undoes and plan.undone_command == "apply":
                note("The manifest is unchanged, so the next apply would redo this.")
            elif plan.has_changes and plan.command in ("apply", "destroy"):
                note("Restart running agents to pick this up. To undo it: agentform rollback")
        elif plan.command in _DONE:
            print_no_changes(report, is_bare=plan.is_bare, done=True)
