"""A pasted secret may be the only copy."""

import json

import pytest

from agentform.compiler.apply.journal import KEPT_GENERATIONS, Journal
from agentform.compiler.workspace.store import Store

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def imported(box, config):
    box.write(config, json.dumps({"mcpServers": {"gh": {"command": "gh-mcp", "env": {"GH_TOKEN": TOKEN}}}}))
    box.run("import", "--write", "--home", box.home)


@pytest.mark.parametrize("more", ["", "gateway: {}\n"])
def test_it_is_replaced_only_by_a_variable_that_is_set_and_its_backup_stays(box, more):
    imported(box, ".claude.json")
    box.manifest(box.read(box.folder / "agentform.yaml") + more)
    assert "GH_TOKEN is not set" in box.run("plan").err
    assert "GH_TOKEN is not set" in box.apply(code=1).err
    assert TOKEN in box.read(".claude.json")
    box.apply(env={"GH_TOKEN": TOKEN})
    assert TOKEN not in box.read(".claude.json")

    store = Store(box.home / ".local/state/agentform")
    [owner] = store.records()
    for number in range(3, KEPT_GENERATIONS + 10):
        store.generation_folder(owner, number).mkdir()
    Journal(store).prune(owner)
    assert not store.generation_folder(owner, 1).exists()
    assert any(TOKEN in backup.read_text() for backup in store.generation_folder(owner, 2).glob("*.backup"))


def test_a_variable_with_another_value_gets_a_warning(box):
    imported(box, ".claude.json")
    assert "another value" not in box.run("plan", env={"GH_TOKEN": TOKEN}).text
    shown = box.run("plan", env={"GH_TOKEN": "of-another-account"}).text
    assert "GH_TOKEN holds another value" in shown
    assert TOKEN not in shown and "of-another-account" not in shown


def test_a_desktop_app_needs_env_from(box):
    imported(box, ".cursor/mcp.json")
    assert "does not see your shell's variables" in box.apply(env={"GH_TOKEN": TOKEN}, code=1).err
    box.run("server", "update", "gh", stdin='{"env_from": {"GH_TOKEN": "pass show gh"}}')
    box.apply()
    assert TOKEN not in box.read(".cursor/mcp.json")
