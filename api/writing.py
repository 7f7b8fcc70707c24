"""The operations that write through a plan: apply, rollback, destroy, import and watch."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..compiler.apply.session import writing
from ..compiler.apply.transaction import execute
from ..compiler.engine.plan import Plan
from ..compiler.workspace.host import Options, cache_folder
from ..schema.diagnostics import Refusal, error

if TYPE_CHECKING:
    from ..compiler.commands.importing import Import, Request
    from ..compiler.commands.watching.poll import Event

Result = TypeVar("Result")
MAX_FAILURES = 5
_NAP_SECONDS = 0.2


class Listener(Protocol):
    def recovered(self, notice: str) -> None:
        """What a killed command left has been undone."""

    def planned(self, plan: Plan) -> None:
        """Nothing is written yet, so raising `Refusal` calls it off."""

    def written(self, generation: int) -> None: ...


def carry_out(options: Options, listener: Listener, make_plan: Callable[[], Plan]) -> Plan:
    with writing(options, make_plan, listener.recovered) as plan:
        listener.planned(plan)
        if plan.has_work:
            listener.written(execute(plan).number)
    return plan


def carry_out_result(
    options: Options, listener: Listener, make: Callable[[], Result], plan_of: Callable[[Result], Plan]
) -> Result:
    """For a planner that gives more than the plan. It may run twice, and the last run counts."""
    results: list[Result] = []

    def make_plan() -> Plan:
        results.append(make())
        return plan_of(results[-1])

    carry_out(options, listener, make_plan)
    return results[-1]


def apply(
    options: Options,
    listener: Listener,
    saved: Path | None,
    *,
    force: bool,
    overwrite: Sequence[str],
    keep: Sequence[str],
) -> Plan:
    from ..compiler.commands.planner import plan_apply
    from ..compiler.commands.saved_plans import Replay
    from .reading import audited

    if saved is None:
        make = partial(plan_apply, options, force=force, overwrite=overwrite, keep=keep)
        return carry_out(options, listener, lambda: audited(make()))
    replay = Replay.open(saved, options, force=force, overwrite=overwrite, keep=keep)
    return carry_out(replay.options, listener, replay.plan)


def rollback(options: Options, listener: Listener, *, force: bool) -> Plan:
    from ..compiler.commands.rollback import plan_rollback

    return carry_out(options, listener, lambda: plan_rollback(options, force=force))


def destroy(options: Options, listener: Listener) -> Plan:
    from ..compiler.commands.planner import plan_destroy
    from ..gateway.chain.spill import remove_kept

    plan = carry_out(options, listener, lambda: plan_destroy(options))
    try:
        remove_kept(cache_folder(plan.workspace.machine), str(plan.workspace.manifest_path))
    except OSError as problem:
        message = f"the kept result {problem.filename} could not be deleted: {problem.strerror}"
        raise Refusal(error("write-failed", message, "All else was destroyed. Delete that file by hand.")) from None
    return plan


def import_(options: Options, listener: Listener, request: "Request", *, write: bool) -> "Import":
    from ..compiler.commands.importing import plan_import

    if not write:
        return plan_import(options, request)
    return carry_out_result(options, listener, lambda: plan_import(options, request), lambda result: result.plan)


def watch(
    options: Options,
    log: "Callable[[Event], None]",
    interval: float,
    stops: list[int],
    *,
    strict: bool,
    auto_apply: bool,
) -> None:
    """Until `stops` holds something."""
    from ..compiler.commands.watching.poll import Watcher

    watcher, failures = Watcher(options, log, strict=strict, auto_apply=auto_apply), 0
    while not stops:
        if (succeeded := watcher.poll()) is not None:
            failures = 0 if succeeded else failures + 1
        if failures == MAX_FAILURES:
            message = f"stopped after {MAX_FAILURES} failures in a row"
            raise Refusal(
                error("watch-failed", message, "Run `agentform doctor`, and then start `agentform watch` again.")
            )
        # Longer after each failure, which leaves a person time to finish an edit.
        wake = time.monotonic() + max(interval * 2**failures, watcher.rest)
        while not stops and (left := wake - time.monotonic()) > 0:
            time.sleep(min(left, _NAP_SECONDS))
