"""The commands about the manifest itself: init, validate and schema."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ...compiler.workspace.host import MANIFEST_NAME, Options, this_machine
from ...schema.diagnostics import refuse_on_errors
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, print_diagnostics_json, reporting
from ..views.terminal import count, line, note, print_diagnostics

commands = typer.Typer()

_FALLBACK_AGENT = "claude-code"


class Scope(StrEnum):
    user = "user"
    project = "project"


@commands.command(epilog=examples("init", "init --scope project --agent claude-code --agent cursor"))
def init(
    scope: Annotated[
        Scope, typer.Option(help="Manage the agents' files in your home, or in this project.")
    ] = Scope.user,
    agent: Annotated[list[str] | None, typer.Option(metavar="ID", help="Default: those that are installed.")] = None,
    name: Annotated[str | None, typer.Option(help="Default: the folder's name.")] = None,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Write a commented manifest for the agents that are installed."""
    from ...compiler.apply.outputs import create
    from ...compiler.commands.editing.starter import SCHEMA_NAME, manifest_text, schema_text
    from ...compiler.workspace.machines import installed_agents

    with reporting():
        given = Path(os.path.expanduser(manifest or "."))
        shown = given / MANIFEST_NAME if given.is_dir() or not (given.suffix or given.exists()) else given
        path = Path(os.path.abspath(shown))
        project = path.parent if scope is Scope.project else None
        agents = list(dict.fromkeys(agent or installed_agents(this_machine(home), project, search_path=home is None)))
        name = " ".join((name or path.parent.name).split()) or "agentform"
        create(path, manifest_text(name, scope.value, agents or [_FALLBACK_AGENT]))
        if not os.path.lexists(path.with_name(SCHEMA_NAME)):
            create(path.with_name(SCHEMA_NAME), schema_text())
    if not agents:
        note(f"No installed agent was found, so the manifest lists {_FALLBACK_AGENT}.")
    line(f"Wrote {shown} for {', '.join(agents or [_FALLBACK_AGENT])}; {SCHEMA_NAME} lets editors complete it.")
    note("Next: add your servers to it, and run `agentform plan`.")


@commands.command(epilog=examples("validate", "validate -f team/agentform.yaml --json"))
def validate(
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Report every error in the manifest at once."""
    from ...compiler.commands.validation import validate_manifest

    with reporting(as_json):
        source, diagnostics = validate_manifest(Options(manifest, profile, home))
        refuse_on_errors(diagnostics)
    print_diagnostics(diagnostics)
    if as_json:
        print_diagnostics_json(diagnostics)
    else:
        servers, agents = count(len(source.manifest.servers), "server"), count(len(source.manifest.agents), "agent")
        line(("Valid.", "green"), f" {source.path.name} has {servers} for {agents}.")


@commands.command(epilog=examples("schema > agentform.schema.json"))
def schema(manifest: ManifestOption = None, profile: ProfileOption = None, home: HomeOption = None) -> None:
    """Print the manifest's JSON Schema."""
    from ...compiler.commands.editing.starter import schema_text

    print(schema_text(), end="")
