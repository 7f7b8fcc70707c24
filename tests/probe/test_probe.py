"""`probe`, through the real command, on servers that have one flaw each."""

import json
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support import FIXTURES

# No limit that a busy machine could miss, except where a test is about that limit.
PATIENT = {"p95": "1m", "timeout": "1m", "time_limit": "10m", "calls": 12, "min_samples": 6, "concurrency": 4}


def command(box, flaw):
    return [sys.executable, "-S", str(FIXTURES / "servers" / "flawed.py"), flaw, str(box.home / "calls.log")]


def declare(box, *flaws, probe=None, env=None, **more):
    servers = {flaw: {"command": sys.executable, "args": command(box, flaw)[1:], "env": env} for flaw in flaws}
    box.manifest({"agents": ["claude-code"], "servers": servers, "probe": PATIENT | (probe or {}), **more})


def calls(box):
    log = box.home / "calls.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def having(status, server):
    return {check["name"]: check for check in server["checks"] if check["status"] == status}


def test_a_sound_server_passes_without_a_manifest_and_only_its_readers_are_called(box):
    report = box.run("probe", "--json", "--", *command(box, "sound")).json
    [server] = report["servers"]
    assert (server["verdict"], server["score"], report["thresholds"]["pass_score"]) == ("pass", 100, 75)
    assert {name for name, _ in calls(box)} == {"search_notes", "status", "get_note"}
    assert len(calls(box)) <= server["calls"] < 250
    # It refuses ids that we make up, with words such as "crashed", and none of that counts against it.
    assert [tool["name"] for tool in server["tools"] if tool["set_aside"]] == ["get_note"]
    assert {case["kind"] for case in server["cases"]} == {"missing", "null", "mistyped", "empty", "long"}
    assert [fault["recovered"] for fault in server["faults"]] == [True] * 5
    assert [level["in_flight"] for level in server["load"]] == [1, 2, 4, 8]


@pytest.mark.parametrize(
    ("flaw", "limits", "failed", "evidence"),
    [
        ("slow", {"p95": "20ms"}, ["latency"], "took "),
        ("crashing", {}, ["crashes", "schemas"], "exited with code 1. Its stderr ends: cannot take the length"),
        ("accepting", {}, ["schemas"], "missing `query`"),
        ("hiding", {}, ["hidden-errors", "errors"], "the database is down"),
        ("flaky", {}, ["errors", "concurrency"], "Try again."),
        ("exclusive", {}, ["concurrency"], "The database is locked."),
        ("brittle", {}, ["recovery"], "after a malformed frame"),
        ("uncancellable", {}, ["recovery"], "after a cancellation"),
        ("locking", {}, ["recovery"], "another copy is running"),
    ],
)
def test_each_flaw_fails_the_check_that_names_it(box, flaw, limits, failed, evidence):
    declare(box, flaw, probe={"pass_score": 0, **limits})
    [server] = box.run("probe", flaw, "--json", code=2).json["servers"]
    assert set(having("fail", server)) == set(failed)
    assert evidence in json.dumps(having("fail", server)[failed[0]]["examples"])
    assert server["score"] < 100


def test_a_wait_or_an_error_that_a_tool_is_made_for_is_no_flaw(box):
    declare(box, "demonstrating")
    [server] = box.run("probe", "demonstrating", "--json").json["servers"]
    assert {tool["name"]: tool["arguments"] for tool in server["tools"]} == {
        "get_later": {"delay_seconds": 0},
        "get_message": {"kind": "notice"},
        "get_wait_times": {},
    }
    assert server["left_alone"] == [{"name": name, "reason": "slow by design"} for name in ("waitForMail", "get_mail")]
    box.run("probe", "demonstrating", "--tool", "get_message", "--args", '{"kind": "error"}')


@pytest.mark.parametrize("option", ["", "--root="])
def test_only_a_reader_is_given_the_folder_on_the_command_line(box, option):
    declare(box)
    words = ["--", *command(box, "confined"), f"{option}{box.home}"]
    box.run("probe", "--tool", "remove_files", "--allow-mutating", *words, code=1)
    assert ["remove_files", {"path": str(box.home)}] not in calls(box)
    [server] = box.run("probe", "--json", *words).json["servers"]
    assert server["tools"][0]["arguments"] == {"path": str(box.home)}


def test_a_tool_that_hangs_is_given_up_on(box):
    declare(box, "hanging", probe={"timeout": "50ms", "calls": 1, "min_samples": 1})
    [server] = box.run("probe", "hanging", "--tool", "status", "--json", code=2).json["servers"]
    assert having("fail", server)["errors"]["examples"][0]["outcome"] == "timeout"
    assert "crashes" in having("pass", server)


def test_the_time_limit_ends_a_probe_without_a_verdict(box):
    declare(box, "slow", probe={"time_limit": "20ms"})
    [server] = box.run("probe", "slow", "--json", code=1).json["servers"]
    assert "time limit" in server["cut_short"]
    assert len(calls(box)) <= 1


def test_a_low_score_fails_with_no_failed_check(box):
    declare(box, "flaky", probe={"error_percent": 60, "pass_score": 95})
    [server] = box.run("probe", "flaky", "--json", code=2).json["servers"]
    assert not having("fail", server)
    assert server["score"] == int(sum(check["points"] for check in server["checks"])) < 95


