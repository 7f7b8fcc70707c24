"""A gateway's control socket. A connection carries one line of JSON each way, so nothing queues for a slow reader.

A private card in the cache says where the socket is. So the two ends need not agree on TMPDIR or XDG_RUNTIME_DIR,
which agents strip from a server's environment.
"""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path

from ..core.private_files import make_private_folder, write_json
from ..core.service import Json

PATIENCE_SECONDS = 3.0
SHORT_FOLDER_PREFIX = "agentform-control-"
HAS_UNIX_SOCKETS = sys.platform != "win32"

_MAX_SOCKET_PATH = 100
"""macOS allows 104 bytes, and Linux 108."""
_MAX_CONNECTIONS = 32


def control_folder(cache: Path) -> Path:
    return cache / "control"


def remove_traces(card: Path, address: str | None) -> None:
    with contextlib.suppress(OSError):
        card.unlink()
    if address and (path := Path(address)).name == f"{card.stem}.sock":
        with contextlib.suppress(OSError):
            path.unlink(missing_ok=True)
            if path.parent.name.startswith(SHORT_FOLDER_PREFIX):
                path.parent.rmdir()


class ControlServer:
    """Comes up in the background. Where it cannot, the gateway serves without it."""

    def __init__(self, cache: Path, answer: Callable[[Json], Json]) -> None:
        self._cache, self._answer = cache.absolute(), answer
        self._card = control_folder(self._cache) / f"{os.urandom(6).hex()}.json"
        self._token = os.urandom(16).hex()
        self._path: str | None = None
        self._server: asyncio.Server | None = None
        self._connections: dict[asyncio.StreamWriter, asyncio.Task[object] | None] = {}
        self._opening = asyncio.create_task(self._open())

    async def close(self) -> None:
        await self._opening
        remove_traces(self._card, self._path)
        if self._server:
            self._server.close()
        for writer in self._connections:
            writer.transport.abort()
        await asyncio.gather(*filter(None, self._connections.values()), return_exceptions=True)

    async def _open(self) -> None:
        with contextlib.suppress(OSError):
            make_private_folder(self._cache, self._card.parent)
            self._card.parent.chmod(0o700)
            if sys.platform != "win32" and HAS_UNIX_SOCKETS:
                self._path = self._socket_path()
                self._server = await asyncio.start_unix_server(self._serve, self._path)
                os.chmod(self._path, 0o600)
                address: Json = {"path": self._path}
            else:
                listener = socket.create_server(("127.0.0.1", 0))
                self._server = await asyncio.start_server(self._serve, sock=listener)
                address = {"port": listener.getsockname()[1]}
            # Written last, so that a card whose socket refuses is surely stale.
            write_json(self._card, {**address, "token": self._token, "pid": os.getpid()})
            self._clear_cards_of_the_dead()

    def _socket_path(self) -> str:
        path = self._card.with_suffix(".sock")
        if len(os.fsencode(path)) > _MAX_SOCKET_PATH:
            folder = Path("/tmp", SHORT_FOLDER_PREFIX + os.urandom(8).hex())
            folder.mkdir(0o700)  # Fails if anyone made it first.
            path = folder / path.name
        return str(path)

    def _clear_cards_of_the_dead(self) -> None:
        """Agents often kill their servers, and the cards must not pile up for someone who never opens a dashboard."""
        if sys.platform == "win32" or not HAS_UNIX_SOCKETS:
            return
        for card in self._card.parent.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError), socket.socket(socket.AF_UNIX) as probe:
                path = json.loads(card.read_bytes())["path"]
                probe.setblocking(False)
                try:
                    probe.connect(path)
                except (ConnectionRefusedError, FileNotFoundError):
                    remove_traces(card, path)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections[writer] = asyncio.current_task()
        try:
            # Nothing that happens on this socket may reach the agent's connection or its log.
            with contextlib.suppress(Exception):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    if len(self._connections) <= _MAX_CONNECTIONS:
                        await self._exchange(reader, writer)
        finally:
            del self._connections[writer]
            writer.transport.abort()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from hmac import compare_digest

        request: Json = json.loads(await reader.readline())
        if compare_digest(request["token"], self._token):
            writer.write(json.dumps(self._answer(request), default=str).encode() + b"\n")
            writer.close()
            await writer.wait_closed()
