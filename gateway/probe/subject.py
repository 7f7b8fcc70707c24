"""The server under test: the gateway's own upstream, with each failure told apart by what the transport did."""

import asyncio
from dataclasses import replace
from pathlib import Path
from time import monotonic, perf_counter

from ..bundle import Bundle, ServerSpec
from ..core.masking import Masker
from ..core.service import Json
from ..guards.credentials import find_credentials, redact
from ..upstream.child import Child
from ..upstream.failure import LoginNeeded, RemoteFailure, SessionExpired
from ..upstream.server import Upstream
from ..upstream.session import Session, TooManyRounds
from ..upstream.start import describe_exit, quote_stderr
from ..wire.rpc import ConnectionLost, RpcError
from .replies import Attempt, Ending, judge_reply
from .settings import Settings

LISTING = "tools/list"
"""Stands for a tool where none may be called."""

_QUOTED_CHARACTERS = 400


class OutOfTime(Exception):
    pass


class ProbedServer(Upstream):
    def __init__(self, spec: ServerSpec, bundle: Bundle, cache: Path, settings: Settings) -> None:
        super().__init__(replace(spec, lifecycle="lazy-keep-alive", backoff=0), bundle, cache, lambda _m, _p: None)
        self.calls_made = 0
        self.deadline = monotonic() + settings.thresholds.time_limit
        self._timeout = settings.thresholds.timeout
        self._mask_given = Masker(settings.secrets)
        self._held: Session | None = None

    async def held_session(self) -> Session:
        """The same one until a call finds it dead, so that no death between two calls goes unseen."""
        if monotonic() > self.deadline:
            raise OutOfTime
        self._held = self._held or await self._running(None)
        if not isinstance(link := self._held.link, Child):
            # Waiting out a `Retry-After` would pass for a slow answer.
            link.patience = 0
        return self._held

    async def start_afresh(self) -> None:
        self._held = None
        await self.stop()

    async def call(self, tool: str, arguments: Json, *, again: bool = True) -> Attempt:
        """Raises OutOfTime, or UpstreamError if the server does not start again."""
        session = await self.held_session()
        self.calls_made += 1
        began = perf_counter()
        kind: Ending
        try:
            result = await session.request(*request_for(tool, arguments), None, self._timeout)
        except TimeoutError:
            kind, detail = "timeout", f"No answer within {self._timeout:g} s."
        except RpcError as problem:
            kind, detail = "error", f"Error {problem.code}: {problem.message}"
        except TooManyRounds:
            kind, detail = "error", "It kept asking for input."
        except ConnectionLost as problem:
            if self._held is session and not session.link.running:
                self._held = None
            if again and isinstance(problem, SessionExpired):
                return await self.call(tool, arguments, again=False)
            kind, detail = await _judge_loss(problem, session)
        else:
            seconds = perf_counter() - began
            kind, detail = ("ok", "") if tool == LISTING else judge_reply(result)
            return Attempt(tool, arguments, kind, seconds, self.quote(detail))
        return Attempt(tool, arguments, kind, perf_counter() - began, self.quote(detail))

    def quote(self, text: str) -> str:
        """Masked before it is cut, so that no cut leaves half a secret. The end of a trace says the most."""
        text = self._mask_given(self.mask(text))
        text, half = " ".join(redact(text, find_credentials(text, ())).split()), _QUOTED_CHARACTERS // 2
        return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


def request_for(tool: str, arguments: Json) -> tuple[str, Json]:
    return (LISTING, {}) if tool == LISTING else ("tools/call", {"name": tool, "arguments": arguments})


async def _judge_loss(problem: ConnectionLost, session: Session) -> tuple[Ending, str]:
    if not isinstance(problem, RemoteFailure):
        await asyncio.wait([session.link.ended])
        return "crash", f"It {describe_exit(session)}.{quote_stderr(session)}"
    if isinstance(problem, LoginNeeded):
        return "error", problem.reason
    if problem.status == 429:
        return "throttled", f"It {problem.reason}."
    answered = problem.status is not None or isinstance(problem, SessionExpired)
    return "error" if answered else "crash", f"It {problem.reason}."
