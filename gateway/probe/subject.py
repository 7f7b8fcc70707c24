"""The server under test: the gateway's own upstream, with each failure told apart by what the transport did."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic, perf_counter
from typing import Literal

from ..bundle import Bundle, ServerSpec
from ..core.masking import Masker
from ..core.service import Json, array_at, is_array, is_object
from ..guards.credentials import find_credentials, redact
from ..upstream.child import Child
from ..upstream.failure import LoginNeeded, RemoteFailure, SessionExpired
from ..upstream.server import Upstream
from ..upstream.session import Session, TooManyRounds
from ..upstream.start import describe_exit, quote_stderr
from ..wire.rpc import ConnectionLost, RpcError
from .settings import Settings
from .values import asks_for_failure

LISTING = "tools/list"
"""Stands for a tool where none may be called."""

_QUOTED_CHARACTERS = 400
Ending = Literal["ok", "error", "hidden error", "timeout", "crash", "throttled"]

_ERROR_OPENING = re.compile(
    r"\s*(?:❌\s*)?(?:(?:[A-Z]\w{0,40})?(?:Error|Exception):|ERROR:|error:|MCP error -?\d|Failed to \w"
    r"|Error (?:\w{1,30}ing|while)\b[^\n:]{0,120}:|An error occurred|Traceback \(most recent call last\))"
)
_LONGEST_ERROR = 20_000


@dataclass(frozen=True)
class Attempt:
    """What became of one call."""

    tool: str
    arguments: Json
    kind: Ending
    seconds: float
    detail: str = ""


def judge_reply(result: Json) -> tuple[Ending, str]:
    """Only the start of the first text and the top level of an object count: data may well mention errors."""
    blocks = array_at(result, "content")
    text = next((each["text"] for each in blocks if is_object(each) and isinstance(each.get("text"), str)), "")
    if result.get("isError"):
        return "error", text
    structured = result.get("structuredContent")
    if not is_array(result.get("content")) and structured is None:
        return "error", "The result has no `content`."
    if _reports_failure(structured):
        return "hidden error", json.dumps(structured)
    if len(text) <= _LONGEST_ERROR and (_ERROR_OPENING.match(text) or _reports_failure(_parsed(text))):
        return "hidden error", text
    return "ok", ""


def _reports_failure(value: object) -> bool:
    if not is_object(value):
        return False
    if value.get("success") is False or value.get("ok") is False or value.get("isError") is True:
        return True
    # With an id it is a record, such as that of a job that failed.
    return "id" not in value and (bool(value.get("error")) or value.get("status") == "error")


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


class OutOfTime(Exception):
    pass


class ProbedServer(Upstream):
    def __init__(self, spec: ServerSpec, bundle: Bundle, cache: Path, settings: Settings) -> None:
        if not spec.url:
            # Even to read, git takes a lock, which would stay in the user's repository when a fault kills the server.
            spec = replace(spec, env={"GIT_OPTIONAL_LOCKS": "0"} | spec.env)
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
            if kind == "hidden error" and any(map(asks_for_failure, arguments.values())):
                kind, detail = "ok", ""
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
