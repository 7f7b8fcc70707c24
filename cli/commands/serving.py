"""`serve` and `wrap`: the commands that speak MCP on stdin and stdout, or over HTTP."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...schema.diagnostics import Refusal, error
from ..entry import applied_bundle, chosen_breakers, stdio_runtime, wrapping_bundle
from ..options import HomeOption, ManifestOption, ProfileOption, examples, reporting

if TYPE_CHECKING:
    from ...gateway.bundle import Bundle
    from ...gateway.front.http.access import HttpOptions

commands = typer.Typer()

HttpOption = Annotated[bool, typer.Option("--http", help="Serve many clients over HTTP, at /mcp.")]
ListenOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="With --http, the address. Default: 127.0.0.1:8765.")
]
NoAuthOption = Annotated[bool, typer.Option("--no-auth", help="With --http on loopback, ask for no token.")]
NoSessionsOption = Annotated[bool, typer.Option("--no-sessions", help="With --http, serve every client statelessly.")]
HostOption = Annotated[list[str] | None, typer.Option(metavar="H", help="With --http, also answer to this host name.")]
OriginOption = Annotated[list[str] | None, typer.Option(metavar="O", help="With --http, also accept this Origin.")]


@commands.command(epilog=examples("serve", "serve --agent codex", "serve --server notes", "serve --http"))
def serve(
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Serve only this agent's servers.")] = None,
    server: Annotated[str | None, typer.Option(metavar="NAME", help="Serve this one server, unchanged.")] = None,
    launcher: Annotated[
        str | None, typer.Option(metavar="NAME", help="Serve the manifest that tracked entries know by this name.")
    ] = None,
    print_token: Annotated[
        str | None, typer.Option(metavar="AGENT", help="With --http, print this agent's token and exit.")
    ] = None,
    http: HttpOption = False,
    listen: ListenOption = None,
    no_auth: NoAuthOption = False,
    no_sessions: NoSessionsOption = False,
    allow_host: HostOption = None,
    allow_origin: OriginOption = None,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Run the gateway on stdin and stdout, or over HTTP.

    It serves what was last applied, and follows later applies. It never reads the manifest itself.
    """
    with reporting():
        if profile is not None:
            remedy = "Choose the profile with `agentform apply --profile NAME`, then serve without it."
            raise Refusal(error("usage", "`serve` takes no profile: it serves what was last applied", remedy))
        options = _http_options(http, listen, no_auth, no_sessions, allow_host, allow_origin, home)
        bundle = applied_bundle(manifest, home, launcher)
        if print_token is not None:
            return typer.echo(_token_of(print_token, bundle, options))
    return _run(bundle, options, home, agent, server)


@commands.command(
    epilog=examples("wrap -- notes-mcp --read-only", "wrap --timeout 30 --protocol legacy -- python server.py"),
    context_settings={"allow_interspersed_args": False},
)
def wrap(
    command: Annotated[list[str], typer.Argument(metavar="CMD", help="After --, the program and its arguments.")],
    timeout: Annotated[float | None, typer.Option(metavar="S", help="Seconds that one call may take.")] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="ERA", help="The server's era, legacy or modern. Default: detected.")
    ] = None,
    debug: Annotated[bool, typer.Option("--debug", help="Pass the server's stderr through.")] = False,
    echo_repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Stop the Nth identical call. Default: 3.")
    ] = None,
    echo_reset_after: Annotated[
        float | None, typer.Option(metavar="S", help="A pause that resets that count. Default: 30.")
    ] = None,
    cycle_window: Annotated[
        int | None, typer.Option(metavar="N", help="Look for cycles in the last N calls. Default: 10.")
    ] = None,
    stagnation_repeats: Annotated[
        int | None, typer.Option(metavar="N", help="Add a notice to the Nth stuck result. Default: 3.")
    ] = None,
    no_echo: Annotated[bool, typer.Option("--no-echo", help="Let identical calls pass.")] = False,
    no_cycle: Annotated[bool, typer.Option("--no-cycle", help="Let cycles of calls pass.")] = False,
    no_stagnation: Annotated[bool, typer.Option("--no-stagnation", help="Add no notice to stuck results.")] = False,
    http: HttpOption = False,
    listen: ListenOption = None,
    no_auth: NoAuthOption = False,
    no_sessions: NoSessionsOption = False,
    allow_host: HostOption = None,
    allow_origin: OriginOption = None,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Run one MCP server for a client of either protocol era.

    Its tools, prompts and resources pass unchanged, but breakers stop a client that loops. No manifest is needed.
    """
    with reporting():
        if manifest is not None or profile is not None:
            remedy = "To wrap a server of the manifest, run `agentform serve --server NAME`."
            raise Refusal(error("usage", "`wrap` takes no manifest and no profile", remedy))
        thresholds = {
            "--echo-repeats": echo_repeats,
            "--echo-reset-after": echo_reset_after,
            "--cycle-window": cycle_window,
            "--stagnation-repeats": stagnation_repeats,
        }
        off = [
            name for name, is_off in (("echo", no_echo), ("cycle", no_cycle), ("stagnation", no_stagnation)) if is_off
        ]
        options = _http_options(http, listen, no_auth, no_sessions, allow_host, allow_origin, home)
        bundle = wrapping_bundle(command, timeout, protocol, debug, chosen_breakers(thresholds, off))
    _run(bundle, options, home, None, bundle.servers[0].name)


def _http_options(
    http: bool,
    listen: str | None,
    no_auth: bool,
    no_sessions: bool,
    hosts: list[str] | None,
    origins: list[str] | None,
    home: Path | None,
) -> "HttpOptions | None":
    if not http:
        if listen is not None or no_auth or no_sessions or hosts or origins:
            raise Refusal(error("usage", "An option for HTTP was given without --http", "Add --http."))
        return None
    from ...compiler.workspace.host import state_folder, this_machine
    from ...gateway.front.http.access import HttpOptions

    return HttpOptions(
        token_folder=state_folder(this_machine(home)) / "tokens",
        listen=listen,
        auth=not no_auth,
        sessions=not no_sessions,
        hosts=hosts or (),
        origins=origins or (),
    )


def _token_of(agent: str, path: Path, options: "HttpOptions | None") -> str:
    from ...gateway.bundle import BadBundle, Bundle
    from ...gateway.front.http.tokens import DEFAULT_HOLDER, take_given_token, token_for

    if options is None:
        raise Refusal(error("usage", "--print-token was given without --http", "Add --http."))
    try:
        bundle = Bundle.parse(path.read_bytes()) if path.exists() else Bundle()
        if agent not in (holders := bundle.agents or [DEFAULT_HOLDER]):
            remedy = f"Give one of: {', '.join(holders)}. A new agent needs `agentform apply` first."
            raise Refusal(error("usage", f"The last apply has no agent named {agent!r}", remedy))
        return take_given_token() or token_for(options.tokens_in(bundle), agent)
    except (BadBundle, OSError) as problem:
        raise Refusal(error("usage", "The token cannot be read", str(problem))) from None


def _run(
    bundle: "Path | Bundle", options: "HttpOptions | None", home: Path | None, agent: str | None, server: str | None
) -> None:
    if options is None:
        return stdio_runtime(bundle, home, agent, server)()
    from ...compiler.workspace.host import cache_folder, this_machine
    from ...gateway.front.http.access import CannotServe
    from ...gateway.front.http.main import serve_http

    with reporting():
        try:
            return serve_http(bundle, options, cache=cache_folder(this_machine(home)), agent=agent, server=server)
        except CannotServe as refusal:
            raise Refusal(error("usage", refusal.problem, refusal.remedy)) from None
