"""Running a command under a cap on CPU time and address space, which a busy machine does not use up."""

import os
import subprocess
import sys

import pytest

from . import AGENTFORM, Result, forker

CPU_SECONDS, MEMORY_MIB = 20, 512
PATIENCE = 120
"""Ends a command that waits for ever, as on a FIFO, which costs no CPU time."""

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")


def capped(*command):
    # glibc reserves 64 MiB of address space for each thread that gets an arena of its own.
    script = f'ulimit -t {CPU_SECONDS} && ulimit -v {MEMORY_MIB * 1024} && MALLOC_ARENA_MAX=1 exec "$@"'
    return ["sh", "-c", script, "sh", *map(str, command)]


def run_capped(*args, code=0, stdin=None):
    if stdin is None:
        limits = {"RLIMIT_CPU": CPU_SECONDS, "RLIMIT_AS": MEMORY_MIB << 20}
        # Its forks have run no other command, and so have all of their allowance.
        (forks := forker("capped")).start(args, cwd=os.getcwd(), env=dict(os.environ), limits=limits)
        result = Result(**forks.receive())
    else:
        done = subprocess.run(capped(AGENTFORM, *args), stdin=stdin, capture_output=True, text=True, timeout=PATIENCE)
        result = Result(done.returncode, done.stdout, done.stderr)
    assert "Traceback" not in result.text and result.code == code, (result.code, result.text[-3000:])
    return result
