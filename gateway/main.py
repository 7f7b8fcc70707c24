"""Where the stdio runtime starts. An agent waits for this, so the order of the imports matters."""

import gc
import sys
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .bundle import Bundle
    from .core.service import Service

_YOUNG_OBJECTS = 20_000
"""How many new objects start a collection. At the default of 700 it searches imports and calls in flight in vain."""
_USAGE = "usage: --bundle FILE --cache DIR [--agent ID] [--server NAME]"


def main(argv: Sequence[str] | None = None) -> None:
    """What a generated launcher runs."""
    given = read_options(sys.argv[1:] if argv is None else argv, ("--bundle", "--cache", "--agent", "--server"))
    if given is None or not {"--bundle", "--cache"} <= given.keys():
        sys.exit(_USAGE)
    bundle, cache = Path(given["--bundle"]), Path(given["--cache"])
    serve_bundle(bundle, cache=cache, agent=given.get("--agent"), server=given.get("--server"))


def read_options(words: Sequence[str], names: Collection[str]) -> dict[str, str] | None:
    """Options that each take a value, or None if there is anything else. argparse would slow every start."""
    given: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
        if name not in names or (value := value if equals else next(remaining, None)) is None:
            return None
        given[name] = value
    return given


def serve_bundle(bundle: "Path | Bundle", *, cache: Path, agent: str | None, server: str | None) -> None:
    """One wrapped `server`, or else the hub. An `agent` sees only its own servers. A path is re-read as it changes."""

    def open_service() -> "Service":
        if server is None:
            from .hub.hub import Hub

            service = Hub(bundle, agent, cache)
        else:
            from .wrap.wrapper import Wrap

            service = Wrap(bundle, agent, server, cache)
        if (applied := service.fleet.bundle).url:
            from .front.http.tokens import TOKEN_VARIABLE, take_given_token

            if server is None and agent is not None:
                from .front.http.relay import Relay

                return Relay(applied, agent, cache)
            # The agent has the shared gateway's token for its relay, and a server is not to inherit it.
            if not any(TOKEN_VARIABLE in spec.references for spec in applied.servers):
                take_given_token()
        return service

    serve(open_service)


def serve(service_factory: "Callable[[], Service]") -> None:
    """Serve stdin and stdout until the client leaves or a signal comes. The factory runs inside the event loop."""
    gc.set_threshold(_YOUNG_OBJECTS)
    # asyncio would load TLS, at a tenth of the whole start. Remote servers get theirs from anyio, not from asyncio.
    with _hidden("ssl"):
        import asyncio

    from .front.process import serve_streams
    from .wire.stdio import claim_standard_streams

    asyncio.run(serve_streams(service_factory, *claim_standard_streams()))


@contextmanager
def _hidden(module: str) -> Generator[None]:
    """Meanwhile it cannot be imported, unless it already is."""
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault(module, None) is None
    try:
        yield
    finally:
        if is_hidden:
            del modules[module]
