"""Streamable HTTP, in both eras. The SDK's own transport is not used, since its typed messages lose unknown fields."""

import asyncio
import contextlib
from dataclasses import dataclass

import httpx2
from mcp.shared import inbound

from ...core.service import Json, is_array, is_object
from ...wire.frames import BadFrame
from ...wire.rpc import RpcError
from ..eras import LEGACY_VERSION, META, MODERN_VERSION
from ..failure import RemoteFailure
from .client import read_body
from .link import RemoteLink, decode, events, is_event_stream

_HEADER_MISMATCH = -32020
_MAX_PAGES = 1000
_STREAM_OPENING_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0
_POST_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}

_Marks = dict[str, dict[tuple[str, ...], str]]
"""For each tool, the arguments that its schema marks with `x-mcp-header`."""


@dataclass
class _Position:
    """Where a legacy stream can be taken up again, and after how many seconds."""

    event_id: str = ""
    pause: float = 1.0


class StreamableLink(RemoteLink):
    _session_id: str | None = None
    _version: str | None = None
    _settled = False

    async def open(self) -> None:
        self._marks: _Marks = {}
        self._listing = asyncio.Lock()

    async def settle(self) -> None:
        await super().settle()
        self._settled = True
        if self.era == "legacy":
            tried = asyncio.Event()
            self._spawn(self._listen(tried))
            # What a server sends before the stream is open is lost. Some hold back its headers, though.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(tried.wait(), _STREAM_OPENING_SECONDS)

    async def request(self, method: str, params: Json | None = None, *, cancellable: bool = True) -> Json:
        if self.era == "modern" and method == "tools/call" and params:
            return await self._call_tool(params)
        result = await super().request(method, params, cancellable=cancellable)
        if method == "initialize":
            self._version = str(result.get("protocolVersion") or LEGACY_VERSION)
        elif self.era == "modern" and method == "tools/list" and is_array(tools := result.get("tools")):
            result["tools"] = [tool for tool in tools if self._note_marks(tool)]
        return result

    def receive(self, message: object) -> None:
        if is_object(message) and message.get("method") == "notifications/tools/list_changed":
            self._marks.clear()
        super().receive(message)

    async def _call_tool(self, params: Json) -> Json:
        await self._learn_marks(params)
        try:
            return await super().request("tools/call", params)
        except RpcError as problem:
            if problem.code != _HEADER_MISMATCH:
                raise
        # The call was refused before it ran, most likely because the tool's schema has changed.
        self._marks.pop(str(params.get("name")), None)
        await self._learn_marks(params)
        return await super().request("tools/call", params)

    async def _learn_marks(self, call: Json) -> None:
        """A tool can be called from the cached catalog, before this connection has listed anything."""
        if (name := str(call.get("name"))) in self._marks:
            return
        meta = {key: value for key, value in call.get("_meta", {}).items() if key.startswith(META)}
        cursors: list[object] = []
        async with self._listing:
            with contextlib.suppress(RpcError):
                while name not in self._marks and len(cursors) < _MAX_PAGES:
                    position = {"cursor": cursors[-1]} if cursors else {}
                    page = await self.request("tools/list", {"_meta": meta, **position})
                    if (cursor := page.get("nextCursor")) is None or cursor in cursors:
                        break
                    cursors.append(cursor)
            self._marks.setdefault(name, {})

    def _note_marks(self, tool: object) -> bool:
        """False for a tool whose marks are invalid, which the protocol says to leave out."""
        if not is_object(tool):
            return True
        if inbound.find_invalid_x_mcp_header(schema := tool.get("inputSchema")):
            return False
        self._marks[str(tool.get("name"))] = inbound.x_mcp_header_map(schema)
        return True

    def _session_headers(self) -> dict[str, str]:
        headers = {"mcp-session-id": self._session_id, inbound.MCP_PROTOCOL_VERSION_HEADER: self._version}
        return {name: value for name, value in headers.items() if value}

    def _routing_headers(self, message: Json) -> dict[str, str]:
        method, params = message.get("method", ""), message.get("params", {})
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: MODERN_VERSION}
        if method:
            headers[inbound.MCP_METHOD_HEADER] = method
        if (key := inbound.NAME_BEARING_METHODS.get(method)) and isinstance(name := params.get(key), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and is_object(arguments := params.get("arguments")):
                headers |= inbound.mcp_param_headers(self._marks.get(name, {}), arguments)
        return headers

    async def _post(self, message: Json, body: bytes, reply: asyncio.Future[Json] | None) -> None:
        method, position = message.get("method"), _Position()
        headers = _POST_HEADERS | (self._routing_headers(message) if self.era == "modern" else self._session_headers())
        try:
            async with self._http.exchange(
                "POST", headers, body, patience=self.patience, repeatable=method != "tools/call"
            ) as response:
                if method == "initialize" and response.is_success:
                    self._session_id = response.headers.get("mcp-session-id")
                if not is_event_stream(response):
                    return self._take_body(response, await read_body(response), message, reply)
                await self._take_events(response, position)
        except RemoteFailure:
            if not position.event_id:
                raise
        while reply and not reply.done():
            if not await self._resume(position):
                raise RemoteFailure("closed the response before it answered", may_have_run=True)
        return None

    def _take_body(
        self, response: httpx2.Response, body: bytes, sent: Json, reply: asyncio.Future[Json] | None
    ) -> None:
        status, content = response.status_code, decode(body)
        error = content.get("error") if is_object(content) else None
        is_answer = is_object(content) and "id" in sent and content.get("id") == sent["id"]
        names_session = not response.is_success and b"session" in body.lower()
        if self._settled and self._session_id and status == 404 and (names_session or not is_answer):
            raise self._expire()
        # Many servers say with 400 that they do not know a session. An error of the request's own would bear its id.
        if self._settled and status == 400 and names_session and not is_answer:
            raise self._expire()
        if not response.is_success and not (is_answer and is_object(error) and status in (400, 404, 500)):
            raise self._http.refusal(response, body)
        for message in content if is_array(content) else [content]:
            self.receive(message)
        if reply and not reply.done():
            what = "something other than JSON" if isinstance(content, BadFrame) else "no reply"
            raise RemoteFailure(f"sent {what} with HTTP {status}. Check its `url`", may_have_run=True, status=status)

    async def _take_events(self, response: httpx2.Response, position: _Position) -> None:
        async for event in events(response):
            position.event_id = event.id or position.event_id
            if event.retry is not None:
                position.pause = min(max(event.retry / 1000, 0.05), _LONGEST_PAUSE_SECONDS)
            if event.event == "message" and event.data:
                self.receive(decode(event.data.encode()))

    def _stream_headers(self, position: _Position) -> dict[str, str]:
        resuming = {"last-event-id": position.event_id} if position.event_id else {}
        return {"accept": "text/event-stream", **self._session_headers(), **resuming}

    async def _resume(self, position: _Position) -> bool:
        """Asks for the rest of a response, which does not send its request again."""
        if self.era == "modern" or not position.event_id:
            return False
        await asyncio.sleep(position.pause)
        before = position.event_id
        with contextlib.suppress(RemoteFailure):
            async with self._http.exchange("GET", self._stream_headers(position), patience=self.patience) as response:
                if is_event_stream(response):
                    await self._take_events(response, position)
                    return True
        return position.event_id != before

    async def _listen(self, tried: asyncio.Event) -> None:
        """The stream for what a legacy server says outside any request."""
        position, failures, was_open = _Position(), 0, False
        while True:
            failures = min(failures + 1, 10)
            with contextlib.suppress(Exception):
                async with self._http.exchange("GET", self._stream_headers(position)) as response:
                    tried.set()
                    if is_event_stream(response):
                        failures, was_open = 0, True
                        await self._take_events(response, position)
                    elif response.status_code < 500 and response.status_code not in (401, 409, 429):
                        # From a server that never had such a stream, a 404 says nothing about the session.
                        if was_open and self._session_id and response.status_code in (400, 404):
                            self._expire()
                        return
            tried.set()
            await asyncio.sleep(min(position.pause * 2**failures, _LONGEST_PAUSE_SECONDS))

    async def _say_goodbye(self) -> None:
        if self._session_id and not self._expired:
            async with self._http.exchange("DELETE", self._session_headers()):
                pass
