"""`demo-server`: an MCP server to point a manifest, or any client, at."""

import sys

import typer

from ..options import HomeOption, ManifestOption, ProfileOption, examples
from ..views.terminal import note

commands = typer.Typer()


@commands.command("demo-server", epilog=examples("demo-server", "wrap -- agentform demo-server"))
def demo_server(manifest: ManifestOption = None, profile: ProfileOption = None, home: HomeOption = None) -> None:
    """Run a small, harmless MCP server on stdio.

    Its tools are echo, add, count (reports progress), greet (asks a question) and erase_notes (only pretends to).
    """
    from ...gateway.demo_server import main

    if sys.stdin.isatty():
        note("Waiting for an MCP client on stdin. Ctrl-C ends it.")
    main()
