"""`serve` and `wrap`: the commands that speak MCP on stdin and stdout, or over HTTP."""

from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, argument, flag, option

commands = Commands()

HttpOption = Annotated[bool, flag("--http", "Serve many clients over HTTP, at /mcp.")]
ListenOption = Annotated[str | None, option("HOST:PORT", "With --http, the address. Default: 127.0.0.1:8765.")]
NoAuthOption = Annotated[bool, flag("--no-auth", "With --http on loopback, ask for no token.")]
NoSessionsOption = Annotated[bool, flag("--no-sessions", "With --http, serve every client statelessly.")]
HostOption = Annotated[list[str] | None, option("H", "With --http, also answer to this host name.")]
OriginOption = Annotated[list[str] | None, option("O", "With --http, also accept this Origin.")]


@commands.define("serve", "serve --agent codex", "serve --server notes", "serve --http")
def serve(
    options: Options,
    agent: Annotated[str | None, option("ID", "Serve only this agent's servers.")] = None,
    server: Annotated[str | None, option("NAME", "Serve this one server, unchanged.")] = None,
    launcher: Annotated[
        str | None, option("NAME", "Serve the manifest that tracked entries know by this name.")
    ] = None,
    print_token: Annotated[str | None, option("AGENT", "With --http, print this agent's token and exit.")] = None,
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
    command: Annotated[list[str], argument("CMD", "After --, the program and its arguments.")],
    timeout: Annotated[float | None, option("S", "Seconds that one call may take.")] = None,
    protocol: Annotated[
        str | None, option("ERA", "The server's version of MCP, legacy or modern. Default: detected.")
    ] = None,
    debug: Annotated[bool, flag("--debug", "Pass the server's stderr through.")] = False,
    echo_repeats: Annotated[int | None, option("N", "Stop the Nth identical call. Default: 3.")] = None,
    echo_reset_after: Annotated[float | None, option("S", "A pause that resets that count. Default: 30.")] = None,
    cycle_window: Annotated[int | None, option("N", "Look for cycles in the last N calls. Default: 10.")] = None,
    cycle_action: Annotated[str | None, option("A", "block, or pause until a person resumes. Default: block.")] = None,
    cycle_reset_after: Annotated[float | None, option("S", "A pause that ends a cycle. Default: 300.")] = None,
    stagnation_repeats: Annotated[int | None, option("N", "Add a notice to the Nth stuck result. Default: 3.")] = None,
    stagnation_detector: Annotated[str | None, option("D", "text or embedding. Default: text.")] = None,
    stagnation_similarity: Annotated[
        float | None, option("X", "With embedding, the cosine that is stuck. Default: 0.88.")
    ] = None,
    stagnation_reset_after: Annotated[float | None, option("S", "Older results are forgotten. Default: 300.")] = None,
    no_echo: Annotated[bool, flag("--no-echo", "Let identical calls pass.")] = False,
    no_cycle: Annotated[bool, flag("--no-cycle", "Let cycles of calls pass.")] = False,
    no_stagnation: Annotated[bool, flag("--no-stagnation", "Add no notice to stuck results.")] = False,
    http: HttpOption = False,
    listen: ListenOption = None,
    no_auth: NoAuthOption = False,
    no_sessions: NoSessionsOption = False,
    allow_host: HostOption = None,
    allow_origin: OriginOption = None,
) -> None:
    """Run one MCP server for a client of any MCP version.

    Its tools, prompts and resources pass unchanged, but breakers stop a client that loops. No manifest is needed.
    """
    if options.manifest is not None or options.profile is not None:
        remedy = "To wrap a server of the manifest, run `agentform serve --server NAME`."
        raise Refusal(error("usage", "`wrap` takes no manifest and no profile", remedy))
    thresholds = {
        "--echo-repeats": echo_repeats,
        "--echo-reset-after": echo_reset_after,
        "--cycle-window": cycle_window,
        "--cycle-action": cycle_action,
        "--cycle-reset-after": cycle_reset_after,
        "--stagnation-repeats": stagnation_repeats,
        "--stagnation-detector": stagnation_detector,
        "--stagnation-similarity": stagnation_similarity,
        "--stagnation-reset-after": stagnation_reset_after,
    }
    off = [name for name, is_off in (("echo", no_echo), ("cycle", no_cycle), ("stagnation", no_stagnation)) if is_off]
    front = api.serving.http_options(
        options.home, http, listen, no_auth, no_sessions, allow_host or (), allow_origin or ()
    )
    bundle = api.serving.wrapping_bundle(
        command, timeout, protocol, debug, api.serving.chosen_breakers(thresholds, off), options.home
    )
    api.serving.serve(bundle, front, options.home, None, bundle.servers[0].name)
