"""Opening a connection to a server: finding out which protocol era it speaks, and what it offers."""

import asyncio
from dataclasses import dataclass

from ..bundle import Era
from ..core.service import Client, Json, is_array, is_object, object_at
from ..wire.rpc import UNSUPPORTED_VERSION, Peer, RpcError

MODERN_VERSION, LEGACY_VERSION = "2026-07-28", "2025-11-25"
META = "io.modelcontextprotocol/"

_OWN_INFO = {"name": "agentform", "version": "1"}
_LATE_DISCOVERY_SECONDS = 2.0


@dataclass(frozen=True)
class Greeting:
    era: Era
    description: Json
    """`capabilities`, `serverInfo` and, if it has any, `instructions`."""


@dataclass(frozen=True)
class Introduction:
    """What a server is told about the client."""

    capabilities: Json
    info: Json
    is_legacy: bool = False
    """A server of both eras may act differently in each, so it is opened as this client would open it."""

    @classmethod
    def of(cls, client: Client | None) -> "Introduction":
        """Only what can be relayed is claimed: never tasks."""
        if client is None:
            return cls({}, _OWN_INFO)
        declared = client.capabilities
        claimed = {key: value for key, value in declared.items() if key != "tasks"}
        if is_object(extensions := claimed.get("extensions")):
            claimed["extensions"] = {key: value for key, value in extensions.items() if key != META + "tasks"}
        return cls(claimed, client.info if client.info.keys() >= _OWN_INFO.keys() else _OWN_INFO, not client.modern)

    @property
    def meta(self) -> Json:
        return {
            META + "protocolVersion": MODERN_VERSION,
            META + "clientCapabilities": self.capabilities,
            META + "clientInfo": self.info,
        }


async def initialize(peer: Peer, client: Introduction) -> Greeting:
    params = {"protocolVersion": LEGACY_VERSION, "capabilities": client.capabilities, "clientInfo": client.info}
    result = await peer.request("initialize", params, cancellable=False)
    peer.notify("notifications/initialized")
    return _greeting("legacy", result, result.get("serverInfo"))


async def discover(peer: Peer, client: Introduction) -> Greeting:
    result = await peer.request("server/discover", {"_meta": client.meta}, cancellable=False)
    versions = result.get("supportedVersions")
    if not is_array(versions) or MODERN_VERSION not in versions:
        raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version", {"supported": versions})
    info = object_at(result, "_meta").get(META + "serverInfo")
    return _greeting("modern", result, info or result.get("serverInfo"))


async def probe(peer: Peer, client: Introduction, patience: float) -> Greeting:
    """Silence may mean a legacy server or a slow start. So after `patience`, both openings are left standing."""
    modern = asyncio.create_task(discover(peer, client))
    openings = [modern]
    try:
        await asyncio.wait(openings, timeout=patience)
        if _succeeded(modern):
            return modern.result()
        legacy = asyncio.create_task(initialize(peer, client))
        openings.append(legacy)
        await asyncio.wait(openings, return_when=asyncio.FIRST_COMPLETED)
        if _succeeded(modern):
            # A server of both eras may have been switched by the `initialize` that it read next.
            modern = asyncio.create_task(discover(peer, client))
            openings.append(modern)
            await asyncio.wait([modern], timeout=_LATE_DISCOVERY_SECONDS)
        if not _succeeded(modern):
            await asyncio.wait([legacy])
            if not _succeeded(legacy):
                await asyncio.wait([modern], timeout=_LATE_DISCOVERY_SECONDS)
        return (modern if _succeeded(modern) else legacy).result()
    finally:
        for opening in openings:
            opening.cancel()
        await asyncio.gather(*openings, return_exceptions=True)


def explain_refusal(problem: RpcError) -> str:
    if problem.code == UNSUPPORTED_VERSION and is_object(problem.data) and is_array(problem.data.get("supported")):
        return f"it speaks only protocol {', '.join(map(str, problem.data['supported']))}"
    return f"it answered with error {problem.code}: {problem.message}"


def _succeeded(opening: asyncio.Task[Greeting]) -> bool:
    return opening.done() and opening.exception() is None


def _greeting(era: Era, result: Json, info: object) -> Greeting:
    description: Json = {
        "capabilities": object_at(result, "capabilities"),
        "serverInfo": info if is_object(info) else {"name": "unnamed", "version": "0"},
    }
    if isinstance(instructions := result.get("instructions"), str):
        description["instructions"] = instructions
    return Greeting(era, description)
