"""The Python API, against real files and beside the real command."""

import dataclasses
import inspect
import json
import pickle
import re
import subprocess
import sys
import textwrap
from typing import get_args, get_origin, get_type_hints, is_typeddict

import pytest
from filelock import FileLock
from pydantic import TypeAdapter

from agentform import api
from agentform.schema.stored.lock import LOCK_NAME, Lock, LockSection, PinnedTools
from support import ROOT, posix_only

PAGE = (ROOT / "docs/reference/python-api.md").read_text(encoding="utf-8")
SECRET = "ghp_" + "a1B2c3D4e5" * 4


@pytest.fixture(autouse=True)
def silence(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def declare(box, *args, **more):
    servers = {"notes": {"command": "notes-mcp", "args": args}}
    return box.manifest({"agents": ["claude-code", "codex"], "servers": servers, **more})


def notes(box):
    return json.loads(box.read(".claude.json"))["mcpServers"]["notes"]


def edit_claude(box, change):
    config = json.loads(box.read(".claude.json"))
    change(config)
    box.write(".claude.json", json.dumps(config))


def refusal(function, *args):
    with pytest.raises(api.Error) as caught:
        function(*args)
    return caught.value


def codes(result):
    return [each.code for each in result.diagnostics]


def python(code, stdin=""):
    return subprocess.run([sys.executable, "-c", textwrap.dedent(code)], input=stdin, capture_output=True, text=True)


def test_the_documented_example(box):
    (example,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    declare(box)
    done = python(example, "yes\n")
    assert (done.stdout, done.stderr) == (
        "create notes for claude-code\ncreate notes for codex\nApply? Generation 1\n",
        "",
    )
    box.run("check")


def test_the_page_names_exactly_what_is_promised():
    classes = (api.Manifest, api.Plan, api.Applied, api.Diagnostic)
    functions = (api.load, api.plan, api.apply)
    assert sorted(api.__all__) == sorted(each.__name__ for each in (*classes, *functions, api.Error, api.Report))
    assert [name for name in dir(api) if not name.startswith("_")] == sorted(api.__all__)
    cells = re.findall(r"^\|(?: `[A-Z]\w+`)? \| (`.*?`) \|", PAGE, re.MULTILINE)
    fields = [field.name for each in classes for field in dataclasses.fields(each) if not field.name.startswith("_")]
    assert re.findall(r"\w+", " ".join(cells)) == fields
    for function in functions:
        bare = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
        assert f"`{function.__name__}{inspect.Signature(bare)}`" in PAGE


def test_one_module_does_not_import_the_rest():
    done = python("""
        import sys
        from agentform import api
        api.serving
        print([name for name in sys.modules if name.startswith(("agentform.api.", "typer", "pydantic"))])
    """)
    assert done.stdout == "['agentform.api.serving']\n"
    assert not hasattr(api, "no_such_name")


def test_the_plan_has_the_context_cost_and_the_budget(box):
    manifest = declare(box, budget={"tokens": 1})
    pins = {"notes": PinnedTools(tools={"read": {"description": "Read a note."}})}
    (manifest.parent / LOCK_NAME).write_bytes(Lock().dump_with(manifest, LockSection(servers=pins)))
    plan = api.plan(api.load())
    assert plan.report == box.run("plan", "--json").json
    assert [each["after"] > 1 for each in plan.report["context"]["agents"]] == [True, True]
    assert plan.report["budget"]["exceeded"] and codes(plan) == ["over-budget"]
    assert api.apply(plan).generation == 1


def test_the_report_has_the_keys_and_values_that_its_type_says(box):
    box.write(box.folder / "skills/one/SKILL.md", "---\nname: one\ndescription: d\nversion: 1.0.0\n---\n")
    box.write(box.folder / "RULES.md", "Be brief.\n")
    denial = {"match": "notes/erase", "access": "deny"}
    skills = {"sources": ["./skills"], "version_gate": True}
    declare(box, skills=skills, instructions="./RULES.md", policies=[denial], gateway={})
    report = api.plan(api.load(), diff=True).report
    assert [key for key in ("files", "folders", "bundle", "lock") if not report[key]] == []

    def check(value, shape):
        if is_typeddict(shape):
            assert shape.__required_keys__ <= value.keys() <= shape.__annotations__.keys(), shape
            for key, item in value.items():
                check(item, get_type_hints(shape)[key])
        elif get_origin(shape) is list:
            for item in value:
                check(item, *get_args(shape))
        elif value is not None:
            TypeAdapter(shape).validate_python(value, strict=True)

    check(report, api.Report)


def test_a_secret_in_a_list_element_is_masked(box):
    declare(box, policies=[{"match": f"notes/{SECRET}", "access": "deny"}])
    report = api.plan(api.load(), diff=True).report
    rules = [each for file in report["files"] for each in file["changes"] if each["key"][0] == "permissions"]
    assert ["(hidden)" in each["fields"][0]["after"] for each in rules] == [True]
    assert SECRET not in json.dumps(report["files"])


def test_the_report_is_the_commands_and_is_masked(box):
    declare(box)
    box.write(".claude.json", json.dumps({"mcpServers": {"notes": {"command": "notes-mcp", "args": [SECRET]}}}))
    before = box.snapshot()
    conflict = refusal(api.plan, api.load())
    assert codes(conflict) == ["conflict"]

    plan = api.plan(api.load(), force=True, diff=True)
    assert plan.has_changes
    assert plan.report == box.run("plan", "--json", "--force", "--diff").json
    assert SECRET not in f"{plan.report} {plan} {conflict} {conflict!r}"
    assert box.snapshot() == before

    plan.report.clear()
    assert api.apply(plan).generation == 1
    assert notes(box)["args"] == []
    box.run("rollback", "--yes")
    assert box.snapshot() == before


def test_a_plan_applies_once_and_the_next_has_nothing_to_do(box):
    declare(box)
    manifest = api.load()
    api.apply(plan := api.plan(manifest))
    assert codes(refusal(api.apply, plan)) == ["stale"]
    again = api.plan(manifest)
    assert (again.has_changes, api.apply(again).generation) == (False, None)


@pytest.mark.parametrize(
    "meddle",
    [
        lambda box: declare(box, "three"),
        lambda box: edit_claude(box, lambda config: config["mcpServers"]["notes"].update(command="other")),
    ],
    ids=["manifest", "owned field"],
)
def test_a_stale_plan_changes_nothing(box, meddle):
    declare(box, "one")
    api.apply(api.plan(api.load()))
    declare(box, "two")
    plan = api.plan(api.load())
    meddle(box)
    before = box.snapshot()
    assert codes(refusal(api.apply, plan)) == ["stale"]
    assert box.snapshot() == before


def test_what_an_agent_wrote_since_the_plan_stays(box):
    declare(box)
    box.write(".claude.json", "{}")
    plan = api.plan(api.load())
    edit_claude(box, lambda config: config.update(numStartups=7))
    api.apply(plan)
    assert json.loads(box.read(".claude.json")).keys() == {"numStartups", "mcpServers"}


def test_the_profile_and_relative_paths_hold_after_a_change_of_folder(box, monkeypatch):
    declare(box, "${var.mode}", vars={"mode": "plain"}, profiles={"work": {"vars": {"mode": "busy"}}})
    (box.folder / "stand-in").mkdir()
    manifest = api.load("agentform.yaml", home="stand-in")
    assert manifest.profiles == ("work",)
    monkeypatch.chdir(box.home)
    api.apply(api.plan(manifest, profile="work"))
    assert '"busy"' in box.read(box.folder / "stand-in/.claude.json")
    assert list(box.home.iterdir()) == []


def test_every_fault_of_a_manifest_comes_with_its_place(box):
    assert codes(refusal(api.load)) == ["no-manifest"]
    path = box.manifest("version: 1\nagents: [codex]\nsevrers: {}\nscope: nowhere\n")
    error = refusal(api.load)
    assert sorted((each.file, each.line) for each in error.diagnostics) == [(str(path), 3), (str(path), 4)]
    assert f"{path}:3:1: error: " in str(error)
    assert pickle.loads(pickle.dumps(error)).diagnostics == error.diagnostics


def test_the_home_of_an_unknown_user_is_just_a_missing_path():
    assert "cannot read the manifest" in str(refusal(api.load, "~no-such-user/agentform.yaml"))
    assert codes(refusal(lambda: api.load(home="~no-such-user"))) == ["no-home"]


@posix_only
def test_an_error_of_the_system_is_an_error_too(box):
    box.folder.rmdir()
    assert codes(refusal(api.load)) == ["system"]


def test_the_commands_lock_is_respected(box):
    declare(box)
    plan = api.plan(api.load())
    with FileLock(box.home / ".local/state/agentform/apply.lock"):
        assert codes(refusal(api.apply, plan)) == ["locked"]
    assert api.apply(plan).generation == 1


def apply_until_codex(signal_name):
    """In another process, which gets the signal once Claude Code's file is written and before Codex's is."""
    return python(f"""
        import signal, sys
        from agentform import api

        def strike(event, args):
            if event == "os.rename" and str(args[1]).endswith("config.toml"):
                signal.raise_signal(signal.{signal_name})

        plan = api.plan(api.load())
        sys.addaudithook(strike)
        api.apply(plan)
    """)


@posix_only
def test_what_a_killed_apply_left_is_undone_first(box):
    declare(box)
    plan = api.plan(api.load())
    assert apply_until_codex("SIGKILL").returncode == -9
    assert notes(box)
    on_half_done = api.plan(api.load())
    assert codes(on_half_done) == ["interrupted"]
    assert codes(refusal(api.apply, on_half_done)) == ["recovered", "stale"]

    apply_until_codex("SIGKILL")
    assert codes(api.apply(plan)) == ["recovered"]
    assert not api.plan(api.load()).has_changes


@posix_only
def test_ctrl_c_undoes_the_apply_and_stays_an_interrupt(box):
    declare(box)
    before = box.snapshot()
    errors = apply_until_codex("SIGINT").stderr
    assert "Every file is as it was" in errors
    assert errors.splitlines()[-1] == "KeyboardInterrupt"
    assert box.snapshot() == before
