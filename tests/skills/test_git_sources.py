import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentform.compiler.sources import fetch
from agentform.compiler.sources.git_cache import fetch_part
from agentform.compiler.sources.remote import Remote
from agentform.compiler.sources.store import Part
from support import git, posix_only
from support.skill_sources import codes, commit_all, gather, names, write_skill

STORE = ".local/share/agentform/git"
SOURCE = {"git": "../team.git", "path": "skills"}


@pytest.fixture
def team(box):
    folder = box.folder.parent / "team.git"
    write_skill(folder / "skills/a")
    commit_all(folder)
    return folder


@pytest.mark.parametrize("protocol", [0, 2])
def test_a_pin_holds_until_it_is_refreshed(box, team, protocol):
    box.write(".gitconfig", f"[protocol]\nversion = {protocol}\n")  # Version 0 gives out no commit by its id.
    first = gather(box, {"sources": [SOURCE]})
    write_skill(team / "skills/a", "2.0")
    moved = commit_all(team)
    shutil.rmtree(box.home / STORE)
    assert gather(box, {"sources": [SOURCE]}, first.lock).skills == first.skills
    updated = gather(box, {"sources": [SOURCE]}, first.lock, refresh=lambda pin: True)
    assert (updated.skills[0].version, updated.lock.pins["../team.git"].commit) == ("2.0", moved)
    assert gather(box, {}, updated.lock).lock.pins == {}


def test_kinds_of_ref(box, team):
    commit = git(team, "rev-parse", "HEAD").strip()
    git(team, "tag", "-a", "v1", "-m", "v1")
    for ref in (commit[:9], "v1", "main", commit):
        found = gather(box, {"sources": [{**SOURCE, "ref": ref}]})
        assert found.lock.pins[f"../team.git#{ref}"].commit == commit


@posix_only
def test_the_tree_is_the_commits_whatever_the_settings(box, team, monkeypatch):
    box.write(team / "skills/a/run.sh", "echo\n").chmod(0o755)
    box.write(team / ".gitattributes", "*.sh export-ignore eol=crlf\n")
    (team / "skills/a/.env").symlink_to(box.write("private", "x"))
    commit_all(team)
    box.write(".gitconfig", "[core]\nautocrlf = true\n")
    monkeypatch.setenv("GIT_DIR", str(box.folder / "of-a-hook"))
    (skill,) = gather(box, {"sources": [SOURCE]}).skills
    script = skill.folder / "run.sh"
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"echo\n", 0o555)
    assert not (skill.folder / ".env").is_symlink() and not (box.folder / "of-a-hook").exists()


@pytest.mark.parametrize(("name", "expected"), [("own", "own"), ("../up", "team")])
def test_a_skill_at_the_top_of_a_repository(box, team, name, expected):
    write_skill(team, name=name)
    commit_all(team)
    assert names(gather(box, {"sources": [{"git": team.as_uri()}]})) == [expected]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"git": "../absent"}, "git-unreachable"),
        ({"git": "--version"}, "bad-git-url"),
        ({"git": "ext::true"}, "bad-git-url"),
        ({"git": "${var.place}"}, "not-portable"),
        ({"ref": "absent"}, "no-ref"),
        ({"ref": "0" * 39 + "1"}, "no-commit"),
        ({"ref": "--all"}, "bad-ref"),
        ({"path": "../.."}, "path-escapes"),
        ({"path": "absent"}, "no-source"),
    ],
)
def test_bad_sources(box, team, change, code):
    top = {"vars": {"place": "../team.git"}, "profiles": {"work": {"vars": {"place": "../other"}}}}
    found = gather(box, {"sources": [{**SOURCE, **change}]}, top=top)
    assert codes(found) == [code] and found.diagnostics[0].location.line


@posix_only
@pytest.mark.parametrize("link", ["skills/b", "skills/a/notes"])
def test_a_link_may_not_leave_the_repository(box, team, link):
    (team / link).symlink_to(write_skill(box.home / "b"))
    commit_all(team)
    assert codes(gather(box, {"sources": [SOURCE]})) == ["link-escapes"]


def test_credentials_reach_no_lock_or_origin(box, team):
    box.write(".gitconfig", f'[url "{team.as_uri()}"]\ninsteadOf = http://me:hunter2@127.0.0.1/team\n')
    found = gather(box, {"sources": [{"git": "http://me:hunter2@127.0.0.1/team"}]})
    assert names(found) == ["a"] and "hunter2" not in repr(found)


