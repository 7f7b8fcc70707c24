"""From the agents' subagents, commands or rules to sources. The copies of one are joined where their texts agree."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count, zip_longest
from pathlib import Path
from typing import ClassVar

from ....schema.diagnostics import warning
from ....schema.manifest.model import PromptSource
from ....schema.secrets import mask_text
from ....schema.stored.ownership import OwnedView, Ownership
from ....schema.values import Value
from ....targets.agents import REFERENCE_AGENT
from ....targets.prompts.files import Page, spell
from ....targets.prompts.translation import Prompt, matching, render, slug
from ....targets.spec.prompts import PromptKind
from ...editing.manifest_text import ManifestText
from ...engine.nodes import node_at
from ...engine.plan import OwnFile
from ...importing.choices import Choices
from ...importing.findings import Definition, Difference, LeftAlone, Settled
from ...importing.importer import Importer
from ...importing.search import Search
from ...report.wording import first_few
from ...workspace.host import real
from ..kind import Context
from .folders import files_in
from .originals import Original, read_originals
from .sources import Reading, Sourced

Version = list[Original]
"""Copies that one source can stand for. The first becomes that source."""


class PromptImporter(Importer):
    section: ClassVar[PromptKind]

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.chosen: list[Version] = []

    def names(self) -> Iterable[str]:
        return (each.prompt.name for each in self._originals[0])

    def choose(self, choices: Choices) -> Iterable[str]:
        originals, left = self._originals
        self.findings.left += [e for e in (*left, *self._no_longer_read()) if choices.wants(self.kind, e.name)]
        by_name: dict[str, list[Original]] = {}
        for each in (each for each in originals if choices.wants(self.kind, each.prompt.name)):
            if known := [old for old in self._known if slug(old.prompt.name) == slug(each.prompt.name)]:
                self._compare(each, known)
            elif each.reservation and not choices.names(self.kind, each.prompt.name):
                self.leave(each.prompt.name, each.shown, each.reservation, on_request=True)
            else:
                by_name.setdefault(slug(each.prompt.name), []).append(each)
        diverging: list[str] = []
        for copies in by_name.values():
            versions = self._settle(_versions(copies), choices)
            self.chosen += versions
            if versions:
                self.take(versions[0][0].prompt.name, [agent for each in versions for agent in _audience(each)])
            if len({each[0].prompt.body.strip() for each in versions}) > 1:
                diverging.append(versions[0][0].prompt.name)
        if diverging:
            message = f"git tracks differing texts of {first_few(diverging, 8)}, so each agent keeps its own"
            remedy = (
                "To have one text, `git rm` the others, and add their agents to the `agents` of the one that stays."
            )
            self.findings.diagnostics.append(warning("diverging-copies", message, remedy))
        return [agent for version in self.chosen for agent in _audience(version)]

    def _no_longer_read(self) -> Iterator[LeftAlone]:
        if self.section != "commands" or self.workspace.places.project:
            return
        for agent in self.search.readers:
            reason = f"{agent.title} no longer reads this folder"
            remedy = f"To use it again, add the folder to `commands` in the manifest, with `agents: [{agent.id}]`."
            for folder in agent.former_commands(self.workspace.machine):
                delivered = {slug(each.prompt.name) for each in self._known if agent.id in each.agents}
                for label, file in files_in(folder, REFERENCE_AGENT.prompts["commands"]):
                    if slug(label) not in delivered:
                        yield LeftAlone(self.kind, label, self.workspace.places.name(file), reason, remedy)

    def _compare(self, each: Original, known: Sequence[Sourced]) -> None:
        """An equal one is adopted by the next apply."""
        if any(real(old.file) in (real(each.file), each.kept) for old in known):
            return
        theirs = next((old for old in known if each.agent.id in old.agents), None)
        if theirs is None:
            self.leave(
                each.prompt.name,
                each.shown,
                "the manifest has one of this name for other agents",
                "Add this one to its source's `agents`.",
            )
        elif not render(theirs.prompt, each.agent, each.form).page.means(each.page):
            self.leave(
                each.prompt.name,
                each.shown,
                "the manifest has another of this name",
                f"Rename it, or copy it over {self.written(theirs.file)}.",
            )

    def _settle(self, versions: list[Version], choices: Choices) -> list[Version]:
        """Versions that git has all stay. One that it lacks must win or give way."""
        loose = [version for version in versions if version[0].kept is None]
        if len(versions) == 1 or not loose:
            return versions
        name, bodies = versions[0][0].prompt.name, [version[0].prompt.body.strip().split("\n") for version in versions]
        rivals = [
            Definition([each.shown for each in v], {"lines": len(b)}, _audience(v))
            for v, b in zip(versions, bodies, strict=True)
        ]
        rows = [
            Difference(f"line {number}", [line and mask_text(line)[:60] for line in lines])
            for number, lines in enumerate(zip_longest(*bodies), 1)
            if len(set(lines)) > 1
        ]
        if (index := self.winner(choices, name, rivals, rows[:3])) is None:
            return []
        losers = [each for version in loose if version is not versions[index] for each in version]
        self.findings.settled.append(Settled(self.kind, name, rivals[index].where, [each.shown for each in losers]))
        return [[*versions[index], *losers], *(v for v in versions if v is not versions[index] and v not in loose)]

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        """Each agent keeps exactly what it had."""
        everyone, added = [*self.source.manifest.agents, *newcomers], list[Value]()
        groups: dict[tuple[Path, str], dict[tuple[str, ...], list[Version]]] = {}
        for version in self.chosen:
            first, audience = version[0], tuple(agent for agent in everyone if agent in _audience(version))
            place = (first.root, first.agent.id) if first.root else (self._destination, REFERENCE_AGENT.id)
            groups.setdefault(place, {}).setdefault(audience, []).append(version)
        for (root, author), by_audience in groups.items():
            labels = {audience: [_label(version) for version in versions] for audience, versions in by_audience.items()}
            held = {label for each in labels.values() for label in each}
            if first := next(v[0] for versions in by_audience.values() for v in versions).root:
                held |= {name for name, _ in files_in(first, next(iter(by_audience.values()))[0][0].form)}
            path = self.keep_in_place(root) if first else self.written(root)
            for audience, versions in by_audience.items():
                entry: dict[str, Value] = {"path": path, **({} if author == REFERENCE_AGENT.id else {"form": author})}
                entry |= {} if list(audience) == everyone else {"agents": list(audience)}
                others = sorted(held - set(labels[audience]))
                if len(others) >= len(versions):
                    entry["include"] = list(map(glob.escape, labels[audience]))
                elif others:
                    entry["exclude"] = list(map(glob.escape, others))
                if extra := {v[0].prompt.name: more for v in versions if first and (more := _extra_of_others(v))}:
                    entry["extra"] = extra
                added.append(entry if len(entry) > 1 else path)
        return text.edit([text.extending((self.section,), added)]) if added else text

    def copies(self) -> list[OwnFile]:
        files: list[OwnFile] = []
        for version in (version for version in self.chosen if version[0].kept is None):
            first, prompt = version[0], _joined(version)
            header = {"name": prompt.name} if self.section == "subagents" else dict[str, Value]()
            header |= {**prompt.header, **({"extra": prompt.extra} if prompt.extra else {})}
            text = (
                first.text
                if first.agent is REFERENCE_AGENT and not prompt.extra
                else spell(Page(header, prompt.body), None)
            )
            files.append(OwnFile(self._destination / f"{_label(version)}.md", None, text.encode(), None))
        return files

    def adopted(self) -> Ownership:
        """An original that the next apply changes goes to the archive, and `destroy` brings it back."""
        views = {
            each.shown: OwnedView(
                path=each.shown, node=node_at(each.file), adopted=True, kind=self.section, generated=True
            )
            for version in self.chosen
            for each in version
            if each.kept is None or each.kept != version[0].kept
        }
        return Ownership(views=tuple(views.values()))

    @cached_property
    def _originals(self) -> tuple[list[Original], list[LeftAlone]]:
        return read_originals(self.workspace, self.search.readers, self.section)

    @cached_property
    def _known(self) -> list[Sourced]:
        context = Context(self.source, self.workspace, self.search.profile, self.workspace.machine)
        return Reading(context, self.section).found

    @cached_property
    def _destination(self) -> Path:
        """A folder beside the manifest that is no source yet, since one that is may be meant for other agents."""
        top = self.source.path.parent
        entries: list[PromptSource] = getattr(self.source.manifest, self.section)
        taken = {real(top / each.path) for each in entries if each.path}
        names = (f"{'imported-' * (n > 0)}{self.section}{f'-{n}' * (n > 1)}" for n in count())
        return next(
            real(top / name) for name in names if real(top / name) not in taken and not os.path.lexists(top / name)
        )


def _versions(copies: list[Original]) -> list[Version]:
    versions: list[Version] = []
    for each in sorted(copies, key=lambda each: (each.kept is None, each.agent is not REFERENCE_AGENT)):
        if version := next((version for version in versions if _can_join(each, version)), None):
            version.append(each)
        else:
            versions.append([each])
    return versions


def _can_join(each: Original, version: Version) -> bool:
    first = version[0]
    if each.kept is not None and each.kept == first.kept:
        return True
    if not each.is_replaceable or each.agent.id in _audience(version):
        return False
    made = render(matching(first.prompt, each.page, each.agent, each.form), each.agent, each.form)
    return made.page.means(each.page) and each.is_where(first.prompt)


def _joined(version: Version) -> Prompt:
    prompt = version[0].prompt
    for each in version[1:]:
        if each.kept is None or each.kept != version[0].kept:
            prompt = matching(prompt, each.page, each.agent, each.form)
    return prompt


def _extra_of_others(version: Version) -> dict[str, Value]:
    own = version[0].prompt.extra
    return {agent: dict(keys) for agent, keys in _joined(version).extra.items() if keys != own.get(agent)}


def _audience(version: Version) -> list[str]:
    return list(dict.fromkeys(each.agent.id for each in version))


def _label(version: Version) -> str:
    """Its path in its source, without the suffix."""
    first = version[0]
    return first.label if first.kept or first.prompt.kind != "subagents" else slug(first.prompt.name)


IMPORTERS: dict[str, type[PromptImporter]] = {
    section: type("PromptImporter", (PromptImporter,), {"kind": section.removesuffix("s"), "section": section})
    for section in ("subagents", "commands", "rules")
}
