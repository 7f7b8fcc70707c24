"""The `server` commands. They change the manifest, never an agent's files."""

import shlex
import sys
from typing import Annotated, Any

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import Commands, JsonOption, argument, completing, examples, flag, option, refuse_together
from ..views.editing import print_edit
from ..views.terminal import Notices, aligned, line, note, print_document, read_stdin

commands = Commands(
    help="Add, change, list and remove the manifest's servers.",
    epilog=examples("server add notes -- notes-mcp --read-only", "server list", "server disable notes"),
    no_args_is_help=True,
)

NameArgument = Annotated[str, argument("NAME", "The server's name in the manifest.", "server")]
FromGatewayOption = Annotated[bool, typer.Option("--from-gateway", hidden=True)]


@commands.define(
    "server add notes --env NOTES_DIR=/srv/notes -- notes-mcp --read-only",
    "server add docs --url https://mcp.example.com --header 'Authorization: Bearer ${DOCS_TOKEN}'",
    "server add files --npm @modelcontextprotocol/server-filesystem -- /srv",
    "server add time --pypi mcp-server-time --agent codex",
    "server add notes --from-registry io.github.example/notes --input folder=/srv/notes --check",
    "server add < snippet.json",
)
def add(
    options: Options,
    name: Annotated[str | None, argument("NAME", "Optional for a snippet on stdin.")] = None,
    command: Annotated[list[str] | None, argument("CMD", "After --, the command, or a package's arguments.")] = None,
    url: Annotated[str | None, option("URL", "A remote server.", "--url")] = None,
    transport: Annotated[str | None, option("KIND", "With --url: http (default) or sse.")] = None,
    header: Annotated[list[str] | None, option("'NAME: VALUE'", "With --url. Repeatable.")] = None,
    npm: Annotated[str | None, option("PKG", "An npm package, run with npx.")] = None,
    pypi: Annotated[str | None, option("PKG", "A PyPI package, run with uvx.")] = None,
    from_registry: Annotated[str | None, option("ID[@VERSION]", "A server of the MCP Registry.")] = None,
    via: Annotated[str | None, option("FORM", "With --from-registry: npm, pypi, oci or remote.")] = None,
    inputs: Annotated[
        list[str] | None,
        option("NAME[=VALUE]", "One of its inputs. Without a value, a variable. Repeatable.", "--input"),
    ] = None,
    check: Annotated[bool, flag("--check", "Start it once, and add it only if it lists its tools.")] = False,
    yes: Annotated[bool, flag("--yes", "With --from-registry: do not ask.", "-y")] = False,
    env: Annotated[list[str] | None, option("NAME[=VALUE]", "Without a value, ${NAME}. Repeatable.")] = None,
    agent: Annotated[
        list[str] | None, option("ID", "Only for this agent. Repeatable.", autocompletion=completing("agent"))
    ] = None,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
) -> None:
    """Add a server: a command, a URL, a package, an entry of the registry, or an mcpServers snippet on stdin.

    A secret is not saved: ${NAME} takes its place, and a note says what to export.
    """
    from ...compiler.kinds.servers.editing.pasted_servers import parse_snippet

    editor = api.editing.Editor.open(options, from_gateway)
    launch = _launch(command or [], url, npm, pypi)
    refuse_together("--from-registry and a command, URL or package", from_registry, launch)
    if from_registry is not None:
        from ...api.upkeep.adding import published
        from ..views.upkeep.offers import ask_input, review_published

        name = name or from_registry.partition("@")[0].rpartition("/")[2]
        given = {key: value if equals else None for key, equals, value in (i.partition("=") for i in inputs or ())}
        launch = review_published(published(editor, from_registry, name, via, given, ask_input), asks=not yes)
    elif via or inputs:
        raise Refusal(error("usage", "--via and --input go with --from-registry", "Add that, or leave them out."))
    if launch:
        if name is None:
            raise Refusal(error("usage", "the server needs a name", "Give it first: `agentform server add NAME`."))
        servers = {name: launch}
    else:
        servers = parse_snippet(_stdin("an mcpServers snippet (or give -- CMD, --url, --npm or --pypi)"), name)
    for settings in servers.values():
        settings |= {key: value for key, value in (("transport", transport), ("agents", agent)) if value}
        for key, pairs in (("env", dict(map(_variable, env or ()))), ("headers", dict(map(_header, header or ())))):
            if pairs and isinstance(settings.setdefault(key, {}), dict):
                settings[key] |= pairs
    if check:
        from ...api.upkeep.adding import require_tools
        from ..views.lock import print_progress

        require_tools(editor, servers, print_progress)
    print_edit(editor.add_servers(servers), "Added", ", ".join(servers), as_json)


@commands.define("server search postgres", "server search github issues --json")
def search(
    options: Options,
    words: Annotated[list[str], argument("WORDS", "Parts of a server's name.")],
    limit: Annotated[int, option("N", "Show at most this many.", min=1)] = 20,
    as_json: JsonOption = False,
) -> None:
    """Search the MCP Registry."""
    from ...api.upkeep import adding
    from ..views.upkeep.offers import print_found

    print_found(*adding.search(options, words), limit, as_json)


