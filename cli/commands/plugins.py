"""The `plugin` commands. They change the manifest or the lock, never an agent's files."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...compiler.workspace.host import Options, Places, data_folder, this_machine
from ...schema.diagnostics import Diagnostic
from ..options import HomeOption, JsonOption, ManifestOption, ProfileOption, examples, reporting
from ..views.terminal import line, note, print_diagnostics, print_json

if TYPE_CHECKING:
    from ...compiler.engine.plan import Plan
    from ...compiler.kinds.plugins.operations import Update
    from ...compiler.kinds.plugins.package import Plugin

commands = typer.Typer(help="Add, inspect, update and remove Agent Plugins packages.", no_args_is_help=True)

_NEXT = "Run `agentform apply` to pass this on to the agents."


@commands.command(epilog=examples("plugin scan ./plugins", "plugin scan ~/Downloads/review --json"))
def scan(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A plugin, or a folder with plugins under it.")],
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Validate the plugins in a folder, and show what each would run.

    Needs no manifest, and starts nothing.
    """
    from ...compiler.kinds.plugins.scan import scan as scan_folder

    with reporting(as_json):
        plugins, diagnostics = scan_folder(Path(os.path.expanduser(folder)), this_machine(home))
    _report(plugins, diagnostics, as_json)


@commands.command(
    epilog=examples(
        "plugin add ./plugins/review",
        "plugin add https://git.example.com/team/plugins --ref v2 --path deploy --agent codex",
    )
)
def add(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, or a git URL.")],
    ref: Annotated[str | None, typer.Option("--ref", metavar="REF", help="A branch, tag or commit.")] = None,
    path: Annotated[str | None, typer.Option(metavar="DIR", help="The plugin's folder inside SOURCE.")] = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only for this agent. Repeatable.")] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Instead of the plugin's own.")] = None,
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Validate a plugin, and add it to the manifest."""
    from ...compiler.apply.outputs import replace
    from ...compiler.kinds.plugins.operations import DeclaredPlugins

    with reporting(as_json):
        declared = DeclaredPlugins.open(Options(manifest, profile, home))
        text, plugin = declared.add(source, ref=ref, path=path, name=name, agents=agent or ())
        replace(text.path, text.original, text.encode())
    _report([plugin], plugin.warnings, as_json=as_json)
    note(("Added", "green"), f" {plugin.name} to {text.path.name}. {_NEXT}")


@commands.command("list", epilog=examples("plugin list", "plugin list --json"))
def list_plugins(
    as_json: JsonOption = False,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Show the manifest's plugins, with their servers and skills."""
    from ...compiler.kinds.plugins.operations import DeclaredPlugins

    with reporting(as_json):
        declared = DeclaredPlugins.open(Options(manifest, profile, home))
        found = declared.gather()
    _report(found.plugins, found.diagnostics, as_json)
    if not declared.source.manifest.plugins:
        note("The manifest has no plugins. Add one with `agentform plugin add SOURCE`.")


@commands.command(epilog=examples("plugin update", "plugin update review"))
def update(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Default: every git plugin.")] = None,
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Move a git plugin's pin in the lock to the newest commit of its ref."""
    from ...compiler.kinds.plugins.operations import DeclaredPlugins
    from .writing import carry_out

    options = Options(manifest, profile, home)
    updates: list[Update] = []

    def make_plan() -> "Plan":
        updates.append(DeclaredPlugins.open(options).update(name))
        return updates[-1].plan

    with reporting():
        carry_out(options, make_plan, yes=True, diff=False, as_json=False)
    results = updates[-1].plugins
    for plugin, before, after in results:
        state = "is up to date at" if before == after else f"moved from {before[:12]} to" if before else "is pinned to"
        line((plugin.name, "bold"), f" {state} {after[:12]}")
    if not results:
        note("The manifest has no git plugins.")
    elif any(before != after for _, before, after in results):
        note(_NEXT)


@commands.command(epilog=examples("plugin remove review", "plugin remove ./plugins/gone"))
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its name, or its path or URL as in the manifest.")],
    manifest: ManifestOption = None,
    profile: ProfileOption = None,
    home: HomeOption = None,
) -> None:
    """Take a plugin out of the manifest. Its folder and its data stay."""
    from ...compiler.apply.outputs import replace
    from ...compiler.kinds.plugins.operations import DeclaredPlugins
    from ...schema.secrets import mask_text

    with reporting():
        declared = DeclaredPlugins.open(Options(manifest, profile, home))
        text, plugin = declared.remove(name)
        replace(text.path, text.original, text.encode())
    machine = declared.workspace.machine
    data = Places(machine.home).name(plugin.data_folder if plugin else data_folder(machine) / "plugins")
    note(("Removed", "green"), f" {mask_text(name)} from {text.path.name}. {_NEXT}")
    note(f"Its data, if any, stays in {data}.")


def _report(plugins: Sequence["Plugin"], diagnostics: Sequence[Diagnostic], as_json: bool) -> None:
    from ...compiler.kinds.plugins.report import describe_plugin
    from ...compiler.report.document import REPORT_VERSION, describe_diagnostics

    described = [describe_plugin(plugin) for plugin in plugins]
    if as_json:
        print_json({"version": REPORT_VERSION, "plugins": described, "diagnostics": describe_diagnostics(diagnostics)})
    for plugin in () if as_json else described:
        line((" ".join(filter(None, (plugin["name"], plugin["version"]))), "bold"), (f"  {plugin['origin']}", "dim"))
        if plugin["description"]:
            line(f"  {plugin['description']}")
        for server in plugin["servers"]:
            if "url" in server:
                line(f"  server {server['name']} connects to {server['url']}")
                continue
            settings = [f"{key}={shlex.quote(text)}" for key, text in server["env"].items()]
            line(f"  server {server['name']} runs {shlex.join([server['command'], *server['args']])}")
            line((f"    in {server['cwd']}, with {' '.join(settings)}", "dim"))
        for skill in plugin["skills"]:
            line(f"  skill {skill}")
    print_diagnostics(diagnostics)
    if any(each.severity == "error" for each in diagnostics):
        raise typer.Exit(1)
