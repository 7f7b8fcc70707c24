"""Runs the real command in a fork of a process that has already imported it, at a twentieth of the cost of a start.

Run as a script this is that process. Half of what a fork costs is copying the memory that it touches, so one that a
command leaves as it found it takes the next command too. `faults.py` builds on this to stop a command between steps.
"""

import atexit
import contextlib
import contextvars
import functools
import gc
import importlib
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

PATIENCE_SECONDS = 120
SHARE_A_FORK = {"init", "validate", "import", "plan", "check", "history", "apply", "rollback", "destroy"}
SHARE_A_FORK |= {"skill", "plugin", "server"}
"""These run no event loop, and keep nothing in their modules, as they also serve the Python API."""


class Forker:
    def __init__(self, scratch, script=__file__):
        # glibc reserves 64 MiB of address space for each thread that gets an arena of its own, which a cap counts.
        env = {"HOME": str(scratch), "PATH": os.defpath, "LANG": "C.UTF-8", "MALLOC_ARENA_MAX": "1"}
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([sys.executable, script], stdin=pipe, stdout=pipe, env=env, text=True)

    def close(self):
        self._process.communicate()

    def start(self, args, *, cwd, env, stdin="", limits=None):
        """`limits` are by their names in the `resource` module."""
        os.umask(umask := os.umask(0))
        request = {"args": list(map(str, args)), "cwd": str(cwd), "env": env, "stdin": stdin, "umask": umask}
        self.send(request | {"limits": limits or {}})

    def send(self, message):
        print(json.dumps(message, default=str), file=self._process.stdin, flush=True)

    def receive(self):
        """The last message of a command has its `code`, `out` and `err`."""
        return json.loads(self._process.stdout.readline())


def _warm_up():
    """Do once what every command would repeat: imports, and building models and patterns."""
    import typer.main

    from agentform.cli import main

    for name in ("agentform.cli.entry", "git", "resource"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)

    app = main.command_line()
    with tempfile.TemporaryDirectory() as home, contextlib.redirect_stdout(io.StringIO()):
        manifest = {"version": 1, "agents": ["claude-code", "codex", "goose"], "servers": {"a": {"command": "a"}}}
        manifest |= {"gateway": {}, "skills": {"sources": ["./one"]}, "instructions": "./one/SKILL.md"}
        Path(home, "agentform.yaml").write_text(json.dumps(manifest))
        Path(home, "one").mkdir()
        Path(home, "one/SKILL.md").write_text("---\nname: one\ndescription: d\n---\n")
        for command in ("apply -y", "plan --diff", "check", "import", "destroy -y", "rollback -y"):
            with contextlib.redirect_stderr(io.StringIO()):
                app([*command.split(), "--home", home, "-f", home], standalone_mode=False)
    # Building the parser takes a tenth of a command, and depends only on the command's name and on colour.
    build = main.command_line
    built = functools.cache(lambda command, _colour: build(command))
    main.command_line = lambda command=None: built(command, main.wants_colour(sys.stdout))
    typer.main.get_command = functools.cache(typer.main.get_command)


def _enter(request, streams):
    """Make this process what a new one would be."""
    import resource

    for stream, data in zip(streams, (request["stdin"].encode(), b"", b""), strict=True):
        os.ftruncate(stream, 0)
        os.pwrite(stream, data, 0)
        os.lseek(stream, 0, os.SEEK_SET)
    for descriptor, (name, stream) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        os.dup2(stream, descriptor)
        raw = io.FileIO(descriptor, "w" if descriptor else "r", closefd=False)
        buffer = io.BufferedWriter(raw) if descriptor else io.BufferedReader(raw)
        errors = "backslashreplace" if name == "stderr" else "surrogateescape"
        text = io.TextIOWrapper(buffer, "utf-8", errors, "\n", line_buffering=name == "stderr")
        setattr(sys, name, text)
        setattr(sys, f"__{name}__", text)
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    for name, most in request["limits"].items():
        resource.setrlimit(getattr(resource, name), (most, most))
    if not shutil.which("git"):  # GitPython looks for it as it is imported.
        for name in [name for name in sys.modules if name.partition(".")[0] == "git"]:
            del sys.modules[name]
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(PATIENCE_SECONDS)
    sys.argv = [str(Path(sys.executable).with_name("agentform")), *request["args"]]


def _run_command():
    from agentform.cli.entry import main

    code = 0
    try:
        contextvars.Context().run(main)
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    return code


def _traces():
    """What a command could leave for the next."""
    return os.listdir("/dev/fd"), threading.active_count(), atexit._ncallbacks(), sys.modules.get("git")


def _report(code, streams, to):
    out, err = (io.TextIOWrapper(io.BytesIO(_content(stream)), "utf-8").read() for stream in streams[1:])
    print(json.dumps({"code": code, "out": out, "err": err}), file=to, flush=True)


def _content(stream):
    return os.pread(stream, os.fstat(stream).st_size, 0)


def _take_commands(streams, notes, watcher):
    """The fork. It reports a command's end itself if it goes on, and otherwise exits as the command would."""
    questions, answers = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0))
    # No test can tell whether data was synced, and a real exit is what freezing the collector is for.
    os.fsync, os.fdatasync, gc.freeze = os.fstat, os.fstat, lambda: None
    watching, clean, known = watcher(questions, answers), _traces(), set(sys.modules)
    for line in iter(answers.readline, ""):
        _enter(request := json.loads(line), streams)
        with watching:
            code = _run_command()
        goes_on = "".join(request["args"][:1]) in SHARE_A_FORK and not request["limits"]
        if goes_on:
            gc.collect()
        if not goes_on or _traces() != clean:
            os.write(notes, " ".join(name for name in list(sys.modules) if name not in known).encode())
            # What Python does on its way out, less freeing every module.
            threading._shutdown()
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        sys.stdout.flush()
        sys.stderr.flush()
        signal.alarm(0)
        _report(code, streams, questions)
    os.write(notes, b".")
    os._exit(0)


def serve(watcher=lambda questions, answers: contextlib.nullcontext()):
    """`watcher` is called in each fork with its line to the test, and gives a context for each command to run in."""
    sys.path.remove(os.path.dirname(os.path.abspath(sys.argv[0])))
    _warm_up()
    gc.collect()
    while True:
        gc.freeze()
        with contextlib.ExitStack() as files:
            *streams, notes = [files.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(4)]
            if (child := os.fork()) == 0:
                try:
                    _take_commands(streams, notes, watcher)
                except BaseException:
                    traceback.print_exc()
                    os._exit(70)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if (imported := _content(notes).decode()) == ".":
                os._exit(0)
            _report(code, streams, sys.stdout)
        # Later forks need not import these again.
        for name in imported.split():
            if name.startswith("agentform."):
                importlib.import_module(name)


if __name__ == "__main__":
    serve()
