"""`watch`, as a real process."""

import json
import signal
import subprocess
import time

import pytest
from filelock import FileLock

from support import AGENTFORM, posix_only

pytestmark = posix_only

CONFIG = ".claude.json"
STATE = ".local/state/agentform"


def manifest(command="notes-mcp", **more):
    return {"agents": ["claude-code"], "servers": {"notes": {"command": command}}, **more}


def until(condition, explain=str):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)


class Watch:
    def __init__(self, log, args):
        self.log = log
        with log.open("w") as out:
            self.process = subprocess.Popen([AGENTFORM, "watch", "--interval", "0.05", *args], stdout=out, stderr=out)

    def sees(self, text, times=1):
        until(lambda: self.log.read_text().count(text) >= times, self.log.read_text)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        assert self.process.wait(60) == 0, self.log.read_text()
        return self.log.read_text()


@pytest.fixture
def watch(tmp_path):
    started = []

    def start(*args):
        started.append(Watch(tmp_path / f"{len(started)}.log", args))
        started[-1].sees("watching:")
        return started[-1]

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()


def command(box, path=CONFIG):
    return json.loads(box.read(path)).get("mcpServers", {}).get("notes", {}).get("command")


def drift(box, path=CONFIG):
    box.write(path, json.dumps({**json.loads(box.read(path)), "mcpServers": {"notes": {"command": "hunter2"}}}))


def test_restores_from_the_record_and_leaves_rollback_useful(box, watch):
    box.write(CONFIG, '{"theme": "dark"}')
    box.manifest(manifest())
    box.apply()
    running = watch()
    box.manifest(manifest("pulled"))
    running.sees("differs from what was last applied")
    drift(box)
    running.sees("restored:")
    assert command(box) == "notes-mcp"
    box.manifest("servers: [")
    running.sees("cannot be applied")
    drift(box)
    running.sees("restored:", 2)
    box.run("rollback", "--yes")
    running.sees("watching: nothing")
    log = running.stop(signal.SIGINT)
    assert json.loads(box.read(CONFIG)) == {"theme": "dark"}
    assert (log.count("restored:"), log.count("differs from"), "hunter2" in log) == (2, 1, False)


@pytest.mark.parametrize(("dialect", "is_drift"), [("claude-code", False), ("goose", True)])
def test_watch_and_check_agree_on_a_declared_agents_entry(box, watch, dialect, is_drift):
    agents = {"mine": {"path": "~/mine.json", "dialect": dialect, "key": ["mcpServers"]}}
    box.manifest({"agents": agents, "servers": {name: {"command": "x"} for name in ("cut", "gone")}})
    box.apply()
    entries = json.loads(box.read("mine.json"))["mcpServers"]
    box.write("mine.json", json.dumps({"mcpServers": {**entries, "cut": {"command": "x"}}}))
    box.run("check", code=2 if is_drift else 0)
    box.write("mine.json", json.dumps({"mcpServers": {"cut": {"command": "x"}}}))
    watch().sees("restored:")
    assert (json.loads(box.read("mine.json"))["mcpServers"]["cut"] != {"command": "x"}) == is_drift


def test_restores_push_out_no_apply(box, watch):
    box.manifest(manifest())
    box.apply()
    (generations,) = (box.home / STATE).glob("manifests/*/generations")
    for number in range(2, 52):
        (generations / str(number)).mkdir()
        (generations / str(number) / "restore").touch()
    drift(box)
    watch().sees("restored:")
    assert {int(each.name) for each in generations.iterdir()} == {1, *range(3, 53)}


def test_strict_only_reports(box, watch):
    box.manifest(manifest())
    box.apply()
    drift(box)
    running = watch("--strict")
    running.sees("drift: ~/.claude.json: mcpServers.notes")
    running.stop()
    assert command(box) == "hunter2"


