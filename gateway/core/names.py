"""The names under which the hub offers tools and prompts, and the way back from them."""

import hashlib
import re
from collections.abc import Iterable

OWN_SERVER = "agentform"

_AGENT_LIMIT = 64
_MIN_ROOM = 16
_DIGEST_LENGTH = 8
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def room_beside(entry: str) -> int:
    """How long a name may be, once an agent has put the gateway's entry in front of it."""
    return max(_AGENT_LIMIT - len(f"mcp__{entry}__"), _MIN_ROOM)


def qualified(server: str, name: str, room: int) -> str:
    """`server__name`, or a short form with a digest. It depends on nothing else, so other tools may come and go."""
    plain = f"{server}__{name}"
    splits_one_way = plain.index("__") == len(server) and server != OWN_SERVER
    if splits_one_way and len(plain) <= room and not _UNSAFE.search(plain):
        return plain
    digest = hashlib.sha256(f"{server}\0{name}".encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
    readable = _short_prefix(server, room) + _UNSAFE.sub("_", name)
    return f"{readable[: room - _DIGEST_LENGTH - 1]}_{digest}"


def prefixes(server: str, room: int) -> tuple[str, ...]:
    """How a name of this server can start. This finds the server without asking any for its tools."""
    return (*_long_prefixes(server), _short_prefix(server, room))


def unqualified(server: str, name: str) -> str | None:
    """The server's own name for something that was spelled out in full."""
    return next((name[len(start) :] for start in _long_prefixes(server) if name.startswith(start)), None)


def nearest(name: str, known: Iterable[str], count: int = 5) -> list[str]:
    from difflib import get_close_matches

    spellings: dict[str, list[str]] = {}
    for each in known:
        for spelling in {each.casefold(), each.casefold().partition("__")[2]} - {""}:
            spellings.setdefault(spelling, []).append(each)
    close = get_close_matches(name[:128].casefold(), spellings, count, 0.6)
    return list(dict.fromkeys(each for spelling in close for each in spellings[spelling]))[:count]


def some(names: Iterable[str], count: int = 20) -> str:
    listed = list(names)
    return ", ".join(listed[:count]) + (f" and {len(listed) - count} more" if len(listed) > count else "")


def _long_prefixes(server: str) -> tuple[str, str]:
    return f"{server}__", f"{server}/"


def _short_prefix(server: str, room: int) -> str:
    return _UNSAFE.sub("_", server)[: (room - _DIGEST_LENGTH) // 2] + "__"
