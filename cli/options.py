"""Options that several commands share, and the one way in which any command fails."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ..compiler.workspace.host import Options
from ..schema.diagnostics import Refusal, error
from .views.terminal import reporting

CHANGES_FOUND = 2


def flag(name: str, help: str, *other_names: str) -> Any:
    return typer.Option(name, *other_names, help=help)


def option(metavar: str | None, help: str, *names: str, **settings: Any) -> Any:
    """Without `names` it is named after its parameter."""
    return typer.Option(*names, metavar=metavar, help=help, **settings)


def completing(*kinds: str) -> Callable[[typer.Context, str], list[str]]:
    """For `autocompletion`: the manifest's names of these kinds."""

    def complete(context: typer.Context, incomplete: str) -> list[str]:
        from ..api.names import names

        manifest, home = (Path(given) if (given := context.params.get(key)) else None for key in ("manifest", "home"))
        return [name for name in names(Options(manifest, None, home), kinds) if name.startswith(incomplete)]

    return complete


def argument(metavar: str, help: str, *names_of: str, **settings: Any) -> Any:
    """`names_of` are the kinds whose names a shell offers for it."""
    settings |= {"autocompletion": completing(*names_of)} if names_of else {}
    return typer.Argument(metavar=metavar, help=help, **settings)


_where = partial(option, rich_help_panel="Where")
_MANIFEST_HELP = "The manifest. Default: agentform.yaml here or above, then in your config folder."
_ProfileOption = Annotated[str | None, _where("NAME", "The profile, or none. Default: the last applied.")]
_HomeOption = Annotated[Path | None, _where("DIR", "A stand-in for your home, agentform's state included.")]
JsonOption = Annotated[bool, flag("--json", "Print a versioned JSON document.")]


class ChangesFound(Exception):
    """Ends a command with exit code 2."""


def examples(*commands: str) -> str:
    """The backspace keeps the lines from being rewrapped."""
    return "\n".join(["\b", "Examples:", *(f"  agentform {command}" for command in commands)])


class Commands(typer.Typer):
    def define(
        self, *sample: str, name: str | None = None, file_help: str = _MANIFEST_HELP, **settings: Any
    ) -> Callable[[Callable[..., None]], Callable[..., None]]:
        """A command with these examples. Its first parameter gets -f, --profile and --home. It may raise `Refusal`."""
        manifest = Annotated[Path | None, _where("PATH", file_help, "-f", "--file")]
        shared = {"manifest": manifest, "profile": _ProfileOption, "home": _HomeOption}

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
