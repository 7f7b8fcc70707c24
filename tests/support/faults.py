"""Runs the real command, and stops it before each call that changes the disk, to ask the test what happens next.

It finds the steps with an audit hook, so a new kind of write joins every sweep by itself.
"""

import builtins
import errno
import io
import itertools
import json
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

if __package__:
    from .forking import Forker, serve
else:
    from forking import Forker, serve

KILL, CTRL_C = "SIGKILL", "SIGINT"
"""A fault is the name of a signal, or of an errno such as "EIO"."""

NEED_SPACE = {"create", "write", "mkdir", "symlink", "link", "setxattr"}


@dataclass(frozen=True)
class Step:
    number: int
    call: str
    """`sleep` changes nothing; it lets a test act while the command waits, and takes no time."""
    path: Path
    """For a rename or a link, the new name."""


@dataclass(frozen=True)
class Run:
    code: int
    out: str
    err: str
    steps: list[Step]


@dataclass(frozen=True)
class at:
    """One fault. The command need not wait for an answer at the other steps, which takes a quarter of its time."""

    number: int | None
    fault: str | None

    def __call__(self, step):
        return self.fault if step.number == self.number else None


NO_FAULT = at(None, None)


def disk_full_from(number):
    return lambda step: "ENOSPC" if step.number >= number and step.call in NEED_SPACE else None


class Launcher(Forker):
    def __init__(self, scratch):
        super().__init__(scratch, __file__)

    def run(self, *args, before_step=NO_FAULT, code=None):
        """Run in the test's folder and environment. `before_step` may act on the files, and may return a fault."""
        self.start(args, cwd=os.getcwd(), env=dict(os.environ))
        self.send(asks_at := [before_step.number] if isinstance(before_step, at) else None)
        steps, failure = [], None
        while "code" not in (message := self.receive()):
            steps.append(Step(len(steps), message["call"], Path(message["path"])))
            if asks_at and steps[-1].number not in asks_at:
                continue
            try:
                fault = before_step(steps[-1])
            except BaseException as problem:  # The command must end first, or the next would get its messages.
                fault, failure = KILL, problem
            self.send(fault)
        if failure is not None:
            raise failure
        run = Run(**message, steps=steps)
        assert "Traceback" not in run.err, run.err
        assert code is None or run.code == code, run.out + run.err
        return run


# Audit events, each with the place of the path among its arguments.
_EVENTS = {"os.rename": 1, "os.symlink": 1, "os.link": 1} | {
    f"os.{call}": 0
    for call in (
        "remove",
        "mkdir",
        "rmdir",
        "chmod",
        "chown",
        "chflags",
        "truncate",
        "utime",
        "setxattr",
        "removexattr",
    )
}


class _Tripwire:
    """In the forked command: reports each step, and suffers the fault that comes back."""

    def __init__(self, questions, answers):
        self.questions, self.answers, self.names = questions, answers, {}
        self.real_open, self.real_os_open = io.open, os.open
        self.is_armed = False
        sys.dont_write_bytecode = True
        sys.addaudithook(self.audit)
        # These raise no audit event.
        builtins.open = io.open = self.open
        os.open = self.os_open
        os.write, os.sendfile = self.announced("write", os.write), self.announced("write", os.sendfile)
        os.fsync = os.fdatasync = self.announced("fsync", os.fstat)
        time.sleep = lambda _: self.step("sleep", "")

    def __enter__(self):
        self.names, self.numbers, self.asks_at = {}, itertools.count(), json.loads(self.answers.readline())
        self.is_armed = True

    def __exit__(self, *_):
        self.is_armed = False
        self.questions.flush()

    def step(self, call, target):
        if not self.is_armed:
            return
        path = self.names.get(target, "") if isinstance(target, int) else os.fsdecode(target)
        print(json.dumps({"call": call, "path": path}), file=self.questions)
        if self.asks_at and next(self.numbers) not in self.asks_at:
            return
        self.questions.flush()
        if (fault := json.loads(self.answers.readline())) is None:
            return
        if fault.startswith("SIG"):
            signal.raise_signal(getattr(signal, fault))
        else:
            raise OSError(getattr(errno, fault), os.strerror(getattr(errno, fault)), path)

    def audit(self, event, args):
        if event in _EVENTS and not (event == "os.mkdir" and os.path.isdir(args[0])):
            self.step(event.removeprefix("os."), args[_EVENTS[event]])
        elif event == "open" and not isinstance(args[0], int) and args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            self.step("open" if os.path.exists(args[0]) else "create", args[0])

    def announced(self, call, function):
        def announce_and_call(descriptor, *args):
            self.step(call, descriptor)
            return function(descriptor, *args)

        return announce_and_call

    def os_open(self, path, *args, **options):
        descriptor = self.real_os_open(path, *args, **options)
        self.names[descriptor] = os.fsdecode(path)
        return descriptor

    def open(self, file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None):
        if not set(mode) & set("wax+"):
            return self.real_open(file, mode, buffering, encoding, errors, newline, closefd, opener)
        raw = _HalvingFile(file, mode.replace("t", ""), closefd, opener)
        raw.step = self.step
        if not isinstance(file, int):
            self.names[raw.fileno()] = os.fsdecode(file)
        buffered = raw if buffering == 0 else (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw)
        return buffered if "b" in mode else io.TextIOWrapper(buffered, encoding, errors, newline)


class _HalvingFile(io.FileIO):
    """The step comes half way through the data, where a fault does most harm."""

    def write(self, data):
        written = super().write(data[: len(data) // 2])
        self.step("write", self.fileno())
        return written + super().write(data[written:])


if __name__ == "__main__":
    serve(_Tripwire)
