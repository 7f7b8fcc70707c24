"""The `plugin` commands. They change the manifest or the lock, never an agent's files."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ...schema.diagnostics import Diagnostic
from ..options import Commands, JsonOption, argument, completing, flag, option
from ..views.editing import APPLY_NEXT
from ..views.terminal import line, note, print_diagnostics, print_document

if TYPE_CHECKING:
    from ...compiler.kinds.plugins.package import Plugin

commands = Commands(help="Add, inspect, update and remove plugins.", no_args_is_help=True)


@commands.define("plugin scan ./plugins", "plugin scan ~/Downloads/review --json")
def scan(
    options: Options,
    folder: Annotated[Path, argument("DIR", "A plugin, a marketplace, or a folder with plugins under it.")],
    as_json: JsonOption = False,
) -> None:
    """Validate the plugins in a folder, and show what each would run.

    Needs no manifest, and starts nothing.
    """
    plugins, diagnostics = api.plugins.scan(options, folder)
    _report(plugins, diagnostics, as_json)


@commands.define(
    "plugin add ./plugins/review",
    "plugin add review@example/marketplace",
    "plugin add https://git.example.com/team/marketplace --plugin review",
    "plugin add https://git.example.com/team/plugins --ref v2 --path deploy --agent codex",
)
def add(
    options: Options,
    source: Annotated[str, argument("SOURCE", "A folder, OWNER/REPO, a git URL, or PLUGIN@MARKETPLACE.")],
    ref: Annotated[str | None, option("REF", "A branch, tag or commit.", "--ref")] = None,
    path: Annotated[str | None, option("DIR", "The plugin's folder inside SOURCE.")] = None,
    plugin: Annotated[str | None, option("NAME", "The plugin to take, if SOURCE is a marketplace.", "--plugin")] = None,
    agent: Annotated[
        list[str] | None, option("ID", "Only for this agent. Repeatable.", autocompletion=completing("agent"))
    ] = None,
    name: Annotated[str | None, option("NAME", "Instead of the plugin's own.", "--name")] = None,
    hooks: Annotated[bool, flag("--hooks", "Let every agent run its hooks too.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Validate a plugin, and add it to the manifest."""
    manifest, added = api.plugins.add(
        options, source, ref=ref, path=path, plugin=plugin, name=name, hooks=hooks, agents=agent or ()
    )
    _report([added], added.warnings, as_json=as_json)
    note(("Added", "green"), f" {added.name} to {manifest.name}. {APPLY_NEXT}")


@commands.define("plugin list", "plugin list --json", name="list")
def list_plugins(options: Options, as_json: JsonOption = False) -> None:
    """Show the manifest's plugins, with what each brings."""
    declared = api.plugins.DeclaredPlugins.open(options)
    found = declared.gather()
    _report(found.plugins, found.diagnostics, as_json)
    if not declared.source.manifest.plugins:
        note("The manifest has no plugins. Add one with `agentform plugin add SOURCE`.")


@commands.define("plugin update", "plugin update review")
def update(
    options: Options, name: Annotated[str | None, argument("NAME", "Default: every git plugin.")] = None
) -> None:
    """Move a git plugin's pin in the lock to the newest commit of its ref."""
    from ..views.plan.review import Review

    with Review(yes=True).shown() as review:
        results = api.plugins.update(options, review, name).plugins
    for plugin, before, after in results:
        state = "is up to date at" if before == after else f"moved from {before[:12]} to" if before else "is pinned to"
        line((plugin.name, "bold"), f" {state} {after[:12]}")
    if not results:
        note("The manifest has no git plugins.")
    elif any(before != after for _, before, after in results):
        note(APPLY_NEXT)


@commands.define("plugin remove review", "plugin remove ./plugins/gone")
def remove(
    options: Options, name: Annotated[str, argument("NAME", "Its name, or its path or URL as in the manifest.")]
) -> None:
    """Take a plugin out of the manifest. Its folder and its data stay."""
    from ...schema.secrets import mask_text

    manifest, data = api.plugins.remove(options, name)
    note(("Removed", "green"), f" {mask_text(name)} from {manifest.name}. {APPLY_NEXT}")
    note(f"Its data, if any, stays in {data}.")


def _report(plugins: Sequence["Plugin"], diagnostics: Sequence[Diagnostic], as_json: bool) -> None:
    from ...compiler.kinds.plugins.report import describe_plugin

    described = [describe_plugin(plugin) for plugin in plugins]
    if as_json:
        print_document(diagnostics, plugins=described)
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
            place = f"in {server['cwd']}, " if server["cwd"] else ""
            line((f"    {place}with {' '.join(settings)}", "dim"))
        for noun in ("skill", "subagent", "command"):
            for name in plugin[f"{noun}s"]:
                line(f"  {noun} {name}")
        for hook in plugin["hooks"]:
            line(f"  hook on {hook['event']} runs {hook['run']}")
    print_diagnostics(diagnostics)
    if any(each.severity == "error" for each in diagnostics):
        raise typer.Exit(1)