@commands.define("""server update notes <<< '{"timeout": "30s", "env": {"DEBUG": null}}'""")
def update(
    options: Options, name: NameArgument, as_json: JsonOption = False, from_gateway: FromGatewayOption = False
) -> None:
    """Change a server's settings, given as JSON on stdin.

    null removes a setting. env, headers and env_from change name by name.
    """
    from ...compiler.kinds.servers.editing.pasted_servers import parse_object

    editor = api.editing.Editor.open(options, from_gateway)
    print_edit(editor.update_server(name, parse_object(_stdin("the settings, as JSON"))), "Updated", name, as_json)


@commands.define("server remove notes")
def remove(
    options: Options, name: NameArgument, as_json: JsonOption = False, from_gateway: FromGatewayOption = False
) -> None:
    """Take a server out of the manifest. Its policies stay."""
    editor = api.editing.Editor.open(options, from_gateway)
    print_edit(editor.remove_server(name), "Removed", name, as_json)


@commands.define("server forget notes")
def forget(options: Options, name: NameArgument, as_json: JsonOption = False) -> None:
    """Stop managing a server, and leave its entries in the agents' files."""
    editor = api.editing.Editor.open(options)
    kept = "Its entries stay in the agents' files, and are yours."
    print_edit(editor.forget_server(name, Notices().recovered), "Forgot", name, as_json, kept)


@commands.define("server enable notes")
def enable(
    options: Options, name: NameArgument, as_json: JsonOption = False, from_gateway: FromGatewayOption = False
) -> None:
    """Turn a disabled server on again."""
    editor = api.editing.Editor.open(options, from_gateway)
    print_edit(editor.switch_server(name, enabled=True), "Enabled", name, as_json)


@commands.define("server disable notes")
def disable(
    options: Options, name: NameArgument, as_json: JsonOption = False, from_gateway: FromGatewayOption = False
) -> None:
    """Turn a server off in every agent, and keep its settings."""
    editor = api.editing.Editor.open(options, from_gateway)
    print_edit(editor.switch_server(name, enabled=False), "Disabled", name, as_json)


@commands.define("server rename gh github")
def rename(
    options: Options,
    name: NameArgument,
    new_name: Annotated[str, argument("NEW", "Its new name.")],
    as_json: JsonOption = False,
) -> None:
    """Rename a server, in its policies, direct_tools, pins, login and usage counts too."""
    editor = api.editing.Editor.open(options)
    edit, problem = editor.rename_server(name, new_name, Notices().recovered)
    print_edit(edit, "Renamed", f"{name} to {new_name}", as_json)
    if problem:
        note(f"The usage counts stay under the old name: {problem.strerror or problem}.")


@commands.define("server guide notes < notes-guide.md", "server guide notes < /dev/null")
def guide(
    options: Options, name: NameArgument, as_json: JsonOption = False, from_gateway: FromGatewayOption = False
) -> None:
    """Set a server's guide to the Markdown on stdin. Empty input removes it."""
    from ...schema.files import to_text

    editor = api.editing.Editor.open(options, from_gateway)
    try:
        markdown = to_text(_stdin("the guide, as Markdown"))
    except UnicodeDecodeError:
        raise Refusal(error("bad-encoding", "the guide is not valid UTF-8", "Save it as UTF-8.")) from None
    print_edit(editor.set_guide(name, markdown), "Set", f"the guide of {name}", as_json)


@commands.define("server list", "server list --json", name="list")
def list_servers(options: Options, as_json: JsonOption = False) -> None:
    """Show the manifest's servers as they are declared, with secrets masked."""
    servers = api.editing.Editor.open(options).list_servers()
    if as_json:
        print_document(servers=servers)
        return
    for server, (name,) in zip(servers, aligned([[each["name"]] for each in servers]), strict=True):
        limits = [] if server["enabled"] else ["disabled"]
        conditions: dict[str, Any] = {"agents": server.get("agents"), **server.get("when", {})}
        for key, values in conditions.items():
            limits += [f"{key}: {', '.join(values)}"] if values else []
        launch = server.get("url") or shlex.join([server["command"], *server.get("args", ())])
        line((name, "bold"), f"  {launch}", (f"  ({'; '.join(limits)})" * bool(limits), "dim"))
    if not servers:
        note("The manifest has no servers. Add one with `agentform server add`.")


def _launch(words: list[str], url: str | None, npm: str | None, pypi: str | None) -> dict[str, Any]:
    """Empty where the command line names no server."""
    refuse_together(
        "a command, --url, --npm and --pypi",
        url is not None,
        npm is not None,
        pypi is not None,
        url is not None and words,
    )
    if url is not None:
        return {"url": url}
    if (package := pypi if npm is None else npm) is not None:
        if not package or package.startswith("-"):
            raise Refusal(error("usage", "--npm and --pypi take a package's name", "Put its options after --."))
        words = [*(["uvx"] if npm is None else ["npx", "-y"]), package, *words]
    return {key: value for key, value in (("command", words[0]), ("args", words[1:])) if value} if words else {}


def _variable(given: str) -> tuple[str, str]:
    name, equals, value = given.partition("=")
    return name, value if equals else f"${{{name}}}"


def _header(given: str) -> tuple[str, str]:
    name, colon, value = given.partition(":")
    if not colon:
        raise Refusal(error("usage", "a --header has no colon", "Write --header 'Name: value'."))
    return name.strip(), value.strip()


def _stdin(what: str) -> bytes:
    if sys.stdin.isatty():
        note(f"Paste {what}, then press {'Ctrl-Z and Enter' if sys.platform == 'win32' else 'Ctrl-D'}.")
    return read_stdin()
