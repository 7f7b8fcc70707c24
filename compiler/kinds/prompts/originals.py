"""The subagents, commands or rules in the agents' folders that no manifest manages, and where each is really kept."""

from collections.abc import Sequence
from pathlib import Path

from ....schema.diagnostics import Refusal, error
from ....schema.frozen import frozen
from ....targets.prompts.files import Page, is_marked
from ....targets.prompts.translation import Prompt, file_name
from ....targets.spec.agent import Agent
from ....targets.spec.prompts import PromptFiles, PromptKind
from ...engine.items import held_by_neighbours
from ...importing.findings import LeftAlone
from ...workspace.git.layouts import home_name, is_in_chezmoi, made_by_chezmoi
from ...workspace.host import real
from ...workspace.links import is_link_at
from ...workspace.workspace import Workspace
from .folders import files_in, read_text
from .sources import to_prompt


@frozen
class Original:
    agent: Agent
    form: PromptFiles
    label: str
    """Its path in the agent's folder, without the suffix."""
    file: Path
    shown: str
    text: str
    page: Page
    prompt: Prompt
    kept: Path | None
    """The file that git has of it, which stays where it is."""
    reservation: str | None
    """Why it is taken only when `--only` names it."""

    @property
    def root(self) -> Path | None:
        return self.kept and self.kept.parents[self.label.count("/")]

    @property
    def is_replaceable(self) -> bool:
        """A generated file can take its place, without a quarrel with stow or chezmoi."""
        return self.kept is None or (not is_link_at(self.file) and not is_in_chezmoi(self.kept))

    def is_where(self, prompt: Prompt) -> bool:
        return file_name(prompt, self.form) == self.label + self.form.suffix


def read_originals(
    workspace: Workspace, agents: Sequence[Agent], kind: PromptKind
) -> tuple[list[Original], list[LeftAlone]]:
    places, found, left = workspace.places, list[Original](), list[LeftAlone]()
    ours = (places.path(view.path) for view in workspace.owns.views if view.node)
    managed = {*(real(path.parent) / path.name for path in ours), *held_by_neighbours(workspace)}
    for agent, form in ((agent, agent.prompts[kind]) for agent in agents if kind in agent.prompts):
        for folder in form.folders(workspace.machine, places.project):
            files = [
                (label, file) for label, file in files_in(folder, form) if real(file.parent) / file.name not in managed
            ]
            workspace.tracking.ignored(real(file) for _, file in files)
            for label, file in files:
                try:
                    if not is_marked(text := read_text(file)):
                        prompt, page = to_prompt(kind, label, text, file, agent)
                        kept = _kept(workspace, file, label + form.suffix, text)
                        found.append(Original(agent, form, label, file, places.name(file), text, page, prompt, *kept))
                except Refusal as refusal:
                    first = refusal.diagnostics[0]
                    line = f" (line {first.location.line})" if first.location and first.location.line else ""
                    left.append(
                        LeftAlone(kind.removesuffix("s"), label, places.name(file), first.message + line, first.remedy)
                    )
    return found, left


def _kept(workspace: Workspace, file: Path, name: str, text: str) -> tuple[Path | None, str | None]:
    target, tracking, home = real(file), workspace.tracking, workspace.machine.home
    top, project = workspace.layout.top, workspace.places.project
    if project is not None and not target.is_relative_to(project):
        raise _left("it is a link that leads out of the project", "Copy the file into the project.")
    is_below_top = top is not None and target.is_relative_to(top) and not real(home).is_relative_to(top)
    is_tracked = tracking.is_tracked(target) or tracking.is_tracked_from(real(home), target)
    if not is_tracked and is_below_top and tracking.is_ignored(target):
        return None, "git ignores it, and its copy would be committed"
    copies = workspace.layout.named_as(file.relative_to(home)) if not project and file.is_relative_to(home) else []
    if (kept := target if is_tracked or is_below_top else next(iter(copies), None)) is None:
        return None, None
    if is_in_chezmoi(kept) and (what := made_by_chezmoi(kept.name)):
        raise _left(f"chezmoi makes it from {what}", "chezmoi goes on managing it.")
    parts = kept.parts[-1 - name.count("/") :]
    if "/".join(map(home_name, parts) if is_in_chezmoi(kept) else parts) != name:
        raise _left("it is a link to a file of another name", "Give the link and its file one name.")
    if kept != target and read_text(kept) != text:
        raise _left(f"it differs from {workspace.places.name(kept)}", "Make them equal, and import again.")
    is_apart = top is not None and not kept.is_relative_to(top)
    return kept, "it is kept outside the manifest's repository, so other machines would lack it" if is_apart else None


def _left(reason: str, remedy: str) -> Refusal:
    return Refusal(error("left", reason, remedy))