@pytest.mark.parametrize("answers", [True, False])
def test_a_server_that_wants_a_password_or_says_nothing(box, monkeypatch, answers):
    def refuse():
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
        server.close()

    with socket.create_server(("127.0.0.1", 0)) as server:
        if answers:
            threading.Thread(target=refuse, daemon=True).start()
        else:
            monkeypatch.setattr(fetch, "ANSWER_SECONDS", 0.3)
        found = gather(box, {"sources": [{"git": f"http://hunter2@127.0.0.1:{server.getsockname()[1]}/x"}]})
    assert codes(found) == ["git-unreachable"] and "hunter2" not in repr(found)


def test_fetching_at_once_leaves_one_tree(box, team):
    with ThreadPoolExecutor() as pool:
        part = Part(box.home / "c")
        commits = set(pool.map(lambda _: fetch_part(part, Remote(str(team), "team", None), None), range(3)))
    assert {path.name for path in part.store.iterdir() if path.is_dir()} == commits
    assert list(part.receipt(*commits).sizes) == ["skills/a/SKILL.md"]


def test_a_warm_cache_needs_neither_the_source_nor_git(box, team):
    box.manifest({"agents": ["codex"], "skills": {"sources": [SOURCE]}})
    no_git = {"PATH": str(box.home)}
    assert "not on PATH" in box.run("plan", code=1, env=no_git).err
    box.apply()
    team.rename(team.with_name("gone"))
    box.run("check", env=no_git)


@pytest.mark.parametrize("lost", ["SKILL.md", "notes.md"])
def test_lost_files_are_fetched_again_and_the_cache_does_not_matter(box, team, lost):
    box.write(team / "skills/a/notes.md", "x")
    commit_all(team)
    box.manifest({"agents": ["codex"], "skills": {"sources": [SOURCE]}})
    box.apply()
    shutil.rmtree(box.home / ".cache", ignore_errors=True)
    (file := box.home / ".agents/skills/a" / lost).chmod(0o644)
    file.unlink()
    away = team.rename(team.with_name("gone"))
    assert "cannot fetch" in box.apply(code=1).err
    away.rename(team)
    box.run("check")
    assert file.exists()


@pytest.mark.parametrize("cleaned", [False, True])
def test_a_tree_in_the_old_cache_is_taken_over_offline_only_if_it_is_whole(box, team, cleaned):
    box.write(team / "skills/a/notes.md", "x")
    commit = commit_all(team)
    first = gather(box, {"sources": [SOURCE]})
    shutil.rmtree(box.home / STORE)
    cached = write_skill(box.home / ".cache/agentform/git" / commit / "skills/a")
    notes = box.write(cached / "notes.md", "x")
    if cleaned:
        notes.unlink()
        os.utime(cached, (time.time() + 60,) * 2)
    team.rename(team.with_name("gone"))
    found = gather(box, {"sources": [SOURCE]}, first.lock)
    assert (codes(found), found.skills) == ((["git-unreachable"], ()) if cleaned else ([], first.skills))


@posix_only
@pytest.mark.parametrize(("path", "beside"), [("skills", {"shared"}), (".", {"shared", "docs"})])
def test_only_what_is_used_is_unpacked(box, team, path, beside):
    for name in ("README.md", "readme.md", "12:00.txt", "shared/notes.md", "docs/guide.md"):
        box.write(team / name, name)
    (team / "skills/a/notes.md").symlink_to("../../shared/notes.md")
    commit = commit_all(team)
    (skill,) = gather(box, {"sources": [{**SOURCE, "path": path}]}).skills
    assert list(skill.tree.files) == ["SKILL.md", "notes.md"]
    assert set(os.listdir(box.home / STORE / commit)) == {"skills", *beside}


@posix_only
def test_git_asks_the_users_program_for_a_password(box, monkeypatch):
    def refuse():
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")

    (program := box.write("askpass", '#!/bin/sh\necho "$1" > "$0.asked"\nexit 1\n')).chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(program))
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse, daemon=True).start()
        gather(box, {"sources": [{"git": f"http://127.0.0.1:{server.getsockname()[1]}/x"}]})
    assert "Username" in box.read("askpass.asked")
