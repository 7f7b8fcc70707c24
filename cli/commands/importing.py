"""The command that starts or extends a manifest from what the agents already have."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options, Places, real
from ..options import Commands, JsonOption, argument, flag, option
from ..views.terminal import Notices, note, print_diagnostics, print_document
from .authoring import GatewayOption, Scope

commands = Commands()


@commands.define(
    "import",
    "import --all --prefer claude-code --write",
    "import --only server/github --write",
    "import --scope project --from claude-code --from cursor --write",
    "import old-laptop/mcp.json --from cursor",
    name="import",
)
def import_(
    options: Options,
    file: Annotated[Path | None, argument("FILE", "A config file to read instead of the agents' own.")] = None,
    agents: Annotated[list[str] | None, option("AGENT", "Default: every agent that is installed.", "--from")] = None,
    scope: Annotated[Scope | None, option(None, "Default: the manifest's, or user for a new one.")] = None,
    skills: Annotated[bool, flag("--skills", "Also take hand-made skills.")] = False,
    everything: Annotated[bool, flag("--all", "Take every kind, and not only servers.")] = False,
    only: Annotated[list[str] | None, option("RESOURCE", "Take only this KIND/NAME or NAME. Repeatable.")] = None,
    prefer: Annotated[
        list[str] | None,
        option("AGENT", "Settle differences, and keep hand edits, in its favour. Repeatable, in order."),
    ] = None,
    share: Annotated[bool, flag("--share", "Make each agent's own hooks and permission rules hold for all.")] = False,
    gateway: GatewayOption = False,
    write: Annotated[bool, flag("--write", "Write the manifest. Without it, only preview.")] = False,
    verbose: Annotated[bool, flag("--verbose", "Name everything, built-in tools too.", "-v")] = False,
    as_json: JsonOption = False,
) -> None:
    """Start or extend the manifest from what the agents already have.

    Pasted secrets become ${NAME} references. No agent's file changes. At a terminal, --write asks
    which definition wins where agents differ.
    """
    from ...compiler.commands.importing import Request
    from ..views.importing import ask, can_ask, print_left, print_taken

    request = Request(
        file,
        agents or (),
        scope.value if scope else None,
        None if everything else ["skill"] * skills + ["hook"] * share,
        prefer or (),
        only or (),
        gateway=gateway,
        share=share,
    )
    if write and not as_json and can_ask():
        request = replace(request, picks=ask(api.writing.import_(options, Notices(), request, write=False)))
    result = api.writing.import_(options, Notices(), request, write=write)
    plan, findings = result.plan, result.findings
    diagnostics = [*findings.diagnostics, *plan.diagnostics]
    if as_json:
        facts = {
            "manifest": str(plan.workspace.manifest_path),
            "changed": plan.has_work,
            "written": write and plan.has_work,
        }
        print_document(diagnostics, **facts, **findings.as_json())
        return
    print_taken(result, verbose=verbose)
    print_diagnostics(diagnostics)
    again = ["agentform", "import", *([str(file)] if file else [])]
    given = {
        "--scope": scope and scope.value,
        "-f": options.manifest,
        "--profile": options.profile,
        "--home": options.home,
    }
    again += [str(word) for flag, value in given.items() if value for word in (flag, value)]
    again += [word for agent in agents or () for word in ("--from", agent)]
    again += [word for agent in request.prefer for word in ("--prefer", agent)]
    again += ["--share"] * share
    again += ["--gateway"] * (gateway and not write)
    print_left(result, again, request.only, verbose=verbose)
    path = plan.workspace.manifest_path
    name = path.name if path.parent == real(Path.cwd()) else Places(plan.workspace.machine.home).name(path)
    if not plan.has_work:
        note(f"Nothing to import into {name}.")
    elif write:
        done = "Created" if result.creates else "Updated"
        note((done, "green"), f" {name}. No agent's file changed. Next: agentform plan")
    else:
        note(f"This is a preview. Add --write to {'create' if result.creates else 'update'} {name}.")
