"""One configured server: when it starts and stops, and what a caller is told when it fails."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path
from time import monotonic

from ..bundle import Bundle, ServerSpec
from ..catalog.catalog import BY_METHOD
from ..core.masking import Masker
from ..core.service import Call, Client, Json, is_array, is_object
from ..wire.frames import MAX_FRAME_BYTES
from ..wire.rpc import METHOD_NOT_FOUND, UNSUPPORTED_VERSION, ConnectionLost, RpcError
from .eras import Introduction, explain_refusal
from .failure import LoginNeeded, RemoteFailure, SessionExpired, UpstreamError
from .launch import ServerLaunch, StartFailure, prepare_launch
from .session import MAX_INPUT_ROUNDS, Interests, Session, TooManyRounds
from .start import connect_session, describe_exit, quote_stderr, start_session

MAX_PAGES = 1000

_FIRST_RESTART_SECONDS = 0.25


class Upstream:
    def __init__(
        self,
        spec: ServerSpec,
        bundle: Bundle,
        cache: Path,
        on_notification: Callable[[str, Json], None],
        *,
        transparent: bool = False,
    ) -> None:
        self.bundle = bundle
        self.injected: list[str] = []
        """The values that were filled in for the latest child. Pins leave all of them out."""
        self.fetched: dict[str, str] = {}
        """Those of them that `env_from` gave, by name."""
        self.mask = Masker(())
        """Hides those of them that may be secrets."""
        self._spec, self._cache, self._on_notification, self._transparent = spec, cache, on_notification, transparent
        self._interests = Interests()
        self._session: Session | None = None
        self._starting: asyncio.Task[Session | UpstreamError] | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._stopping: set[asyncio.Task[None]] = set()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._error: str | None = None
        self._failed_at: float | None = None
        self._users = 0
        self._unused = asyncio.Event()
        self._last_used = 0.0
        self._begun = self._retired = False

    @property
    def spec(self) -> ServerSpec:
        return self._spec

    @spec.setter
    def spec(self, spec: ServerSpec) -> None:
        """For changes that keep the `launch_key`."""
        previous, self._spec = self._spec, spec
        if (spec.allow_empty, spec.protocol) != (previous.allow_empty, previous.protocol):
            self._failed_at = None
        if self._session:
            self._session.stderr.echo_as = spec.name if spec.debug else None
            self._stop_when_idle()
        if self._begun and spec.lifecycle != previous.lifecycle:
            self._cancel_keeper()
            self.begin(self._interests.client)

    @property
    def session(self) -> Session | None:
        """Another one after each start."""
        return self._session

    def begin(self, client: Client | None) -> None:
        """Start in the background, if the lifecycle asks for that."""
        self._interests.client = client or self._interests.client
        self._begun = True
        if self._spec.lifecycle in ("eager", "keep-alive") and not (self._keeper or self._retired):
            self._keeper = asyncio.create_task(self._keep_running())

    async def connect(self, client: Client | None, *, retry: bool = False) -> Json:
        """The server's `capabilities`, `serverInfo` and `instructions`. `retry` ignores the backoff."""
        if retry:
            self._failed_at = None
        self._users += 1
        try:
            return dict((await self._running(client)).greeting.description)
        finally:
            self._release()

    async def request(self, method: str, params: Json, call: Call | None) -> Json:
        """Raises RpcError for the server's own errors, and UpstreamError for ours. Nothing that ran is sent twice."""
        self._users += 1
        try:
            if method == "logging/setLevel":
                return await self._set_log_level(params)
            if method in ("resources/subscribe", "resources/unsubscribe"):
                return await self._change_subscription(method, params, call)
            return await self._send(await self._running(call.client if call else None), method, params, call)
        finally:
            self._release()

    async def list_all(self, method: str, call: Call | None) -> list[Json]:
        kind = BY_METHOD[method]
        self._users += 1
        try:
            session = await self._running(call.client if call else None)
            return await self._read_pages(session, method, kind.key, call) if session.offers(kind.capability) else []
        except RpcError as problem:
            # Many servers with resources have no list of templates.
            if problem.code == METHOD_NOT_FOUND:
                return []
            raise
        finally:
            self._release()

    def notify(self, method: str, params: Json | None = None) -> None:
        """Starts nothing. A stateless server asks for roots whenever it needs them, so it is not told of changes."""
        session = self._live_session()
        if session and (session.greeting.era == "legacy" or method != "notifications/roots/list_changed"):
            session.peer.notify(method, params or None)

    def status(self) -> Json:
        session, wait = self._live_session(), self._seconds_until_retry()
        failed = self._failed_at is not None
        return {
            "state": "running" if session else "starting" if self._starting else "failed" if failed else "idle",
            "era": session.greeting.era if session else None,
            "pid": session.link.pid if session else None,
            "error": self._error,
            "retry_in": round(wait, 1) if wait else None,
        }

    async def retire(self) -> None:
        """Stop once the calls in flight are done."""
        self._retired = True
        self._cancel_keeper()
        while self._users:
            self._unused.clear()
            await self._unused.wait()
        await self.stop()

    async def stop(self) -> None:
        """Stop now. A later request starts the server again."""
        self._begun = False
        self._cancel_keeper()
        if starting := self._starting:
            starting.cancel()
            await asyncio.wait([starting])
        self._drop_session()
        if self._stopping:
            await asyncio.wait(self._stopping)

    async def _send(self, session: Session, method: str, params: Json, call: Call | None, again: bool = True) -> Json:
        name, timeout = self._spec.name, self._spec.start_timeout if method in BY_METHOD else self._spec.timeout
        try:
            return await session.request(method, params, call, timeout)
        except LoginNeeded as problem:
            raise UpstreamError(self.mask(problem.reason)) from None
        except RemoteFailure as problem:
            if again and isinstance(problem, SessionExpired):
                return await self._send(await self._running(None), method, params, call, again=False)
            effect = "may or may not have taken effect" if problem.may_have_run else "did not run"
            raise UpstreamError(f"Server '{name}' {problem.reason}. The call {effect}.") from None
        except ConnectionLost:
            raise UpstreamError(
                f"Server '{name}' {describe_exit(session)} during the call, which may or may not have taken effect. "
                f"It starts again on the next call.{quote_stderr(session)}"
            ) from None
        except TimeoutError:
            raise UpstreamError(f"Server '{name}' timed out after {timeout:g} s, so the call was cancelled.") from None
        except TooManyRounds:
            raise UpstreamError(f"Server '{name}' still wanted input after {MAX_INPUT_ROUNDS} rounds.") from None
        except RpcError as problem:
            if problem.code != UNSUPPORTED_VERSION:
                raise
            # Passed on, this would tell the client that its own version is the wrong one.
            raise UpstreamError(f"Server '{name}' refused the call: {self.mask(explain_refusal(problem))}") from None

    async def _read_pages(self, session: Session, method: str, key: str, call: Call | None) -> list[Json]:
        items: list[Json] = []
        cursors: list[object] = []
        previous: object = None
        size = 0
        while len(cursors) < MAX_PAGES and size <= MAX_FRAME_BYTES:
            result = await self._send(session, method, {"cursor": cursors[-1]} if cursors else {}, call)
            # A server that ignores the cursor gives its first page twice.
            if is_array(page := result.get(key)) and page != previous:
                items += filter(is_object, page)
            if (cursor := result.get("nextCursor")) is None or cursor in cursors:
                return items
            cursors.append(cursor)
            previous = page
            size += len(repr(result))
        raise UpstreamError(
            f"Server '{self.spec.name}' answers `{method}` with more than {MAX_PAGES:,} pages "
            f"or {MAX_FRAME_BYTES >> 20} MiB."
        )

    async def _set_log_level(self, params: Json) -> Json:
        self._interests.log_level = params.get("level")
        if session := self._live_session():
            await session.set_log_level(self._interests.log_level)
        return {}

    async def _change_subscription(self, method: str, params: Json, call: Call | None) -> Json:
        uri, resources = str(params.get("uri")), self._interests.resources
        if method == "resources/unsubscribe":
            resources.discard(uri)
            session = self._live_session()
            return await self._send(session, method, params, call) if session else {}
        session = await self._running(call.client if call else None)
        is_new = uri not in resources
        resources.add(uri)
        try:
            return await self._send(session, method, params, call)
        except BaseException:
            if is_new:
                resources.discard(uri)
            raise

    def _live_session(self) -> Session | None:
        return self._session if self._session and self._session.link.running else None

    async def _running(self, client: Client | None) -> Session:
        self._interests.client = client or self._interests.client
        if session := self._live_session():
            return session
        if not self._starting:
            if wait := self._seconds_until_retry():
                sooner = "" if self._transparent else ", or at once if you call agentform__connect"
                raise UpstreamError(f"{self._error}\nIt can be tried again in {max(wait, 1):.0f} s{sooner}.")
            self._starting = asyncio.create_task(self._start())
            self._starting.add_done_callback(self._start_finished)
        starting = self._starting
        # Unlike a plain await, this leaves the shared start running when one caller is cancelled.
        await asyncio.wait([starting])
        if starting.cancelled():
            raise UpstreamError(f"Server '{self._spec.name}' was stopped while it was starting.")
        if isinstance(outcome := starting.result(), UpstreamError):
            raise UpstreamError(outcome.message)
        return outcome

    async def _start(self) -> Session | UpstreamError:
        """A failure is returned, since every caller may be gone by then."""
        self._drop_session()
        if self._stopping and not self._spec.url:
            # The last process may still hold a port or a lock that the next one needs.
            await asyncio.wait(self._stopping)
        try:
            launch = await prepare_launch(self._spec, self.bundle)
            self.injected, self.fetched, self.mask = launch.injected, launch.fetched, Masker(launch.secrets)
            session = await self._open_session(launch)
        except LoginNeeded as problem:
            # No backoff: the call after the login must work.
            self._error, self._failed_at = self.mask(problem.reason), None
            return UpstreamError(self._error)
        except StartFailure as problem:
            self._error = f"Server '{self._spec.name}' could not start: {self.mask(str(problem))}"
            self._failed_at = monotonic()
            return UpstreamError(self._error)
        self._session, self._error, self._failed_at, self._last_used = session, None, None, monotonic()
        session.link.ended.add_done_callback(lambda _: self._note_death(session))
        self._stop_when_idle()
        return session

    def _introduction(self) -> Introduction:
        client = Introduction.of(self._interests.client)
        if self._interests.client is None and self._spec.pinned is not None:
            # As for `lock`. Pins must cover the tools that a server offers only to a client that can answer it.
            return Introduction({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}, client.info)
        return client

    async def _open_session(self, launch: ServerLaunch) -> Session:
        spec, client = self._spec, self._introduction()
        if not launch.address:
            return await start_session(spec, launch, client, self._cache, self._new_session)
        tokens = Path(self.bundle.tokens or self._cache / "tokens")
        return await connect_session(
            spec, launch.address, launch.secrets, client, self._cache, tokens, self._new_session
        )

    def _start_finished(self, _start: object) -> None:
        self._starting = None

    def _new_session(self) -> Session:
        session = Session(self.mask, self._interests, self._on_notification)
        session.scrubbed = self._scrubbed
        session.stderr.scrubbed = lambda text: self._scrubbed({"text": text})["text"]
        session.stderr.echo_as = self._spec.name if self._spec.debug else None
        return session

    def _scrubbed(self, said: Json) -> Json:
        from ..guards.guards import scrubbed
        from ..guards.injected_secrets import secrets_of

        return scrubbed(said, secrets_of(self))

    def _note_death(self, session: Session) -> None:
        if session is self._session:
            self._error = f"Server '{self._spec.name}' {describe_exit(session)}.{quote_stderr(session)}"
            self._drop_session()

    def _seconds_until_retry(self) -> float:
        return 0 if self._failed_at is None else max(0, self._failed_at + self._spec.backoff - monotonic())

    def _release(self) -> None:
        self._users -= 1
        self._last_used = monotonic()
        if not self._users:
            self._unused.set()
            if self._retired:
                self._drop_session()
            elif not self._idle_timer:
                self._stop_when_idle()

    def _stop_when_idle(self) -> None:
        """One timer that looks again when it fires costs less than a new one for each call."""
        self._cancel_idle_timer()
        # A stopped server could not report the updates that were subscribed to.
        if not self._session or self._spec.lifecycle != "lazy" or self._users or self._interests.resources:
            return
        if self._transparent and not self._spec.asks_for_idle_stop:
            return
        if (seconds := self._last_used + self._spec.idle_timeout - monotonic()) > 0:
            self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._stop_when_idle)
        else:
            self._drop_session()

    def _drop_session(self) -> None:
        self._cancel_idle_timer()
        session, self._session = self._session, None
        if session and not session.link.ended.done():
            session.link.begin_stop()
            self._stopping.add(session.link.ended)
            session.link.ended.add_done_callback(self._stopping.discard)

    async def _keep_running(self) -> None:
        pause = _FIRST_RESTART_SECONDS
        while True:
            session = None
            with contextlib.suppress(UpstreamError):
                session = await self._running(None)
            if self._spec.lifecycle != "keep-alive":
                return
            started = monotonic()
            if session:
                await asyncio.wait([session.link.ended])
            if monotonic() - started > self._spec.backoff:
                pause = _FIRST_RESTART_SECONDS
            await asyncio.sleep(max(pause, self._seconds_until_retry()))
            pause = max(_FIRST_RESTART_SECONDS, min(pause * 2, self._spec.backoff))

    def _cancel_keeper(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            self._keeper = None

    def _cancel_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer = None
