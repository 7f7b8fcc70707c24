"""The legacy SSE transport: one stream carries every reply, and names the address that takes messages."""

import asyncio

import httpx2

from ...core.service import Json
from ..failure import RemoteFailure
from .client import read_body
from .link import RemoteLink, as_failure, decode, events, is_event_stream


class SseLink(RemoteLink):
    _endpoint: asyncio.Future[httpx2.URL]

    async def open(self) -> None:
        self._endpoint = asyncio.get_running_loop().create_future()
        self._spawn(self._read_stream())
        await self._endpoint

    async def _post(self, message: Json, body: bytes, reply: asyncio.Future[Json] | None) -> None:
        async with self._http.exchange(
            "POST",
            {"content-type": "application/json"},
            body,
            url=self._endpoint.result(),
            patience=self.patience,
            repeatable=message.get("method") != "tools/call",
        ) as response:
            content = await read_body(response)
            if response.status_code == 404:
                raise self._expire()
            if not response.is_success:
                raise self._http.refusal(response, content)

    async def _read_stream(self) -> None:
        failure = RemoteFailure("closed its event stream", may_have_run=True)
        try:
            async with self._http.exchange("GET", {"accept": "text/event-stream"}, patience=self.patience) as response:
                if not response.is_success:
                    raise self._http.refusal(response, await read_body(response))
                if not is_event_stream(response):
                    raise RemoteFailure("sent no event stream. Check its `url` and `transport`")
                async for event in events(response):
                    if event.event == "endpoint" and not self._endpoint.done():
                        self._endpoint.set_result(self._http.resolve(response.url, event.data))
                    elif event.event == "message" and self._endpoint.done():
                        self.receive(decode(event.data.encode()))
        except Exception as problem:
            failure = as_failure(problem)
        for waiting in (self._endpoint, *self._awaited.values()):
            if not waiting.done():
                waiting.set_exception(failure)
        self._expire()
