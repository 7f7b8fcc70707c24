"""Help, completion, colour, the prompt and the demo."""

import contextlib
import os
import subprocess

import pytest
import typer

from agentform.cli.main import command_line
from support import AGENTFORM, Result, posix_only
from support.configs import CURSOR, codes

TOP = typer.main.get_command(command_line()).commands
COMMANDS = [f"{name} {inner}".strip() for name, command in TOP.items() for inner in getattr(command, "commands", [""])]


@pytest.fixture
def pending(box):
    box.manifest({"agents": ["cursor"], "servers": {"a": {"command": "run"}}})


def on_terminal(*args, typed="", env=None):
    controller, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen([AGENTFORM, *args], env={**os.environ, "TERM": "xterm", **(env or {})}, **streams) as process:
        os.close(terminal)
        os.write(controller, typed.encode())
        shown = b""
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(controller, 4096):
                shown += chunk
    os.close(controller)
    return Result(process.returncode, shown.decode(), "")


def test_help_has_examples_and_runs_nothing(box, pending):
    before = box.snapshot()
    for command in COMMANDS:
        out = box.run(*command.split(), "--help").out
        assert f"agentform {command}" in out.partition("Examples:")[2]
        assert all(flag in out for flag in ("--file", "--profile", "--home")) and "<bool>" not in out
    assert set(TOP) <= set(box.run("-h").out.split())
    assert box.snapshot() == before and not list(box.home.iterdir())


def test_version_and_completion(box):
    assert box.run("--version").out.startswith("agentform 0.")
    env = {"_AGENTFORM_COMPLETE": "complete_bash", "COMP_WORDS": "agentform ro", "COMP_CWORD": "1"}
    assert box.run(env=env).out.split() == ["rollback"]
    assert "complete " in box.run(env={"_AGENTFORM_COMPLETE": "source_bash"}).out


def test_usage_errors_exit_1(box):
    result = box.run("aply", code=1)
    assert "apply" in result.err and not result.out
    assert codes(box.run("check", "--json", "--bogus", code=1)) == ["usage"]
    assert codes(box.run("plan", "--json", "--home", "nowhere", code=1)) == ["no-home"]


@posix_only
def test_colour_needs_a_terminal_and_yields_to_no_color(box, pending):
    assert "\x1b[32m" in on_terminal("plan").out
    assert "\x1b" not in on_terminal("plan", env={"NO_COLOR": "1"}).out
    assert "\x1b" not in on_terminal("plan", "--help", env={"NO_COLOR": "1"}).out
    assert "\x1b" not in box.run("plan").text


@posix_only
def test_apply_asks_first(box, pending):
    assert "--yes" in box.run("apply", stdin="y\n", code=1).err
    declined = on_terminal("apply", "--json", typed="\n")
    assert declined.code == 1 and '"unconfirmed"' in declined.out
    assert "~/.cursor/mcp.json" in declined.out.partition("[y/N]")[0]
    assert not (box.home / CURSOR).exists()
    assert on_terminal("apply", typed="y\n").code == 0
    assert on_terminal("destroy", typed="\x04").code == 1
    assert (box.home / CURSOR).exists()


def test_demo_tells_its_story_in_order_and_touches_nothing(box):
    scratch = box.folder / "scratch"
    scratch.mkdir()
    before = box.snapshot()
    env = {name: str(box.home / name) for name in ("CODEX_HOME", "XDG_STATE_HOME")} | {"TMPDIR": str(scratch)}
    result = box.run("demo", env=env)
    story = [
        "Plan:",
        "Saved.",
        "Applied:",
        "agentform status",
        "# drift",
        "exit code 2",
        "Rolled back",
        "byte for byte",
    ]
    places = [result.out.index(part) for part in story]
    assert places == sorted(places) and not result.err
    assert box.snapshot() == before and not list(box.home.iterdir())
