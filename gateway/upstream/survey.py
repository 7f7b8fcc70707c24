"""Starting servers once, side by side, to see whether they answer and what tools they have."""

import asyncio
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from time import monotonic

from ..bundle import Bundle, Era, ServerSpec
from ..catalog.catalog import TOOLS, CatalogEntry
from ..catalog.circumstances import circumstances
from ..core.masking import Masker, masked
from ..core.service import Json
from ..guards.injected_secrets import is_stock_word, secrets_of
from ..wire.rpc import RpcError
from .child import StderrTail
from .failure import LoginNeeded, UpstreamError
from .launch import ServerLaunch
from .server import Upstream
from .session import Session
from .start import quote_stderr

_TURN_SECONDS = 1.0
"""A slow start goes on after this, but no longer keeps the next server waiting."""

_WATCHED_BYTES = 64 * 1024
_MESSAGE = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{.*"(?:jsonrpc|result)"\s*:')


@dataclass(frozen=True)
class Finding:
    server: str
    problem: str | None = None
    """Why it did not answer, with secrets masked. None if it did."""
    timed_out: bool = False
    era: Era | None = None
    start_seconds: float | None = None
    """From the launch to the end of the handshake."""
    about: Json = field(default_factory=Json)
    tools: list[Json] = field(default_factory=list[Json])
    needs_login: bool = False
    stray_output: str = ""
    """Some of what it wrote to stdout that is no protocol message, with secrets masked."""


async def survey(
    bundle: Bundle,
    specs: Iterable[ServerSpec],
    cache: Path,
    *,
    timeout: float | None = None,
    on_finding: Callable[[Finding], None] = lambda _: None,
) -> list[Finding]:
    """Each server has `timeout` (default: its `start_timeout`) from its own launch, and has stopped on return."""
    # Started all at once, many servers would starve each other of CPU, and time out through no fault of their own.
    turns = asyncio.Semaphore(max(4, 2 * (os.cpu_count() or 1)))

    async def visit(spec: ServerSpec) -> Finding:
        if spec.url:  # Loading the SDK is our own delay, so it comes before the server's clock starts.
            await asyncio.to_thread(import_module, ".http.sdk_streamable", __package__)
        upstream = _Surveyed(replace(spec, start_timeout=timeout or spec.start_timeout), bundle, cache)
        try:
            async with asyncio.TaskGroup() as group, turns:
                looking = group.create_task(upstream.look())
                await asyncio.wait([looking], timeout=_TURN_SECONDS)
            on_finding(looking.result())
            return looking.result()
        finally:
            await upstream.stop()

    visits = [asyncio.create_task(visit(spec)) for spec in specs]
    # Only in this form does a cancelled `gather` wait until every visit has stopped its server.
    await asyncio.gather(*visits, return_exceptions=True)
    return [each.result() for each in visits]


class _WatchedSession(Session):
    """Keeps the start of stdout. The runtime skips what is no message, but here that may be the cause."""

    head = b""

    def _read(self, data: bytes) -> None:
        self.head += data[: _WATCHED_BYTES - len(self.head)]
        if b"{" not in data and b"\n" in data:
            # No whole line of this is a message. Parsing a flood of them would make other servers time out.
            data = data[: data.index(b"\n")] + data[data.rindex(b"\n") :]
        super()._read(data)

    def stray_output(self, mask: Masker) -> str:
        lines = self.head.split(b"\n")
        if len(self.head) == _WATCHED_BYTES:
            lines.pop()  # It is cut, perhaps through a secret.
        text = StderrTail(mask)
        text.feed(b"\n".join(line for line in dict.fromkeys(lines) if not _MESSAGE.match(line)))
        return text.telling_end()


class _Surveyed(Upstream):
    """A server that is started once, with one deadline for its `env_from`, its handshake and its listing."""

    def __init__(self, spec: ServerSpec, bundle: Bundle, cache: Path) -> None:
        super().__init__(spec, bundle, cache, lambda _method, _params: None)
        self._limit = spec.start_timeout
        self._deadline = math.inf
        self._preparing = asyncio.timeout(None)
        self._latest: _WatchedSession | None = None
        self._needs_login = False

    async def look(self) -> Finding:
        found = await self._ask()
        # Wider than `mask`: it also knows the secrets that stand in the manifest as plain text.
        mask = self._output_mask()
        stray = self._latest.stray_output(mask) if self._latest else ""
        return replace(found, problem=found.problem and mask(found.problem), stray_output=stray)

    async def _ask(self) -> Finding:
        began, found = monotonic(), Finding(self.spec.name)
        self._deadline = began + self._limit
        try:
            async with asyncio.timeout(self._limit if self.spec.env_from else None) as self._preparing:
                about = await self.connect(None)
            found = replace(found, era=self.status()["era"], start_seconds=monotonic() - began, about=about)
            async with asyncio.timeout(self._deadline - monotonic()):
                listed = await self.list_all(TOOLS.method, None)
        except TimeoutError:
            return replace(found, timed_out=True, problem=self._explain_timeout())
        except RpcError as problem:
            return replace(found, problem=f"It refused to list its tools: {problem.message}")
        except UpstreamError as problem:
            timed_out = monotonic() >= self._deadline
            return replace(found, problem=problem.message, timed_out=timed_out, needs_login=self._needs_login)
        entry = CatalogEntry(
            self._cache, self.spec.launch_key, circumstances(self.spec, self.bundle, self._introduction().capabilities)
        )
        entry.store(about, {TOOLS: listed}, self.injected, self.mask)
        return replace(found, tools=masked(entry.items[TOOLS], Masker(self.injected)))

    def _explain_timeout(self) -> str:
        if self._latest:
            return f"It did not list its tools within {self._limit:g} s.{quote_stderr(self._latest)}"
        names = ", ".join(self.spec.env_from)
        return f"Its `env_from` for {names} did not finish within {self._limit:g} s. Try it in a terminal."

    def _output_mask(self) -> Masker:
        return Masker([*self.mask.secrets, *(each for each in secrets_of(self) if not is_stock_word(each))])

    async def _open_session(self, launch: ServerLaunch) -> Session:
        if self.spec.env_from and not self._preparing.expired():
            # The start has a timeout of its own, which also says what the server wrote. It gets the time that is left.
            self._preparing.reschedule(None)
            left = math.ceil((self._deadline - monotonic()) * 10) / 10
            self.spec = replace(self.spec, start_timeout=min(self._limit, max(left, 0.1)))
        try:
            return await super()._open_session(launch)
        except LoginNeeded:
            self._needs_login = True
            raise

    def _new_session(self) -> Session:
        self._latest = _WatchedSession(self._output_mask(), self._interests, self._on_notification)
        return self._latest
