"""The device flow (RFC 8628): the user enters a code on another machine, while this one asks for the tokens."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from urllib.parse import quote

import httpx2
from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    OAuthUnavailableError,
    RegisteredClient,
    StepContext,
    Tokens,
)
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from .sdk_oauth_errors import Explained

ShowCode = Callable[[str, str], None]
"""Gets the page to open, and the code to enter there."""

_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_SLOWER_SECONDS, _REQUEST_SECONDS = 5, 30
_EXPIRED = "the code expired before it was entered. Log in again for a new one"


class _Code(BaseModel):
    device_code: str = Field(repr=False)
    # These two are printed, so they may hold no control characters. Google has its own name for the second.
    user_code: str = Field(pattern=r"^[ -~]{1,64}$")
    page: str = Field(
        pattern=r"^https?://[!-~]+$",
        validation_alias=AliasChoices("verification_uri_complete", "verification_uri", "verification_url"),
    )
    expires_in: float = Field(allow_inf_nan=False)
    interval: float = Field(5, allow_inf_nan=False)


class _Refusal(BaseModel):
    error: str = Field(pattern=r"^[a-z_]{1,48}$")
    error_description: str | None = None


async def authorize_device(steps: OAuthSteps, ctx: StepContext, show: ShowCode, seconds: float) -> Tokens:
    found = await steps.discover(ctx)
    endpoint, scopes = _endpoint(found), await steps.select_scopes(ctx, found)
    wishes = {"grant_types": [_GRANT, "refresh_token"], "response_types": list[str](), "redirect_uris": None}
    # The SDK insists on a redirect URI with a real port, though none is sent.
    settings = replace(ctx.settings, registration_params=wishes, redirect_uri="http://127.0.0.1/{issuer_hash}")
    registering = replace(ctx, settings=settings)
    client = await steps.get_client(registering, found, scopes)
    code = await _request_code(ctx, endpoint, found, client, scopes)
    show(code.page, code.user_code)
    interval, deadline = max(code.interval, 1), time.monotonic() + min(seconds, code.expires_in)
    while (left := deadline - time.monotonic()) > interval:
        await asyncio.sleep(interval)
        try:
            return await steps.request_tokens(
                ctx, found, client, scopes, grant_type=_GRANT, device_code=code.device_code, scope=None
            )
        except OAuthError as problem:
            if problem.error_code == "slow_down":
                interval += _SLOWER_SECONDS
            elif isinstance(problem, OAuthUnavailableError):
                interval *= 2
            elif problem.error_code == "expired_token":
                raise Explained(_EXPIRED) from None
            elif problem.error_code in ("access_denied", "authorization_declined"):
                raise OAuthError(reason="access_denied") from None
            elif problem.error_code != "authorization_pending":
                raise
    await asyncio.sleep(left)
    late = "the code was not entered within the time limit. Try again, perhaps with a longer --timeout"
    raise Explained(_EXPIRED if code.expires_in <= seconds else late)


def _endpoint(found: Discovery) -> str:
    """It gets the client's secret, so it must be where the SDK has agreed to send that."""
    server = found.authorization_server
    if not isinstance(endpoint := server.model_dump().get("device_authorization_endpoint"), str):
        raise Explained(
            "its authorization server does not offer the device flow. Log in without --device and without "
            "`oauth.grant: device_code`: over SSH, with --no-browser and `oauth.port` forwarded"
        )
    checked = (server.issuer, server.token_endpoint, server.authorization_endpoint or server.issuer)
    if not endpoint.startswith(tuple("/".join(url.split("/")[:3]) + "/" for url in checked)):
        raise Explained("its device endpoint is on another host than its other endpoints. Log in without --device")
    return endpoint


async def _request_code(
    ctx: StepContext, endpoint: str, found: Discovery, client: RegisteredClient, scopes: Sequence[str]
) -> _Code:
    given = {"client_id": client.client_id, "scope": " ".join(scopes), "resource": found.resource}
    form = {key: value for key, value in (given | dict(ctx.settings.token_params)).items() if value}
    secret = client.client_secret if client.token_endpoint_auth_method != "none" else None
    assert ctx.http_client_factory is not None
    try:
        async with ctx.http_client_factory() as http:
            http.timeout, http.headers["Accept"] = httpx2.Timeout(_REQUEST_SECONDS), "application/json"
            response = await http.post(endpoint, data=form | ({"client_secret": secret} if secret else {}))
            if secret and response.status_code in (400, 401):
                # Metadata does not say in which way this client was registered to send its secret.
                basic = quote(client.client_id, safe=""), quote(secret, safe="")
                second = await http.post(endpoint, data=form, auth=basic)
                response = second if second.is_success else response
    except (httpx2.HTTPError, httpx2.InvalidURL) as problem:
        raise OAuthUnavailableError("the request for a device code failed") from problem
    try:
        if response.is_success:
            return _Code.model_validate_json(response.content)
        refusal = _Refusal.model_validate_json(response.content)
    except ValidationError:
        raise OAuthUnavailableError(f"it answered HTTP {response.status_code} with no valid device code") from None
    message = f"the request for a device code failed with {refusal.error!r}"
    raise OAuthError(message, error_code=refusal.error, description=refusal.error_description)
