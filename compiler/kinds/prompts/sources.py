"""The subagents, commands or rules that a manifest's sources and plugins hold."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error, suggestion, warning
from ....schema.frozen import frozen
from ....schema.manifest.model import PromptSource
from ....schema.secrets import quoted_name
from ....schema.values import Value, is_list, is_map
from ....targets.agents import AGENTS, REFERENCE_AGENT
from ....targets.prompts.files import Page, is_marked, line_of
from ....targets.prompts.translation import Prompt, read_back, slug
from ....targets.spec.agent import Agent
from ....targets.spec.prompts import PromptKind
from ...engine.claims import Keys
from ...engine.items import held_by_neighbours
from ...workspace.git.layouts import is_in_chezmoi, made_by_chezmoi
from ...workspace.host import real
from ..kind import Context
from .folders import files_in, read_page, read_text
from .offered import Offered


@frozen
class Sourced:
    prompt: Prompt
    file: Path
    author: Agent
    """In whose form the file is."""
    text: str | None
    """As it is written, if that agent can be given it so."""
    agents: frozenset[str]
    keys: Keys
    root: Path | None = None
    """The real folder of its source, if that is the user's own."""


def to_prompt(kind: PromptKind, name: str, text: str, file: Path, author: Agent) -> tuple[Prompt, Page]:
    """Raises `Refusal` for what no agent would load."""

    def refuse(key: str, message: str, remedy: str) -> Refusal:
        return Refusal(error("bad-prompt", message, remedy, Location(str(file), line_of(text, key), 1)))

    form = author.prompts[kind]
    page = read_page(text, file, form)
    header = dict(page.header)
    if kind == "subagents":
        name = str(header.get("name") or name)
        if not str(header.get("description") or "").strip():
            remedy = "Start the file with `description: ...` between two lines of `---`, or `exclude` it."
            if "description:\xa0" in text:
                remedy = "Replace the no-break space after `description:` with a plain one."
            raise refuse("description", "this subagent has no description, so no agent would load it", remedy)
    if not slug(name) or not name.isprintable():
        raise refuse(
            "name", f"the name {quoted_name(name)} is not one that agents take", "Use letters, digits and `-`."
        )
    if not form.is_reference:
        return read_back(kind, name, page, author, form), page
    for key in ("tools", "disallowedTools", "paths", "arguments"):
        value = header.get(key)
        if key != "arguments" and not all(isinstance(v, str | None) for v in (value if is_list(value) else [value])):
            raise refuse(key, f"`{key}` is not a list of names", f"Write `{key}: [one, two]`.")
    if not is_map(extra := header.pop("extra", None) or {}) or not all(map(is_map, extra.values())):
        raise refuse("extra", "`extra` is not a map of keys by agent", "Write `extra: {codex: {model: NAME}}`.")
    if unknown := next((agent for agent in extra if agent not in AGENTS), None):
        raise refuse(
            "extra", f"`extra` names {quoted_name(unknown)}, and there is no such agent", suggestion(unknown, AGENTS)
        )
    return Prompt(kind, name, header, page.body, extra), page


