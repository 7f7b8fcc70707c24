"""Starts `python -c CODE` as a fork of a process that has imported the gateway and the SDK, which takes a second.

Unlike a command in `forking.py`, it has its own pipes and runs beside others. Run as a script this is that process.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback

PRELOADED = """cli.entry cli.main gateway.front.http.main gateway.front.http.relay gateway.chain.breakers.breakers
    gateway.guards.guards gateway.hub.aggregate gateway.hub.own_tools gateway.monitoring.control gateway.search.text
    gateway.upstream.http.sdk_streamable gateway.upstream.http.sdk_oauth_account"""


def popen(command, *, env=None, cwd=None, cold=False, **streams):
    """`env` adds to the test's. A fork cannot show what a start imports, or what Python settles as it starts."""
    command, env = list(map(str, command)), {**os.environ, **(env or {})}
    cold = cold or sys.platform != "linux" or any(name.startswith(("PYTHON", "LC_", "TZ")) for name in env)
    kind = subprocess.Popen if cold or command[:2] != [sys.executable, "-c"] else Forked
    return kind(command, env=env, cwd=cwd, **streams)


class Forked(contextlib.AbstractContextManager):
    """As much of `Popen` as the tests use. A stream is a pipe, a descriptor, or else the test's own."""

    def __init__(self, command, *, env, cwd, stdin=0, stdout=1, stderr=2, text=False):
        self.args, self.returncode, self._pipes = command, None, contextlib.ExitStack()
        self._line, their_line = socket.socketpair(type=socket.SOCK_SEQPACKET)
        given = []
        for name, stream in {"stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
            if stream == subprocess.PIPE:
                theirs, ours = os.pipe() if name == "stdin" else reversed(os.pipe())
                mode = ("w" if name == "stdin" else "r") + ("" if text else "b")
                setattr(self, name, self._pipes.enter_context(os.fdopen(ours, mode)))
            given.append(theirs if stream == subprocess.PIPE else os.dup(stream))
        request = json.dumps([command[2:], env, str(cwd or os.getcwd())]).encode()
        given.append(their_line.detach())
        socket.send_fds(_warm_process(), [request], given)
        for descriptor in given:
            os.close(descriptor)
        self.pid = int(self._line.recv(32))

    def __exit__(self, *_):
        self._pipes.close()
        self.wait()

    def poll(self, timeout=0):
        if self.returncode is None and select.select([self._line], [], [], timeout)[0]:
            with self._line:
                self.returncode = int(self._line.recv(32))
        return self.returncode

    def wait(self, timeout=None):
        if self.poll(timeout) is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _warm_process():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-P", __file__, str(theirs.fileno())]
        env = {"LANG": "C.UTF-8", "HOME": os.environ["HOME"]}
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=env, cwd="/", **quiet)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _run(words, env, cwd):
    os.environ.update(env)
    os.chdir(cwd)
    sys.stdin, sys.stdout = os.fdopen(0, closefd=False), os.fdopen(1, "w", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    sys.argv, code = ["-c", *words[1:]], 0
    try:
        exec(words[0], {"__name__": "__main__"})
    except SystemExit as stop:
        code = stop.code or 0
    except BaseException:
        code = traceback.format_exc()
    if not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    # What Python does on its way out, less freeing every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(code)


def _serve(requests):
    for name in ("uvicorn", "filelock", "mcp.server.mcpserver", *(f"agentform.{each}" for each in PRELOADED.split())):
        importlib.import_module(name)
    gc.freeze()
    lines = {}

    def report_endings():
        for pid in list(lines):
            if (ending := os.waitpid(pid, os.WNOHANG))[0]:
                with lines.pop(pid) as line, contextlib.suppress(OSError):
                    line.send(b"%d" % os.waitstatus_to_exitcode(ending[1]))

    wake, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        if wake in select.select([wake, requests], [], [])[0]:
            wake.recv(4096)
            report_endings()
            continue
        request, descriptors, *_ = socket.recv_fds(requests, 1 << 18, 4)
        if not request:
            return
        line = socket.socket(fileno=descriptors.pop())
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (requests, wake, waker, line, *lines.values()):
                each.close()
            for number, descriptor in enumerate(descriptors):
                os.dup2(descriptor, number)
        for descriptor in descriptors:
            os.close(descriptor)
        if pid == 0:
            _run(*json.loads(request))
        lines[pid] = line
        line.send(b"%d" % pid)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
