"""The shared gateway as a process: from binding its port to the last child's end."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import Generator
from pathlib import Path

import uvicorn

from ...bundle import Bundle
from ..process import on_ending_signals
from .access import CannotServe, HttpOptions, is_loopback
from .app import App
from .tokens import DEFAULT_HOLDER, take_given_token, token_path

DRAIN_SECONDS = 30
_KEEP_ALIVE_SECONDS = 620
"""Longer than clients and balancers keep an idle connection, so that none is closed under a request."""


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        """uvicorn would raise the signal again before the children are stopped."""
        yield


def serve_http(
    bundle: Path | Bundle, options: HttpOptions, *, cache: Path, agent: str | None, server: str | None
) -> None:
    """Raises CannotServe before it listens."""
    app = App(bundle, cache, options, agent, server, take_given_token())
    with _bound(*app.address, loopback_only=not options.auth) as listener:
        try:
            app.gate.adopt(app.bundle)
        except OSError as problem:
            raise CannotServe(f"The tokens cannot be kept: {problem}", "Fix that, or set AGENTFORM_TOKEN.") from None
        host, port = listener.getsockname()[:2]
        lines = [f"listening on http://{f'[{host}]' if ':' in host else host}:{port}/mcp"]
        if app.gate.generates_tokens:
            folder = options.tokens_in(app.bundle)
            lines += [f"token: {token_path(folder, each or DEFAULT_HOLDER)}" for each in app.gate.agents]
        asyncio.run(_serve(app, listener, "".join(f"agentform: {line}\n" for line in lines)))


def _bound(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        if loopback_only and not is_loopback(str(address[0])):
            raise CannotServe("--no-auth is for loopback addresses only", "Leave it out, or listen on 127.0.0.1.")
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        listener = socket.socket(family, kind, protocol)
        if sys.platform != "win32":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen(2048)
    except (OSError, UnicodeError) as problem:
        remedy = "Stop what is using the port, or give another address with --listen."
        raise CannotServe(f"Cannot listen on {host}:{port}: {problem}", remedy) from None
    return listener


async def _serve(app: App, listener: socket.socket, greeting: str) -> None:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server, signalled = _Server(config), asyncio.Event()

    def on_signal() -> None:
        server.force_exit, server.should_exit = server.should_exit, True
        signalled.set()

    async def drain_on_signal() -> None:
        await signalled.wait()
        await app.drain()

    on_ending_signals(on_signal)
    app.start()
    draining = asyncio.create_task(drain_on_signal())
    print(greeting, end="", file=sys.stderr, flush=True)
    try:
        await server.serve([listener])
    finally:
        draining.cancel()
        await app.close()
