"""A server that may want OAuth, and where its login is kept. None of this needs the SDK."""

import hashlib
import ssl
from pathlib import Path
from typing import Any

import httpx2

from ..launch import Address


class OAuthFailure(Exception):
    """Why there is no token to send, in words that hold no secret. The server has not run the request."""


class ProtectedServer:
    def __init__(self, name: str, address: Address, tokens: Path) -> None:
        self.name, self.url, self.tokens, self._address = name, address.url, tokens, address
        self.oauth: dict[str, Any] = address.oauth or {}
        self.folder = tokens / "oauth" / hashlib.sha256(self.url.encode()).hexdigest()[:32]
        """Its login. By URL and not by name, so that an entry that is pointed elsewhere cannot take its token along."""

    def http(self) -> httpx2.AsyncClient:
        """The SDK takes a new client for each request to an authorization server, and closes it."""
        verify = ssl.create_default_context(cafile=self._address.ca_file) if self._address.ca_file else True
        return httpx2.AsyncClient(verify=verify, proxy=self._address.proxy, headers={"User-Agent": "agentform"})

    @property
    def unattended(self) -> bool:
        return self.oauth.get("grant") == "client_credentials"

    def login_required(self, reason: str = "needs a login", options: str = "") -> OAuthFailure:
        return OAuthFailure(f"{self.name} {reason}. Run `agentform auth login {self.name}{options}` in a terminal.")
