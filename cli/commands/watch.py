"""The `watch` command: its loop, its signals and its log."""

import signal
import sys
import time
from typing import TYPE_CHECKING, Annotated

from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, flag, option, refuse_together
from ..views.terminal import line

if TYPE_CHECKING:
    from ...compiler.commands.watching.poll import Event, Watcher

commands = Commands()

MAX_FAILURES = 5
_NAP_SECONDS = 0.2
_STYLES = {"restored": "green", "applied": "green", "failed": "red", "watching": "bold"}


@commands.define("watch", "watch --strict", "watch --auto-apply --interval 5")
def watch(
    options: Options,
    strict: Annotated[bool, flag("--strict", "Only report; write nothing.")] = False,
    auto_apply: Annotated[bool, flag("--auto-apply", "Also apply a changed manifest.")] = False,
    interval: Annotated[float, option("S", "Seconds between looks.")] = 1.0,
) -> None:
    """Restore what was last applied whenever it drifts.

    A changed manifest is only reported, so a git pull starts no new command. Stop with Ctrl-C.
    """
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        # Only noted, so that a write in progress is finished.
        signal.signal(number, lambda received, _: stops.append(received))
    from ...compiler.commands.watching.poll import Watcher

    refuse_together("--strict and --auto-apply", strict, auto_apply)
    if not 0.01 <= interval <= 86_400:
        raise Refusal(error("usage", "--interval is out of range", "Give 0.01 to 86400 seconds."))
    _run(Watcher(options, _log, strict=strict, auto_apply=auto_apply), interval, stops)


def _run(watcher: "Watcher", interval: float, stops: list[int]) -> None:
    failures = 0
    while not stops:
        if (succeeded := watcher.poll()) is not None:
            failures = 0 if succeeded else failures + 1
        if failures == MAX_FAILURES:
            message = f"stopped after {MAX_FAILURES} failures in a row"
            raise Refusal(error("watch-failed", message, "Mend the cause, and start `agentform watch` again."))
        # Longer after each failure, which leaves a person time to finish an edit.
        wake = time.monotonic() + max(interval * 2**failures, watcher.rest)
        while not stops and (left := wake - time.monotonic()) > 0:
            time.sleep(min(left, _NAP_SECONDS))


def _log(event: "Event") -> None:
    from ...schema.secrets import mask_text

    label = (f"{event.kind}:", _STYLES.get(event.kind, "yellow"))
    line((time.strftime("%Y-%m-%d %H:%M:%S "), "dim"), label, f" {mask_text(event.text)}")
    sys.stdout.flush()
