"""The servers of the bundle that was last applied, and the clients that use them."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ..bundle import BadBundle, Bundle, ServerSpec
from ..core.policy import Policies
from ..core.service import Call, Client, Json
from ..wire.rpc import RpcError
from .failure import UpstreamError

if TYPE_CHECKING:
    from ..catalog.pins import Pins
    from ..guards.guards import GuardSet
    from .server import Upstream


POLL_SECONDS = 2.0
NOT_APPLIED = "Nothing has been applied here yet. Run `agentform apply` in the manifest's folder."

_Result = TypeVar("_Result")
_WITH_CONTENT = frozenset(("tools/call", "prompts/get", "resources/read", "tasks/result"))


class Member:
    """One server. It lasts as long as its launch settings do, and costs nothing until it is used."""

    def __init__(self, fleet: "Fleet", spec: ServerSpec) -> None:
        self.spec = spec
        self.existing: Upstream | None = None
        self._fleet = fleet

    @property
    def upstream(self) -> "Upstream":
        if self.existing is None:
            self.existing = self._fleet.new_upstream(self)
        return self.existing


class UpstreamPool(Protocol):
    """Processes that several fleets share."""

    def hold(
        self, fleet: "Fleet", member: Member, notify: Callable[[str, Json], None], *, transparent: bool
    ) -> "Upstream": ...

    def let_go(self, member: Member) -> bool: ...


class Fleet:
    def __init__(
        self,
        source: Path | Bundle,
        cache: Path,
        *,
        includes: Callable[[ServerSpec], bool],
        on_notification: Callable[[Member, str, Json], None],
        on_reload: Callable[[], None],
        transparent: bool = False,
        pool: UpstreamPool | None = None,
    ) -> None:
        self.cache = cache
        self.bundle = Bundle()
        self.policy, self.screen = Policies([]), Screen({})
        self.pins: Pins | None = None
        self.members: dict[str, Member] = {}
        self.clients: list[Client] = []
        self.problem: str | None = None
        """Why the bundle on disk is not the one being served."""
        self._includes, self._on_notification, self._on_reload = includes, on_notification, on_reload
        self._transparent, self._pool = transparent, pool
        self.path = os.fspath(source) if isinstance(source, Path) else None
        self._stamp: tuple[int, ...] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._upstreams: set[Upstream] = set()
        self._poll: asyncio.Task[None] | None = None
        if isinstance(source, Bundle):
            self._adopt(source)
        else:
            self._read_if_changed()

    def join(self, client: Client) -> None:
        if client not in self.clients:
            self.clients.append(client)
        if self.path and self._poll is None:
            self._poll = self.spawn(self._keep_reloading())
        self._begin(client)

    def leave(self, client: Client) -> None:
        if client in self.clients:
            self.clients.remove(client)

    def broadcast(self, method: str, params: Json | None = None) -> None:
        for client in self.clients:
            client.notify(method, params)

    def state_of(self, member: Member) -> Json:
        """Starts nothing. An error quotes the server, so it passes the guards."""
        state: Json = member.existing.status() if member.existing else {"state": "idle"}
        return {**state, "error": self.screen.text(state["error"], member)} if state.get("error") else state

    def reload(self) -> None:
        """One `stat`, unless there was an apply."""
        if self._read_if_changed():
            if self.clients:
                self._begin(self.clients[0])
            self._on_reload()

    def spawn(self, work: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        """Work that no single request owns. It ends with the fleet."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def new_upstream(self, member: Member) -> "Upstream":
        from .server import Upstream

        def notified(method: str, params: Json | None) -> None:
            if member.existing is upstream:
                self._on_notification(member, method, params or {})

        if self._pool:
            upstream = self._pool.hold(self, member, notified, transparent=self._transparent)
        else:
            upstream = Upstream(member.spec, self.bundle, self.cache, notified, transparent=self._transparent)
        self._upstreams.add(upstream)
        return upstream

    def release(self, member: Member) -> None:
        """End its process once the calls that it is serving are over."""
        if upstream := member.existing:
            member.existing = None
            if self._pool is None or self._pool.let_go(member):
                self.spawn(self._retire(upstream))
            else:
                self._upstreams.discard(upstream)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, *(each.stop() for each in self._upstreams), return_exceptions=True)

    async def _retire(self, upstream: "Upstream") -> None:
        await upstream.retire()
        self._upstreams.discard(upstream)

    async def _keep_reloading(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            self.reload()

    def _begin(self, client: Client) -> None:
        for member in self.members.values():
            if member.spec.lifecycle in ("eager", "keep-alive"):
                member.upstream.begin(client)

    def _read_if_changed(self) -> bool:
        if self.path is None:
            return False
        try:
            status = os.stat(self.path)
            stamp = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        except OSError:
            stamp = ()
        if stamp == self._stamp:
            return False
        self._stamp = stamp
        try:
            bundle, self.problem = Bundle.parse(Path(self.path).read_bytes()), None
        except FileNotFoundError:
            bundle, self.problem = Bundle(), NOT_APPLIED
        except (BadBundle, OSError) as problem:
            reason = (
                f"The gateway's settings cannot be read: {problem}." if isinstance(problem, OSError) else str(problem)
            )
            self.problem = reason + (" Until then the last good one is served." if self.members else "")
            return False
        return bundle != self.bundle and self._adopt(bundle)

    def secrets(self) -> list[str]:
        """What its running servers were given."""
        from ..guards.injected_secrets import secrets_of

        return [secret for each in self.members.values() if each.existing for secret in secrets_of(each.existing)]

    def _adopt(self, bundle: Bundle) -> bool:
        self.bundle = bundle
        self.policy, self.screen = (
            Policies(bundle.policies),
            Screen(bundle.guards, cuts=any(each.get("limit") for each in bundle.policies)),
        )
        self.pins = None if bundle.pins == "off" else _pins_of(bundle)
        specs = [spec for spec in bundle.servers if self._includes(spec)]
        before, kept = dict(self.members), dict[str, Member]()
        for spec in specs:
            if spec.name in before and before[spec.name].spec.launch_key == spec.launch_key:
                kept[spec.name] = before.pop(spec.name)
        for name, member in before.items():
            key = member.spec.launch_key
            if renamed := next((each for each in specs if each.name not in kept and each.launch_key == key), None):
                kept[renamed.name] = member
            else:
                self.release(self.members[name])
        self.members = {spec.name: kept.get(spec.name) or Member(self, spec) for spec in specs}
        for spec in specs:
            member = self.members[spec.name]
            member.spec = spec
            if member.existing:
                member.existing.spec, member.existing.bundle = spec, bundle
        return True


def _pins_of(bundle: Bundle) -> "Pins":
    from ..catalog.pins import Pins

    return Pins(bundle)


class Screen:
    """Where a server's words meet the guards. Without guards nothing changes."""

    def __init__(self, settings: dict[str, str], *, cuts: bool = False) -> None:
        self._settings = settings
        # The kept file of a cut result is always redacted.
        self._makes_markers = cuts or settings.get("credentials") == "redact"

    def holds_marker(self, arguments: object) -> str | None:
        """Why a call with these arguments must not run."""
        return self._guards.holds_marker(arguments) if self._makes_markers else None

    def result(self, result: Json, member: Member | None) -> Json:
        return self._guards.result(result, self._secrets(member)) if self._settings or self._makes_markers else result

    def error(self, problem: RpcError, member: Member | None) -> RpcError:
        return self._guards.error(problem, self._secrets(member)) if self._settings else problem

    def text(self, text: str, member: Member | None) -> str:
        return self._guards.text(text, self._secrets(member)) if self._settings and text else text

    def listed(self, item: Json, member: Member | None) -> Json | None:
        """None withholds the tool or prompt."""
        return self._guards.listed(item, self._secrets(member)) if self._settings else item

    async def request(self, member: Member, method: str, params: Json, call: Call) -> Json:
        """Any request but a tool call, which passes the whole chain."""
        try:
            result = await member.upstream.request(method, params, call)
        except RpcError as problem:
            raise self.error(problem, member) from None
        except UpstreamError as problem:
            raise UpstreamError(self.text(problem.message, member)) from None
        return self.result(result, member) if method in _WITH_CONTENT else result

    @cached_property
    def _guards(self) -> "GuardSet":
        from ..guards.guards import GuardSet

        return GuardSet(self._settings)

    def _secrets(self, member: Member | None) -> Sequence[str]:
        return self._guards.secrets_of(member.existing) if member and member.existing else ()
