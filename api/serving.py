"""Starting the runtime. An agent waits for this, so it imports neither typer nor pydantic."""

import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..compiler.workspace.host import (
    MANIFEST_NAME,
    cache_folder,
    config_folder,
    find_manifest,
    gateway_folder,
    model_folder,
    real,
    state_folder,
    this_machine,
)
from ..gateway.bundle import (
    BUNDLE_FILE,
    DEFAULT_BREAKERS,
    LAUNCHERS,
    MODEL_FILES,
    POINTER_SUFFIX,
    BadBundle,
    Bundle,
    ServerSpec,
    as_template,
)
from ..gateway.main import read_options as read_options
from ..gateway.main import serve_bundle
from ..gateway.wrap.naming import server_name
from ..schema.diagnostics import Refusal, error

if TYPE_CHECKING:
    from ..gateway.front.http.access import HttpOptions

Runtime = Callable[[], None]
_RANGES = {"repeats": (2, 1000), "window": (4, 1000), "reset_after": (0.001, 86_400), "similarity": (0.001, 1)}
_CHOICES = {"action": ("block", "pause"), "detector": ("text", "embedding")}
BREAKER_OPTIONS: dict[str, Callable[[str], float | str]] = {
    f"--{name}-{setting.replace('_', '-')}": type(default)
    for name, settings in DEFAULT_BREAKERS.items()
    for setting, default in settings.items()
}
"""Each setting as an option of `wrap`, and what reads its value."""


def stdio_runtime(bundle: Path | Bundle, home: Path | None, agent: str | None, server: str | None) -> Runtime:

    return partial(serve_bundle, bundle, cache=cache_folder(this_machine(home)), agent=agent, server=server)


def bundle_path(manifest: Path | None, home: Path | None, launcher: str | None = None) -> Path:

    machine = this_machine(home)
    if launcher is not None:
        pointer = machine.home / LAUNCHERS / f"{launcher}{POINTER_SUFFIX}"
        if not pointer.is_file():
            message = f"no manifest has been applied on this machine under the name `{launcher}`"
            raise Refusal(error("not-applied", message, "Run `agentform apply` in your dotfiles."))
        return Path(os.fsdecode(pointer.read_bytes()))
    try:
        manifest = find_manifest(manifest, machine)
    except Refusal:
        # The agent still gets an answer, and the servers too once the user's own manifest is applied.
        manifest = real(config_folder(machine) / MANIFEST_NAME)
    return gateway_folder(machine, manifest) / BUNDLE_FILE


def agents_runtime(
    manifest: Path | None, home: Path | None, launcher: str | None, agent: str | None, server: str | None
) -> Runtime:
    """What an agent's entry starts. In a new worktree that is what the main checkout has applied."""
    bundle = bundle_path(manifest, home, launcher)
    if launcher is None and not bundle.exists():
        bundle = borrowed_bundle(manifest, home) or bundle
    return stdio_runtime(bundle, home, agent, server)


def borrowed_bundle(manifest: Path | None, home: Path | None) -> Bundle | None:
    """What the main checkout has applied, if this is a worktree with the same manifest."""
    from ..compiler.workspace.git.tracking import lender_of

    with suppress(Refusal, OSError, BadBundle):
        if lender := lender_of(own := find_manifest(manifest, this_machine(home))):
            return Bundle.parse(bundle_path(lender, home).read_bytes()).for_worktree(str(own))
    return None


def chosen_breakers(thresholds: Mapping[str, float | str | None], off: Collection[str]) -> dict[str, dict[str, object]]:
    """The defaults, less those that are `off`. The thresholds are by flag, such as `--echo-repeats`."""

    breakers = {name: dict(settings) for name, settings in DEFAULT_BREAKERS.items() if name not in off}
    for flag, value in thresholds.items():
        if value is None:
            continue
        name, _, setting = flag.removeprefix("--").replace("-", "_").partition("_")
        if name in off:
            raise Refusal(error("usage", f"{flag} and --no-{name} exclude each other", "Give one of them."))
        if isinstance(value, str):
            if value not in (choices := _CHOICES[setting]):
                raise Refusal(error("usage", f"{flag} cannot be {value!r}", f"Give `{choices[0]}` or `{choices[1]}`."))
        elif not (bounds := _RANGES[setting])[0] <= value <= bounds[1]:
            raise Refusal(error("usage", f"{flag} is out of range", f"Give a number from {bounds[0]} to {bounds[1]}."))
        breakers[name][setting] = value
    return breakers


