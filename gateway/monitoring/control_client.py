"""The other end of the control sockets: finding the running gateways, and asking them."""

import asyncio
import json
import sys
from pathlib import Path

from ..core.private_files import read_json
from ..core.service import Json, is_object
from .control import PATIENCE_SECONDS, control_folder, remove_traces

_MAX_ANSWER = 8 * 1024 * 1024


def gateway_cards(cache: Path) -> list[Path]:
    return sorted(control_folder(cache).glob("*.json"))


async def ask(card: Path, command: str, **fields: object) -> Json | None:
    """`command` is `resume`, or `status`, which adds the calls after `since`. With no answer, a stale card goes."""
    address = read_json(card)
    if not is_object(address):
        return None
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            reader, writer = await _connect(address)
            try:
                writer.write(json.dumps({"token": address["token"], "command": command, **fields}).encode() + b"\n")
                answer = json.loads(await reader.readline())
            finally:
                writer.close()
    except (ConnectionRefusedError, FileNotFoundError):
        remove_traces(card, address.get("path"))
        return None
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return answer if is_object(answer) and {"label", "pid", "status"} <= answer.keys() else None


async def survey(cache: Path, manifest: str | None) -> dict[Path, Json | None]:
    """The status of one manifest's gateways, or of all; None for one that runs and does not answer."""
    cards = gateway_cards(cache)
    answers = await asyncio.gather(*(ask(card, "status") for card in cards))
    return {
        card: answer
        for card, answer in zip(cards, answers, strict=True)
        if (manifest in (None, answer["label"].get("manifest")) if answer else card.exists())
    }


async def _connect(address: Json) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if sys.platform != "win32" and "path" in address:
        return await asyncio.open_unix_connection(address["path"], limit=_MAX_ANSWER)
    return await asyncio.open_connection("127.0.0.1", address["port"], limit=_MAX_ANSWER)
