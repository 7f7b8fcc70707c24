"""Getting the client's roots to a server before its first request.

Started direct, a server has seconds to ask for them. Started for a call, it would get that call first.
"""

import asyncio
from collections.abc import Awaitable, Callable

from ..bundle import fingerprint
from ..core.service import Json
from ..wire.rpc import RpcError

_ANSWER_SECONDS = 5.0
_UPTAKE_SECONDS = 0.25
"""The protocol has no sign that a server has taken its roots in, and one may check each on disk first."""


class Roots:
    def __init__(self, ping: Callable[[], Awaitable[None]]) -> None:
        self._ping = ping
        self.given: str | None = None
        """A digest of what the server was last told."""
        self.were_refused = False
        self._answered: asyncio.Event | None = None
        self._delivery: asyncio.Task[None] | None = None

    @property
    def are_due(self) -> bool:
        return self._delivery is not None and not self._delivery.done()

    def expect(self) -> None:
        """The server has just had its cue to ask."""
        self.were_refused, self._answered = False, None
        self._delivery = asyncio.create_task(self._deliver())

    async def delivered(self) -> None:
        if self._delivery:
            await asyncio.wait([self._delivery], timeout=_ANSWER_SECONDS)
            self.close()

    async def relay(self, asking: Awaitable[Json]) -> Json:
        answered = self._answered = asyncio.Event()
        try:
            answer = await asking
            self.given = digest_of(answer)
            return answer
        except RpcError:
            self.were_refused = True
            raise
        finally:
            answered.set()

    def close(self) -> None:
        if self._delivery:
            self._delivery.cancel()

    async def _deliver(self) -> None:
        # A server reads in order, so one that asks on its cue has done so by the time that it answers this.
        await self._ping()
        if self._answered:
            await self._answered.wait()
            if not self.were_refused:
                await self._ping()
                await asyncio.sleep(_UPTAKE_SECONDS)


def digest_of(answer: Json) -> str:
    return fingerprint(answer.get("roots"))[:16]
