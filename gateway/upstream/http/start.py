"""Connecting to a remote server in the right protocol era, which is found out once and remembered."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...bundle import Era, ServerSpec
from ...core.private_files import read_json, write_json
from ...wire.rpc import ConnectionLost, RpcError
from ..eras import Greeting, Introduction, discover, initialize
from ..launch import Address, StartFailure
from ..session import Session
from ..start import explain_failed_start
from .failures import LoginNeeded, RemoteFailure

if TYPE_CHECKING:
    from .sdk_client import Http
    from .sdk_link import RemoteLink

_PROBE_SECONDS = 10.0
_PATIENCE_WITHOUT_TIMEOUT_SECONDS = 60.0
_NOT_ABOUT_THE_ERA = (401, 403, 407, 429, 502, 503, 504)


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
            session.greeting = await _greet(link, spec, client, cache / "eras" / f"{spec.launch_key}.json")
            await link.settle()
        await session.restore_interests()
    except BaseException as problem:
        await link.stop()
        if isinstance(problem, RpcError | ConnectionLost | TimeoutError) and not isinstance(problem, LoginNeeded):
            raise StartFailure(explain_failed_start(problem, session, spec)) from None
        raise
    link.patience = spec.timeout or _PATIENCE_WITHOUT_TIMEOUT_SECONDS
    return session


def _load(spec: ServerSpec, address: Address, secrets: list[str], tokens: Path) -> "tuple[type[RemoteLink], Http]":
    """The SDK takes about a second to import, which would stall every call in flight if done on the event loop."""
    from .sdk_client import Http
    from .sdk_sse import SseLink
    from .sdk_streamable import StreamableLink

    return SseLink if spec.transport == "sse" else StreamableLink, Http(spec.name, address, secrets, tokens)


async def _greet(link: "RemoteLink", spec: ServerSpec, client: Introduction, memory: Path) -> Greeting:
    if pinned := spec.protocol or ("legacy" if spec.transport == "sse" else None):
        return await _greet_in(pinned, link, client)
    remembered = read_json(memory)
    try:
        # Some legacy servers never answer a method that they do not know.
        async with asyncio.timeout(None if remembered else min(_PROBE_SECONDS, spec.start_timeout / 2)):
            greeting = await _greet_in("legacy" if remembered == "legacy" else "modern", link, client)
    except (RpcError, RemoteFailure, TimeoutError) as problem:
        if isinstance(problem, RemoteFailure) and not _may_be_the_other_era(problem):
            raise
        greeting = await _greet_in("modern" if remembered == "legacy" else "legacy", link, client)
    except asyncio.CancelledError:
        # It may have hung on the remembered opening, so the next start finds out afresh.
        write_json(memory, None)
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
