"""What a release stored opens whole, and still works."""

import json
import os
from importlib.metadata import version

import pytest

from agentform.compiler.commands.saved_plans import SavedPlan
from agentform.gateway.bundle import Bundle
from agentform.schema.stored.format import dump, parse
from agentform.schema.stored.lock import Lock
from agentform.schema.stored.state import Generation, Record
from agentform.schema.values import flatten
from support import AGENTFORM, posix_only
from support.mcp_client import McpClient, text_of
from support.releases import ORIGINALS, RELEASED, set_up

pytestmark = posix_only

MODELS = {"agentform.lock": Lock, "state.json": Record, "generation.json": Generation, "work.plan": SavedPlan}


@pytest.fixture(params=sorted(RELEASED.iterdir()), ids=lambda release: release.name)
def old(request, box, monkeypatch):
    set_up(request.param, box)
    monkeypatch.setenv("PATH", f"{AGENTFORM.parent}{os.pathsep}{os.defpath}")
    monkeypatch.setenv("DOCS_TOKEN", "unused")
    return box


def test_this_version_is_recorded():
    assert (RELEASED / version("agentform")).is_dir(), "See tests/support/releases.py."


@pytest.mark.parametrize("name", [*MODELS, "bundle.json"])
def test_no_stored_value_is_dropped(old, name):
    paths = list(old.home.rglob(name))
    assert paths
    for path in paths:
        data = path.read_bytes()
        opened = dump(parse(MODELS[name], data, path, what=name, remedy="")) if name in MODELS else None
        before, after = (flatten(json.loads(each)) for each in (data, opened or Bundle.parse(data).dump()))
        assert {key: after.get(key) for key in before} == before


def test_only_the_launcher_needs_writing(old):
    configs = old.snapshot()
    old.run("check", cwd=old.home / "project")
    old.apply()
    old.run("check")
    assert old.snapshot() == configs


def test_the_bundle_is_served_with_its_policies_and_pins(old):
    with McpClient([AGENTFORM, "serve", "-f", old.folder, "--agent", "codex"]) as client:
        assert text_of(client.call("call_tool", {"name": "demo__add", "arguments": {"a": 19, "b": 23}})) == "42"
        assert client.call("call_tool", {"name": "demo__erase_notes"})["isError"]
    old.run("lock", "demo", "--check")


@pytest.mark.parametrize(("command", "times"), [("rollback", 2), ("destroy", 1)])
def test_its_applies_can_be_undone(old, command, times):
    old.run(command, "--yes", cwd=old.home / "project")
    for _ in range(times):
        old.run(command, "--yes")
    assert {name: old.read(name) for name in ORIGINALS} == ORIGINALS
    assert not os.path.lexists(old.home / ".claude/skills/review")


def test_the_saved_plan_is_read_and_compared(old):
    """Its digests cover the path of the home that it was made in, so here it can only be stale."""
    said = old.run("apply", "work.plan", code=1).err
    assert "this plan is stale" in said
    assert "the manifest" not in said
    assert "the lock" not in said
