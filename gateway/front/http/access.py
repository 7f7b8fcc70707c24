"""Where the shared gateway listens, and who may come in."""

import hmac
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from ...bundle import Bundle
from .tokens import DEFAULT_HOLDER, token_for
from .wire import Rejection

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765


class CannotServe(Exception):
    def __init__(self, problem: str, remedy: str) -> None:
        self.problem, self.remedy = problem, remedy


@dataclass(frozen=True, kw_only=True)
class HttpOptions:
    token_folder: Path
    """For a bundle that names none."""
    listen: str | None = None
    auth: bool = True
    sessions: bool = True
    hosts: Sequence[str] = ()
    origins: Sequence[str] = ()

    def address(self, bundle: Bundle) -> tuple[str, int]:
        try:
            if self.listen is None:
                return DEFAULT_HOST, urlsplit(bundle.url or "").port or DEFAULT_PORT
            parts = urlsplit(f"//{self.listen}")
            if parts.hostname and parts.port is not None and parts.netloc == self.listen:
                return parts.hostname, parts.port
        except ValueError:
            pass
        raise CannotServe("The address to listen on is not HOST:PORT", "Give one such as `--listen 127.0.0.1:8765`.")

    def tokens_in(self, bundle: Bundle) -> Path:
        return Path(bundle.tokens) if bundle.tokens else self.token_folder


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_in(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else parts.hostname or ""


class Gate:
    def __init__(self, options: HttpOptions, host: str, agent: str | None, given_token: str | None) -> None:
        self._options, self._host, self._agent, self._given_token = options, host, agent, given_token
        self._origins = {origin.lower().rstrip("/") for origin in options.origins}
        self._hosts: set[str] = set()
        self._digests: list[tuple[bytes, str | None]] = []
        self.agents: list[str | None] = []
        """Who has a token. None sees every server."""

    @property
    def generates_tokens(self) -> bool:
        return self._options.auth and not self._given_token

    def adopt(self, bundle: Bundle) -> None:
        """Raises OSError if a token cannot be kept, and then nobody gets in."""
        named = (self._host, _host_in(bundle.url or ""), *(_host_in(f"//{each}") for each in self._options.hosts))
        self._hosts = {"localhost", "127.0.0.1", "::1", *named} - {""}
        self._digests = []
        self.agents = [*bundle.agents] if self.generates_tokens and bundle.agents and not self._agent else [self._agent]
        if self._options.auth:
            folder = self._options.tokens_in(bundle)
            tokens = {each: self._given_token or token_for(folder, each or DEFAULT_HOLDER) for each in self.agents}
            self._digests = [(sha256(token.encode()).digest(), agent) for agent, token in tokens.items()]

    def admit(self, headers: dict[str, str], own_address: str) -> str | None:
        """The agent that the request speaks for."""
        authority = headers.get("host", "").lower()
        if (host := _host_in(f"//{authority}")) not in self._hosts and host != own_address:
            raise Rejection(403, "This Host is not allowed. Start the gateway with --allow-host to allow it.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in self._origins and origin.lower() != f"http://{authority}":
            raise Rejection(403, "This Origin is not allowed. Start the gateway with --allow-origin to allow it.")
        if not self._options.auth:
            return self._agent
        scheme, _, token = headers.get("authorization", "").partition(" ")
        # Digests have one length, and all are compared, so the time taken tells nothing.
        offered = sha256(token.strip().encode("latin-1")).digest()
        holders = [agent for digest, agent in self._digests if hmac.compare_digest(digest, offered)]
        if not holders or scheme.lower() != "bearer":
            remedy = "Send `Authorization: Bearer TOKEN`; `agentform serve --http --print-token AGENT` prints one."
            raise Rejection(401, f"The token is missing or wrong. {remedy}", headers=[(b"www-authenticate", b"Bearer")])
        return holders[0]
