"""Finding a server's authorization server: the SDK's strict search, with the official clients' fallbacks added."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationServerMetadata,
    Discovery,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    PendingAuthorization,
    StepContext,
    Tokens,
)
from pydantic import BaseModel, Field

from .client import read_body
from .oauth import ProtectedServer
from .proxies import Routes
from .sdk_oauth_errors import Explained

_TENANT = "{tenantid}"
_OAUTH, _OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"


class _Resource(BaseModel):
    resource: str
    authorization_servers: list[str] = Field(min_length=1)


@dataclass
class _Seen:
    """What one search came across."""

    resource: str | None = None
    issuer: str | None = None
    """As the authorization server's own metadata gives it."""
    challenged: bool = False
    outage: int | None = None
    guessing: bool = False
    """Whether an authorization server without metadata is taken to have the default endpoints."""


class Steps(OAuthSteps):
    def __init__(self, server: ProtectedServer) -> None:
        self._server = server
        self._issuer: str | None = server.oauth.get("issuer")

    async def discover(self, ctx: StepContext, /) -> Discovery:
        """The authorization server that the MCP server lists, or else the one that `oauth.issuer` names."""
        try:
            return await self._search(ctx)
        except OAuthError as problem:
            if self._issuer is None or _TENANT in self._issuer or isinstance(problem, OAuthUnavailableError):
                raise
        issuer = ctx.settings.client.issuer if ctx.settings.client else self._issuer
        return await self._search(_with(ctx, issuer=issuer))

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        """At a first login, `--scope` adds to the usual ones, where the SDK would let it replace them."""
        usual = await super().select_scopes(replace(ctx, challenge=None), discovery) if ctx.tokens is None else []
        return list(dict.fromkeys([*usual, *await super().select_scopes(ctx, discovery)]))

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        """A provider with tenants answers in the name of the user's."""
        if self._is_named(httpx2.URL(callback_url).params.get("iss", "")):
            listed = pending.discovery.authorization_server.issuer
            callback_url = str(httpx2.URL(callback_url).copy_set_param("iss", listed))
        return await super().finish_authorization(ctx, pending, callback_url, **params)

    async def _search(self, ctx: StepContext, seen: _Seen | None = None) -> Discovery:
        seen = seen or _Seen()
        watched = replace(
            _with(ctx, skip_issuer_metadata_validation=True),
            http_client_factory=lambda: self._server.http(_Reader(Routes(self._server.address), seen)),
        )
        try:
            found = await super().discover(watched)
        except OAuthError as problem:
            if problem.reason == "resource_mismatch" and (resource := self._resource(ctx, seen)):
                return await self._search(_with(ctx, resource=resource), seen)
            _require_no_outage(seen)
            wants_login = seen.challenged or seen.resource
            if problem.reason != "metadata_not_found" or seen.guessing or self._issuer or not wants_login:
                raise
            return await self._search(ctx, replace(seen, guessing=True))
        _require_no_outage(seen)
        self._check_issuer(found.authorization_server, seen.issuer or found.authorization_server.issuer)
        return found

    def _resource(self, ctx: StepContext, seen: _Seen) -> str | None:
        """One that is never sent need not match. Where a person approves, a parent of the URL will do."""
        url = str(httpx2.URL(ctx.server_url).copy_with(query=None, fragment=None))
        if self._server.oauth.get("resource") is False:
            return url
        is_parent = seen.resource and "://" in seen.resource and url.startswith(seen.resource.rstrip("/") + "/")
        return seen.resource if is_parent and not self._server.unattended else None

    def _check_issuer(self, found: AuthorizationServerMetadata, published: str) -> None:
        if self._issuer is None:
            is_right = published.rstrip("/") == found.issuer.rstrip("/")
        else:
            # Anybody can publish that name, so the secret's destination must belong to it too.
            is_there = urlsplit(found.token_endpoint)[:2] == urlsplit(self._issuer)[:2]
            is_right = self._is_named(published) and (self._is_named(found.issuer) or is_there)
        if not is_right:
            raise Explained(
                f"its authorization server {found.issuer!a:.200} calls itself {published!a:.200}"
                + (", which does not fit `oauth.issuer`" if self._issuer else "")
                + ". If you trust that one, set `oauth.issuer` to it"
            )

    def _is_named(self, issuer: str) -> bool:
        tenant = rf"(?:[\w.-]+|{re.escape(_TENANT)})"
        pattern = tenant.join(map(re.escape, (self._issuer or "").rstrip("/").split(_TENANT)))
        return bool(self._issuer) and re.fullmatch(pattern, issuer.rstrip("/")) is not None


class _Reader(httpx2.AsyncBaseTransport):
    """Gives the SDK only valid metadata, and "not found" for the rest, so that it goes on to the next place."""

    def __init__(self, routes: Routes, seen: _Seen) -> None:
        self._routes, self._seen = routes, seen

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = await self._routes.handle_async_request(request)
        self._seen.challenged |= request.method == "POST" and response.status_code == 401
        if request.method != "GET" or response.has_redirect_location:
            return response
        document, url = await self._read(response), request.url
        if document is None and self._seen.guessing and url.path.startswith(_OAUTH):
            document = _default_metadata(url)
        if document is None and url.path == _OAUTH:
            other = httpx2.Request("GET", url.join(_OPENID), headers=request.headers, extensions=request.extensions)
            document = await self._read(await self._routes.handle_async_request(other))
        return httpx2.Response(404) if document is None else httpx2.Response(200, json=document)

    async def aclose(self) -> None:
        await self._routes.aclose()

    async def _read(self, response: httpx2.Response) -> dict[str, Any] | None:
        try:
            if response.is_server_error or response.status_code in (408, 429):
                self._seen.outage = response.status_code
            given: dict[str, Any] = json.loads(await read_body(response)) if response.is_success else {}
            document = {key: value for key, value in given.items() if value not in (None, "")}
            if "authorization_servers" in document and "token_endpoint" not in document:
                self._seen.resource = _Resource.model_validate(document).resource
            else:
                self._seen.issuer = AuthorizationServerMetadata.model_validate(document).issuer
            return document
        except (ValueError, AttributeError, RecursionError):
            return None
        finally:
            await response.aclose()


def _with(ctx: StepContext, **settings: Any) -> StepContext:
    try:
        return replace(ctx, settings=replace(ctx.settings, **settings))
    except ValueError:
        raise OAuthError(reason="resource_mismatch") from None


def _require_no_outage(seen: _Seen) -> None:
    """A guess made during an outage would tie the client to the wrong issuer."""
    if seen.outage and seen.issuer is None:
        raise OAuthUnavailableError(f"its OAuth metadata answered HTTP {seen.outage}", reason="server_unavailable")


def _default_metadata(url: httpx2.URL) -> dict[str, Any]:
    paths = {"authorization": "/authorize", "token": "/token", "registration": "/register"}
    endpoints = {f"{name}_endpoint": str(url.join(path)) for name, path in paths.items()}
    issuer = f"{url.scheme}://{url.netloc.decode()}{url.path.removeprefix(_OAUTH)}"
    return {"issuer": issuer, "code_challenge_methods_supported": ["S256"], **endpoints}
