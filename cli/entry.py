"""The console script. An agent waits for `serve` and `wrap`, so they start without the command-line framework."""

import gc
import math
import os
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..schema.diagnostics import Refusal, error

if TYPE_CHECKING:
    from ..gateway.bundle import Bundle

Runtime = Callable[[], None]
_LONG_RUNNING = (["serve"], ["wrap"], ["watch"], ["dashboard"])
_WRAP_SWITCHES = ("--debug", "--no-echo", "--no-cycle", "--no-stagnation")
_WRAP_OPTIONS = (
    *("--timeout", "--protocol", "--home"),
    *("--echo-repeats", "--echo-reset-after", "--cycle-window", "--stagnation-repeats"),
)
_RANGES = {"repeats": (2, 1000), "window": (4, 1000), "reset_after": (0.001, 86_400)}


def main() -> None:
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


def stdio_runtime(bundle: "Path | Bundle", home: Path | None, agent: str | None, server: str | None) -> Runtime:
    from ..compiler.workspace.host import cache_folder, this_machine
    from ..gateway.main import serve_bundle

    return partial(serve_bundle, bundle, cache=cache_folder(this_machine(home)), agent=agent, server=server)


def applied_bundle(manifest: Path | None, home: Path | None, launcher: str | None = None) -> Path:
    from ..compiler.workspace import host
    from ..gateway.bundle import BUNDLE_FILE, LAUNCHERS, POINTER_SUFFIX

    machine = host.this_machine(home)
    if launcher is not None:
        pointer = machine.home / LAUNCHERS / f"{launcher}{POINTER_SUFFIX}"
        if not pointer.is_file():
            message = f"no manifest has been applied on this machine under the name `{launcher}`"
            raise Refusal(error("not-applied", message, "Run `agentform apply` in your dotfiles."))
        return Path(os.fsdecode(pointer.read_bytes()))
    try:
        manifest = host.find_manifest(manifest, machine)
    except Refusal:
        # The agent still gets an answer, and the servers too once the user's own manifest is applied.
        manifest = host.real(host.config_folder(machine) / host.MANIFEST_NAME)
    return host.gateway_folder(machine, manifest) / BUNDLE_FILE


def agents_runtime(
    manifest: Path | None, home: Path | None, launcher: str | None, agent: str | None, server: str | None
) -> Runtime:
    """What an agent's entry starts. In a new worktree that is what the main checkout has applied."""
    bundle = applied_bundle(manifest, home, launcher)
    if launcher is None and not bundle.exists():
        from ..compiler.workspace.git.worktrees import lender_of
        from ..compiler.workspace.host import find_manifest, this_machine
        from ..gateway.bundle import BadBundle, Bundle

        with suppress(Refusal, OSError, BadBundle):
            if lender := lender_of(own := find_manifest(manifest, this_machine(home))):
                bundle = Bundle.parse(applied_bundle(lender, home).read_bytes()).for_worktree(str(own))
    return stdio_runtime(bundle, home, agent, server)


def chosen_breakers(thresholds: Mapping[str, float | None], off: Collection[str]) -> dict[str, dict[str, object]]:
    """The defaults, less those that are `off`. The thresholds are by flag, such as `--echo-repeats`."""
    from ..gateway.bundle import DEFAULT_BREAKERS

    breakers = {name: dict(settings) for name, settings in DEFAULT_BREAKERS.items() if name not in off}
    for flag, value in thresholds.items():
        if value is None:
            continue
        name, _, setting = flag.removeprefix("--").replace("-", "_").partition("_")
        least, most = _RANGES[setting]
        if name in off:
            raise Refusal(error("usage", f"{flag} and --no-{name} exclude each other", "Give one of them."))
        if not least <= value <= most:
            raise Refusal(error("usage", f"{flag} is out of range", f"Give a number from {least} to {most}."))
        breakers[name][setting] = value
    return breakers


def wrapping_bundle(
    command: list[str],
    timeout: float | None,
    protocol: str | None,
    debug: bool,
    breakers: dict[str, dict[str, object]],
) -> "Bundle":
    from ..gateway.bundle import Bundle, ServerSpec, as_template

    if protocol is not None and protocol != "legacy" and protocol != "modern":
        raise Refusal(error("usage", "--protocol names no protocol era", "Use `legacy` or `modern`, or leave it out."))
    if timeout is not None and not 0 < timeout < math.inf:
        raise Refusal(error("usage", "--timeout is not above zero", "Give the seconds that one call may take."))
    program, *arguments = map(as_template, command)
    name = Path(command[0]).stem or "server"
    spec = ServerSpec(name=name, command=program, args=arguments, timeout=timeout, protocol=protocol, debug=debug)
    return Bundle(servers=[spec], breakers=breakers)


def _plain_runtime(words: list[str]) -> Runtime | None:
    """None for anything but a faultless `serve` or `wrap`: the full command line words all help and errors."""
    if words[:1] not in (["serve"], ["wrap"]):
        return None
    from ..gateway.main import read_options

    with suppress(Refusal, ValueError, OSError):
        if words[0] == "serve":
            given = read_options(words[1:], ("-f", "--file", "--home", "--agent", "--server", "--launcher"))
            if given is not None and not {"-f", "--file"} <= given.keys():
                manifest, home = _path(given.get("-f", given.get("--file"))), _path(given.get("--home"))
                return agents_runtime(manifest, home, *map(given.get, ("--launcher", "--agent", "--server")))
        elif command := words[(divider := words.index("--")) + 1 :]:
            options = words[1:divider]
            given = read_options([word for word in options if word not in _WRAP_SWITCHES], _WRAP_OPTIONS)
            if given is not None:
                timeout = float(given["--timeout"]) if "--timeout" in given else None
                home = _path(given.get("--home"))
                thresholds = {
                    flag: float(text) if flag.endswith("-after") else int(text)
                    for flag, text in given.items()
                    if flag.startswith(("--echo", "--cycle", "--stagnation"))
                }
                off = [word.removeprefix("--no-") for word in options if word in _WRAP_SWITCHES]
                breakers = chosen_breakers(thresholds, off)
                bundle = wrapping_bundle(command, timeout, given.get("--protocol"), "--debug" in options, breakers)
                return stdio_runtime(bundle, home, None, bundle.servers[0].name)
    return None


def _path(text: str | None) -> Path | None:
    return None if text is None else Path(text)
