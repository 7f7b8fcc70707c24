"""`agentform tool enable|disable`. They change the manifest's `policies`, never an agent's files."""

from typing import Annotated

import typer

from ...compiler.workspace.host import Options
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting

commands = typer.Typer()

ToolsArgument = Annotated[
    list[str], typer.Argument(metavar="TOOL", help="server/tool or server__tool. Either part may be a glob.")
]


@commands.command(epilog=examples("tool enable github/delete_repo", "tool enable 'github/get_*' files__read_file"))
def enable(
    tools: ToolsArgument,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Lift the manifest's denial of tools."""
    _switch(Options(manifest, profile, home), tools, as_json, enabled=True)


@commands.command(epilog=examples("tool disable github/delete_repo", "tool disable '*/delete_*'"))
def disable(
    tools: ToolsArgument,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Deny tools in the manifest's policies."""
    _switch(Options(manifest, profile, home), tools, as_json, enabled=False)


def _switch(options: Options, tools: list[str], as_json: bool, *, enabled: bool) -> None:
    from ...api.editing import Editor
    from ...compiler.kinds.servers.editing.policies import disable_tools, enable_tools, tool_glob
    from ...compiler.kinds.servers.editing.servers import declared_servers

    with reporting(as_json):
        editor = Editor.open(options, as_json)
        text, has_plugins = editor.text, bool(editor.source.manifest.plugins)
        servers = [*declared_servers(text), *text.other_servers]
        globs = [tool_glob(tool, servers, has_plugins=has_plugins) for tool in tools]
        for glob in globs:
            text = (enable_tools if enabled else disable_tools)(text, glob)
        editor.save(text, "Enabled" if enabled else "Disabled", ", ".join(globs))
