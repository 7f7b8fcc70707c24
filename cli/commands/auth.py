"""`agentform auth`: log in to the remote servers that were last applied, see who is logged in, and log out."""

from typing import Annotated, Any

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, JsonOption, argument, examples, flag, option
from ..views.terminal import aligned, line, note, print_diagnostics, print_json

commands = Commands(
    help="Log in to remote servers with OAuth, once for every agent.",
    epilog=examples("auth login linear", "auth status", "auth logout linear"),
)

ServerArgument = Annotated[str, argument("SERVER", "A remote server of the manifest.", "server")]


@commands.define("auth login linear", "auth login linear --device", "auth login linear --scope write")
def login(
    options: Options,
    server: ServerArgument,
    no_browser: Annotated[bool, flag("--no-browser", "Only print the URL to open.")] = False,
    scope: Annotated[list[str] | None, option("NAME", "Also ask for this. Repeatable.")] = None,
    timeout: Annotated[int, option("SECONDS", "How long to wait for the browser.", min=1)] = 300,
    device: Annotated[bool, flag("--device", "Show a code to enter in a browser on another machine.")] = False,
    adopt: Annotated[bool, flag("--adopt", "Take the login that 0.1.0 shared between servers at this URL.")] = False,
) -> None:
    """Log in with a browser, or check a server's client credentials. Running gateways notice at once."""

    def show(page: str, start: str) -> None:
        note(f"Open this URL to log in to {server}:")
        print(page, flush=True)
        if not no_browser:
            _open_browser(start, server)

    def show_code(page: str, code: str) -> None:
        note(f"To log in to {server}, open this URL on any machine and enter the code below it:")
        print(page, code, sep="\n", flush=True)

    if adopt:
        if device or scope:
            raise Refusal(error("usage", "--adopt takes a login as it is", "Leave out --device and --scope."))
        api.auth.adopt(options, server)
        line(f"The earlier login now belongs to {server} alone.")
        return
    scopes = " ".join(scope or []).split()
    warnings = api.auth.login(options, server, scopes, timeout, show, device=device, show_code=show_code)
    line(f"Logged in to {server}.")
    print_diagnostics(warnings)


@commands.define("auth status", "auth status linear --json")
def status(
    options: Options,
    server: Annotated[str | None, argument("SERVER", "Only this server.", "server")] = None,
    as_json: JsonOption = False,
) -> None:
    """Say which servers have a login. This asks no server, and prints no token."""
    report = api.auth.status(options, server)
    if as_json:
        print_json(report)
        return
    if not (rows := report["servers"]):
        note("No applied server can use OAuth.")
    for row, (name,) in zip(rows, aligned([[row["name"]] for row in rows]), strict=True):
        line((name, "bold"), "  ", row["state"].replace("-", " ").ljust(10), "  ", (_detail(row), "dim"))


@commands.define("auth logout linear")
def logout(options: Options, server: ServerArgument) -> None:
    """Delete a server's tokens, and revoke them where its authorization server offers that."""
    had_tokens, revoked = api.auth.logout(options, server)
    if revoked:
        line(f"Logged out of {server}. Its tokens are revoked.")
    elif had_tokens:
        line(f"Logged out of {server}. Its tokens are deleted here, but the server did not revoke them.")
    else:
        line(f"Not logged in to {server}.")


def _detail(row: dict[str, Any]) -> str:
    if row["problem"]:
        return row["problem"]
    if row["state"] != "logged-in":
        unattended = row["grant"] == "client_credentials"
        return "gets a token when it is called" if unattended else f"agentform auth login {row['name']}"
    ending = "renews itself" if row["renewable"] else row["expires"] and f"until {row['expires']}"
    return "; ".join(filter(None, (row["issuer"], " ".join(row["scopes"]), ending)))


def _open_browser(url: str, server: str) -> None:
    import threading
    import webbrowser

    def run() -> None:
        if not webbrowser.open(url):
            note(f"No browser could be opened. To use one elsewhere, run `agentform auth login {server} --device`.")

    # Some browsers return only when they are closed.
    threading.Thread(target=run, daemon=True).start()
