"""One server's OAuth tokens, in a store that every gateway shares. The SDK locks it around each refresh."""

import json
import sqlite3
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import httpx2
from mcp.client.oauth import (
    AuthContext,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoreKey,
    authorize_in_browser,
    client_credentials,
)

from ...bundle import Bundle, ServerSpec
from ..launch import StartFailure, prepare_launch
from .client import Http, OAuthFailure
from .oauth import ProtectedServer
from .sdk_oauth_device import ShowCode, authorize_device
from .sdk_oauth_discovery import Steps
from .sdk_oauth_errors import explain

_CLIENT_NAME = "agentform"
_USER = "local"


@dataclass(frozen=True)
class Standing:
    state: Literal["logged-in", "logged-out", "expired"]
    issuer: str | None = None
    scopes: tuple[str, ...] = ()
    expires_at: float | None = None
    renewable: bool = False
    advice: str | None = None


class Account:
    def __init__(self, server: ProtectedServer) -> None:
        self._server, self.folder, self._steps = server, server.login.folder, Steps(server)
        self._store = FileOAuthStore(self.folder, encryption_key=None)
        client = " ".join(filter(None, map(server.oauth.get, ("client_id", "issuer"))))
        self._issuer_key = StoreKey(kind="agentform_issuer", id=client)
        app = OAuthApp(
            _CLIENT_NAME,
            store=self._store,
            server_settings=self._settings,
            steps=self._steps,
            http_client_factory=server.http,
        )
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

    async def login_by_code(self, show: ShowCode, seconds: float, scopes: Sequence[str] = ()) -> None:
        with self._explaining():
            await self._prepare()
            context = replace(await self._context(), tokens=await self._auth.get_tokens(), additional_scopes=scopes)
            await self._auth.set_tokens(await authorize_device(self._steps, context, show, seconds))

    async def adopt(self) -> None:
        """Takes the login that 0.1.0 kept for this URL."""
        server = self._server
        if not server.choice:
            raise OAuthFailure(f"{server.name} has no earlier login to adopt. Run {server.command('login')}.")
        if (await self.standing()).state == "logged-in":
            raise OAuthFailure(f"{server.name} has a login of its own. Run {server.command('logout')} first.")
        with self._explaining():
            server.login.adopt()

    async def logout(self) -> bool:
        """Whether the authorization server revoked the tokens. They are deleted either way."""
        if not self.folder.is_dir():
            return False
        with self._explaining():
            revoked = await self._auth.delete_tokens()
            if noted := await self._store.get(self._issuer_key):
                await self._store.compare_and_set(self._issuer_key, noted, None, None)
            return revoked

    async def standing(self) -> Standing:
        """Asks no server, so it cannot know of a revocation that no call has met yet."""
        with self._explaining():
            if not self.folder.is_dir() or not (tokens := await self._auth.get_tokens()):
                return Standing("logged-out", advice=self._server.choice)
            state = "logged-in" if (await self._auth.status()).state == "authorized" else "expired"
        renewable = state == "logged-in" and (self._server.unattended or bool(tokens.refresh_token))
        return Standing(state, tokens.authorization_server.issuer, tokens.scopes, tokens.expires_at, renewable)

    async def _prepare(self) -> None:
        """Note the issuer at a client's first use, so that the server cannot send its secret elsewhere later."""
        server = self._server
        if server.unattended and not server.oauth.get("client_id"):
            raise OAuthFailure(f"{server.name} needs `oauth.client_id` for client credentials.")
        server.login.create()
        if server.oauth.get("client_id") and await self._store.get(self._issuer_key) is None:
            found = await self._steps.discover(await self._context())
            noted = json.dumps({"issuer": found.authorization_server.issuer, "scopes": found.scopes})
            await self._store.compare_and_set(self._issuer_key, None, noted, None)

    async def _context(self) -> StepContext:
        server, settings = self._server, await self._auth.get_settings()
        return StepContext(
            server_url=server.url, settings=settings, client_name=_CLIENT_NAME, http_client_factory=server.http
        )

    async def _settings(self, _: AuthContext) -> ServerSettings:
        oauth = self._server.oauth
        noted = await self._store.get(self._issuer_key) if oauth.get("client_id") else None
        # The user has to register the URI of their own client in advance, and that is tied to one issuer already.
        path = "/callback" if noted else "/{issuer_hash}/callback"
        without_resource: dict[str, str | None] = {"resource": None} if oauth.get("resource") is False else {}
        settings = ServerSettings(
            scopes=oauth.get("scopes") or None,
            redirect_uri=oauth.get("callback_url") or f"http://127.0.0.1:{oauth.get('port') or 0}{path}",
            allow_fixed_redirect_uri=bool(noted or oauth.get("callback_url")),
            assume_pkce_support=bool(oauth.get("assume_pkce")),
            resource=resource if isinstance(resource := oauth.get("resource"), str) else None,
            authorization_params=without_resource,
            token_params=without_resource,
        )
        if noted is None:
            return settings
        found: dict[str, Any] = json.loads(noted)
        secret = oauth.get("client_secret") or None
        client = RegisteredClient(issuer=found["issuer"], client_id=oauth["client_id"], client_secret=secret)
        if self._server.unattended:
            return replace(settings, client=client, grant=client_credentials, scopes=settings.scopes or found["scopes"])
        return replace(settings, client=client)

    @contextmanager
    def _explaining(self) -> Generator[None]:
        try:
            yield
        except OAuthError as problem:
            raise explain(problem, self._server) from None
        except StartFailure as problem:
            raise self._server.failure(str(problem).rstrip(".")) from None
        except (OSError, sqlite3.Error):
            raise explain(OAuthError(reason="store_failed"), self._server) from None


async def open_account(spec: ServerSpec, bundle: Bundle) -> Account:
    """A remote server's account, with its references filled in as the runtime does it. Raises StartFailure."""
    launch = await prepare_launch(spec, bundle)
    assert launch.address is not None
    # Making the runtime's client checks the URL, the proxy and the CA.
    await Http(launch.address, launch.secrets).close()
    return Account(ProtectedServer(spec.name, launch.address, Path(bundle.tokens)))