class Reading:
    def __init__(self, context: Context, kind: PromptKind) -> None:
        self.kind: PromptKind = kind
        self.context, self.noun = context, kind.removesuffix("s")
        self.found: list[Sourced] = []
        self.diagnostics: list[Diagnostic] = []
        self._by_name: dict[str, list[Sourced]] = {}
        workspace = context.workspace
        self._real_folder = cache(self._resolve)
        self._theirs, self._made_in = held_by_neighbours(workspace), dict[str, list[str]]()
        """The second has the stored folders in which agentform made something, by its name."""
        for view in (view for view in workspace.owns.views if view.node and not view.adopted):
            folder, _, name = view.path.rpartition("/")
            self._made_in.setdefault(name, []).append(f"{folder}/.")
        entries: list[PromptSource] = getattr(context.source.manifest, kind)
        for index, entry in enumerate(entries):
            try:
                for each in self._in_source(entry, (kind, index)):
                    self._add(each)
            except Refusal as refusal:
                self.diagnostics += refusal.diagnostics
        self._add_offered(context.given(kind))

    def _resolve(self, stored: str) -> Path:
        return real(self.context.workspace.places.path(stored))

    def _is_made(self, file: Path) -> bool:
        return file in self._theirs or file.parent in map(self._real_folder, self._made_in.get(file.name, ()))

    def _in_source(self, entry: PromptSource, keys: Keys) -> Iterator[Sourced]:
        context, author = self.context, self._author(entry, keys)
        located, agents = context.locator.folder(entry, keys), frozenset(entry.agents or context.agents)
        bounds, seen = located.checkout or context.workspace.places.project, set[str]()
        if bounds and not located.folder.is_relative_to(bounds):
            message, at = f"a project's {self.kind} must be the project's own files", context.source.locate(*keys)
            raise Refusal(error("outside-project", message, "Move the folder into the project, or use `git`.", at))
        is_chezmoi = is_in_chezmoi(located.folder)
        for name, file in files_in(located.folder, author.prompts[self.kind]):
            seen.add(name)
            if self._is_made(file) or not _selects(entry, name):
                continue
            try:
                if bounds and not real(file).is_relative_to(bounds):
                    raise _refusal(file, "this link leads out of its repository", "Replace it with a copy.")
                if is_chezmoi and (what := made_by_chezmoi(file.name)):
                    raise _refusal(file, f"this is {what}, not the text that agents read", "`exclude` it.")
                if is_marked(text := read_text(file)):
                    continue
                prompt, page = to_prompt(self.kind, name, text, file, author)
            except Refusal as refusal:
                self._fault(refusal, name, is_own=not located.fetched)
                continue
            seen.add(prompt.name)
            more = entry.extra.get(prompt.name) or entry.extra.get(name, {})
            extra = _merged(prompt.extra, more)
            is_as_written = page.is_clean and author.id not in more and "extra" not in page.header
            is_as_written &= self.kind != "subagents" or "name" in page.header or author is not REFERENCE_AGENT
            root = None if located.fetched else located.folder
            yield Sourced(
                replace(prompt, extra=extra), file, author, text if is_as_written else None, agents, keys, root
            )
        for name in entry.extra.keys() - seen:
            message, at = (
                f"this source has no {self.noun} {quoted_name(name)}",
                context.source.locate(*keys, "extra", name),
            )
            self.diagnostics.append(warning("unused-extra", message, suggestion(name, seen), at))
        if not seen:
            suffix, at = author.prompts[self.kind].suffix, context.source.locate(*keys)
            remedy = f"Put {suffix} files there, or name the agent whose files they are as `form`."
            self.diagnostics.append(warning("no-prompts", f"there is no {self.noun} in {located.origin}", remedy, at))

    def _author(self, entry: PromptSource, keys: Keys) -> Agent:
        able = {agent.id: agent for agent in AGENTS.values() if self.kind in agent.prompts}
        if (name := entry.form or REFERENCE_AGENT.id) in able:
            return able[name]
        message, at = f"{quoted_name(name)} has no files of {self.kind}", self.context.source.locate(*keys, "form")
        raise Refusal(error("unknown-agent", message, suggestion(name, able), at))

    def _add_offered(self, offered: list[Offered]) -> None:
        """A name that is taken, or that two plugins want, becomes PLUGIN-NAME."""
        read: list[tuple[Offered, Prompt, Page]] = []
        wanted_by: dict[str, set[str]] = {}
        for each in offered:
            try:
                read.append((each, *to_prompt(self.kind, each.name, each.text, each.file, REFERENCE_AGENT)))
                wanted_by.setdefault(slug(read[-1][1].name), set()).add(each.plugin)
            except Refusal as refusal:
                self._fault(refusal, f"{each.plugin}/{each.name}", is_own=False)
        own = set(self._by_name)
        for each, prompt, _ in read:
            if slug(prompt.name) in own or len(wanted_by[slug(prompt.name)]) > 1:
                name = slug(f"{each.plugin}-{prompt.name}")
                prompt = replace(
                    prompt, name=name, header=dict(prompt.header) | dict.fromkeys({"name"} & {*prompt.header}, name)
                )
            self._add(Sourced(prompt, each.file, REFERENCE_AGENT, None, each.agents, each.keys), is_own=False)

    def _add(self, new: Sourced, *, is_own: bool = True) -> None:
        """One name can have two texts, for different agents."""
        namesakes = self._by_name.setdefault(slug(new.prompt.name), [])
        for old in namesakes:
            if old.agents & new.agents and real(old.file) == real(new.file):
                new = replace(new, agents=new.agents - old.agents)
            elif old.agents & new.agents:
                message = f"this and {old.file} are both the {self.noun} {quoted_name(new.prompt.name)}"
                remedy = "Rename one, or leave it out with its source's `exclude` or `agents`."
                self._fault(
                    Refusal(error("name-clash", message, remedy, Location(str(new.file)))),
                    new.prompt.name,
                    is_own=is_own,
                )
                return
        namesakes.append(new)
        self.found.append(new)

    def _fault(self, refusal: Refusal, name: str, *, is_own: bool) -> None:
        """What others have published costs only that file, since the user cannot correct it."""
        for each in refusal.diagnostics:
            message = f"the {self.noun} {quoted_name(name)} is skipped: {each.message}"
            self.diagnostics.append(each if is_own else warning("prompt-skipped", message, each.remedy, each.location))


def _selects(entry: PromptSource, name: str) -> bool:
    def matches(globs: list[str]) -> bool:
        return any(fnmatchcase(name, glob) or fnmatchcase(os.path.dirname(name), glob) for glob in globs)

    return (entry.include is None or matches(entry.include)) and not matches(entry.exclude)


def _merged(*extras: Mapping[str, Mapping[str, Value]]) -> dict[str, dict[str, Value]]:
    merged: dict[str, dict[str, Value]] = {}
    for extra in extras:
        for agent, keys in extra.items():
            merged.setdefault(agent, {}).update(keys)
    return merged


def _refusal(file: Path, message: str, remedy: str) -> Refusal:
    return Refusal(error("bad-prompt", message, remedy, Location(str(file))))
