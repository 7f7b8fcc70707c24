"""`doctor`: every check that needs no running server. One that cannot finish does not stop the others."""

from collections.abc import Callable, Iterable, Iterator

from ....schema.diagnostics import Diagnostic, Location, error, warning
from ....schema.frozen import frozen
from ...workspace.host import Options
from ...workspace.store import read_generation
from .files import broken_links, loose_modes, seen_by_git
from .launchers import launcher_problems
from .servers import duplicates, missing_commands, missing_variables
from .subject import Subject

_CHECK_OF = {
    "dangling-link": "links",
    "served-twice": "duplicates",
    "also-native": "duplicates",
    "duplicate-server": "duplicates",
    "unwritable": "modes",
}
"""Where the planner's own findings belong."""

_FOUND_HERE_TOO = ("interrupted", "orphaned")
_DONE_IN_PART = ("configs", "duplicates")
"""Without a plan, these still read the agents' files."""


@frozen
class Check:
    name: str
    diagnostics: list[Diagnostic]
    skipped: str | None = None
    """Why it could not be made, or not in full."""

    @property
    def state(self) -> str:
        severities = {each.severity for each in self.diagnostics}
        if severities:
            return "error" if "error" in severities else "warning"
        return "ok" if self.skipped is None else "partial" if self.name in _DONE_IN_PART else "skipped"


def examine(options: Options) -> list[Check]:
    subject = Subject(options)
    no_servers = None if subject.desired else "the manifest cannot be used"
    no_plan = None if subject.plan else "the rest needs a plan, which the errors prevent"
    checks: dict[str, tuple[Callable[[Subject], Iterable[Diagnostic]] | None, str | None]] = {
        "manifest": (None, None),
        "state": (_state_problems, None),
        "folders": (seen_by_git, None),
        "lock": (None, None if subject.path else "there is no manifest"),
        "apply": (_unfinished_apply, None),
        "configs": (_pending_changes, no_plan),
        "launchers": (launcher_problems, None),
        "commands": (missing_commands, no_servers),
        "variables": (missing_variables, no_servers),
        "links": (broken_links, None),
        "duplicates": (duplicates, no_plan),
        "modes": (loose_modes, None),
    }
    for name, (find, _) in checks.items():
        with subject.noting(name):
            subject.problems[name].extend(find(subject) if find else ())
    places: dict[Diagnostic, str] = {}
    for name in checks:
        for each in subject.problems[name]:
            if name != "configs" or each.code not in _FOUND_HERE_TOO:
                places.setdefault(each, _CHECK_OF.get(each.code, name))
    return [
        Check(name, [each for each, place in places.items() if place == name], skipped)
        for name, (_, skipped) in checks.items()
    ]


def _state_problems(subject: Subject) -> Iterator[Diagnostic]:
    store = subject.store
    if store.root.exists() and not store.root.is_dir():
        message = "a file stands where agentform's state belongs"
        yield error("damaged", message, "Move it out of the way.", Location(str(store.root)))
    for owner, record in subject.records.items():
        for number in store.generation_numbers(owner):
            with subject.noting("state"):
                read_generation(store.generation_folder(owner, number))
        manifest = subject.manifest_of(record)
        has_moved_here = subject.workspace is not None and subject.workspace.owner == owner
        if record.scope == "user" and record.owns and not (manifest.exists() or has_moved_here):
            message = f"the manifest `{record.name}` still owns entries, but is no longer at {record.manifest}"
            remedy = (
                f"If it has moved, give it `name: {record.name}` and apply it there. "
                f"If it is gone, {subject.command('destroy', manifest)} removes them."
            )
            yield warning("orphaned", message, remedy)


def _unfinished_apply(subject: Subject) -> Iterator[Diagnostic]:
    if generation := read_generation(subject.store.journal):
        message = f"the last {generation.command} was interrupted, or is still running, so files may be out of step"
        again = generation.command if generation.command in ("destroy", "rollback") else "apply"
        command = subject.command(again, subject.manifest_of(generation.previous))
        yield error("interrupted", message, f"Run {command}: it first undoes what was left unfinished.")


def _pending_changes(subject: Subject) -> Iterator[Diagnostic]:
    if subject.plan and subject.plan.has_changes and not subject.store.interrupted:
        is_new = not subject.plan.workspace.record.serial
        message = "the manifest has not been applied here" if is_new else "what is applied differs from the manifest"
        remedy = f"{subject.command('plan')} shows the edits, and {subject.command('apply')} makes them."
        yield warning("out-of-sync", message, remedy)
