"""The `watch` command: its signals and its log."""

import signal
import sys
import time
from typing import TYPE_CHECKING, Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, flag, option, refuse_together
from ..views.terminal import line

if TYPE_CHECKING:
    from ...compiler.commands.watching.poll import Event

commands = Commands()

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

    refuse_together("--strict and --auto-apply", strict, auto_apply)
    if not 0.01 <= interval <= 86_400:
        raise Refusal(error("usage", "--interval is out of range", "Give 0.01 to 86400 seconds."))
    api.writing.watch(options, _log, interval, stops, strict=strict, auto_apply=auto_apply)


def _log(event: "Event") -> None:
    from ...schema.secrets import mask_text

    label = (f"{event.kind}:", _STYLES.get(event.kind, "yellow"))
    line((time.strftime("%Y-%m-%d %H:%M:%S "), "dim"), label, f" {mask_text(event.text)}")
    sys.stdout.flush()
