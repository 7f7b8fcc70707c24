"""The file that each agent gets for a subagent, command or rule."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, TextError, error
from ....targets.agents import REFERENCE_AGENT
from ....targets.prompts.files import Page, is_marked, parse, spell
from ....targets.prompts.translation import file_name, render
from ....targets.spec.agent import Agent
from ....targets.spec.prompts import PromptFiles, PromptKind
from ...engine.claims import Content, Item, Origin, Terms, Text
from ...workspace.dotfiles import Dotfiles
from ...workspace.git.layouts import is_in_chezmoi
from ...workspace.host import real
from ...workspace.links import is_link_at
from ..kind import Context
from .folders import files_in, read_text
from .remarks import Remarks
from .sources import Sourced


class Delivery:
    def __init__(self, context: Context, kind: PromptKind, terms: Terms, found: Sequence[Sourced]) -> None:
        self.kind: PromptKind = kind
        self.context, self.terms, self.workspace = context, terms, context.workspace
        self.remarks = Remarks(context.source, terms.noun)
        self.errors: list[Diagnostic] = []
        self.items: dict[Path, Item] = {}
        self._roots = {each.root for each in found if each.root}
        self._real = cache(real)
        self._lies_in = cache(self._is_inside)
        self.folders = cache(self._folders)
        self._holdings = cache(self._linked_into)
        dotfiles = Dotfiles(self.workspace, self._roots)
        self._stow_twin, self._chezmoi_source = cache(dotfiles.stow_twin), cache(dotfiles.chezmoi_source)
        policies = context.source.manifest.policies
        self._rules = {each.match: each.access for each in policies if each.match and each.access in ("deny", "ask")}

    def _folders(self, agent: Agent) -> list[Path]:
        form = agent.prompts.get(self.kind)
        return form.folders(self.context.machine, self.workspace.places.project) if form else []

    def _is_inside(self, place: Path, folder: Path, at_any_depth: bool) -> bool:
        place, folder = self._real(place), self._real(folder)
        return place.is_relative_to(folder) if at_any_depth else place == folder

    def give(self, each: Sourced, agent: Agent) -> None:
        form = agent.prompts[self.kind]
        if self.has_source(each, agent) or self._is_put_there_by_others(each, agent):
            return
        if form.reads_reference and (REFERENCE_AGENT.id in each.agents or self.has_source(each, REFERENCE_AGENT)):
            return
        made = render(each.prompt, agent, form, self._rules)
        path, as_written = self._place(each, agent), each.text if agent is each.author else None
        for what in made.lost if as_written is None else ():
            self.remarks.lost(each, agent.id, what)
        if made.wider and as_written is None:
            key, message = form.limit.key or "tools", f"{agent.id} lets {{}} do more than `tools` allows: {made.wider}"
            remedy = (
                f"Leave {agent.id} out of the source's `agents`. "
                f"Or accept it, with `extra: {{{agent.id}: {{{key}: {'[...]' if form.limit.key else 'null'}}}}}`."
            )
            self.remarks.add(each, "tool-limit", message, remedy)
        self.write(each, path, parse(as_written, form) if as_written else made.page, form, [agent.id], as_written)

    def write(
        self, each: Sourced, path: Path, page: Page, form: PromptFiles, agents: Sequence[str], text: str | None = None
    ) -> None:
        """A file that says the same in other words is taken as it is."""
        needs_mark = any(self._lies_in(path.parent, root, True) for root in self._roots)
        try:
            text = spell(page, form, marked=needs_mark) if text is None or needs_mark else text
        except TextError as problem:
            self.errors += problem.refusal(each.file, "bad-prompt").diagnostics
            return
        self.claim(each, path, Text(_as_it_stands(path, text, page, form)), agents)

    def claim(self, each: Sourced, path: Path, content: Content, agents: Sequence[str]) -> None:
        place = self._real(path.parent) / path.name
        item = Item(path, content, Origin(self.terms, each.prompt.name, each.keys), tuple(agents))
        if (first := self.items.setdefault(place, item)) is item:
            return
        if first.content == content:
            self.items[place] = replace(first, agents=(*first.agents, *agents))
            return
        message = (
            f"{first.agents[0]} and {agents[0]} share this folder, but need different files for `{each.prompt.name}`"
        )
        remedy = "Give each agent a folder of its own, or leave one out with the source's `agents`."
        self.errors.append(error("unequal-claims", message, remedy, Location(str(path.parent))))

    def has_source(self, each: Sourced, agent: Agent) -> bool:
        """The agent reads the source itself, in its folder or through a link there."""
        if each.root is None:
            return False
        form = agent.prompts[self.kind] if self.folders(agent) else None
        if form is None or not each.file.name.endswith(form.suffix):
            return False
        for folder in self.folders(agent):
            if self._lies_in(each.file.parent, folder, form.nests):
                return True
            if (links := self._holdings(folder, agent)) and real(each.file) in links:
                if not form.follows_links and agent.id in each.agents:
                    message = f"{agent.id} skips {{}} in {self.workspace.places.name(folder)}, being a link"
                    self.remarks.add(each, "linked-file", message, "Link the whole folder instead of its files.")
                return True
        return False

    def remark_on_readers(self, each: Sourced, agents: Iterable[Agent]) -> None:
        """Of agents that read the source as it is, though it is not for them or not in their form."""
        for agent in (agent for agent in agents if self.has_source(each, agent)):
            folder = self.workspace.places.name(self.folders(agent)[0])
            is_foreign = agent.prompts[self.kind].keys != each.author.prompts[self.kind].keys
            if agent.id not in each.agents:
                message = f"{agent.id} also gets {{}}, as the source is in {folder}"
                self.remarks.add(each, "shared-folder", message, "Move the source elsewhere, if that matters.")
            elif is_foreign and self.kind == "subagents":
                message = f"{agent.id} reads {{}} in {folder} in the form of {each.author.id}, and may refuse it"
                self.remarks.add(each, "untranslated", message, f"Give {agent.id} a folder of its own, not a link.")

    def _place(self, each: Sourced, agent: Agent) -> Path:
        """Where it already is, if that is the agent's older folder."""
        places = [folder / file_name(each.prompt, agent.prompts[self.kind]) for folder in self.folders(agent)]
        return next((path for path in places[1:] if os.path.lexists(path)), places[0])

    def _is_put_there_by_others(self, each: Sourced, agent: Agent) -> bool:
        """The source is what stow or chezmoi makes the agent's folder from."""
        for folder in self.folders(agent) if each.root and not self.workspace.in_project else ():
            if each.root and is_in_chezmoi(each.root) and self._chezmoi_source(folder) == each.root:
                form = agent.prompts[self.kind]
                name = next(name for name, file in files_in(each.root, form) if file == each.file)
                if _text_at(folder / (name + form.suffix)) != _text_at(each.file):
                    message = f"chezmoi has yet to bring {{}} in {self.workspace.places.name(folder)} up to date"
                    self.remarks.add(each, "dotfiles-pending", message, "Run `chezmoi apply`.")
                return True
            if each.root and self._stow_twin(folder) == each.root:
                message = f"stow has yet to link {{}} into {self.workspace.places.name(folder)}"
                self.remarks.add(each, "dotfiles-pending", message, "Run stow again.")
                return True
        return False

    def _linked_into(self, folder: Path, agent: Agent) -> set[Path]:
        files = (file for _, file in files_in(folder, agent.prompts[self.kind]))
        inside = self._real(folder)
        return {real(file) for file in files if is_link_at(file) or not self._real(file.parent).is_relative_to(inside)}


def _text_at(path: Path) -> str | None:
    try:
        return read_text(path)
    except Refusal:
        return None


def _as_it_stands(path: Path, text: str, page: Page, form: PromptFiles) -> str:
    try:
        if is_link_at(path) or (standing := path.read_bytes().decode()) == text:
            return text
        theirs = parse(standing, form)
    except (OSError, UnicodeDecodeError, TextError):
        return text
    # One that we have marked is kept only with the mark, and one that we have not keeps its author's text.
    return standing if theirs.means(page) and theirs.is_clean and is_marked(text) >= is_marked(standing) else text
