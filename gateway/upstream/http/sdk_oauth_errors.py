"""The SDK's OAuth errors in the manifest's terms. Its own words name Python arguments."""

import re

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
)

from .client import OAuthFailure, explain_network_error
from .oauth import ProtectedServer

_PLAIN_SCOPE = re.compile(r"\w[\w.:/@+-]{0,199}", re.ASCII)
"""A scope comes from the server, and goes into a command that somebody will paste."""
_PYTHON = re.compile(r"\w=|Settings|[a-z]Auth\b|OAuth[A-Z]|\bSDK\b")
_REJECTS_RESOURCE = re.compile(r"AADSTS(?:901002|9010010)\b|'resource'|\bresource (?:parameter|indicator)")

_CLIENT = "Check `oauth.client_id` and `oauth.client_secret`"
_CALLBACK = "Set `oauth.callback_url` to the redirect URI that is registered"
_NO_RESOURCE = "If the provider rejects the `resource` parameter, as Entra and Cognito may, set `oauth.resource: false`"

# {text} is the SDK's first sentence.
_BY_REASON = {
    "insecure_server_url": "OAuth needs https, or an address on this machine. Check `url` and `oauth.issuer`",
    "resource_mismatch": "its OAuth metadata is for another URL. Check `url`, or set `oauth.resource` to the "
    "identifier that the provider expects, or to false",
    "issuer_not_listed": "it names another authorization server than before. If that is right, run {logout}, or name "
    "the right one in `oauth.issuer`",
    "metadata_not_found": "{text}. Check `url`, or name its authorization server in `oauth.issuer`",
    "unsafe_url": "{text}. If you trust that authorization server, name it in `oauth.issuer`",
    "iss_mismatch": "the login came back from another issuer. If that is a tenant of the right one, set `oauth.issuer` "
    "with {{tenantid}} in the tenant's place",
    "pkce_not_advertised": "{text}. If it lists no method but takes S256, as Entra and Cognito do, set "
    "`oauth.assume_pkce: true`",
    "no_authorization_endpoint": "{text}. Set `oauth.grant` to device_code or client_credentials",
    "port_unavailable": "the callback's port is in use. Free it, or change `oauth.port` or `oauth.callback_url`",
    "redirect_uri_mismatch": f"the login came back to another path. {_CALLBACK}",
    "expired": "the login was not finished within the time limit. Try again, perhaps with a longer --timeout, or with "
    "--device if this machine has no browser. If the page refused the redirect URI, set `oauth.callback_url`; if it "
    "refused the resource, set `oauth.resource: false`",
    "access_denied": "access was denied in the browser. Log in again, or ask the provider's administrator for access",
    "registration_refused": "{text}. Register a client with the provider, and set `oauth.client_id`",
    "scope_excluded": "it needs a scope that the login does not ask for. Add that to `oauth.scopes`",
    "store_failed": "the token store in {folder} cannot be used. Check its permissions",
}
_BY_CODE = {
    **dict.fromkeys(("invalid_client", "unauthorized_client", "invalid_client_id", "bad_client_secret"), _CLIENT),
    **dict.fromkeys(("bad_redirect_uri", "redirect_uri_mismatch", "invalid_redirect_uri"), _CALLBACK),
    "invalid_scope": "Check `oauth.scopes`",
    "unsupported_grant_type": "Check `oauth.grant`",
}


class Explained(OAuthError):
    """One of ours, which names its remedy already."""


def explain(problem: OAuthError, server: ProtectedServer) -> OAuthFailure:
    """Leaves out the server's `error_description`, which may quote a token."""
    if isinstance(problem, Explained):
        return server.failure(str(problem))
    text = str(problem).partition(". ")[0].rstrip(".")
    text = f"the request was refused ({problem.reason.replace('_', ' ')})" if _PYTHON.search(text) else text
    sends_resource = server.oauth.get("resource") is not False
    if problem.error_code == "invalid_target" or _REJECTS_RESOURCE.search(problem.description or ""):
        remedy = "Set `oauth.resource: false`, or set it" if sends_resource else "Set `oauth.resource`"
        return server.failure(f"{text}, over the `resource` parameter. {remedy} to the identifier that it expects")
    if isinstance(problem, AuthorizationRequiredError) and not server.unattended:
        if problem.challenge and problem.challenge.insufficient_scope:
            wanted = filter(_PLAIN_SCOPE.fullmatch, problem.challenge.scopes[:20])
            return server.login_required("needs more scopes", "".join(f" --scope {each}" for each in wanted))
        return server.not_logged_in()
    if isinstance(problem, PreRegistrationRequiredError):
        return server.failure(
            "its authorization server does not register clients itself. Register one there, and set `oauth.client_id`, "
            "and `oauth.callback_url` to its redirect URI, as in http://localhost:3118/callback"
        )
    if (words := _BY_REASON.get(problem.reason)) is not None:
        return server.failure(words.format(text=text, logout=server.command("logout"), folder=server.login.folder))
    if isinstance(problem.__cause__, httpx2.HTTPError):
        return server.failure(f"{text}: it {explain_network_error(problem.__cause__).reason}. Try again later")
    if isinstance(problem, OAuthUnavailableError):
        return server.failure(f"{text}. Try again later")
    if problem.error_code in ("invalid_grant", "invalid_request") and sends_resource:
        return server.failure(f"{text}. {_NO_RESOURCE}")
    return server.failure(f"{text}. {_BY_CODE.get(problem.error_code or '', 'Check `oauth` in the manifest')}")
