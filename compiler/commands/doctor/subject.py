"""What `doctor` examines: as much of a manifest, its state and the agents' files as can still be read."""

import os
import shlex
import subprocess
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ....schema.diagnostics import Diagnostic, Location, Refusal, error
from ....schema.frozen import frozen
from ....schema.loading.loader import ManifestSource, load_manifest
from ....schema.stored.lock import LOCK_NAME, Lock
from ....schema.stored.state import Record
from ....schema.values import Value, is_map, lookup
from ....targets.agents import AGENTS
from ....targets.declared import agents_of
from ....targets.spec.agent import Agent, McpAgent, with_mcp
from ...engine.claims import Doc
from ...engine.observe import Snapshot, follow_links, snapshot
from ...engine.plan import Plan
from ...kinds.kind import Context
from ...kinds.servers.kind import resolution_of
from ...kinds.servers.resolve import Resolution
from ...workspace.git.lock_file import read_lock
from ...workspace.host import Options, Places, find_manifest, real, state_folder, this_machine
from ...workspace.store import Store
from ...workspace.workspace import Workspace, choose_profile, open_manifest
from ..local_file import tracking_warnings
from ..pipeline import gather, want
from ..planner import plan_apply


def pasteable(*words: str) -> str:
    """A command in a remedy, quoted for this system's shell."""
    if os.name == "nt":
        return f"`{subprocess.list2cmdline(words)}`"
    return f"`{shlex.join(words)}`"


@frozen
class Config:
    """An agent's file of servers."""

    agent: McpAgent
    snapshot: Snapshot

    @property
    def entries(self) -> dict[str, dict[str, Value]]:
        servers = lookup(self.snapshot.document.value, self.agent.mcp.key)
        return {name: entry for name, entry in servers.items() if is_map(entry)} if is_map(servers) else {}

    def locate(self, name: str) -> Location:
        return self.snapshot.locate((*self.agent.mcp.key, name))


class Subject:
    """Each part is None, or empty, if it cannot be had. `problems` says why, by the name of a check."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.machine = this_machine(options.home)
        self.store = Store(state_folder(self.machine))
        self.problems: dict[str, list[Diagnostic]] = {}
        self.path: Path | None = None
        self.source: ManifestSource | None = None
        self.lock: Lock | None = None
        self.records: dict[str, Record] = {}
        self.workspace: Workspace | None = None
        self.desired: Resolution | None = None
        self.docs: Sequence[Doc] = ()
        self.plan: Plan | None = None
        self.configs: list[Config] = []

        self._read_state()
        with self.noting("manifest"):
            self.path = find_manifest(options.manifest, self.machine)
            with self.noting("lock"):
                _, self.lock, unmerged = read_lock(lock := self.path.with_name(LOCK_NAME))
                self.problems["lock"] += unmerged.notices(lock) if unmerged else []
            self.source = load_manifest(self.path)
            self._resolve(self.source)
        if not any(each.severity == "error" for found in self.problems.values() for each in found):
            with self.noting("configs"):
                self.plan = plan_apply(options)
                self.problems["configs"] += self.plan.diagnostics
        self._read_configs()

    @contextmanager
    def noting(self, check: str) -> Generator[None]:
        """A refusal ends the block, and becomes that check's finding."""
        found = self.problems.setdefault(check, [])
        try:
            yield
        except Refusal as refusal:
            found += refusal.diagnostics
        except OSError as problem:
            place = Location(str(problem.filename)) if problem.filename else None
            message = f"cannot read this: {problem.strerror or problem}"
            found.append(error("unreadable", message, "Check its owner and permissions.", place))

    @property
    def agents(self) -> list[Agent]:
        """Without a manifest, every agent that we know."""
        return list(((self.source and agents_of(self.source)) or AGENTS).values())

    @property
    def project(self) -> Path | None:
        return self.source.path.parent if self.source and self.source.manifest.scope == "project" else None

    def manifest_of(self, record: Record) -> Path:
        return real(Places(self.machine.home).path(record.manifest))

    def command(self, name: str, manifest: Path | None = None) -> str:
        """A command line for a remedy, which acts on the same manifest and home when it is pasted."""
        words = ["agentform", name]
        if (manifest := manifest or self.path) and (self.options.manifest or manifest != self.path):
            words += ["-f", str(manifest)]
        if self.options.home:
            words += ["--home", str(self.machine.home)]
        return pasteable(*words)

    def _read_state(self) -> None:
        with self.noting("state"):
            for owner in self.store.owners():
                with self.noting("state"):
                    if (record := self.store.record(owner)) is not None:
                        self.records[owner] = record

    def _resolve(self, source: ManifestSource) -> None:
        found = self.problems["manifest"]
        found += [*source.diagnostics, *tracking_warnings(source)]
        if self.lock is not None and not self.problems["state"]:
            with self.noting("manifest"):
                _, self.workspace = open_manifest(self.options)
        workspace = self.workspace or self._stand_in(source)
        profile = choose_profile(source, self.options.profile, workspace.record.profile)
        context = Context(source, workspace, profile, self.machine, workspace.layout)
        if self.lock is not None:  # Without their pins, git sources would be fetched anew.
            with self.noting("manifest"):
                context = gather(context)
        desired = want(context)
        self.docs, self.desired = desired.docs, resolution_of(desired)
        found += desired.diagnostics

    def _stand_in(self, source: ManifestSource) -> Workspace:
        """Good for resolving the manifest, but not for a plan: what is owned is not known."""
        path, scope = source.path, source.manifest.scope
        fresh = Record(name=source.manifest.name or path.parent.name, manifest=str(path), scope=scope)
        record = next((each for each in self.records.values() if self.manifest_of(each) == path), fresh)
        lock = self.lock or Lock()
        return Workspace(self.machine, self.store, path, lock, None, {}, "", record, record.name, scope == "project")

    def _read_configs(self) -> None:
        planned = {file.path: file.before for file in self.plan.files} if self.plan else {}
        configs: dict[object, Config] = {}
        for agent, given in self._config_files():
            with self.noting("configs"), suppress(NotADirectoryError):
                path = follow_links(given)
                read = planned.get(path) or snapshot(path, agent.mcp.format)
                if read.data is not None:
                    configs.setdefault((path, agent.mcp.key), Config(agent, read))
        self.configs = list(configs.values())

    def _config_files(self) -> Iterator[tuple[McpAgent, Path]]:
        if self.desired and self.desired.targets:
            # An agent's first target has its servers; later ones have its rules and instructions.
            yield from {each.agent: each.path for each in reversed(self.desired.targets)}.items()
            return
        for agent in with_mcp(self.agents):
            if path := next(filter(os.path.lexists, agent.mcp.user_files(self.machine)), None):
                yield agent, path
