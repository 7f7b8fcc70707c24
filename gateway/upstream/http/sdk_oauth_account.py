"""One server's OAuth tokens, in a store that every gateway shares. The SDK locks it around each refresh."""

import json
import re
import sqlite3
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import httpx2
from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    authorize_in_browser,
    client_credentials,
)

from ...bundle import Bundle, ServerSpec
from ...core.private_files import make_private_folder
from ..launch import prepare_launch
from .client import Http
from .oauth import OAuthFailure, ProtectedServer

_CLIENT_NAME = "agentform"
_USER = "local"
_PLAIN_SCOPE = re.compile(r"\w[\w.:/@+-]{0,199}", re.ASCII)
"""A scope comes from the server, and goes into a command that somebody will paste."""

# The SDK's own words for these name its Python arguments.
_REASONS = {
    "insecure_server_url": "OAuth needs https, or an address on this machine",
    "resource_mismatch": "its OAuth metadata is for another URL. Check `url` in the manifest",
    "issuer_not_listed": "it names another authorization server than before. If that is right, run "
    "`agentform auth logout {name}`",
    "port_unavailable": "the callback's port is in use. Free it, or change `oauth.port`",
    "expired": "the login was not finished within the time limit. Try again, perhaps with a longer --timeout",
    "access_denied": "access was denied in the browser",
}


@dataclass(frozen=True)
class Standing:
    state: Literal["logged-in", "logged-out", "expired"]
    issuer: str | None = None
    scopes: tuple[str, ...] = ()
    expires_at: float | None = None
    renewable: bool = False


