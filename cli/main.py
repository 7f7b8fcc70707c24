"""The `agentform` command. Each command imports what it needs when it runs, which keeps start-up short."""

import io
import os
import sys
from functools import cache
from importlib import import_module
from typing import Annotated

import typer

from ..compiler.workspace.host import on_last_applied
from ..schema.diagnostics import error, out_of_memory
from .help import ByTask
from .options import CHANGES_FOUND, ChangesFound, examples
from .pipes import outlast_readers
from .views.terminal import note, print_diagnostics, print_document, wants_colour

_MODULES = {
    "authoring": ("init", "validate", "schema"),
    "importing": ("import",),
    "plans": ("plan", "check", "history", "apply", "rollback", "destroy"),
    "status": ("status", "verify"),
    "watch": ("watch",),
    "serving": ("serve", "wrap"),
    "lock": ("lock",),
    "upkeep": ("outdated", "upgrade", "audit", "prune"),
    "health": ("health", "doctor"),
    "probe": ("probe",),
    "stats": ("stats", "resume", "dashboard"),
    "demo": ("demo", "demo-server"),
}
_GROUPS = {
    "skills": "skill",
    "plugins": "plugin",
    "servers": "server",
    "tools": "tool",
    "policies": "policy",
    "hooks": "hook",
    "auth": "auth",
    "models": "models",
}
_SERVERS = ("serve", "wrap", "demo-server")
_ENDLESS = (*_SERVERS, "watch", "dashboard")
"""These stop once nobody reads them."""


def command_line(command: str | None = None) -> typer.Typer:
    """With only the module that has `command`, if one does: loading them all costs more than many a command."""
    app = typer.Typer(
        name="agentform",
        cls=ByTask,
        help="Terraform for coding agents: one manifest of servers, skills, rules and hooks for all of them.",
        epilog=examples("demo", "import --all --write", "plan", "apply")
        + "\n\nExit codes: 0 fine, 1 error, 2 changes or a failure found.",
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        # Boxes and bold are for terminals; pipes and NO_COLOR get plain text.
        rich_markup_mode="rich" if wants_colour(sys.stdout) else None,
        invoke_without_command=True,
    )
    app.callback()(_root)
    modules = _MODULES | {module: (group,) for module, group in _GROUPS.items()}
    for module in [module for module, names in modules.items() if command in names] or modules:
        app.add_typer(import_module(f".commands.{module}", __package__).commands, name=_GROUPS.get(module))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"agentform {version('agentform')}")
        raise typer.Exit


def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


def _name_manifest(path: str) -> None:
    note((f"Using {path}, the manifest last applied.", "dim"))


def main() -> None:
    command = "".join(sys.argv[1:2])
    if command not in _ENDLESS:
        outlast_readers()
    if command not in _SERVERS:  # An agent starts these, in any folder.
        on_last_applied.set(cache(_name_manifest))
    # Windows would give a pipe its old code page, which holds few characters and is not what JSON readers expect.
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in (sys.stdout, sys.stderr, *[sys.stdin] * bool(encoding)):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        try:
            command_line(command)(prog_name="agentform", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except ChangesFound:
        sys.exit(CHANGES_FOUND)
    except SystemExit as stop:
        if stop.code != CHANGES_FOUND:
            raise
        # Typer exits 2 on a usage error, and that is our code for drift.
        if "--json" in sys.argv:
            message = str(stop.__context__ or "") or "the command line is not valid"
            print_document([error("usage", message, "Run the command with --help.")])
        sys.exit(1)
    except MemoryError:
        print_diagnostics([out_of_memory()])
        sys.exit(1)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
