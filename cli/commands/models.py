"""`agentform models`: get the embedding model, and say whether it is ready."""

from pathlib import Path
from typing import Annotated

from ... import api
from ...compiler.workspace.host import Options
from ..options import Commands, JsonOption, examples, flag, option
from ..views.terminal import line, note, print_json

commands = Commands(
    help="Get the embedding model, which hybrid search and the embedding breaker need.",
    epilog=examples("models download", "models status"),
)


@commands.define("models download", "models download --from /media/usb/all-MiniLM-L6-v2")
def download(
    options: Options,
    source: Annotated[Path | None, option("DIR", "Copy from this folder instead of Hugging Face.", "--from")] = None,
    force: Annotated[bool, flag("--force", "Get it again, even if it is there.")] = False,
) -> None:
    """Download all-MiniLM-L6-v2 (24 MB) into agentform's cache."""
    done = api.models.download(options, source, note, force=force)
    line(("Ready.", "green"), f" {done['model']} is {'in' if done['new'] else 'already in'} {done['folder']}.")
    if done["declared"]:
        note(f"The manifest uses {done['declared']} instead. Remove its `model` to use this copy.")


@commands.define("models status", "models status --json")
def status(options: Options, as_json: JsonOption = False) -> None:
    """Say where the model is, and whether it loads and runs."""
    from ...compiler.report.document import REPORT_VERSION

    found = api.models.status(options)
    if as_json:
        print_json({"version": REPORT_VERSION, **found})
    elif found["ready"]:
        line(("Ready.", "green"), f" {found['model']} is in {found['folder']}.")
    else:
        line(("Not ready:", "yellow"), f" {found['problem']}.")
        line(f"  {found['remedy']}")
