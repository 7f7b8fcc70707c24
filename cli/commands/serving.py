"""`serve` and `wrap`: the commands that speak MCP on stdin and stdout, or over HTTP."""

from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands

commands = Commands()

HttpOption = Annotated[bool, typer.Option("--http", help="Serve many clients over HTTP, at /mcp.")]
ListenOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="With --http, the address. Default: 127.0.0.1:8765.")
]
NoAuthOption = Annotated[bool, typer.Option("--no-auth", help="With --http on loopback, ask for no token.")]
NoSessionsOption = Annotated[bool, typer.Option("--no-sessions", help="With --http, serve every client statelessly.")]
HostOption = Annotated[list[str] | None, typer.Option(metavar="H", help="With --http, also answer to this host name.")]
OriginOption = Annotated[list[str] | None, typer.Option(metavar="O", help="With --http, also accept this Origin.")]


@commands.define("serve", "serve --agent codex", "serve --server notes", "serve --http")
def serve(
    options: Options,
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
) -> None:
    """Run the gateway on stdin and stdout, or over HTTP.

    It serves what was last applied, and follows later applies. It never reads the manifest itself.
    """
    if options.profile is not None:
        remedy = "Choose the profile with `agentform apply --profile NAME`, then serve without it."
        raise Refusal(error("usage", "`serve` takes no profile: it serves what was last applied", remedy))
    front = api.serving.http_options(
        options.home, http, listen, no_auth, no_sessions, allow_host or (), allow_origin or ()
    )
    bundle = api.serving.bundle_path(options.manifest, options.home, launcher)
    if print_token is not None:
        return typer.echo(api.serving.token_of(print_token, bundle, front))
    return api.serving.serve(bundle, front, options.home, agent, server)


@commands.define(
    "wrap -- notes-mcp --read-only",
    "wrap --timeout 30 --protocol legacy -- python server.py",
    context_settings={"allow_interspersed_args": False},
)
def wrap(
    options: Options,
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
) -> None:
    """Run one MCP server for a client of either protocol era.

    Its tools, prompts and resources pass unchanged, but breakers stop a client that loops. No manifest is needed.
    """
    if options.manifest is not None or options.profile is not None:
        remedy = "To wrap a server of the manifest, run `agentform serve --server NAME`."
        raise Refusal(error("usage", "`wrap` takes no manifest and no profile", remedy))
    thresholds = {
        "--echo-repeats": echo_repeats,
        "--echo-reset-after": echo_reset_after,
        "--cycle-window": cycle_window,
        "--stagnation-repeats": stagnation_repeats,
    }
    off = [name for name, is_off in (("echo", no_echo), ("cycle", no_cycle), ("stagnation", no_stagnation)) if is_off]
    front = api.serving.http_options(
        options.home, http, listen, no_auth, no_sessions, allow_host or (), allow_origin or ()
    )
    bundle = api.serving.wrapping_bundle(
        command, timeout, protocol, debug, api.serving.chosen_breakers(thresholds, off)
    )
    api.serving.serve(bundle, front, options.home, None, bundle.servers[0].name)
