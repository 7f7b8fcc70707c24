"""The console script. Agents wait for `serve`, `wrap` and `hook run`, so those start without the framework."""

import gc
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

_LONG_RUNNING = (["serve"], ["wrap"], ["watch"], ["dashboard"])
_WRAP_SWITCHES = ("--debug", "--no-echo", "--no-cycle", "--no-stagnation")
_WRAP_OPTIONS = ("--timeout", "--protocol", "--home")


def main() -> None:
    if sys.argv[1:3] == ["hook", "run"] and sys.argv[4:5] == ["--agent"]:
        from ..gateway.front.hook.main import main as run_hook

        return run_hook(sys.argv[3:], _applied_bundle)
    if runtime := _plain_runtime(sys.argv[1:]):
        return runtime()
    # Imports and plans make many objects and few cycles, so the collector would search them in vain; at exit too.
    if sys.argv[1:2] not in _LONG_RUNNING:
        gc.set_threshold(200_000)
    from .main import main as run_command_line

    try:
        return run_command_line()
    finally:
        gc.freeze()


def _applied_bundle(options: dict[str, str], start: str) -> bytes | None:
    from ..api.hooks import applied_bundle

    return applied_bundle(options, start)


def _plain_runtime(words: list[str]) -> Callable[[], None] | None:
    """None for anything but a faultless `serve` or `wrap`: the full command line words all help and errors."""
    if words[:1] not in (["serve"], ["wrap"]):
        return None
    from contextlib import suppress

    from ..api.serving import (
        BREAKER_OPTIONS,
        agents_runtime,
        chosen_breakers,
        read_options,
        stdio_runtime,
        wrapping_bundle,
    )
    from ..schema.diagnostics import Refusal

    with suppress(Refusal, ValueError, OSError):
        if words[0] == "serve":
            given = read_options(words[1:], ("-f", "--file", "--home", "--agent", "--server", "--launcher"))
            if given is not None and not {"-f", "--file"} <= given.keys():
                manifest, home = _path(given.get("-f", given.get("--file"))), _path(given.get("--home"))
                return agents_runtime(manifest, home, *map(given.get, ("--launcher", "--agent", "--server")))
        elif command := words[(divider := words.index("--")) + 1 :]:
            options = words[1:divider]
            valued = [word for word in options if word not in _WRAP_SWITCHES]
            given = read_options(valued, (*_WRAP_OPTIONS, *BREAKER_OPTIONS))
            if given is not None:
                timeout = float(given["--timeout"]) if "--timeout" in given else None
                home = _path(given.get("--home"))
                thresholds = {flag: read(given[flag]) for flag, read in BREAKER_OPTIONS.items() if flag in given}
                off = [word.removeprefix("--no-") for word in options if word in _WRAP_SWITCHES]
                breakers = chosen_breakers(thresholds, off)
                bundle = wrapping_bundle(
                    command, timeout, given.get("--protocol"), "--debug" in options, breakers, home
                )
                return stdio_runtime(bundle, home, None, bundle.servers[0].name)
    return None


def _path(text: str | None) -> "Path | None":
    from pathlib import Path

    return None if text is None else Path(text)
