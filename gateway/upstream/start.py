"""Starting a server in the right protocol era, which is found out once and remembered."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from ..bundle import Era, ServerSpec
from ..core.private_files import read_json, write_json
from ..wire.rpc import ConnectionLost, RpcError
from .eras import Greeting, Introduction, discover, explain_refusal, initialize, probe
from .http.failures import RemoteFailure
from .launch import Launch, StartFailure, explain_spawn_error
from .session import Session

_PATIENCE_SECONDS, _PATIENCE_WITH_MODERN_SECONDS = 0.5, 3.0

_Opening = Era | Literal["probe"]


async def start_session(
    spec: ServerSpec, launch: Launch, client: Introduction, cache: Path, new_session: Callable[[], Session]
) -> Session:
    """Raises StartFailure, whose text the caller must mask, and then leaves no process behind."""
    memory = cache / "eras" / f"{spec.launch_key}.json"
    remembered = read_json(memory)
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
            reason = explain_failed_start(problem, session, spec) + quote_stderr(session)
            if isinstance(problem, TimeoutError):
                if not spec.protocol:
                    # It may have hung on this opening, so the next start begins with the other.
                    write_json(memory, "legacy" if opening == "probe" else None)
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


def explain_failed_start(problem: Exception, session: Session, spec: ServerSpec) -> str:
    if isinstance(problem, RpcError):
        pinned = f" The manifest pins it to `protocol: {spec.protocol}`." if spec.protocol else ""
        return f"{explain_refusal(problem).rstrip('.')}.{pinned}"
    if isinstance(problem, RemoteFailure):
        return f"it {problem.reason}."
    if isinstance(problem, TimeoutError):
        return f"it did not answer within {spec.start_timeout:g} s."
    return f"it {describe_exit(session)}."
