"""Options that several commands share, and the one way in which any command fails."""

import inspect
from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..compiler.workspace.host import Options
from ..schema.diagnostics import Refusal, error, refusing_system_errors
from .views.terminal import print_diagnostics, print_document

CHANGES_FOUND = 2

_WHERE = "Where"

ManifestOption = Annotated[
    Path | None,
    typer.Option(
        "-f",
        "--file",
        metavar="PATH",
        help="The manifest. Default: agentform.yaml here or above, then in your config folder.",
        rich_help_panel=_WHERE,
    ),
]
ProfileOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The profile, or none. Default: the last applied.", rich_help_panel=_WHERE),
]
HomeOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A stand-in for your home, agentform's state included.", rich_help_panel=_WHERE),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print a versioned JSON document.")]
DiffOption = Annotated[bool, typer.Option("--diff", help="Also show the exact text, with secrets masked.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="List every field in every file, ungrouped.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Overwrite others' values, and pass the version gate.")]
OverwriteOption = Annotated[
    list[str] | None, typer.Option(metavar="RESOURCE", help="--force for one resource: NAME or KIND/NAME. Repeatable.")
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(metavar="AGENT", help="An agent that has left the manifest keeps what it has. Repeatable."),
]


class ChangesFound(Exception):
    """Ends a command with exit code 2."""


def examples(*commands: str) -> str:
    """The backspace keeps the lines from being rewrapped."""
    return "\n".join(["\b", "Examples:", *(f"  agentform {command}" for command in commands)])


@contextmanager
def reporting(as_json: bool = False) -> Generator[None]:
    """Turn a refusal into its messages and exit code 1."""
    try:
        with refusing_system_errors():
            yield
    except Refusal as refusal:
        print_diagnostics(refusal.diagnostics)
        if as_json:
            print_document(refusal.diagnostics)
        raise typer.Exit(1) from None


class Commands(typer.Typer):
    def define(
        self, *sample: str, name: str | None = None, manifest: object = ManifestOption, **settings: Any
    ) -> Callable[[Callable[..., None]], Callable[..., None]]:
        """A command with these examples. Its first parameter gets -f, --profile and --home. It may raise `Refusal`."""
        shared = {"manifest": manifest, "profile": ProfileOption, "home": HomeOption}

        def register(function: Callable[..., None]) -> Callable[..., None]:
            @wraps(function)
            def run(**given: Any) -> None:
                with reporting(given.get("as_json") or given.get("format") == "json"):
                    function(Options(*map(given.pop, shared)), **given)

            _, *parameters = inspect.signature(function).parameters.values()
            for key, annotation in shared.items():
                parameters.append(
                    inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                )
            run.__annotations__ = {each.name: each.annotation for each in parameters}
            vars(run)["__signature__"] = inspect.Signature(parameters)
            return self.command(name, epilog=examples(*sample), **settings)(run)

        return register


def refuse_together(message: str, *given: object) -> None:
    if sum(map(bool, given)) > 1:
        raise Refusal(error("usage", f"{message} exclude each other", "Give one of them."))
