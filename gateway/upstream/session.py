"""One run of a server. Takes requests in the neutral form, and speaks to the server in its own era."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING

from ..core.masking import Masker
from ..core.service import Call, Client, Json, is_object
from ..wire.frames import BadFrame, FrameReader, encode
from ..wire.rpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    LOG_LEVELS,
    METHOD_NOT_FOUND,
    RESOURCE_NOT_FOUND,
    ConnectionLost,
    Id,
    Peer,
    RpcError,
)
from .child import Child, StderrTail
from .eras import META, Greeting, Introduction
from .launch import ServerLaunch
from .roots import Roots

if TYPE_CHECKING:
    from .http.link import RemoteLink

MAX_INPUT_ROUNDS = 10

_MAY_ASK = ("tools/call", "prompts/get", "resources/read")
_SETUP_SECONDS = 2.0
"""How long a call waits on a log level or a subscription, which some servers never confirm."""
_LONGEST_PAUSE_SECONDS = 30.0
_SENT_KEPT = 16
_NO_DEADLINE = contextlib.nullcontext()
_SERVERS_METHODS = (
    *("ping", "roots/", "sampling/", "elicitation/"),
    *(f"notifications/{each}" for each in ("progress", "message", "tools", "prompts", "resources", "subscriptions")),
)

_OnRequest = Callable[[str, Json, Id], Awaitable[Json]]
_OnNotification = Callable[[str, Json], None]


class TooManyRounds(Exception):
    pass


@dataclass
class Interests:
    """What the client has asked for, which outlasts any one run of the server."""

    client: Client | None = None
    log_level: str | None = None
    resources: set[str] = field(default_factory=set[str])


@dataclass(slots=True)
class _Pending:
    """A request that the server is working on."""

    method: str
    call: Call | None
    deadline: asyncio.Timeout | None
    progress_token: object = None
    open_questions: int = 0
    seconds_left: float | None = None
    finished: bool = False

    async def ask(self, asker: Call | Client, method: str, params: Json | None) -> Json:
        """The clock stops meanwhile, since a person may be the one who answers."""
        now, deadline = asyncio.get_running_loop().time, self.deadline
        if deadline and (when := deadline.when()) is not None and not deadline.expired():
            self.seconds_left = when - now()
            deadline.reschedule(None)
        self.open_questions += 1
        try:
            return await asker.ask(method, params)
        finally:
            self.open_questions -= 1
            is_waiting = not (self.open_questions or self.finished)
            if deadline and self.seconds_left is not None and is_waiting and not deadline.expired():
                deadline.reschedule(now() + self.seconds_left)


class Session:
    greeting: Greeting
    link: "Child | RemoteLink"
    peer: Peer

    def __init__(self, mask: Masker, interests: Interests, on_notification: Callable[[str, Json], None]) -> None:
        self._interests, self._on_notification = interests, on_notification
        self.roots = Roots(lambda: self._set_up("ping", {}))
        self._sent: deque[Json] = deque(maxlen=_SENT_KEPT)
        """The last messages of ours that a server might have sent too."""
        self.stderr = StderrTail(mask)
        self.scrubbed: Callable[[Json], Json] = lambda params: params
        """Agents write progress and log messages to their own logs, so these lose their secrets even without guards."""
        self._frames = FrameReader()
        self._pending: dict[int, _Pending] = {}
        self._request_numbers = count(1)
        self._log_level: str | None = None
        self._listener: asyncio.Task[None] | None = None
        self._listening = asyncio.Event()
        self._changing_listener = asyncio.Lock()

    async def spawn(self, launch: ServerLaunch) -> None:
        child = self.link = Child(self._read, self.stderr.feed)

        def send(message: Json) -> None:
            if "method" not in message or message["method"] == "ping":
                self._sent.append(message)
            child.write(encode(message))

        self.peer = Peer(send, self._answer, self._notified, answers_junk=False)
        self.peer.takes_batches = True
        await child.start(launch.command, launch.environment, launch.cwd, stdin=True)
        child.ended.add_done_callback(self._close)

    def attach(self, new_link: "Callable[[_OnRequest, _OnNotification], RemoteLink]") -> "RemoteLink":
        link = self.link = self.peer = new_link(self._answer, self._notified)
        link.ended.add_done_callback(self._close)
        return link

    async def restore_interests(self) -> None:
        if self.greeting.era == "modern":
            return await self._listen()
        if self._interests.client and "roots" in self._interests.client.capabilities:
            self.roots.expect()
        for uri in list(self._interests.resources):
            await self._set_up("resources/subscribe", {"uri": uri})
        return await self.set_log_level(self._interests.log_level)

    def offers(self, capability: str, feature: str | None = None) -> bool:
        offer = self.greeting.description["capabilities"].get(capability)
        return offer is not None if feature is None else is_object(offer) and bool(offer.get(feature))

    async def set_log_level(self, level: str | None) -> None:
        if level and self.greeting.era == "legacy" and self.offers("logging"):
            self._log_level = level
            await self._set_up("logging/setLevel", {"level": level})

    async def request(self, method: str, params: Json, call: Call | None, timeout: float | None) -> Json:
        """Raises RpcError, ConnectionLost, TimeoutError or TooManyRounds."""
        if self.roots.are_due:
            await self.roots.delivered()
        number, deadline = next(self._request_numbers), None if timeout is None else asyncio.timeout(timeout)
        pending = self._pending[number] = _Pending(method, call, deadline)
        if is_object(meta := params.get("_meta")) and "progressToken" in meta:
            pending.progress_token = meta["progressToken"]
            params = {**params, "_meta": {**meta, "progressToken": number}}
        try:
            async with deadline or _NO_DEADLINE:
                if self.greeting.era == "modern":
                    return await self._request_modern(method, params, pending)
                if call and (level := call.log_level) and not _admits(self._log_level, level):
                    await self.set_log_level(level)
                if self.roots.were_refused and call and call.client.modern and method in _MAY_ASK:
                    # Such a client can be asked only during a call, so the server is prompted to ask again.
                    self.peer.notify("notifications/roots/list_changed")
                    self.roots.expect()
                    await self.roots.delivered()
                return await self.peer.request(method, params)
        finally:
            pending.finished = True
            del self._pending[number]

    async def _request_modern(self, method: str, params: Json, pending: _Pending) -> Json:
        if method in ("resources/subscribe", "resources/unsubscribe"):
            if not self.offers("resources", "subscribe"):
                raise RpcError(METHOD_NOT_FOUND, "This server has no resource subscriptions.")
            await self._listen()
            return {}
        if method == "ping":
            return {}
        call = pending.call
        client = call.client if call else self._interests.client
        meta = Introduction.of(client).meta
        if level := (call and call.log_level) or self._interests.log_level:
            meta[META + "logLevel"] = level
        if is_object(given := params.get("_meta")):
            meta = given | meta
        passes_through = call is not None and call.client.modern
        attempt = {**params, "_meta": meta}
        for rounds in count():
            try:
                result = _without_meta(await self.peer.request(method, attempt), "serverInfo")
            except RpcError as problem:
                if method == "resources/read" and problem.code == INVALID_PARAMS and not passes_through:
                    body = {**problem.body, "code": RESOURCE_NOT_FOUND}
                    raise RpcError(RESOURCE_NOT_FOUND, problem.message, problem.data, body=body) from None
                raise
            if passes_through or result.get("resultType") != "input_required":
                return result
            if rounds == MAX_INPUT_ROUNDS:
                break
            attempt = {**params, "_meta": meta, **await self._gather_input(result, pending)}
        raise TooManyRounds

    async def _gather_input(self, result: Json, pending: _Pending) -> Json:
        retry: Json = {"requestState": result["requestState"]} if "requestState" in result else {}
        if is_object(questions := result.get("inputRequests")):
            answers = retry["inputResponses"] = dict[str, Json]()
            for key, question in questions.items():
                if not is_object(question) or not isinstance(method := question.get("method"), str):
                    raise RpcError(INTERNAL_ERROR, "The server asked for input without saying what kind.")
                params = question.get("params")
                if is_object(params) and params.get("mode") == "url":
                    # The earlier era requires an id here, which the stateless one dropped.
                    params = {"elicitationId": f"{key}-{next(self._request_numbers)}", **params}
                answers[key] = await pending.ask(pending.call or self._client(), method, params)
        return retry

    async def _answer(self, method: str, params: Json, _number: Id) -> Json:
        if method == "ping":
            return {}
        asking = self._ask(method, params)
        return await (self.roots.relay(asking) if method == "roots/list" else asking)

    async def _ask(self, method: str, params: Json) -> Json:
        # The request does not say which call caused it. The likeliest is the newest that is not already waiting.
        suspects = [each for each in reversed(self._pending.values()) if each.call and each.method in _MAY_ASK]
        pending = min(suspects, key=lambda pending: pending.open_questions > 0, default=None)
        if pending and pending.call:
            return await pending.ask(pending.call, method, params)
        return await self._client().ask(method, params)

    def _client(self) -> Client:
        if self._interests.client is None:
            raise RpcError(METHOD_NOT_FOUND, "No client is connected that could answer.")
        return self._interests.client

    def _notified(self, method: str, params: Json) -> None:
        if method == "notifications/message" or (method == "notifications/progress" and "message" in params):
            params = self.scrubbed(params)
        if method == "notifications/progress":
            token = params.get("progressToken")
            pending = self._pending.get(token) if type(token) is int else None
            if pending and pending.call and pending.progress_token is not None:
                pending.call.notify(method, {**params, "progressToken": pending.progress_token})
        elif method == "notifications/subscriptions/acknowledged":
            self._listening.set()
        elif method == "notifications/message" and (call := self._call_wanting_logs()):
            if _admits(call.log_level, params.get("level")):
                call.notify(method, params)
        else:
            self._on_notification(method, _without_meta(params, "subscriptionId"))

    def _call_wanting_logs(self) -> Call | None:
        calls = (pending.call for pending in reversed(self._pending.values()))
        return next((call for call in calls if call and call.log_level), None)

    async def _set_up(self, method: str, params: Json) -> None:
        with contextlib.suppress(RpcError, ConnectionLost, TimeoutError):
            async with asyncio.timeout(_SETUP_SECONDS):
                await self.peer.request(method, params, cancellable=False)

    async def _listen(self) -> None:
        """A filter cannot be changed, so a new subscription replaces the old one, overlapping it to lose nothing."""
        async with self._changing_listener:
            kinds = ("tools", "prompts", "resources")
            wanted: Json = {f"{kind}ListChanged": True for kind in kinds if self.offers(kind, "listChanged")}
            if self._interests.resources:
                wanted["resourceSubscriptions"] = sorted(self._interests.resources)
            previous = self._listener
            self._listening.clear()
            self._listener = asyncio.create_task(self._keep_listening(wanted)) if wanted else None
            try:
                if wanted:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._listening.wait(), _SETUP_SECONDS)
            finally:
                if previous:
                    previous.cancel()
                    await asyncio.wait([previous])

    async def _keep_listening(self, wanted: Json) -> None:
        meta = Introduction.of(self._interests.client).meta
        pause = _SETUP_SECONDS
        with contextlib.suppress(RpcError):
            while self.link.running:
                began = asyncio.get_running_loop().time()
                try:
                    await self.peer.request("subscriptions/listen", {"notifications": wanted, "_meta": meta})
                    pause = _SETUP_SECONDS
                except ConnectionLost:
                    # A remote server that restarts ends the stream, but not this session.
                    self._listening.set()
                    lasted = asyncio.get_running_loop().time() - began > _SETUP_SECONDS
                    pause = _SETUP_SECONDS if lasted else min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
        self._listening.set()

    def _read(self, data: bytes) -> None:
        for message in self._frames.feed(data):
            if isinstance(message, BadFrame) and message.within and not self._is_echo(message.within):
                message = message.within
            self.peer.receive(message)

    def _is_echo(self, message: Json) -> bool:
        """Text before a message may be stray output, or the server's log of what it has received."""
        is_clients_method = "method" in message and not str(message["method"]).startswith(_SERVERS_METHODS)
        return is_clients_method or message in self._sent

    def _close(self, _ended: object) -> None:
        self.stderr.flush()
        self.peer.close()
        self.roots.close()
        if self._listener:
            self._listener.cancel()


def _admits(threshold: str | None, level: object) -> bool:
    if threshold not in LOG_LEVELS or level not in LOG_LEVELS:
        return threshold is not None
    return LOG_LEVELS.index(level) >= LOG_LEVELS.index(threshold)


def _without_meta(message: Json, key: str) -> Json:
    if is_object(meta := message.get("_meta")) and meta.pop(META + key, None) is not None and not meta:
        del message["_meta"]
    return message
