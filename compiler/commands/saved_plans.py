"""Saved plans: the masked report, and digests of all that the plan relied on.

No edit is stored, so no secret is. Applying one plans again, and goes on only if every digest is unchanged, which
makes the new plan the one that was reviewed.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from ...schema.diagnostics import Location, Refusal, error
from ...schema.frozen import frozen
from ...schema.stored.format import Since, Stored, dump, parse, read_bytes
from ...schema.stored.ownership import Node
from ...schema.values import ABSENT, Value, lookup, mapped
from ...targets.runtime.entries import without_later_names
from ..engine.plan import FieldChange, FileChange, Plan
from ..report.document import describe
from ..workspace.host import Options, real
from ..workspace.store import digest
from .planner import plan_apply


class SavedPlan(Stored):
    manifest: str
    home: str
    stand_in_home: bool
    """It was made with --home."""
    profile: str | None
    force: bool
    overwrite: Annotated[tuple[str, ...], Since(2)] = ()
    keep: Annotated[tuple[str, ...], Since(2)] = ()
    inputs: dict[str, str | None]
    plan: dict[str, Any]


def dump_plan(plan: Plan, options: Options) -> bytes:
    return dump(_saved(plan, options))


def _saved(plan: Plan, options: Options) -> SavedPlan:
    return SavedPlan(
        manifest=str(plan.workspace.manifest_path),
        home=str(plan.workspace.machine.home),
        stand_in_home=options.home is not None,
        profile=plan.record.profile,
        force=plan.forcing.everything,
        overwrite=tuple(plan.forcing.named),
        keep=plan.keep,
        inputs=_inputs(plan),
        plan=dict(describe(plan)),
    )


@frozen
class Replay:
    """A saved plan, opened for applying."""

    location: Location | None
    saved: SavedPlan
    given: Options

    @classmethod
    def of(cls, plan: Plan, given: Options) -> "Replay":
        """For a plan that is kept in memory instead of a file."""
        return cls(None, _saved(plan, given), given)

    @classmethod
    def open(
        cls, path: Path, given: Options, *, force: bool, overwrite: Sequence[str] = (), keep: Sequence[str] = ()
    ) -> "Replay":
        remedy = "Write one with `agentform plan --out FILE`. To name a manifest, use -f."
        if (data := read_bytes(path)) is None:
            raise Refusal(error("no-plan", "there is no such saved plan", remedy, Location(str(path))))
        saved = parse(SavedPlan, data, path, what="this saved plan", remedy=remedy)
        manifest = given.manifest and real(given.manifest)
        differing = {
            "-f": manifest not in (None, Path(saved.manifest), Path(saved.manifest).parent),
            "--profile": given.profile is not None and given.profile != (saved.profile or "none"),
            "--home": given.home is not None and real(given.home) != real(Path(saved.home)),
            "--force": force and not saved.force,
            "--overwrite": not set(overwrite) <= set(saved.overwrite),
            "--keep": not set(keep) <= set(saved.keep),
        }
        if flags := [flag for flag, differs in differing.items() if differs]:
            message = f"this plan was not made with the {' and '.join(flags)} given now"
            raise Refusal(error("plan-options", message, "Leave that out, or plan again with it.", Location(str(path))))
        return cls(Location(str(path)), saved, given)

    @property
    def options(self) -> Options:
        home = Path(self.saved.home) if self.saved.stand_in_home else self.given.home
        return Options(Path(self.saved.manifest), self.saved.profile or "", home)

    def plan(self) -> Plan:
        plan = plan_apply(self.options, force=self.saved.force, overwrite=self.saved.overwrite, keep=self.saved.keep)
        now, then = _inputs(plan), self.saved.inputs
        if changed := [name for name in {**then, **now} if now.get(name) != then.get(name)]:
            message = f"this plan is stale; changed since it was made: {', '.join(changed)}"
            raise Refusal(error("stale", message, "Run `agentform plan` again.", self.location))
        return plan


def _inputs(plan: Plan) -> dict[str, str | None]:
    """The keys are stored in saved plans, so they cannot be reworded."""
    workspace = plan.workspace
    return {
        **{f"the {name}": value for name, value in plan.inputs.items()},
        "the lock": digest(dump(workspace.lock)),
        "the state": digest(dump(workspace.record)),
        "the gateway's bundle": _list_digest(f"({e.path!r}, {e.action!r}, {_fields(e.fields)})" for e in plan.served),
        "the skills' views": _list_digest(
            f"({each.path!r}, {each.action!r}, {_node(each.before)}, {_node(each.after)})" for each in plan.nodes
        ),
        **{f"agentform's entries in {file.shown}": _file_digest(file) for file in plan.files},
    }


# The texts below are what 0.1.0 digested. They must stay as they are, whatever our classes come to be called.
_ABSENT = "<Absent.ABSENT: 'absent'>"


def _list_digest(rows: Iterable[str]) -> str | None:
    return digest(f"[{', '.join(rows)}]".encode())


def _spelled(value: Value) -> str:
    return _ABSENT if value is ABSENT else repr(value)


def _fields(fields: Sequence[FieldChange]) -> str:
    rows = [
        f"FieldChange(field={each.field!r}, before={_spelled(each.before)}, after={_spelled(each.after)}, "
        f"cause={each.cause!r}, spelling=None)"
        for each in fields
    ]
    return f"({', '.join(rows)}{',' * (len(rows) == 1)})"


def _node(node: Node | None) -> str:
    return f"Node(kind={node.kind!r}, content={node.content!r})" if node else "None"


def _file_digest(file: FileChange) -> str | None:
    """Owned values by meaning, and the edits, which also depend on other manifests and on agentform's version."""
    value = file.before.document.value
    facts = [
        str(file.path),
        [lookup(value, path) is not ABSENT for path in file.watched.entries],
        [lookup(value, path) for path in file.watched.fields],
        [
            [list(e.path), e.action, [[list(f.field), without_later_names(f.after)] for f in e.fields]]
            for e in file.entries
        ],
    ]
    facts = mapped(facts, lambda item: int(item) if isinstance(item, float) and item.is_integer() else item)
    return digest(json.dumps(facts, sort_keys=True, default=_spelled).encode())
