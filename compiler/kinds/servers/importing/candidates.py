"""The agents' entries in the manifest's terms, each proved by compiling it back, and recorded as last applied."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from .....schema.diagnostics import Refusal
from .....schema.manifest.model import Server
from .....schema.secrets import MASK, mask_text
from .....schema.stored.ownership import Original, OwnedEntry
from .....schema.values import ABSENT, KeyPath, Value, dotted, flatten, is_map, lookup, nest, same
from .....targets.formats.document import Document
from .....targets.formats.edits import Put
from .....targets.runtime.entries import is_runtime_entry
from .....targets.servers.reading.entry import BuiltIn, NotPortable, ReadServer, VariableFor, read_entry
from .....targets.servers.reading.text import in_current_words
from .....targets.spec.agent import McpAgent
from ....engine.claims import Entry
from ....engine.diff import converge, respelled
from ....importing.choices import Choices
from ....importing.findings import LeftAlone
from ....importing.search import Search, new_manifest
from ....report.masking import strings
from ..resolve import resolve
from .agent_files import AgentFile, only_servers
from .settings import Settings

_RUNTIME = r"(?:^|[/\\])agentform(?:\.\w+)?$|[/\\]agentform[/\\]gateways[/\\]"
_REFERENCE = r"(?:\$\{?(?:env:)?|\{env:)(\w+)"


@dataclass
class Candidate:
    """One agent's entry."""

    file: AgentFile
    name: str
    read: ReadServer
    owned: OwnedEntry | None = None
    applied: ReadServer | None = None
    """For an entry of ours that was edited by hand, what it was before."""

    @property
    def agent(self) -> str:
        return self.file.owner

    @property
    def path(self) -> KeyPath:
        return (*self.file.agent.mcp.key, self.name)

    @property
    def ties(self) -> Settings:
        """The parts of its command line or request that only this agent can read."""
        dialect = self.file.agent.mcp.dialect
        keys = {dialect.http_url, *dialect.foreign_keys(stdio=True), *dialect.foreign_keys(stdio=False), dialect.env}
        return {key: value for key, value in self.read.extra.items() if key in keys}

    @property
    def edited_extra(self) -> dict[KeyPath, Value]:
        """Its own keys that the hand edit changed. `ABSENT` for one that it removed."""
        if self.applied is None:
            return {}
        paths = {**flatten(self.applied.extra), **flatten(self.ties)}
        now = {path: lookup(self.read.extra, path) for path in paths if path}
        return {path: value for path, value in now.items() if not same(value, lookup(self.applied.extra, path))}


@dataclass
class _Variables:
    """A name stands for one value. One that is in use may hold another secret than the one that was pasted."""

    in_use: set[str]
    values: dict[str, str] = field(default_factory=dict[str, str])

    def name(self, suggested: str, secret: str, free: Iterable[str]) -> str:
        for number in count(1):
            name = suggested if number == 1 else f"{suggested}_{number}"
            known = self.values.get(name, os.environ.get(name) or None)
            if known == secret or (known is None and (name not in self.in_use or name in free)):
                self.values[name] = secret
                return name
        raise AssertionError


class Reader:
    def __init__(self, search: Search) -> None:
        self.search, self.source, self.workspace = search, search.source, search.workspace

    def read(self, files: Sequence[AgentFile], choices: Choices) -> dict[str, list[Candidate]]:
        """By name, the preferred agents first."""
        manifest = self.source.manifest
        texts = repr([manifest.servers, manifest.vars, [file.entries for file in files]])
        variables = _Variables(set(re.findall(_REFERENCE, texts)))
        found: dict[str, list[Candidate]] = {}
        for name in dict.fromkeys(name for file in files for name in file.entries if choices.wants("server", name)):
            declared = manifest.servers.get(name)
            # The first to be read gets the plain name for its secret's variable.
            for file in sorted(files, key=lambda each: choices.rank("server", name, [each.owner])):
                if name not in file.entries:
                    continue
                # Where the manifest already gives this server to this agent, its variables stand for these secrets.
                is_given = declared is not None and file.agent.id in (declared.agents or manifest.agents)
                free: list[str] = re.findall(_REFERENCE, repr(declared)) if is_given else []
                try:
                    candidate = self._candidate(
                        file, name, lambda suggested, secret, free=free: variables.name(suggested, secret, free)
                    )
                except NotPortable as problem:
                    self.leave(file, name, str(problem), is_expected=isinstance(problem, BuiltIn))
                else:
                    found.setdefault(name, []).extend([candidate] if candidate else [])
        return {name: candidates for name, candidates in found.items() if candidates}

    def leave(
        self, file: AgentFile, name: str, reason: str, *, kind: str = "server", is_expected: bool = False
    ) -> None:
        left = LeftAlone(kind, mask_text(name), file.where, mask_text(reason), is_expected=is_expected)
        self.search.findings.left.append(left)

    def compiled(
        self,
        name: str,
        settings: Settings,
        agents: Sequence[str],
        declared: Server | None = None,
        *,
        tracked: bool = True,
    ) -> dict[str, Entry]:
        """By agent, the entry that these settings would give. Raises `NotPortable`."""
        try:
            text = new_manifest(self.source.path, self.source.manifest.scope, agents)
            trial = text.edit([Put(("servers", name), settings)]).load(local=False)
            server = trial.manifest.servers[name]
            if declared is not None:
                server = server.model_copy(update={"route": declared.route})
            alone, layout = only_servers(self.search, agents, {name: server}), self.workspace.layout
            desired = resolve(alone, self.workspace.machine, self.search.profile, layout=layout if tracked else None)
        except Refusal as refusal:
            raise NotPortable(refusal.diagnostics[0].message) from None
        for each in (*trial.diagnostics, *desired.diagnostics):
            if each.severity == "error" or (each.code == "literal-secret" and declared is None):
                raise NotPortable(each.message)
        return {
            target.agent.id: claim
            for target in desired.targets
            for claim in target.claims
            if isinstance(claim, Entry) and claim.path == (*target.agent.mcp.key, name)
        }

    def _candidate(self, file: AgentFile, name: str, variable_for: VariableFor) -> Candidate | None:
        agent, entry, path = file.agent, file.entries[name], (*file.agent.mcp.key, name)
        owned = file.managed.get(path)
        if owned is not None and not (name in self.source.manifest.servers and _is_edited(agent, owned, entry)):
            return None
        if owned is None and (holder := file.holders.get(path)):
            raise NotPortable(f"the manifest {holder} owns it; `agentform destroy` there gives it back")

        def read(value: Value) -> ReadServer:
            scope, system = self.source.manifest.scope, self.workspace.machine.os
            return read_entry(agent, name, value, scope, system, variable_for=variable_for)

        applied = None if owned is None or is_runtime_entry(agent, owned.value) else read(owned.value)
        if owned is not None and (applied is None or _is_runtime(applied.settings)):
            raise NotPortable("the edit is to the entry of agentform's wrapper; make it in the manifest instead")
        if is_runtime_entry(agent, entry) or _is_runtime((now := read(entry)).settings):
            raise BuiltIn("it starts agentform's own gateway or wrapper")
        claims = self.compiled(
            name, now.settings | ({"extra": {agent.id: now.extra}} if now.extra else {}), [agent.id], tracked=False
        )
        if owned is None and file.is_live:
            owned = _adopted_entry(claims.get(agent.id), file, now)
        elif owned is not None and now.pasted:
            owned = owned.model_copy(update={"pasted": tuple(now.pasted)})
        return Candidate(file, name, now, owned, applied)