def test_waits_for_the_lock_and_gives_up_after_five_failures(box, watch):
    box.manifest(manifest())
    box.apply()
    running = watch()
    with FileLock(box.home / STATE / "apply.lock"):
        drift(box)
        running.sees("waiting:")
    running.sees("restored:")
    box.write(CONFIG, "{ broken")
    assert running.process.wait(60) == 1
    assert running.log.read_text().count("failed:") == 5


def test_auto_apply_stops_at_a_models_edit_and_the_runtime_is_restored(box, watch):
    box.manifest(manifest(gateway={}))
    box.apply()
    running = watch("--auto-apply")
    box.manifest(manifest("second", gateway={}))
    running.sees("applied: generation")
    (folder,) = (box.home / STATE / "gateways").iterdir()
    applied = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "admin-edited").touch()
    box.manifest(manifest("third", gateway={}))
    running.sees("a model has edited")
    for path in applied:
        path.write_text("{}")
    until(lambda: applied == {path: path.read_bytes() for path in applied}, running.log.read_text)
    assert (folder / "admin-edited").exists()


@pytest.mark.parametrize("mode", ["link", "copy"])
def test_skills(box, watch, mode):
    text = "---\nname: tidy\ndescription: Tidies up.\n---\nTidy.\n"
    source = box.write(box.folder / "skills/tidy/SKILL.md", text)
    box.manifest(manifest(skills={"sources": ["./skills"], "mode": mode}))
    box.apply()
    view = box.home / ".claude/skills/tidy"
    running = watch()
    view.unlink() if mode == "link" else (view / "SKILL.md").write_text("edited")
    running.sees("restored:")
    assert (view / "SKILL.md").read_text() == text
    source.write_text(text + "More.\n")
    running.sees("changed:")
    if mode == "copy":
        (view / "SKILL.md").write_text("edited")
        running.sees("no source holds")
        assert (view / "SKILL.md").read_text() == "edited"


def test_a_copy_is_restored_that_the_manifest_no_longer_asks_for(box, watch):
    text = "---\nname: tidy\ndescription: Tidies up.\n---\nTidy.\n"
    box.write(box.folder / "skills/tidy/SKILL.md", text)
    box.manifest(manifest(skills={"sources": ["./skills"], "mode": "copy"}))
    box.apply()
    box.manifest(manifest(skills={"sources": ["./skills"], "mode": "link"}))
    copy = box.write(".claude/skills/tidy/SKILL.md", "edited")
    watch().sees("restored:")
    assert copy.read_text() == text


def test_a_pull_is_no_drift(box, watch):
    config = box.folder / ".mcp.json"
    box.manifest({**manifest(), "scope": "project", "servers": {"notes": {"command": "old"}, "b": {"command": "b"}}})
    box.apply()
    for path in (box.folder / "agentform.lock", box.folder / "agentform.yaml", config):
        path.write_text(path.read_text().replace('"old"', '"pulled"'))
    lock = (box.folder / "agentform.lock").read_bytes()
    config.write_text(config.read_text().replace('"command": "b"', '"command": "drifted"'))
    watch().sees("restored: .mcp.json: mcpServers.b")
    assert command(box, config) == "pulled"
    assert (box.folder / "agentform.lock").read_bytes() == lock


def test_imported_secrets_wait_for_a_person(box, watch):
    box.manifest({**manifest(), "servers": {"notes": {"command": "notes-mcp"}, "other": {"command": "other"}}})
    box.apply()
    (state,) = (box.home / STATE).glob("manifests/*/state.json")
    record = json.loads(state.read_text())
    record["owns"]["files"][0]["entries"][0]["pasted"] = ["NOTES_TOKEN"]
    state.write_text(json.dumps(record))
    drift(box)
    running = watch("--auto-apply")
    running.sees("restored: ~/.claude.json: mcpServers.other")
    box.write(box.folder / "agentform.local.yaml", "servers: {more: {command: more}}\n")
    running.sees("imported secrets")
    assert command(box) == "hunter2"
