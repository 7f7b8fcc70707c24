"""Runs the real command in a fork of a process that has already imported it, at a tenth of the cost of a start.

Run as a script this is that process. `faults.py` builds on it to stop the command between its steps.
"""

import atexit
import contextlib
import gc
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

PATIENCE_SECONDS = 120


class Forker:
    def __init__(self, scratch, script=__file__):
        pipe, env = subprocess.PIPE, {"HOME": str(scratch), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self._process = subprocess.Popen([sys.executable, script], stdin=pipe, stdout=pipe, env=env, text=True)

    def close(self):
        self._process.communicate()

    def start(self, args, *, cwd, env, stdin=""):
        os.umask(umask := os.umask(0))
        self.send({"args": list(map(str, args)), "cwd": str(cwd), "env": env, "stdin": stdin, "umask": umask})

    def send(self, message):
        print(json.dumps(message, default=str), file=self._process.stdin, flush=True)

    def receive(self):
        """The last message of a command has its `code`, `out` and `err`."""
        return json.loads(self._process.stdout.readline())


def _warm_up():
    """Do once what every command would repeat: imports, and building models and patterns."""
    from agentform.cli import main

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
    gc.collect()
    gc.freeze()


def _become_command(request, streams, prepare):
    from agentform.cli.entry import main

    questions, answers = os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(0))
    for descriptor, stream in enumerate(streams):
        os.dup2(stream.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(request["cwd"])
    os.umask(request["umask"])
    tempfile.tempdir = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.alarm(PATIENCE_SECONDS)
    sys.argv = [str(Path(sys.executable).with_name("agentform")), *request["args"]]
    prepare(questions, answers)
    code = 0
    try:
        main()
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    # What Python does on its way out, less freeing every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def serve(prepare=lambda questions, answers: None):
    """`prepare` runs in each fork, with its own line to the test."""
    sys.path.remove(os.path.dirname(os.path.abspath(sys.argv[0])))
    _warm_up()
    for line in sys.stdin:
        request = json.loads(line)
        with contextlib.ExitStack() as files:
            given, out, err = streams = [files.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
            given.write(request["stdin"])
            given.seek(0)
            if (child := os.fork()) == 0:
                _become_command(request, streams, prepare)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            out.seek(0)
            err.seek(0)
            print(json.dumps({"code": code, "out": out.read(), "err": err.read()}), flush=True)


if __name__ == "__main__":
    serve()
