"""Starting a server, or connecting to one, in the right protocol era, which is found out once and remembered."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..bundle import Era, ServerSpec
from ..core.private_files import read_json, write_json
from ..wire.rpc import ConnectionLost, RpcError
from .eras import Greeting, Introduction, discover, explain_refusal, initialize, probe
from .failure import LoginNeeded, RemoteFailure
from .launch import Address, ServerLaunch, StartFailure, explain_spawn_error
from .session import Session

if TYPE_CHECKING:
    from .http.client import Http
    from .http.link import RemoteLink


_PATIENCE_SECONDS, _PATIENCE_WITH_MODERN_SECONDS = 0.5, 3.0

_Opening = Era | Literal["probe"]
_UNSURE = "unsure"
_PROBE_SECONDS = 10.0
_PATIENCE_WITHOUT_TIMEOUT_SECONDS = 60.0
_NOT_ABOUT_THE_ERA = (401, 403, 407, 429, 502, 503, 504)


async def start_session(
    spec: ServerSpec, launch: ServerLaunch, client: Introduction, cache: Path, new_session: Callable[[], Session]
) -> Session:
    """Raises StartFailure, whose text the caller must mask, and then leaves no process behind."""
    memory, remembered = _recall(spec, client, cache)
    patience = _PATIENCE_WITH_MODERN_SECONDS if remembered == "modern" else _PATIENCE_SECONDS
    # The second opening gets a new process, since the wrong one kills some servers.
    openings: list[_Opening] = ["legacy", "probe"] if remembered == "legacy" else ["probe", "legacy"]
    if spec.protocol:
        openings = [spec.protocol]
    deadline = asyncio.get_running_loop().time() + spec.start_timeout
    reason = ""
    for opening in openings:
        session = new_session()
        try:
            await session.spawn(launch)
        except (OSError, ValueError) as problem:
            raise StartFailure(explain_spawn_error(problem, spec.command, launch.cwd) + ".") from None
        try:
            async with asyncio.timeout_at(deadline):
                session.greeting = await _greet(session, opening, client, patience)
            await session.restore_interests()
        except (RpcError, ConnectionLost, TimeoutError) as problem:
            await session.link.stop()
            reason = _explain_failed_start(problem, session, spec) + quote_stderr(session)
            if isinstance(problem, TimeoutError):
                if not spec.protocol:
                    # It may have hung on this opening, so the next start begins with the other.
                    write_json(memory, "legacy" if opening == "probe" else _UNSURE)
                break
            if isinstance(problem, RpcError) and opening == "probe":
                break
        except BaseException:
            await session.link.stop()
            raise
        else:
            if not spec.protocol and session.greeting.era != remembered:
                write_json(memory, session.greeting.era)
            return session
    raise StartFailure(reason)


def _recall(spec: ServerSpec, client: Introduction, cache: Path) -> tuple[Path, object]:
    """Where the era that works is kept, and the one to try first. Pins hold the tools of the era that `lock` saw."""
    opens_legacy = client.is_legacy and spec.pinned is None
    memory = cache / "eras" / f"{spec.launch_key}{'.legacy' if opens_legacy else ''}.json"
    return memory, read_json(memory) or ("legacy" if opens_legacy else None)


def describe_exit(session: Session) -> str:
    if session.link.pid is None:
        return "was disconnected"
    code = session.link.exit_code
    return "ended" if code is None else f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"


def quote_stderr(session: Session) -> str:
    return f" Its stderr ends:\n{tail}" if (tail := session.stderr.telling_end()) else ""


async def _greet(session: Session, opening: _Opening, client: Introduction, patience: float) -> Greeting:
    if opening == "probe":
        return await probe(session.peer, client, patience)
    return await (initialize if opening == "legacy" else discover)(session.peer, client)


def _explain_failed_start(problem: Exception, session: Session, spec: ServerSpec) -> str:
    if isinstance(problem, RpcError):
        pinned = f" The manifest pins it to `protocol: {spec.protocol}`." if spec.protocol else ""
        return f"{explain_refusal(problem).rstrip('.')}.{pinned}"
    if isinstance(problem, RemoteFailure):
        return f"it {problem.reason}."
    if isinstance(problem, TimeoutError):
        return f"it did not answer within {spec.start_timeout:g} s."
    return f"it {describe_exit(session)}."


async def connect_session(
    spec: ServerSpec,
    address: Address,
    secrets: list[str],
    client: Introduction,
    cache: Path,
    tokens: Path,
    new_session: Callable[[], Session],
) -> Session:
    """Raises LoginNeeded, or StartFailure, whose text the caller must mask."""
    transport, http = await asyncio.to_thread(_load, spec, address, secrets, tokens)
    session = new_session()
    link = session.attach(lambda on_request, on_notification: transport(http, on_request, on_notification))
    link.patience = spec.start_timeout
    try:
        async with asyncio.timeout(spec.start_timeout):
            await link.open()
            session.greeting = await _greet_remote(link, spec, client, cache)
            await link.settle()
        await session.restore_interests()
    except BaseException as problem:
        await link.stop()
        if isinstance(problem, RpcError | ConnectionLost | TimeoutError) and not isinstance(problem, LoginNeeded):
            raise StartFailure(_explain_failed_start(problem, session, spec)) from None
        raise
    link.patience = spec.timeout or _PATIENCE_WITHOUT_TIMEOUT_SECONDS
    return session


def _load(spec: ServerSpec, address: Address, secrets: list[str], tokens: Path) -> "tuple[type[RemoteLink], Http]":
    """The SDK takes about a second to import, which would stall every call in flight if done on the event loop."""
    from .http.authorizer import Authorizer
    from .http.client import Http
    from .http.oauth import ProtectedServer
    from .http.sdk_streamable import StreamableLink
    from .http.sse import SseLink

    http = Http(address, secrets, lambda: Authorizer(ProtectedServer(spec.name, address, tokens)))
    return SseLink if spec.transport == "sse" else StreamableLink, http


async def _greet_remote(link: "RemoteLink", spec: ServerSpec, client: Introduction, cache: Path) -> Greeting:
    if pinned := spec.protocol or ("legacy" if spec.transport == "sse" else None):
        return await _greet_in(pinned, link, client)
    memory, remembered = _recall(spec, client, cache)
    try:
        # Some legacy servers never answer a method that they do not know.
        async with asyncio.timeout(
            min(_PROBE_SECONDS, spec.start_timeout / 2) if remembered in (None, _UNSURE) else None
        ):
            greeting = await _greet_in("legacy" if remembered == "legacy" else "modern", link, client)
    except (RpcError, RemoteFailure, TimeoutError) as problem:
        if isinstance(problem, RemoteFailure) and not _may_be_the_other_era(problem):
            raise
        greeting = await _greet_in("modern" if remembered == "legacy" else "legacy", link, client)
    except asyncio.CancelledError:
        # It may have hung on the remembered opening, so the next start finds out afresh.
        write_json(memory, _UNSURE)
        raise
    if greeting.era != remembered:
        write_json(memory, greeting.era)
    return greeting


def _may_be_the_other_era(problem: RemoteFailure) -> bool:
    """With no status, it was either out of reach, or it took the opening and hung up."""
    return problem.may_have_run if problem.status is None else problem.status not in _NOT_ABOUT_THE_ERA


async def _greet_in(era: Era, link: "RemoteLink", client: Introduction) -> Greeting:
    link.era = era
    return await (initialize if era == "legacy" else discover)(link, client)
