"""The agents' entries in the manifest's terms, each proved by compiling it back."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

from .....schema.diagnostics import Refusal
from .....schema.manifest.model import Server
from .....schema.secrets import mask_text
from .....schema.stored.ownership import OwnedEntry
from .....schema.values import KeyPath, Value, flatten, lookup, same
from .....targets.formats.edits import Put
from .....targets.runtime.entries import is_runtime_entry
from .....targets.servers.reading.entry import BuiltIn, NotPortable, ReadServer, VariableFor, read_entry
from ....importing.choices import Choices
from ....importing.findings import LeftAlone
from ....importing.search import Search, new_manifest
from ..claims import Claim
from ..resolve import resolve
from .adoption import adopted_entry, is_edited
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
    ) -> dict[str, Claim]:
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
        claims = (claim for target in desired.targets for claim in target.claims)
        return {claim.agent.id: claim for claim in claims if claim.path == (*claim.agent.mcp.key, name)}

    def _candidate(self, file: AgentFile, name: str, variable_for: VariableFor) -> Candidate | None:
        agent, entry, path = file.agent, file.entries[name], (*file.agent.mcp.key, name)
        owned = file.managed.get(path)
        if owned is not None and not (name in self.source.manifest.servers and is_edited(agent, owned, entry)):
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
            owned = adopted_entry(claims.get(agent.id), file.snapshot.document, now)
        elif owned is not None and now.pasted:
            owned = owned.model_copy(update={"pasted": tuple(now.pasted)})
        return Candidate(file, name, now, owned, applied)


def _is_runtime(settings: Settings) -> bool:
    words = [settings.get("command", ""), *settings.get("args", ())[:2]]
    return words[1:2] != ["demo-server"] and any(re.search(_RUNTIME, str(word)) for word in words)