def wrapping_bundle(
    command: list[str],
    timeout: float | None,
    protocol: str | None,
    debug: bool,
    breakers: dict[str, dict[str, object]],
    home: Path | None = None,
) -> Bundle:

    if protocol is not None and protocol != "legacy" and protocol != "modern":
        raise Refusal(
            error("usage", "--protocol names no version of MCP", "Use `legacy` or `modern`, or leave it out.")
        )
    if timeout is not None and not 0 < timeout < math.inf:
        raise Refusal(error("usage", "--timeout is not above zero", "Give the seconds that one call may take."))
    program, *arguments = map(as_template, command)
    name = server_name(command)
    spec = ServerSpec(name=name, command=program, args=arguments, timeout=timeout, protocol=protocol, debug=debug)
    embeds = breakers.get("stagnation", {}).get("detector") == "embedding"
    return Bundle(servers=[spec], breakers=breakers, model=_embedding_model(home) if embeds else None)


def _embedding_model(home: Path | None) -> str:
    folder = model_folder(this_machine(home))
    if not all(map(find_spec, ("onnxruntime", "tokenizers"))):
        remedy = 'Install agentform again with its extra, as in: pip install ".[embeddings]"'
    elif not all((folder / name).is_file() for name in MODEL_FILES):
        remedy = "Run `agentform models download`."
    else:
        return str(folder)
    raise Refusal(error("no-embeddings", "--stagnation-detector embedding needs the embedding model", remedy))


def http_options(
    home: Path | None,
    http: bool,
    listen: str | None,
    no_auth: bool,
    no_sessions: bool,
    hosts: Sequence[str],
    origins: Sequence[str],
) -> "HttpOptions | None":
    if not http:
        if listen is not None or no_auth or no_sessions or hosts or origins:
            raise Refusal(error("usage", "An option for HTTP was given without --http", "Add --http."))
        return None
    from ..gateway.front.http.access import HttpOptions

    folder = state_folder(this_machine(home)) / "tokens"
    return HttpOptions(
        token_folder=folder, listen=listen, auth=not no_auth, sessions=not no_sessions, hosts=hosts, origins=origins
    )


def token_of(agent: str, path: Path, options: "HttpOptions | None") -> str:
    from ..gateway.front.http.tokens import DEFAULT_HOLDER, take_given_token, token_for

    if options is None:
        raise Refusal(error("usage", "--print-token was given without --http", "Add --http."))
    try:
        bundle = Bundle.parse(path.read_bytes()) if path.exists() else Bundle()
        if agent not in (holders := bundle.agents or [DEFAULT_HOLDER]):
            remedy = f"Give one of: {', '.join(holders)}. A new agent needs `agentform apply` first."
            raise Refusal(error("usage", f"The last apply has no agent named {agent!r}", remedy))
        return take_given_token() or token_for(options.tokens_in(bundle), agent)
    except (BadBundle, OSError) as problem:
        raise Refusal(error("usage", "The token cannot be read", str(problem))) from None


def serve(
    bundle: Path | Bundle, http: "HttpOptions | None", home: Path | None, agent: str | None, server: str | None
) -> None:
    if http is None:
        return stdio_runtime(bundle, home, agent, server)()
    from ..gateway.front.http.access import CannotServe
    from ..gateway.front.http.main import serve_http

    try:
        return serve_http(bundle, http, cache=cache_folder(this_machine(home)), agent=agent, server=server)
    except CannotServe as refusal:
        raise Refusal(error("usage", refusal.problem, refusal.remedy)) from None


def serve_demo() -> None:
    from ..gateway.demo_server import main

    main()
