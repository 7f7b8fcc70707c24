"""A server that may want OAuth. None of this needs the SDK."""

import contextlib
import shlex
from pathlib import Path
from typing import Any

import httpx2

from ..launch import Address
from .client import USER_AGENT, OAuthFailure
from .logins import Login
from .proxies import Routes


class ProtectedServer:
    def __init__(self, name: str, address: Address, tokens: Path) -> None:
        self.name, self.url, self.address = name, address.url, address
        self.oauth: dict[str, Any] = address.oauth or {}
        self.login = Login(tokens, address.bundle, name, self.url)
        # One that cannot be moved is offered with `--adopt`, which then says why.
        with contextlib.suppress(OSError):
            self.login.inherit()

    def http(self, transport: httpx2.AsyncBaseTransport | None = None) -> httpx2.AsyncClient:
        """The SDK takes a new client for each request to an authorization server, and closes it."""
        return httpx2.AsyncClient(transport=transport or Routes(self.address), headers={"User-Agent": USER_AGENT})

    @property
    def unattended(self) -> bool:
        return self.oauth.get("grant") == "client_credentials"

    def command(self, verb: str, options: str = "") -> str:
        return f"`agentform auth {verb} {shlex.quote(self.name)}{options}`"

    def failure(self, reason: str) -> OAuthFailure:
        return OAuthFailure(f"OAuth for {self.name} failed: {reason}.")

    def login_required(self, reason: str = "needs a login", options: str = "") -> OAuthFailure:
        return OAuthFailure(f"{self.name} {reason}. Run {self.command('login', options)} in a terminal.")

    def not_logged_in(self) -> OAuthFailure:
        return OAuthFailure(f"{self.name} needs a login. {self.choice}.") if self.choice else self.login_required()

    @property
    def choice(self) -> str | None:
        """What to do about a login of 0.1.0 that may be this server's."""
        if self.unattended or not self.login.has_unowned:
            return None
        return (
            f"Run {self.command('login')} in a terminal. An earlier version kept one login for all servers at this "
            f"URL: if that is the account of {self.name}, run {self.command('login', ' --adopt')} instead"
        )
