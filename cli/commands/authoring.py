"""The commands about the manifest itself: init, validate and schema."""

from enum import StrEnum
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import refuse_on_errors
from ..options import Commands, JsonOption, flag, option
from ..views.terminal import count, line, note, print_diagnostics, print_document

commands = Commands()

GatewayOption = Annotated[bool, flag("--gateway", "Give a new manifest a gateway, guards, breakers and a limit.")]


class Scope(StrEnum):
    user = "user"
    project = "project"


@commands.define("init", "init --gateway", "init --scope project --agent claude-code --agent cursor")
def init(
    options: Options,
    scope: Annotated[Scope, option(None, "Manage the agents' files in your home, or in this project.")] = Scope.user,
    agent: Annotated[list[str] | None, option("ID", "Default: those that are installed.")] = None,
    name: Annotated[str | None, option(None, "Default: the folder's name.")] = None,
    gateway: GatewayOption = False,
) -> None:
    """Write a commented manifest for the agents that are installed."""
    from ...compiler.commands.editing.starter import SCHEMA_NAME

    path, agents, is_guess = api.editing.init(options, scope.value, agent or (), name, gateway=gateway)
    if is_guess:
        note(f"No installed agent was found, so the manifest lists {agents[0]}.")
    line(f"Wrote {path} for {', '.join(agents)}; {SCHEMA_NAME} lets editors complete it.")
    note("Next: add your servers to it, and run `agentform plan`.")


@commands.define("validate", "validate -f team/agentform.yaml --json")
def validate(options: Options, as_json: JsonOption = False) -> None:
    """Report every error in the manifest at once."""
    from ...compiler.commands.validation import validate_manifest

    source, diagnostics = validate_manifest(options)
    refuse_on_errors(diagnostics)
    print_diagnostics(diagnostics)
    if as_json:
        print_document(diagnostics)
    else:
        servers, agents = count(len(source.manifest.servers), "server"), count(len(source.manifest.agents), "agent")
        line(("Valid.", "green"), f" {source.path.name} has {servers} for {agents}.")


@commands.define("schema > agentform.schema.json")
def schema(options: Options) -> None:
    """Print the manifest's JSON Schema."""
    from ...compiler.commands.editing.starter import schema_text

    print(schema_text(), end="")
