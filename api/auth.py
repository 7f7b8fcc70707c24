"""Logins to the remote servers that were last applied."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar

from ..compiler.workspace.host import Options
from ..gateway.bundle import Bundle, ServerSpec
from ..gateway.core.service import Json
from ..schema.diagnostics import Diagnostic, Refusal, error, suggestion, warning
from .tools.session import last_applied

if TYPE_CHECKING:
    from ..gateway.upstream.http.sdk_oauth_account import Account

STATUS_VERSION = 1

Result = TypeVar("Result")


def login(
    options: Options,
    server: str,
    scopes: Sequence[str],
    timeout: int,
    show: Callable[[str, str], None],
    *,
    device: bool = False,
    show_code: Callable[[str, str], None] | None = None,
) -> list[Diagnostic]:
    """`show` gets the login page's URL, and the local one that leads to it. `show_code` gets a page and its code."""

    async def show_both(start: str) -> None:
        show(await _redirect_of(start), start)

    spec = _named(bundle := last_applied(options), server)
    if scopes and _grant(spec) == "client_credentials":
        message = f"{server} uses client credentials, whose scopes come from the manifest"
        raise Refusal(error("oauth", message, "Set `oauth.scopes`, and run `agentform apply`."))
    if device and _grant(spec) == "client_credentials":
        raise Refusal(error("oauth", f"{server} uses client credentials, which need no person", "Leave out --device."))
    if not device and _grant(spec) != "device_code":
        _with_account(bundle, spec, lambda account: account.login(show_both, timeout, list(scopes)))
    elif show_code is None:
        raise Refusal(error("oauth", f"the login to {server} has a code to show", "Pass `show_code`."))
    else:
        _with_account(bundle, spec, lambda account: account.login_by_code(show_code, timeout, list(scopes)))
    message = f"every agent connects to {server} directly, so only `agentform tool` uses this login"
    return [] if spec.routes else [warning("direct", message, "To share it, add `oauth: {}` to the server, and apply.")]


def adopt(options: Options, server: str) -> None:
    """Gives this server the login that 0.1.0 kept for every server at its URL."""
    _with_account(bundle := last_applied(options), _named(bundle, server), lambda account: account.adopt())


def status(options: Options, server: str | None) -> Json:
    bundle = last_applied(options)
    specs = [_named(bundle, server)] if server else [s for s in bundle.servers if s.may_log_in]
    return {"version": STATUS_VERSION, "servers": [_describe(bundle, spec) for spec in specs]}


def logout(options: Options, server: str) -> tuple[bool, bool]:
    """Whether there were tokens, and whether the server revoked them."""

    async def end(account: "Account") -> tuple[bool, bool]:
        return (await account.standing()).state != "logged-out", await account.logout()

    return _with_account(bundle := last_applied(options), _named(bundle, server), end)


def _named(bundle: Bundle, name: str) -> ServerSpec:
    remote = {spec.name: spec for spec in bundle.servers if spec.url}
    if name not in remote:
        remedy = suggestion(name, remote) if remote else "Give a server a `url`, and run `agentform apply`."
        raise Refusal(error("no-server", f"no remote server named `{name}` has been applied", remedy))
    if not remote[name].may_log_in:
        message = f"{name} has an Authorization header, so it does not use OAuth"
        raise Refusal(error("oauth", message, "Remove the header, and run `agentform apply`."))
    return remote[name]


def _grant(spec: ServerSpec) -> str:
    return (spec.oauth or {}).get("grant") or "authorization_code"


def _with_account(bundle: Bundle, spec: ServerSpec, work: Callable[["Account"], Awaitable[Result]]) -> Result:
    from ..gateway.upstream.http.client import OAuthFailure
    from ..gateway.upstream.http.sdk_oauth_account import open_account
    from ..gateway.upstream.launch import StartFailure

    async def run() -> Result:
        return await work(await open_account(spec, bundle))

    # The SDK logs what the command says itself.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    try:
        return asyncio.run(run())
    except (StartFailure, OAuthFailure) as problem:
        subject = f"{spec.name}: " if isinstance(problem, StartFailure) else ""
        message, _, remedy = f"{subject}{problem}".partition(". ")
        raise Refusal(
            error(
                "oauth", message.rstrip("."), remedy or "Check the server's `url` and `oauth` settings, and try again."
            )
        ) from None


def _describe(bundle: Bundle, spec: ServerSpec) -> Json:
    row: Json = {"name": spec.name, "grant": _grant(spec), "state": "unknown", "issuer": None}
    row |= {"scopes": [], "expires": None, "renewable": False, "problem": None}
    try:
        found = _with_account(bundle, spec, lambda account: account.standing())
    except Refusal as refusal:
        return row | {"problem": refusal.diagnostics[0].message}
    row |= {"state": found.state, "issuer": found.issuer, "scopes": list(found.scopes), "renewable": found.renewable}
    return row | {"expires": _moment(found.expires_at), "problem": found.advice}


def _moment(seconds: float | None) -> str | None:
    try:
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (ValueError, OverflowError, OSError):
        # Some servers write "never" as a huge lifetime.
        return None


async def _redirect_of(start: str) -> str:
    """The login page's own URL, which shows the user where it leads."""
    import httpx2

    async with httpx2.AsyncClient(trust_env=False) as client:
        return (await client.get(start)).headers["Location"]
