"""Whether a file that an agent reads is kept by git, and so stays where it is."""

from pathlib import Path

from ...schema.diagnostics import Refusal, error
from ..workspace.git.layouts import is_in_chezmoi, made_by_chezmoi
from ..workspace.host import real
from ..workspace.workspace import Workspace


def kept_by_git(workspace: Workspace, file: Path) -> tuple[Path | None, str | None]:
    """The repository's file, and why to take it only on request. Raises `Refusal` if it cannot be a source."""
    target, tracking, home = real(file), workspace.tracking, workspace.machine.home
    top, project = workspace.layout.top, workspace.places.project
    if project is not None and not target.is_relative_to(project):
        raise left("it is a link that leads out of the project", "Copy the file into the project.")
    is_below_top = top is not None and target.is_relative_to(top) and not real(home).is_relative_to(top)
    is_tracked = tracking.is_tracked(target) or tracking.is_tracked_from(real(home), target)
    if not is_tracked and is_below_top and tracking.is_ignored(target):
        return None, "git ignores it, and its copy would be committed"
    copies = workspace.layout.named_as(file.relative_to(home)) if not project and file.is_relative_to(home) else []
    if (kept := target if is_tracked or is_below_top else next(iter(copies), None)) is None:
        return None, None
    if is_in_chezmoi(kept) and (what := made_by_chezmoi(kept.name)):
        raise left(f"chezmoi makes it from {what}", "chezmoi goes on managing it.")
    if kept != target and not (kept.is_file() and kept.read_bytes() == target.read_bytes()):
        raise left(f"it differs from {workspace.places.name(kept)}", "Make them equal, and import again.")
    is_apart = top is not None and not kept.is_relative_to(top)
    return kept, "it is kept outside the manifest's repository, so other machines would lack it" if is_apart else None


def left(reason: str, remedy: str) -> Refusal:
    return Refusal(error("left", reason, remedy))
