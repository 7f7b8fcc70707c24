"""Options that several commands share, and the one way in which any command fails."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from ..schema.diagnostics import Diagnostic, Refusal, refusing_system_errors
from .views.terminal import print_diagnostics, print_json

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
            print_diagnostics_json(refusal.diagnostics)
        raise typer.Exit(1) from None


def print_diagnostics_json(diagnostics: Iterable[Diagnostic]) -> None:
    from ..compiler.report.document import REPORT_VERSION, describe_diagnostics

    print_json({"version": REPORT_VERSION, "diagnostics": describe_diagnostics(diagnostics)})
