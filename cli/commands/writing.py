"""The commands that change the agents' files: apply, rollback and destroy."""

from pathlib import Path
from typing import Annotated

import typer

from ... import api
from ...compiler.workspace.host import Options
from ..options import (
    Commands,
    DiffOption,
    ForceOption,
    JsonOption,
    KeepOption,
    OverwriteOption,
    VerboseOption,
    YesOption,
)
from ..views.plan.review import Review

commands = Commands()


@commands.define("apply", "apply --yes --profile work", "apply --overwrite github", "apply next.plan")
def apply(
    options: Options,
    saved: Annotated[Path | None, typer.Argument(metavar="FILE", help="A plan saved by `plan --out`.")] = None,
    yes: YesOption = False,
    force: ForceOption = False,
    overwrite: OverwriteOption = None,
    keep: KeepOption = None,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Plan, ask, and make all of the edits or none."""
    with Review(yes or saved is not None, diff, verbose, as_json).shown() as review:
        api.writing.apply(options, review, saved, force=force, overwrite=overwrite or (), keep=keep or ())


@commands.define("rollback", "rollback --yes")
def rollback(
    options: Options,
    yes: YesOption = False,
    force: ForceOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Undo the last apply, destroy, import or lock.

    What others wrote since stays. Repeat it to go further back.
    """
    with Review(yes, diff, verbose, as_json).shown() as review:
        api.writing.rollback(options, review, force=force)


@commands.define("destroy", "destroy --yes -f ~/old-dotfiles/agentform.yaml")
def destroy(
    options: Options,
    yes: YesOption = False,
    diff: DiffOption = False,
    verbose: VerboseOption = False,
    as_json: JsonOption = False,
) -> None:
    """Remove all that this manifest wrote.

    What it adopted or overwrote is put back.
    """
    with Review(yes, diff, verbose, as_json).shown() as review:
        api.writing.destroy(options, review)