def _is_runtime(settings: Settings) -> bool:
    words = [settings.get("command", ""), *settings.get("args", ())[:2]]
    return words[1:2] != ["demo-server"] and any(re.search(_RUNTIME, str(word)) for word in words)


def _adopted_entry(claim: Entry | None, file: AgentFile, read: ReadServer) -> OwnedEntry:
    """Raises `NotPortable` if the next apply would change more than secrets."""
    if claim is None:
        raise NotPortable("it is turned off, and agentform would remove it from this agent's file")
    document = file.snapshot.document
    claim = respelled(claim, actual := lookup(document.value, claim.path))
    # What the entry says in older words is recorded as it stands, for the next apply to reword.
    now = {field: lookup(actual, field) for field in claim.fields}
    equal = {f: v for f, v in now.items() if same(in_current_words(file.agent.mcp.dialect, v), claim.fields[f])}
    claim = replace(claim, fields={**claim.fields, **equal})
    outcome = converge(claim, None, actual, document.spelling, force=False)
    changed = [each.field for each in outcome.change.fields] if outcome.change else []
    if not changed and outcome.owned is not None:
        return outcome.owned
    if not read.pasted:
        raise NotPortable(f"agentform would write {', '.join(f'`{dotted(each)}`' for each in changed)} differently")
    # What is to be replaced is ours, but its value may be the secret, and so only the original holds it.
    agreed = {field: value for field, value in claim.fields.items() if field not in changed}
    replaced = {field: MASK for field in _modelled(file.agent, claim, actual, read) if field not in agreed}
    fields = {f: v for f, v in agreed.items() if lookup(actual, f) is not ABSENT} | replaced
    original = Original(value=actual, spelling=document.spelling(claim.path))
    return OwnedEntry(path=claim.path, value=nest(fields), adopted=True, original=original, pasted=tuple(read.pasted))


def yielding(owned: OwnedEntry, claim: Entry | None, document: Document) -> OwnedEntry:
    """Also owns what stands in the way of another definition, so that the next apply needs no --force."""
    if claim is None:
        return owned
    actual = lookup(document.value, claim.path)
    change = converge(respelled(claim, actual), owned, actual, document.spelling, force=False).change
    fields = flatten(owned.value or {})
    for each in change.fields if change else ():
        if each.cause == "unowned":
            leaves = flatten(each.before, each.field) if is_map(each.before) else {each.field: each.before}
            # A project's lock is committed, and these values have not been searched for secrets.
            fields |= {path: MASK if any(strings(value)) else value for path, value in leaves.items()}
    return owned.model_copy(update={"value": nest(fields)})


def _is_edited(agent: McpAgent, owned: OwnedEntry, actual: Value) -> bool:
    """Whether a field that we own has another value than we gave it. Until an apply, `MASK` stands for any."""
    return any(
        value != MASK and not same(value, agent.mcp.implied.get(field, ABSENT) if now is ABSENT else now)
        for field, value in flatten(owned.value or {}).items()
        for now in [lookup(actual, field)]
    )


def _modelled(agent: McpAgent, claim: Entry, actual: dict[str, object], read: ReadServer) -> list[KeyPath]:
    """The fields that the manifest now speaks for."""
    permissions = agent.mcp.permissions
    rules = [place.path[:1] for place in permissions.places.values()] + [(permissions.allow_list or "",)]
    theirs = [*read.left, *(rules if permissions.prefix is None else ())]
    return [
        field
        for field, value in flatten(actual).items()
        if field in claim.fields
        or not (
            value in (None, [], {})
            or same(value, agent.mcp.implied.get(field, ABSENT))
            or any(field[: len(key)] == key for key in theirs)
        )
    ]
