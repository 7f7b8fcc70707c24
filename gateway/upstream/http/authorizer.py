"""Adds a stored OAuth token to a remote server's requests, or raises OAuthFailure. It never opens a browser."""

import asyncio
import importlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

import httpx2

from .oauth import ProtectedServer

if TYPE_CHECKING:
    from .sdk_oauth_account import Account

# Another gateway's newer token may be refused too, and that still leaves a refresh to try.
_REPLACEMENTS = 2


class Authorizer(httpx2.Auth):
    def __init__(self, server: ProtectedServer) -> None:
        self._server, self._origin = server, _origin(httpx2.URL(server.url))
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
                raise self._server.not_logged_in()
            if replaced == _REPLACEMENTS:
                raise account.still_refused()
            token = await account.replacement(token, response)

    async def _open_account(self) -> "Account | None":
        """Until somebody logs in, the SDK's OAuth code is not loaded. A rename moves the login's folder."""
        folder = self._server.login.folder
        if not (self._server.unattended or folder.is_dir()):
            return None
        if self._account is None or self._account.folder != folder:
            # In a thread, since the import would stall the calls in flight.
            module = await asyncio.to_thread(importlib.import_module, ".sdk_oauth_account", __package__)
            if self._account is None or self._account.folder != folder:
                self._account = module.Account(self._server)
        return self._account


def _refuses_token(response: httpx2.Response) -> bool:
    lacks_scope = response.status_code == 403 and "insufficient_scope" in response.headers.get("WWW-Authenticate", "")
    return response.status_code == 401 or lacks_scope


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
