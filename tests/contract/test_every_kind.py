"""Each agent, in each scope that it has, goes through the life of all the kinds that it has there."""

import os
import shutil
import time
from pathlib import Path

import pytest
from contract.samples import SAMPLES

from agentform.compiler.commands.watching.poll import Watcher
from agentform.compiler.kinds.registry import KINDS
from agentform.compiler.workspace.host import Options, this_machine
from agentform.targets.agents import AGENTS
from support import FIXTURES

SCOPES = ("user", "project")
USERS_OWN = {".json": '{\n\t"mine": [1,2]\n}\n', ".jsonc": '// Mine\n{"mine": 1}', ".md": "# Mine\r\n"}


def places(sample, agent, scope, home):
    return sample.places(agent, this_machine(home))[SCOPES.index(scope)]


CASES = [
    (agent.id, scope)
    for agent in AGENTS.values()
    for scope in SCOPES
    if any(places(sample, agent, scope, FIXTURES) for sample in SAMPLES.values())
    and (scope == "user" or agent.mcp is None or agent.mcp.project_files)
]


class Life:
    def __init__(self, box, agent, scope):
        self.box, self.agent, self.scope = box, agent, scope
        found = {kind: places(sample, agent, scope, box.home) for kind, sample in SAMPLES.items()}
        self.places = {kind: [box.folder / path for path in paths] for kind, paths in found.items() if paths}
        manifest = {"agents": [agent.id], "scope": scope}
        for kind in self.places:
            section = SAMPLES[kind].manifest
            manifest |= section(agent) if callable(section) else section
            for name, text in SAMPLES[kind].sources.items():
                box.write(box.folder / "sources" / name, text)
        box.manifest(manifest)
        for file in box.run("plan", "--json").json["files"]:
            box.write(file["path"], USERS_OWN.get(Path(file["path"]).suffix, "# Mine\n").encode())
        self.before = self.files()

    def files(self):
        return {path: held for path, held in self.box.snapshot().items() if not path.endswith("agentform.lock")}

    def holders(self, kind):
        """The files in which the agent finds the sample."""
        files = (file for place in self.places[kind] for file in (place, *place.glob("*"), *place.glob("*/*")))
        return [file for file in files if file.is_file() and SAMPLES[kind].mark.encode() in file.read_bytes()]

    def has(self):
        return {kind for kind in self.places if self.holders(kind)}

    def edit(self, kinds):
        for kind in kinds:
            for file in self.holders(kind):
                file.write_bytes(file.read_bytes().replace(SAMPLES[kind].mark.encode(), b"edited"))

    def wipe(self):
        """As when an agent writes back a file that it read long ago, or the user clears up."""

        def is_the_agents(path):
            return any(Path(path).is_relative_to(place) for each in self.places.values() for place in each)

        for path, held in self.files().items():
            if held is not None and held != self.before.get(path) and is_the_agents(path):
                os.unlink(path)
                if path in self.before:
                    Path(path).write_bytes(self.before[path])

    def require_drift_and_its_repair(self, kinds):
        applied_kinds, events = set(self.places), []
        assert self.has() == applied_kinds - kinds
        report = self.box.run("check", "--json", code=2).json
        changes = [change for part in (*report["files"], *report["folders"]) for change in part["changes"]]
        assert {change["cause"] for change in changes} == {"drift"}
        watcher, deadline = Watcher(Options(), events.append, strict=False, auto_apply=False), time.monotonic() + 20
        while self.has() != applied_kinds:
            assert watcher.poll() is not False and time.monotonic() < deadline, events
            time.sleep(0.05)


def test_every_kind_has_a_sample_and_every_agent_a_case():
    assert set(KINDS) <= set(SAMPLES), "Add one to tests/contract/samples.py."
    assert {agent_id for agent_id, _ in CASES} == set(AGENTS)


@pytest.mark.parametrize(("agent_id", "scope"), CASES)
def test_the_life_of_every_kind(box, monkeypatch, agent_id, scope):
    monkeypatch.setattr(os, "fsync", os.fstat)
    life = Life(box, AGENTS[agent_id], scope)
    kinds = set(life.places)
    assert not life.has()

    box.apply()
    applied = life.files()
    assert life.has() == kinds
    assert not box.apply("--json").json["has_changes"]
    assert life.files() == applied

    if edited := {kind for kind in kinds if SAMPLES[kind].can_be_edited}:
        life.edit(edited)
        life.require_drift_and_its_repair(edited)
        differing = {path: (held, applied[path]) for path, held in life.files().items() if held != applied[path]}
        assert life.files().keys() == applied.keys()
        # In a list of named servers, the one that is repaired moves to the end.
        assert not differing or AGENTS[agent_id].mcp.format.endswith("-named")
        assert all(sorted(now) == sorted(before) for now, before in differing.values())
    life.wipe()
    life.require_drift_and_its_repair(kinds)
    box.run("check")

    box.run("rollback", "--yes")
    assert life.files() == life.before
    box.apply()
    box.run("destroy", "--yes")
    assert life.files() == life.before
    box.run("rollback", "--yes")
    assert life.has() == kinds

    # With the manifest and its records lost, what the agent has is enough to make one that brings it all back.
    shutil.rmtree(box.home / ".local/state/agentform")
    for path in box.folder.glob("agentform.*"):
        path.unlink()
    box.run("import", "--all", "--write", "--from", agent_id, "--scope", scope)
    box.apply()
    box.run("check")
    life.wipe()
    box.apply()
    assert life.has() >= {kind for kind in kinds if SAMPLES[kind].can_be_imported}
