"""The `server` commands. They change the manifest, never an agent's files."""

import shlex
import sys
from typing import Annotated, Any

import typer

from ...compiler.workspace.host import Options
from ...schema.diagnostics import Refusal, error
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import line, note, print_json, read_stdin

commands = typer.Typer(
    help="Add, change, list and remove the manifest's servers.",
    epilog=examples("server add notes -- notes-mcp --read-only", "server list", "server disable notes"),
    no_args_is_help=True,
)

NameArgument = Annotated[str, typer.Argument(metavar="NAME", help="The server's name in the manifest.")]
FromGatewayOption = Annotated[bool, typer.Option("--from-gateway", hidden=True)]
"""The edit is a model's, made through the gateway's admin tools."""


@commands.command(
    epilog=examples(
        "server add notes --env NOTES_DIR=/srv/notes -- notes-mcp --read-only",
        "server add docs --url https://mcp.example.com --header 'Authorization: Bearer ${DOCS_TOKEN}'",
        "server add files --npm @modelcontextprotocol/server-filesystem -- /srv",
        "server add time --pypi mcp-server-time --agent codex",
        "server add < snippet.json",
    )
)
def add(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Optional for a snippet on stdin.")] = None,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="CMD", help="After --, the command, or a package's arguments.")
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="A remote server.")] = None,
    transport: Annotated[str | None, typer.Option(metavar="KIND", help="With --url: http (default) or sse.")] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="'NAME: VALUE'", help="With --url. Repeatable.")] = None,
    npm: Annotated[str | None, typer.Option(metavar="PKG", help="An npm package, run with npx.")] = None,
    pypi: Annotated[str | None, typer.Option(metavar="PKG", help="A PyPI package, run with uvx.")] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=VALUE]", help="Without a value, ${NAME}. Repeatable.")
    ] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only for this agent. Repeatable.")] = None,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Add a server: a command, a URL, a package, or an mcpServers snippet on stdin.

    A secret is not saved: ${NAME} takes its place, and a note says what to export.
    """
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.pasted_servers import parse_snippet
    from ...compiler.kinds.servers.editing.servers import add_servers

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        if launch := _launch(command or [], url, npm, pypi):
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
            _keep_guide_as_text(settings, from_gateway)
        text, exports = add_servers(editor.text, servers)
        editor.save(text, "Added", ", ".join(servers), exports)


@commands.command(epilog=examples("""server update notes <<< '{"timeout": "30s", "env": {"DEBUG": null}}'"""))
def update(
    name: NameArgument,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Change a server's settings, given as JSON on stdin.

    null removes a setting. env, headers and env_from change name by name.
    """
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.pasted_servers import parse_object
    from ...compiler.kinds.servers.editing.servers import update_server

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        changes = parse_object(_stdin("the settings, as JSON"))
        _keep_guide_as_text(changes, from_gateway)
        text, exports = update_server(editor.text, name, changes)
        editor.save(text, "Updated", name, exports)


