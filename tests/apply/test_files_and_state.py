"""Modes, owners and links, targets that cannot be written, and what the state folder keeps."""

import os
import stat

import pytest
from apply.scenes import APPLY, CLAUDE, DESTROY, ROLLBACK, SECOND, declare, furnish, settled, state, tree

from agentform.compiler.apply import journal
from agentform.compiler.workspace.store import Store


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def generations(box):
    return sorted(state(box).glob("manifests/*/generations/*"), key=lambda folder: int(folder.name))


def test_a_private_file_is_private_at_every_step(box, launcher):
    claude, holders = furnish(box), set()

    def look(step):
        for path, (found, content) in tree(box.home).items():
            if isinstance(content, bytes) and (claude.name in path or path.startswith(str(state(box)))):
                holders.add(os.path.splitext(path)[1])
                assert found == 0o600, (step, path)

    launcher.run(*APPLY, before_step=look, code=0)
    assert holders >= {".json", ".agentform-new", ".backup"}
    assert {mode(path) for path in (state(box), *state(box).rglob("*")) if path.is_dir()} == {0o700}


@pytest.mark.parametrize(("scope", "new_mode"), [("user", 0o600), ("project", 0o644)])
def test_modes_and_links_survive(box, launcher, scope, new_mode):
    claude = furnish(box, scope)
    (box.folder / "codex.toml").chmod(0o664)
    launcher.run(*APPLY, code=0)
    link = claude.with_name(".codex") / "config.toml"
    assert link.is_symlink()
    assert "files-mcp" in link.read_text()
    assert (mode(claude), mode(link), mode(claude.with_name(".cursor") / "mcp.json")) == (0o600, 0o664, new_mode)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_is_kept(box, launcher):
    claude = furnish(box)
    os.chown(claude, 1234, 5678)
    for command in (APPLY, ROLLBACK):
        launcher.run(*command, code=0)
        assert (claude.stat().st_uid, claude.stat().st_gid) == (1234, 5678)


def test_extended_attributes_are_kept_or_the_apply_fails(box, launcher):
    claude = furnish(box)
    try:
        os.setxattr(claude, "user.note", b"mine")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    launcher.run(*APPLY, before_step=lambda step: "ENOSPC" if step.call == "setxattr" else None, code=1)
    launcher.run(*APPLY, code=0)
    assert os.getxattr(claude, "user.note") == b"mine"


OBSTACLES = {
    "dangling-link": (lambda box: (box.folder / "codex.toml").unlink(), "does not exist"),
    "dangling-folder": (lambda box: (box.home / ".cursor").symlink_to("unmounted"), "does not exist"),
    "read-only-file": (lambda box: (box.folder / "codex.toml").chmod(0o444), "file is read-only"),
    "read-only-folder": (lambda box: (box.home / ".config/goose").chmod(0o555), "folder is read-only"),
    "file-for-a-folder": (lambda box: box.write(".cursor", "text"), "a file stands where"),
    "file-for-the-state": (lambda box: box.write(".local", "text"), "cannot write agentform's state"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_an_obstacle_is_one_error_and_no_change(box, launcher, obstacle):
    furnish(box)
    place, message = OBSTACLES[obstacle]
    place(box)
    before = tree(box.home.parent)
    err = launcher.run(*APPLY, code=1).err
    assert message in err
    assert (err.count("error: "), tree(box.home.parent)) == (1, before)


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_second_apply_writes_nothing(box, launcher, scope):
    furnish(box, scope)
    launcher.run(*APPLY, code=0)
    paths = list(tree(box.home.parent))
    for path in paths:
        os.utime(path, ns=(0, 0), follow_symlinks=False)
    assert "No changes" in box.apply().out
    assert [path for path in tree(box.home.parent) if os.lstat(path).st_mtime_ns] == []


def test_state_restored_from_an_older_backup_does_not_collide_with_history(box, launcher):
    furnish(box)
    launcher.run(*APPLY, code=0)
    (record,) = state(box).glob("manifests/*/state.json")
    older = record.read_bytes()
    declare(box, SECOND)
    launcher.run(*APPLY, code=0)
    record.write_bytes(older)
    launcher.run(*DESTROY, code=0)
    assert [folder.name for folder in generations(box)] == ["1", "2", "3"]


def test_old_generations_are_pruned(box, launcher):
    claude, total = box.write(".claude.json", CLAUDE), journal.KEPT_GENERATIONS + 2
    for number in range(1, total + 1):
        box.manifest({"agents": ["claude-code"], "servers": {"files": {"command": f"version-{number}"}}})
        launcher.run(*APPLY, code=0)
    assert [int(folder.name) for folder in generations(box)] == list(range(3, total + 1))
    launcher.run(*DESTROY, code=0)
    assert claude.read_text() == CLAUDE


def test_backups_past_the_budget_go_and_rollback_does_without(box, launcher, monkeypatch):
    furnish(box)
    before = settled(box)
    launcher.run(*APPLY, code=0)
    manifest = (box.folder / "agentform.yaml").read_bytes()
    declare(box, SECOND)
    launcher.run(*APPLY, code=0)
    monkeypatch.setattr(journal, "KEPT_BACKUP_BYTES", 1)
    journal.Journal(Store(state(box))).prune(generations(box)[0].parents[1].name)
    assert [any(folder.glob("*.backup")) for folder in generations(box)] == [False, True]
    box.manifest(manifest)
    launcher.run(*ROLLBACK, code=0)
    launcher.run(*ROLLBACK, code=0)
    assert {path: found for path, found in settled(box).items() if "/.local/" not in path} == before
