"""Adds a stored OAuth token to a remote server's requests. It never opens a browser."""

import asyncio
import hashlib
import importlib
import ssl
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import httpx2

if TYPE_CHECKING:
    from .sdk_oauth_account import Account

HttpFactory = Callable[[], httpx2.AsyncClient]

# Another gateway's newer token may be refused too, and that still leaves a refresh to try.
_REPLACEMENTS = 2


class OAuthFailure(Exception):
    """Why there is no token to send, in words that hold no secret. The server has not run the request."""


class LoginRequired(OAuthFailure):
    """The message names the command to run."""


@dataclass(frozen=True)
class ProtectedServer:
    name: str
    url: str = field(repr=False)
    oauth: dict[str, Any] = field(repr=False)
    tokens: Path
    http: HttpFactory | None = None
    """Makes the client for each request to the authorization server, with the server's proxy and CA."""

    @property
    def folder(self) -> Path:
        """By URL and not by name, so that an entry that is pointed elsewhere cannot take its token along."""
        return self.tokens / "oauth" / hashlib.sha256(self.url.encode()).hexdigest()[:32]

    @property
    def unattended(self) -> bool:
        return self.oauth.get("grant") == "client_credentials"

    def login_required(self, reason: str = "needs a login", options: str = "") -> LoginRequired:
        return LoginRequired(f"{self.name} {reason}. Run `agentform auth login {self.name}{options}` in a terminal.")


def authorizer(
    name: str, url: str, oauth: dict[str, Any] | None, tokens: Path, http: HttpFactory | None = None
) -> httpx2.Auth:
    """A request that it cannot authorize raises OAuthFailure, or LoginRequired where a login would mend that."""
    return _Authorizer(ProtectedServer(name, url, oauth or {}, tokens, http))


def http_factory(proxy: str | None, ca_file: str | None) -> HttpFactory:
    """The SDK takes a new client for each request to an authorization server, and closes it."""

    def new_client() -> httpx2.AsyncClient:
        verify = ssl.create_default_context(cafile=ca_file) if ca_file else True
        return httpx2.AsyncClient(verify=verify, proxy=proxy, headers={"User-Agent": "agentform"})

    return new_client


class _Authorizer(httpx2.Auth):
    def __init__(self, server: ProtectedServer) -> None:
        self._server, self._folder, self._origin = server, server.folder, _origin(httpx2.URL(server.url))
        self._account: Account | None = None

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if _origin(request.url) != self._origin:
            yield request
            return
        await request.aread()
        account = await self._open_account()
        token = await account.token() if account else None
        for replaced in range(_REPLACEMENTS + 1):
            request.headers.pop("Authorization", None)
            if token:
                request.headers["Authorization"] = f"Bearer {token}"
            response = yield request
            if not _refuses_token(response):
                return
            if account is None:
                raise self._server.login_required()
            if replaced == _REPLACEMENTS:
                raise account.still_refused()
            token = await account.replacement(token, response)

    async def _open_account(self) -> "Account | None":
        """Until somebody logs in, a request costs one `stat`, and the SDK's OAuth code is not loaded."""
        if self._account is None and (self._server.unattended or self._folder.is_dir()):
            # In a thread, since the import would stall the calls in flight.
            module = await asyncio.to_thread(importlib.import_module, ".sdk_oauth_account", __package__)
            self._account = self._account or module.Account(self._server)
        return self._account


def _refuses_token(response: httpx2.Response) -> bool:
    lacks_scope = response.status_code == 403 and "insufficient_scope" in response.headers.get("WWW-Authenticate", "")
    return response.status_code == 401 or lacks_scope


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