def test_too_few_samples_is_inconclusive(box):
    declare(box, "sound", probe={"calls": 3})
    [server] = box.run("probe", "sound", "--json", code=1).json["servers"]
    assert (server["verdict"], server["score"]) == ("inconclusive", None)
    assert set(having("inconclusive", server)) == {"latency", "errors"}


def test_arguments_can_be_given_where_made_up_ones_are_refused(box):
    declare(box, "sound")
    assert "--args" in box.run("probe", "sound", "--tool", "get_note", code=1).out
    out = box.run("probe", "sound", "--tool", "get_note", "--args", '{"id": "note-7"}').out
    assert 'Timed: get_note {"id": "note-7"}, 12 calls' in out


def test_a_mutating_tool_needs_leave_and_is_not_cut_off(box):
    declare(box, "sound")
    assert "--allow-mutating" in box.run("probe", "sound", "--tool", "frobnicate", code=1).err
    assert calls(box) == []
    [server] = box.run("probe", "sound", "--tool", "frobnicate", "--allow-mutating", "--json").json["servers"]
    assert {name for name, _ in calls(box)} == {"frobnicate"}
    assert {fault["tool"] for fault in server["faults"]} == {"tools/list"}


def test_policies_hold_however_the_server_is_named(box):
    policies = [{"match": "sound/search_*", "access": "deny"}, {"match": "sound/get_note", "access": "ask"}]
    declare(box, "sound", policies=policies, gateway={})
    assert "denies" in box.run("probe", "sound", "--tool", "search_notes", "--allow-mutating", "--yes", code=1).err
    assert "--yes" in box.run("probe", "sound", "--tool", "get_note", code=1).err
    box.run("probe", "sound")
    box.run("probe", "--", *command(box, "sound"))
    assert {name for name, _ in calls(box)} == {"status"}


def test_a_seed_decides_the_calls(box):
    declare(box, "sound")
    runs = []
    for seed in (5, 5, 6):
        box.run("probe", "sound", "--seed", seed)
        runs.append(calls(box)[:40])
        (box.home / "calls.log").unlink()
    assert runs[0] == runs[1] != runs[2]


def test_every_report_has_the_basis_and_keeps_text_inert_and_secrets_out(box):
    declare(box, "crashing", env={"NOTES_KEY": "${NOTES_KEY}"})
    files = [box.folder / f"report.{suffix}" for suffix in ("json", "xml", "md")]
    outputs = [word for file in files for word in ("-o", file)]
    done = box.run("probe", "--all", "--seed", 4711, *outputs, code=2, env={"NOTES_KEY": "plain-words-here"})
    query = json.loads(files[0].read_text())["servers"][0]["tools"][0]["arguments"]["query"]
    for text in (done.text, *(file.read_text() for file in files)):
        assert all(each in text for each in ("4711", "search_notes", query, "No such note"))
        assert "plain-words-here" not in text
        assert "\x1b" not in text
    [suite] = ElementTree.parse(files[1]).getroot()
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == ["crashes", "schemas", "verdict"]
    assert suite.get("failures") == "3"
    html = MarkdownIt().render(files[2].read_text())
    assert "<h3>Fix: crashes</h3>" in html
    assert "<b>" not in html


def test_a_secret_in_the_arguments_is_masked_where_the_server_repeats_it(box):
    declare(box, "accepting", "sound")
    arguments = json.dumps({"id": "note-1", "password": "correct-horse-battery"})
    assert "horse" not in box.run("probe", "accepting", "--tool", "get_note", "--args", arguments, code=2).text
    text = box.run("probe", "sound", "--tool", "get_note", "--args", arguments.replace("note-", ""), code=2).text
    assert "No such note" in text
    assert "horse" not in text


def test_comparing_shows_what_changed_and_takes_the_earlier_seed(box):
    declare(box, "accepting", "sound")
    box.run("probe", "accepting", "--seed", 9, "-o", "before.json", code=2)
    out = box.run("probe", "sound", "--compare", "before.json").out
    assert all(each in out for each in ("fail -> pass, score 85 -> 100", "schemas: fail -> pass", "Seed 9"))
    assert "differ in: server." in out


def test_a_server_that_does_not_start_fails_and_the_rest_are_still_probed(box):
    sound = {"command": sys.executable, "args": command(box, "sound")[1:]}
    servers = {"gone": {"command": "no-such-program"}, "sound": sound}
    box.manifest({"agents": ["claude-code"], "servers": servers, "probe": PATIENT})
    gone, sound = box.run("probe", "--all", "--json", code=2).json["servers"]
    assert (gone["score"], sound["score"]) == (0, 100)
    assert "was not found" in having("fail", gone)["start"]["summary"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "what to probe"),
        (["sound", "--all"], "what to probe"),
        (["suond"], "Did you mean `sound`?"),
        (["sound", "--tool", "statsu"], "Did you mean `status`?"),
        (["sound", "--args", "{}"], "--tool"),
        (["sound", "--allow-mutating"], "--tool"),
        (["sound", "--tool", "get_note", "--args", "{"], "bad JSON"),
        (["sound", "--tool", "get_note", "--args", "{}"], "does not satisfy"),
        (["sound", "--compare", "agentform.yaml"], "not a probe's JSON report"),
        (["sound", "--format", "html"], "no format"),
        (["sound", "-o", "report.txt"], ".xml"),
    ],
)
def test_bad_input_is_refused_before_any_call(box, words, message):
    declare(box, "sound")
    assert message in box.run("probe", *words, code=1).err
    assert calls(box) == []