@commands.command(epilog=examples("server remove notes"))
def remove(
    name: NameArgument,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Take a server out of the manifest. Its policies stay."""
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.servers import remove_server

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        editor.save(remove_server(editor.text, name), "Removed", name)


@commands.command(epilog=examples("server forget notes"))
def forget(
    name: NameArgument,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Stop managing a server, and leave its entries in the agents' files."""
    from ...api.editing import Editor
    from ...compiler.commands.editing.forgetting import refuse_declared_elsewhere
    from ...compiler.kinds.servers.editing.servers import remove_server

    with reporting(as_json):
        options = Options(manifest, profile, home)
        editor = Editor.open(options, as_json)
        refuse_declared_elsewhere(editor.source, name)
        editor.forget(remove_server(editor.text, name), name, options)


@commands.command(epilog=examples("server enable notes"))
def enable(
    name: NameArgument,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Turn a disabled server on again."""
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.servers import switch_server

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        editor.save(switch_server(editor.text, name, enabled=True), "Enabled", name)


@commands.command(epilog=examples("server disable notes"))
def disable(
    name: NameArgument,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Turn a server off in every agent, and keep its settings."""
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.servers import switch_server

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        editor.save(switch_server(editor.text, name, enabled=False), "Disabled", name)


@commands.command(epilog=examples("server rename gh github"))
def rename(
    name: NameArgument,
    new_name: Annotated[str, typer.Argument(metavar="NEW", help="Its new name.")],
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Rename a server, in its policies, direct_tools, pins and usage counts too."""
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.servers import rename_server
    from .lock_rename import moving_pins

    with reporting(as_json):
        options = Options(manifest, profile, home)
        editor = Editor.open(options, as_json)
        with moving_pins(options, editor.source.path, name, new_name):
            editor.save(rename_server(editor.text, name, new_name), "Renamed", f"{name} to {new_name}")
        editor.carry_usage_over(name, new_name)


@commands.command(epilog=examples("server guide notes < notes-guide.md", "server guide notes < /dev/null"))
def guide(
    name: NameArgument,
    as_json: JsonOption = False,
    from_gateway: FromGatewayOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Set a server's guide to the Markdown on stdin. Empty input removes it."""
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.servers import set_guide

    with reporting(as_json):
        editor = Editor.open(Options(manifest, profile, home), as_json, from_gateway)
        try:
            markdown = _stdin("the guide, as Markdown").decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Refusal(error("bad-encoding", "the guide is not valid UTF-8", "Save it as UTF-8.")) from None
        editor.save(set_guide(editor.text, name, markdown), "Set", f"the guide of {name}")


@commands.command("list", epilog=examples("server list", "server list --json"))
def list_servers(
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Show the manifest's servers as they are declared, with secrets masked."""
    from ...api.editing import Editor
    from ...compiler.report.document import REPORT_VERSION
    from ...schema.diagnostics import refuse_on_errors
    from ...schema.secrets import mask_value

    with reporting(as_json):
        source = Editor.open(Options(manifest, profile, home), as_json).source
        refuse_on_errors(source.diagnostics)
    servers: list[dict[str, Any]] = [
        {"name": name, "enabled": server.enabled, **mask_value(server.model_dump(mode="json", exclude_defaults=True))}
        for name, server in source.manifest.servers.items()
    ]
    if as_json:
        print_json({"version": REPORT_VERSION, "servers": servers, "diagnostics": []})
        return
    width = max(map(len, source.manifest.servers), default=0)
    for server in servers:
        limits = [] if server["enabled"] else ["disabled"]
        conditions: dict[str, Any] = {"agents": server.get("agents"), **server.get("when", {})}
        for key, values in conditions.items():
            limits += [f"{key}: {', '.join(values)}"] if values else []
        launch = server.get("url") or shlex.join([server["command"], *server.get("args", ())])
        line((server["name"].ljust(width), "bold"), f"  {launch}", (f"  ({'; '.join(limits)})" * bool(limits), "dim"))
    if not servers:
        note("The manifest has no servers. Add one with `agentform server add`.")


def _launch(words: list[str], url: str | None, npm: str | None, pypi: str | None) -> dict[str, Any]:
    """Empty where the command line names no server."""
    if sum(each is not None for each in (url, npm, pypi)) > 1 or (url is not None and words):
        raise Refusal(error("usage", "a command, --url, --npm and --pypi exclude each other", "Give one of them."))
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


def _keep_guide_as_text(settings: dict[str, Any], from_gateway: bool) -> None:
    """A model must not read a file by naming it as a guide."""
    from ...compiler.kinds.servers.editing.servers import as_guide_text

    if from_gateway and isinstance(text := settings.get("guide"), str):
        settings["guide"] = as_guide_text(text)


def _stdin(what: str) -> bytes:
    if sys.stdin.isatty():
        note(f"Paste {what}, then press {'Ctrl-Z and Enter' if sys.platform == 'win32' else 'Ctrl-D'}.")
    return read_stdin()
