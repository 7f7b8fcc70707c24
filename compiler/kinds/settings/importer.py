"""What a person chose in the agents' settings files. Their bookkeeping, trust records and secrets stay there."""

import datetime
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ....schema.diagnostics import Refusal
from ....schema.frozen import frozen
from ....schema.manifest.checks import leaves as scalars
from ....schema.secrets import mask_text, mask_value
from ....schema.values import ABSENT, KeyPath, Value, dotted, each_text, element_of, is_element, is_list, lookup, same
from ....targets.formats.edits import Put
from ....targets.runtime.hook_entries import is_ours
from ....targets.spec.agent import Agent, SettingsFile
from ...editing.manifest_text import ManifestText
from ...engine.claims import Doc
from ...engine.observe import snapshot
from ...importing.choices import MANIFEST, Choices
from ...importing.findings import Definition, Difference, LeftAlone, Settled
from ...importing.importer import Importer
from ...importing.search import Search
from ...workspace.host import real
from ..kind import Context
from ..servers.resolve import resolve
from .claims import setting_claims
from .files import is_under, leaves, settings_doc


@frozen
class Setting:
    doc: Doc
    path: KeyPath
    value: Value
    """Of the key, or of the element."""

    @property
    def name(self) -> str:
        return f"{self.doc.agent}.{self.path[0]}"

    @property
    def key(self) -> KeyPath:
        return self.path[:-1] if is_element(self.path) else self.path


class SettingImporter(Importer):
    kind = "setting"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.chosen: list[Setting] = []
        self._left: list[LeftAlone] = []

    def names(self) -> Iterable[str]:
        return (each.name for each in self._found)

    def choose(self, choices: Choices) -> Iterable[str]:
        for each in (each for each in self._found if choices.wants(self.kind, each.name)):
            theirs = lookup(self.source.manifest.settings.get(each.doc.agent, {}), each.key)
            if theirs is ABSENT or (is_element(each.path) and is_list(theirs)) or self._wins(each, theirs, choices):
                self.chosen.append(each)
        self.findings.left += [each for each in self._left if choices.wants(self.kind, each.name.split(" ")[0])]
        for name, agent in {each.name: each.doc.agent for each in self.chosen}.items():
            self.take(name, [agent])
        return [each.doc.agent for each in self.chosen]

    def _wins(self, each: Setting, theirs: Value, choices: Choices) -> bool:
        where, shown = (
            self.workspace.places.name(each.doc.path),
            [json.dumps(v, default=str) for v in (theirs, each.value)],
        )
        rivals = [Definition(["the manifest"], theirs, [MANIFEST]), Definition([where], each.value, [each.doc.agent])]
        if wins := self.winner(choices, each.name, rivals, [Difference(dotted(each.key), [*shown])]) == 1:
            self.findings.settled.append(Settled(self.kind, each.name, [where], ["the manifest"]))
        return wins

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        return text

    def finish(self, text: ManifestText) -> ManifestText:
        """What the other kinds have just taken is theirs."""
        if not self.chosen:
            return text
        targets = resolve(text.load(), self.workspace.machine, self.search.profile).targets
        theirs = {
            (real(target.path), claim.path) for target in targets for claim in target.claims
        } | self.search.claimed
        values: dict[KeyPath, Value] = {}
        for each in (each for each in self.chosen if (real(each.doc.path), each.path) not in theirs):
            place = ("settings", each.doc.agent, *each.key)
            if is_element(each.path):
                old = lookup(text.document.value, place)
                values.setdefault(place, list(old) if is_list(old) else []).append(each.value)
            else:
                values[place] = each.value
        return text.edit([Put(place, value) for place, value in values.items()])

    @cached_property
    def _found(self) -> list[Setting]:
        context = Context(self.source, self.workspace, self.search.profile, self.workspace.machine)
        given = {(claim.doc.agent, claim.path): claim.value for claim in setting_claims(context)[0]}
        found: list[Setting] = []
        for agent in self.search.readers:
            if agent.settings and (doc := settings_doc(context, agent)):
                try:
                    new = (each for each in self._in_file(agent, agent.settings, doc) if not _is_given(each, given))
                    found += filter(None, map(self._portable, new))
                except Refusal as refusal:
                    problems = (replace(each, severity="warning") for each in refusal.diagnostics)
                    self.findings.diagnostics += [each for each in problems if each not in self.findings.diagnostics]
        return found

    def _in_file(self, agent: Agent, own: SettingsFile, doc: Doc) -> Iterator[Setting]:
        owners = [
            (self.workspace.places, self.workspace.owns),
            *((n.places, n.owns) for n in self.workspace.neighbours),
        ]
        owned = {
            entry.path
            for places, owns in owners
            for file in owns.files
            if real(doc.path) in (real(places.path(name)) for name in file.paths)
            for entry in file.entries
            if entry.value is not None and (entry.kind != "settings" or owns is not self.workspace.owns)
        }
        for path, value in leaves(snapshot(real(doc.path), doc.format).document.value, own, doc):
            is_server = agent.mcp is not None and own.user is None and path[: len(agent.mcp.key)] == agent.mcp.key
            if is_server or path in owned or value in ({}, []):
                continue
            setting = Setting(doc, path, element_of(path) if is_element(path) else value)
            if is_under(path, own.consent):
                self._leave(setting, "it records what you trust on this machine", is_expected=True)
            elif is_under(path, own.bookkeeping) or not is_under(path, own.imported):
                self._leave(setting, "it is the program's own, not a choice about its agent", is_expected=True)
            elif path[0] == "hooks" and is_ours(setting.value):
                self._leave(setting, "agentform wrote it", is_expected=True)
            else:
                yield setting

    def _portable(self, each: Setting) -> Setting | None:
        home, texts = str(self.workspace.machine.home), [value for _, value in scalars(each.value)]
        value = each_text(each.value, lambda text: text.replace("${", "$${").replace(home, "${path.home}"))
        has_home = any(isinstance(text, str) and home in text for text in texts)
        if not same(mask_value(each.value, each.key[-1]), each.value):
            return self._leave(each, "it looks like a secret", "Keep it in an environment variable.")
        if any(isinstance(text, datetime.date | datetime.time) for text in texts):
            return self._leave(each, "it is a date, which a manifest cannot hold")
        if has_home and (self.workspace.in_project or self.workspace.layout.reaches_git(each.doc.path)):
            return self._leave(
                each, "it holds this machine's home, and git tracks its file", "Write `~` or $HOME there."
            )
        with suppress(UnicodeEncodeError):
            if all("\0" not in key for key in each.key) and json.dumps(value, ensure_ascii=False).encode():
                return replace(each, value=value)
        return self._leave(each, "it is not valid text")

    def _leave(self, each: Setting, reason: str, remedy: str = "", *, is_expected: bool = False) -> None:
        name = each.name if is_expected or len(each.key) == 1 else f"{each.name} ({mask_text(dotted(each.key[1:]))})"
        left = LeftAlone(self.kind, name, self.workspace.places.name(each.doc.path), reason, remedy, False, is_expected)
        self._left += [left] * (left not in self._left)


def _is_given(each: Setting, given: dict[tuple[str, KeyPath], Value]) -> bool:
    known = given.get((each.doc.agent, each.path), ABSENT)
    return known is not ABSENT and (is_element(each.path) or same(known, each.value))
