"""From the agents' entries to the manifest's servers: which merge, which win, and which stay as they are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from .....schema.manifest.model import Server
from .....schema.secrets import mask_text, mask_value
from .....schema.stored.ownership import OwnedFile, Ownership
from .....schema.values import ABSENT, KeyPath, Value, dotted, flatten, is_map, lookup, nest, same
from .....targets.formats.edits import Edit, Put, Remove
from .....targets.servers.reading.entry import NotPortable
from ....editing.manifest_text import ManifestText
from ....importing.choices import MANIFEST, Choices
from ....importing.findings import Definition, Export, Settled
from ....importing.importer import Importer
from ....importing.search import Search
from .agent_files import AgentFile, Elsewhere, project_files_here, read_agents
from .candidates import Candidate, Reader, yielding
from .rules import import_rules
from .settings import CONNECTION, Fields, PathSpeller, Settings, differences, shown


@dataclass
class _Version:
    """One definition of a name, and the entries that have it."""

    settings: Settings
    meaning: Fields
    members: list[Candidate] = field(default_factory=list[Candidate])
    is_declared: bool = False

    @property
    def where(self) -> list[str]:
        return ["the manifest"] if self.is_declared else [each.agent for each in self.members]

    @property
    def in_full(self) -> Fields:
        """With what only its agent can read, which is not among the settings."""
        ties = self.members[0].ties if self.members and not self.is_declared else {}
        return {**self.meaning, **(flatten(ties) if ties else {})}


class ServerImporter(Importer):
    kind, is_usual = "server", True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self.files = read_agents(search)
        self.strays = Elsewhere(search, self.files).strays() if search.request.file is None else []
        search.owners.update(file.owner for file in self._all_files)
        self.reader, self.speller = (
            Reader(search),
            PathSpeller(self.source, self.workspace.machine.home, search.profile),
        )
        self.taken: list[Candidate] = []
        self._new: dict[str, tuple[Settings, Settings]] = {}
        """Each with its `extra`."""
        self._audiences: dict[str, list[str] | None] = {}
        self._tied: set[str] = set()
        self._changes: list[Edit] = []

    def names(self) -> Iterable[str]:
        return (name for file in self._all_files for name in file.entries)

    def choose(self, choices: Choices) -> Iterable[str]:
        files = [*self.files, *self._requested(choices)]
        for name, candidates in self.reader.read(files, choices).items():
            declared = self.source.manifest.servers.get(name)
            if declared is not None:
                candidates = [each for each in candidates if self._may_join(declared, each)]
            versions = self._versions(declared, candidates)
            if len(versions) == 1:
                self._adopt(name, versions[0], versions, declared)
            else:
                self._settle(name, versions, declared, files, choices)
        return [each.agent for each in self.taken if each.file.tool is None]

    def edit(self, text: ManifestText, newcomers: Sequence[str]) -> ManifestText:
        listed, declared = list(self.source.manifest.agents), self.source.manifest.servers
        shared = [layer.data for layer in self.source.layers if layer.role != "local"]
        for_all = (name for name in declared if newcomers and declared[name].agents is None)
        tied = [name for name in for_all if any(is_map(lookup(data, ("servers", name))) for data in shared)]
        text = text.edit([Put(("servers", name, "agents"), listed) for name in tied])
        text = text.edit(self._edits([*listed, *newcomers]))
        return text.sort_in("servers", self._new if declared else ())

    def finish(self, text: ManifestText) -> ManifestText:
        if (request := self.search.request).scope is None and request.file is None and not request.only:
            self.findings.left += project_files_here(self.workspace)
        return text.append_items("policies", *import_rules(text.load(), self.search, self.taken))

    def adopted(self) -> Ownership:
        files = [
            OwnedFile(paths=(file.shown,), format=file.snapshot.document.format, agents=(file.owner,), entries=(owned,))
            for each in self.taken
            if (owned := each.owned) and owned != (file := each.file).managed.get(each.path)
        ]
        return Ownership(files=tuple(files))

    @property
    def _all_files(self) -> list[AgentFile]:
        return [*self.files, *(file for file, _ in self.strays)]

    def _requested(self, choices: Choices) -> Iterator[AgentFile]:
        """The strays that `--only` names. The others are reported, unless the manifest has their name."""
        seen = {name for file in self.files for name in file.entries}
        for file, reason in self.strays:
            named = {name: entry for name, entry in file.entries.items() if choices.names(self.kind, name)}
            yield replace(file, servers={name: entry for name, entry in named.items() if name not in seen})
            for name in (name for name in file.entries if choices.wants(self.kind, name)):
                if name in seen or (name in self.source.manifest.servers and name not in named):
                    twin = "a server of this name is in the manifest, or in a file that counts first"
                    self.reader.leave(file, name, twin, is_expected=True)
                elif name not in named:
                    self.leave(mask_text(name), file.where, reason, on_request=True)
            seen.update(named)

    def _edits(self, agents: Sequence[str]) -> list[Edit]:
        """For a manifest with these agents. A server that all of them have lists none, so that later ones get it."""
        edits = list(self._changes)
        for name, audience in sorted(self._audiences.items(), key=lambda item: item[0].casefold()):
            is_for_all = audience is None or (set(audience) >= set(agents) and name not in self._tied)
            listed = {} if is_for_all else {"agents": sorted(audience or (), key=agents.index)}
            if name in self._new:
                settings, extra = self._new[name]
                edits.append(Put(("servers", name), settings | listed | extra))
            elif is_for_all and self._other_file(name) is None:
                edits.append(Remove(("servers", name, "agents")))
            else:
                edits.append(Put(("servers", name, "agents"), listed.get("agents", list(agents))))
        return edits

    def _may_join(self, declared: Server, candidate: Candidate) -> bool:
        extra, file = declared.extra.get(candidate.agent), candidate.file
        if candidate.applied is not None:
            return True
        own = self.speller.portable({"extra": candidate.read.extra})["extra"]
        if extra and not (same(extra, candidate.read.extra) or same(extra, own)):
            self.reader.leave(file, candidate.name, "its own keys differ from `extra` in the manifest")
        elif declared.when is not None and candidate.agent not in (declared.agents or self.source.manifest.agents):
            reason = "the manifest has it under `when`, which could take it from this agent"
            self.reader.leave(file, candidate.name, reason)
        else:
            return True
        return False

    def _versions(self, declared: Server | None, candidates: Sequence[Candidate]) -> list[_Version]:
        ours = {} if declared is None else declared.model_dump(include=CONNECTION, exclude_defaults=True)
        versions = [_Version(ours, self.speller.meaning(ours), is_declared=True)] if declared else []
        for each in candidates:
            settings = each.read.settings
            if each.applied is not None:
                settings = self.speller.patched(ours, each.applied.settings, settings)
            meaning = {**self.speller.meaning(settings), **self._extra_news(declared, each)}
            version = next((v for v in versions if same(nest(dict(v.meaning)), nest(meaning))), None)
            if version is None:
                versions.append(version := _Version(settings, meaning))
            if not (version.is_declared and each.applied):
                version.members.append(each)
        return versions

    def _extra_news(self, declared: Server | None, candidate: Candidate) -> dict[KeyPath, Value]:
        """A hand edit of the agent's own keys, as far as the manifest does not have it. None removes one."""
        extra = declared.extra.get(candidate.agent, {}) if declared else {}
        return {
            ("extra", candidate.agent, *path): None if value is ABSENT else value
            for path, value in candidate.edited_extra.items()
            if not same(value, lookup(extra, path))
        }

    def _settle(
        self, name: str, versions: list[_Version], declared: Server | None, files: Sequence[AgentFile], choices: Choices
    ) -> None:
        definitions = [
            Definition(each.where, shown(self.speller.portable(nest(dict(each.in_full)) | each.settings)), each.where)
            for each in versions
        ]
        if declared is not None:
            differing = {each.agent for version in versions[1:] for each in version.members}
            agreeing = [file.owner for file in files if name in file.entries and file.owner not in differing]
            definitions[0] = Definition(versions[0].where, mask_value(versions[0].settings), [MANIFEST, *agreeing])
        rows = differences([each.in_full for each in versions])
        while (index := self.winner(choices, name, definitions, rows)) is not None:
            winner = versions[index]
            try:
                self._adopt(name, winner, versions, declared)
            except NotPortable as problem:
                reason = mask_text(f"the other agents cannot take this definition: {problem}")
                self.leave(name, ", ".join(winner.where), reason)
                definitions[index] = replace(definitions[index], agents=[])
            else:
                others = [place for each in versions if each is not winner for place in each.where]
                self.findings.settled.append(Settled(self.kind, name, winner.where, others))
                return
        if declared is not None:
            self._adopt(name, versions[0], versions[:1], declared)

    def _adopt(self, name: str, winner: _Version, versions: Sequence[_Version], declared: Server | None) -> None:
        """Raises `NotPortable`, with nothing changed, if the other versions cannot give way."""
        losers = [each for version in versions if version is not winner for each in version.members]
        members = [*winner.members, *losers]
        listed = list(declared.agents or self.source.manifest.agents) if declared else []
        audience = list(dict.fromkeys([*listed, *(each.agent for each in members if each.file.tool is None)]))
        is_tied = not winner.is_declared and bool(winner.members[0].ties)
        if is_tied and len(versions) > 1 and len(audience) > 1:
            first = winner.members[0]
            raise NotPortable(f"only {first.agent} can read its `{min(first.ties)}`")
        extra: dict[str, Value] = dict(declared.extra) if declared else {}
        for each in members:
            own = {key: value for key, value in each.read.extra.items() if each not in losers or key not in each.ties}
            if own and each.applied is None and each.file.tool is None:
                extra.setdefault(each.agent, own)
        if declared is None:
            settings, extras = self._portable(name, winner.settings, extra, audience)
        else:
            ours = versions[0].settings
            settings, extras = self.speller.patched(ours, ours, winner.settings), {"extra": extra}
        if len(versions) > 1:
            if not winner.is_declared and (other := self._other_file(name)):
                raise NotPortable(f"the server is in {other}, and import edits only {self.source.path.name}")
            claims = self.reader.compiled(name, settings | extras, audience, declared)
            for each in members:
                if each.owned is not None:
                    each.owned = yielding(each.owned, claims.get(each.agent), each.file.snapshot.document)

        if declared is None:
            self._new[name] = settings, extras
        else:
            self._change(name, versions[0].settings, settings, winner)
            news = {agent: keys for agent, keys in extra.items() if agent not in declared.extra}
            for agent, keys in self.speller.portable({"extra": news})["extra"].items():
                self._changes.append(Put(("servers", name, "extra", agent), keys))
        if any(each.file.tool for each in members):
            self._audiences[name] = None
        elif audience != listed:
            self._audiences[name] = audience
        self._tied.update([name] * is_tied)
        self._take(name, [each for each in members if each.file.is_live or each.agent not in listed], settings | extras)

    def _portable(self, name: str, settings: Settings, extra: Settings, agents: list[str]) -> tuple[Settings, Settings]:
        whole = settings | ({"extra": extra} if extra else {})
        if (portable := self.speller.portable(whole)) != whole:
            # In a project such a path needs the wrapper, which not every server can have.
            with suppress(NotPortable):
                self.reader.compiled(name, portable, agents or list(self.source.manifest.agents))
                whole = portable
        return {key: whole[key] for key in settings}, {"extra": whole["extra"]} if extra else {}

    def _change(self, name: str, before: Settings, after: Settings, winner: _Version) -> None:
        old, new, at = flatten(before), flatten(after), ("servers", name)
        gone = (path if path[0] in after else path[:1] for path in old if path not in new)
        self._changes += [Remove((*at, *path)) for path in dict.fromkeys(gone)]
        self._changes += [Put((*at, *path), v) for path, v in new.items() if not same(v, old.get(path, ABSENT))]
        for path, value in winner.meaning.items():
            if path[0] == "extra":
                self._changes.append(Remove((*at, *path)) if value is None else Put((*at, *path), value))

    def _other_file(self, name: str) -> str | None:
        others = (layer for layer in self.source.layers if layer.role != "manifest")
        return next((each.path.name for each in others if lookup(each.data, ("servers", name)) is not ABSENT), None)

    def _take(self, name: str, candidates: list[Candidate], settings: Settings) -> None:
        self.taken += candidates
        if new := [each.agent for each in candidates if each.applied is None]:
            self.take(name, new)
        for each in candidates:
            self.findings.export += [
                Export(variable, each.agent, name, _place_of(variable, each), each.file.shown)
                for variable in dict.fromkeys(each.read.pasted)
                if f"${{{variable}}}" in repr(settings)
            ]
            left = [*each.read.left, *((key,) for key in each.read.extra if each.file.tool)]
            for key in left if each.applied is None else ():
                reason = "it is the agent's own, or may hold a secret, and stays where it is"
                self.reader.leave(each.file, f"{name}.{dotted(key)}", reason, kind="key")


def _place_of(variable: str, candidate: Candidate) -> str:
    fields = {**flatten(candidate.read.extra), **flatten(candidate.read.settings)}
    return mask_text(", ".join(dotted(path) for path, value in fields.items() if f"${{{variable}}}" in str(value)))
