"""Faults that the probe causes. The call that a fault hits is never judged, only what the server does next."""

import asyncio
import contextlib
import os
import signal
import sys
from dataclasses import dataclass
from random import Random

from ..core.service import Json
from ..upstream.child import Child
from ..upstream.eras import Introduction
from ..upstream.failure import UpstreamError
from ..upstream.session import Session
from .subject import Attempt, ProbedServer, request_for

FAULTS = ("timeout", "cancellation", "malformed frame", "dropped connection", "restart")

_CALLS_AFTER = 3
_PAUSE_SECONDS = 0.25
_MALFORMED = (
    b'{"jsonrpc": "2.0", "id": "probe", "method": ',
    b"not JSON",
    b"42",
    b'{"jsonrpc": "2.0", "id": "probe", "method": 7}',
)


@dataclass(frozen=True)
class Recovery:
    fault: str
    recovered: bool | None
    """None if a rate limit kept us from finding out."""
    seconds: float
    """From the fault to the first good answer."""
    last: Attempt


def faults_for(subject: ProbedServer, random: Random) -> list[str]:
    """In the seed's order. A remote server is not ours to restart."""
    faults = [each for each in FAULTS if each != "restart" or not subject.spec.url]
    return random.sample(faults, len(faults))


async def recover_from(fault: str, subject: ProbedServer, tool: str, arguments: Json, usual_seconds: float) -> Recovery:
    await _inject(fault, subject, tool, arguments, usual_seconds)
    now = asyncio.get_running_loop().time
    began, waits = now(), list[float]()
    last = Attempt(tool, arguments, "error", 0)
    for attempt in range(1, _CALLS_AFTER + 1):
        try:
            last = await subject.call(tool, arguments)
        except UpstreamError as problem:
            last = Attempt(tool, arguments, "error", 0, subject.quote(problem.message))
        if last.kind in ("crash", "timeout"):
            waits.clear()
            break
        # Whether each call succeeds is another check's matter.
        if last.kind == "ok":
            waits.append(now() - began)
        elif not waits and attempt < _CALLS_AFTER:
            # It may still be at work on the call that we abandoned, or waiting for what the last process held.
            await asyncio.sleep(_PAUSE_SECONDS * attempt + usual_seconds)
    recovered = None if last.kind == "throttled" and not waits else bool(waits)
    recovery = Recovery(fault, recovered, min(waits, default=now() - began), last)
    if recovered is False:
        await subject.start_afresh()
    return recovery


async def _inject(fault: str, subject: ProbedServer, tool: str, arguments: Json, usual_seconds: float) -> None:
    session = await subject.held_session()
    link = session.link
    if fault == "malformed frame":
        for frame in _MALFORMED:
            if isinstance(link, Child):
                link.write(frame + b"\n")
            else:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(link.send_raw(frame), usual_seconds + 2)
        return
    subject.calls_made += 1
    call = asyncio.create_task(_send(session, tool, arguments, cancellable=fault == "cancellation"))
    # A pipe has the request at once. Over HTTP it needs time to get there.
    await asyncio.sleep(0 if isinstance(link, Child) else usual_seconds / 2)
    if fault == "restart" and isinstance(link, Child):
        _kill(link)
    call.cancel()
    await asyncio.gather(call, return_exceptions=True)
    if fault in ("restart", "dropped connection"):
        await subject.start_afresh()


async def _send(session: Session, tool: str, arguments: Json, *, cancellable: bool) -> None:
    """Past the session, which would always tell the server that we gave up."""
    method, params = request_for(tool, arguments)
    if session.greeting.era == "modern":
        params["_meta"] = Introduction.of(None).meta
    await session.peer.request(method, params, cancellable=cancellable)


def _kill(child: Child) -> None:
    if child.running:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                os.kill(child.pid, signal.SIGTERM)
            else:
                os.killpg(child.pid, signal.SIGKILL)
