"""`agentform auth`: log in to the remote servers that were last applied, see who is logged in, and log out."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from ...compiler.workspace.host import Options, find_manifest, this_machine
from ...schema.diagnostics import Refusal, error, suggestion, warning
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import line, note, print_diagnostics, print_json

if TYPE_CHECKING:
    from ...gateway.bundle import Bundle, ServerSpec
    from ...gateway.upstream.http.sdk_oauth_account import Account

STATUS_VERSION = 1

commands = typer.Typer(
    help="Log in to remote servers with OAuth, once for every agent.",
    epilog=examples("auth login linear", "auth status", "auth logout linear"),
)

ServerArgument = Annotated[str, typer.Argument(metavar="SERVER", help="A remote server of the manifest.")]
Outcome = TypeVar("Outcome")


@commands.command(
    epilog=examples("auth login linear", "auth login linear --no-browser", "auth login linear --scope write")
)
def login(
    server: ServerArgument,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL to open.")] = False,
    scope: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Also ask for this. Repeatable.")] = None,
    timeout: Annotated[int, typer.Option(metavar="SECONDS", min=1, help="How long to wait for the browser.")] = 300,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Log in with a browser, or check a server's client credentials. Running gateways notice at once."""

    async def show(start: str) -> None:
        note(f"Open this URL to log in to {server}:")
        print(await _redirect_of(start), flush=True)
        if not no_browser:
            _open_browser(start)

    with reporting():
        bundle = _bundle(Options(manifest=manifest, profile=profile, home=home))
        spec = _named(bundle, server)
        scopes = " ".join(scope or []).split()
        if scopes and _grant(spec) == "client_credentials":
            message = f"{server} uses client credentials, whose scopes come from the manifest"
            raise Refusal(error("oauth", message, "Set `oauth.scopes`, and run `agentform apply`."))
        _with_account(bundle, spec, lambda account: account.login(show, timeout, scopes))
        line(f"Logged in to {server}.")
        if not spec.routes:
            message = f"every agent connects to {server} directly, so only `agentform tool` uses this login"
            print_diagnostics([warning("direct", message, "To share it, add `oauth: {}` to the server, and apply.")])


@commands.command(epilog=examples("auth status", "auth status linear --json"))
def status(
    server: Annotated[str | None, typer.Argument(metavar="SERVER", help="Only this server.")] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Say which servers have a login. This asks no server, and prints no token."""
    with reporting(as_json):
        bundle = _bundle(Options(manifest=manifest, profile=profile, home=home))
        specs = [_named(bundle, server)] if server else [s for s in bundle.servers if s.url and not _has_header(s)]
        rows = [_describe(bundle, spec) for spec in specs]
        if as_json:
            print_json({"version": STATUS_VERSION, "servers": rows})
            return
        if not rows:
            note("No applied server can use OAuth.")
        for row in rows:
            name = row["name"].ljust(max(len(spec.name) for spec in specs))
            line((name, "bold"), "  ", row["state"].replace("-", " ").ljust(10), "  ", (_detail(row), "dim"))


@commands.command(epilog=examples("auth logout linear"))
def logout(
    server: ServerArgument, manifest: ManifestOption = None, profile: ProfileOption = None, home: HomeOption = None
) -> None:
    """Delete a server's tokens, and revoke them where its authorization server offers that."""

    async def end(account: "Account") -> tuple[bool, bool]:
        return (await account.standing()).state != "logged-out", await account.logout()

    with reporting():
        bundle = _bundle(Options(manifest=manifest, profile=profile, home=home))
        had_tokens, revoked = _with_account(bundle, _named(bundle, server), end)
        if revoked:
            line(f"Logged out of {server}. Its tokens are revoked.")
        elif had_tokens:
            line(f"Logged out of {server}. Its tokens are deleted here, but the server did not revoke them.")
        else:
            line(f"Not logged in to {server}.")


def _bundle(options: Options) -> "Bundle":
    from ...api.tools.session import applied_bundle, refuse_other_profile

    machine = this_machine(options.home)
    manifest = find_manifest(options.manifest, machine)
    bundle = applied_bundle(machine, manifest)
    refuse_other_profile(machine, manifest, options.profile)
    return bundle


def _named(bundle: "Bundle", name: str) -> "ServerSpec":
    remote = {spec.name: spec for spec in bundle.servers if spec.url}
    if name not in remote:
        remedy = suggestion(name, remote) if remote else "Give a server a `url`, and run `agentform apply`."
        raise Refusal(error("no-server", f"no remote server named `{name}` has been applied", remedy))
    if _has_header(remote[name]):
        message = f"{name} has an Authorization header, so it does not use OAuth"
        raise Refusal(error("oauth", message, "Remove the header, and run `agentform apply`."))
    return remote[name]


def _has_header(spec: "ServerSpec") -> bool:
    return any(name.lower() == "authorization" for name in spec.headers)


def _grant(spec: "ServerSpec") -> str:
    return (spec.oauth or {}).get("grant") or "authorization_code"


def _with_account(bundle: "Bundle", spec: "ServerSpec", work: Callable[["Account"], Awaitable[Outcome]]) -> Outcome:
    import asyncio
    import logging

    from ...gateway.upstream.http.oauth import OAuthFailure
    from ...gateway.upstream.http.sdk_oauth_account import open_account
    from ...gateway.upstream.launch import StartFailure

    async def run() -> Outcome:
        return await work(await open_account(spec, bundle))

    # The SDK logs what the command says itself.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    try:
        return asyncio.run(run())
    except (StartFailure, OAuthFailure) as problem:
        subject = f"{spec.name}: " if isinstance(problem, StartFailure) else ""
        message, _, remedy = f"{subject}{problem}".partition(". ")
        raise Refusal(error("oauth", message.rstrip("."), remedy or "Mend the cause, and try again.")) from None


def _describe(bundle: "Bundle", spec: "ServerSpec") -> dict[str, Any]:
    row: dict[str, Any] = {"name": spec.name, "grant": _grant(spec), "state": "unknown", "issuer": None}
    row |= {"scopes": [], "expires": None, "renewable": False, "problem": None}
    try:
        found = _with_account(bundle, spec, lambda account: account.standing())
    except Refusal as refusal:
        return row | {"problem": refusal.diagnostics[0].message}
    row |= {"state": found.state, "issuer": found.issuer, "scopes": list(found.scopes), "renewable": found.renewable}
    return row | {"expires": _moment(found.expires_at)}


def _moment(seconds: float | None) -> str | None:
    try:
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (ValueError, OverflowError, OSError):
        # Some servers write "never" as a huge lifetime.
        return None


def _detail(row: dict[str, Any]) -> str:
    if row["problem"]:
        return row["problem"]
    if row["state"] != "logged-in":
        unattended = row["grant"] == "client_credentials"
        return "gets a token when it is called" if unattended else f"agentform auth login {row['name']}"
    ending = "renews itself" if row["renewable"] else row["expires"] and f"until {row['expires']}"
    return "; ".join(filter(None, (row["issuer"], " ".join(row["scopes"]), ending)))


async def _redirect_of(start: str) -> str:
    """The login page's own URL, which shows the user where it leads."""
    import httpx2

    async with httpx2.AsyncClient(trust_env=False) as client:
        return (await client.get(start)).headers["Location"]


def _open_browser(url: str) -> None:
    import threading
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