class Account:
    def __init__(self, server: ProtectedServer) -> None:
        self._server = server
        self._store = FileOAuthStore(server.folder, encryption_key=None)
        self._issuer_key = StoreKey(kind="agentform_issuer", id=server.oauth.get("client_id") or "")
        app = OAuthApp(_CLIENT_NAME, store=self._store, server_settings=self._settings, http_client_factory=server.http)
        self._auth = app.auth(server.url, user_id=_USER)

    async def token(self) -> str | None:
        """None when nobody is logged in, since a server may answer some requests without a token."""
        with self._explaining():
            if self._server.unattended:
                await self._prepare()
            try:
                return await self._auth.get_access_token()
            except AuthorizationRequiredError:
                if self._server.unattended or await self._auth.get_tokens():
                    raise
                return None

    async def replacement(self, refused: str | None, response: httpx2.Response) -> str:
        """The token that another gateway has stored since, or else a new one."""
        challenge = Challenge.from_response(response, self._server.url)
        with self._explaining():
            return await self._auth.get_access_token(rejected_token=refused, challenge=challenge)

    def still_refused(self) -> OAuthFailure:
        if self._server.unattended:
            return OAuthFailure(f"{self._server.name} refuses its new tokens. Check `oauth` in the manifest.")
        return self._server.login_required("refuses its new tokens")

    async def login(self, show: Callable[[str], Awaitable[None]], seconds: float, scopes: Sequence[str] = ()) -> None:
        """`show` gets a loopback URL that redirects to the login page. `scopes` add to the usual ones."""
        more = {"error": "insufficient_scope", "scope": " ".join(scopes)}
        with self._explaining():
            await self._prepare()
            if self._server.unattended:
                await self._auth.refresh()
            else:
                challenge = Challenge(server_url=self._server.url, params=more) if scopes else None
                await authorize_in_browser(self._auth, challenge, open_url=show, timeout=seconds)

    async def logout(self) -> bool:
        """Whether the authorization server revoked the tokens. They are deleted either way."""
        if not self._server.folder.is_dir():
            return False
        with self._explaining():
            revoked = await self._auth.delete_tokens()
            if noted := await self._store.get(self._issuer_key):
                await self._store.compare_and_set(self._issuer_key, noted, None, None)
            return revoked

    async def standing(self) -> Standing:
        """Asks no server, so it cannot know of a revocation that no call has met yet."""
        with self._explaining():
            if not self._server.folder.is_dir() or not (tokens := await self._auth.get_tokens()):
                return Standing("logged-out")
            state = "logged-in" if (await self._auth.status()).state == "authorized" else "expired"
        renewable = state == "logged-in" and (self._server.unattended or bool(tokens.refresh_token))
        return Standing(state, tokens.authorization_server.issuer, tokens.scopes, tokens.expires_at, renewable)

    async def _prepare(self) -> None:
        """Note the issuer at a client's first use, so that the server cannot send its secret elsewhere later."""
        server = self._server
        if server.unattended and not server.oauth.get("client_id"):
            raise OAuthFailure(f"{server.name} needs `oauth.client_id` for client credentials.")
        is_new = not server.folder.is_dir()
        make_private_folder(server.tokens, server.folder.parent, server.folder)
        if is_new:
            for folder in (server.tokens, server.folder.parent, server.folder):
                folder.chmod(0o700)
        if server.oauth.get("client_id") and await self._store.get(self._issuer_key) is None:
            app = OAuthApp(_CLIENT_NAME, store=InMemoryOAuthStore(), http_client_factory=server.http)
            found = await app.auth(server.url, user_id=_USER).discover()
            noted = json.dumps({"issuer": found.authorization_server.issuer, "scopes": found.scopes})
            await self._store.compare_and_set(self._issuer_key, None, noted, None)

    async def _settings(self, _: AuthContext) -> ServerSettings:
        oauth = self._server.oauth
        scopes, callback = oauth.get("scopes") or None, f"http://127.0.0.1:{oauth.get('port') or 0}"
        noted = await self._store.get(self._issuer_key) if oauth.get("client_id") else None
        if noted is None:
            return ServerSettings(scopes=scopes, redirect_uri=callback + "/{issuer_hash}/callback")
        found: dict[str, Any] = json.loads(noted)
        secret = oauth.get("client_secret") or None
        client = RegisteredClient(issuer=found["issuer"], client_id=oauth["client_id"], client_secret=secret)
        if self._server.unattended:
            return ServerSettings(client=client, grant=client_credentials, scopes=scopes or found["scopes"])
        # The user has to register this URI in advance, and the client is tied to one issuer already.
        redirect = callback + "/callback"
        return ServerSettings(client=client, scopes=scopes, redirect_uri=redirect, allow_fixed_redirect_uri=True)

    @contextmanager
    def _explaining(self) -> Generator[None]:
        try:
            yield
        except OAuthError as problem:
            raise self._explain(problem) from None
        except (OSError, sqlite3.Error):
            raise self._failure(f"the token store in {self._server.folder} cannot be used") from None

    def _explain(self, problem: OAuthError) -> OAuthFailure:
        """Leaves out the server's `error_description`, which may quote a token."""
        server = self._server
        if isinstance(problem, AuthorizationRequiredError) and not server.unattended:
            if problem.challenge and problem.challenge.insufficient_scope:
                wanted = filter(_PLAIN_SCOPE.fullmatch, problem.challenge.scopes[:20])
                return server.login_required("needs more scopes", "".join(f" --scope {each}" for each in wanted))
            return server.login_required()
        if isinstance(problem, PreRegistrationRequiredError):
            return self._failure(
                "its authorization server does not register clients itself. Register one there with the redirect URI "
                "http://127.0.0.1:PORT/callback, and set `oauth.client_id` and `oauth.port` in the manifest"
            )
        if problem.reason == "store_failed":
            return self._failure(f"the token store in {server.folder} cannot be used")
        if problem.reason in _REASONS:
            return self._failure(_REASONS[problem.reason].format(name=server.name))
        text = str(problem).rstrip(".")
        if isinstance(problem, OAuthUnavailableError):
            return self._failure(f"{text}. Try again later")
        if problem.error_code in ("invalid_client", "unauthorized_client") and server.oauth.get("client_id"):
            return self._failure(f"{text}. Check `oauth.client_id` and `oauth.client_secret`")
        return self._failure(text)

    def _failure(self, reason: str) -> OAuthFailure:
        return OAuthFailure(f"OAuth for {self._server.name} failed: {reason}.")


async def open_account(spec: ServerSpec, bundle: Bundle) -> Account:
    """A remote server's account, with its references filled in as the runtime does it. Raises StartFailure."""
    launch = await prepare_launch(spec, bundle)
    assert launch.address is not None
    # Making the runtime's client checks the URL, the proxy and the CA.
    await Http(launch.address, launch.secrets).close()
    return Account(ProtectedServer(spec.name, launch.address, Path(bundle.tokens)))
