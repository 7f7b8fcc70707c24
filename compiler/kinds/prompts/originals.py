"""The subagents, commands or rules in the agents' folders that no manifest manages, and where each is really kept."""

from collections.abc import Sequence
from pathlib import Path

from ....schema.diagnostics import Refusal
from ....schema.frozen import frozen
from ....targets.prompts.files import Page, is_marked
from ....targets.prompts.translation import Prompt, file_name
from ....targets.spec.agent import Agent
from ....targets.spec.prompts import PromptFiles, PromptKind
from ...engine.items import held_by_neighbours
from ...importing.findings import LeftAlone
from ...importing.kept import kept_by_git, left
from ...workspace.git.layouts import home_name, is_in_chezmoi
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
    places, found, passed = workspace.places, list[Original](), list[LeftAlone]()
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
                        kept = _kept(workspace, file, label + form.suffix)
                        found.append(Original(agent, form, label, file, places.name(file), text, page, prompt, *kept))
                except Refusal as refusal:
                    first = refusal.diagnostics[0]
                    line = f" (line {first.location.line})" if first.location and first.location.line else ""
                    passed.append(
                        LeftAlone(kind.removesuffix("s"), label, places.name(file), first.message + line, first.remedy)
                    )
    return found, passed


def _kept(workspace: Workspace, file: Path, name: str) -> tuple[Path | None, str | None]:
    kept, reservation = kept_by_git(workspace, file)
    parts = kept.parts[-1 - name.count("/") :] if kept else ()
    if kept and "/".join(map(home_name, parts) if is_in_chezmoi(kept) else parts) != name:
        raise left("it is a link to a file of another name", "Give the link and its file one name.")
    return kept, reservation
