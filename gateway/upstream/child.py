"""A child process with a group of its own, whose output goes to callbacks as it arrives."""

import asyncio
import codecs
import re
import subprocess
import sys
from collections.abc import Callable
from typing import Any, cast

from ..core.masking import Masker
from ..wire.batch import Batch
from .reaper import ProcessGroup

GRACE_SECONDS = 1.0
"""For each step of a stop: after stdin is closed, and after SIGTERM. One that never answered skips the first."""

_POLL_SECONDS = 0.02
_SUSPENDED = 0x4
"""On Windows a child runs only once `ProcessGroup` holds it, or what it starts first would escape."""
_Sink = Callable[[bytes], None]
_KEPT_CHARACTERS, _SHOWN_CHARACTERS, _SHOWN_LINES = 8000, 1200, 10


class Child(asyncio.SubprocessProtocol):
    pid: int
    ended: asyncio.Task[None]
    """Done once the whole group is gone and its output has been delivered."""

    def __init__(self, on_stdout: _Sink, on_stderr: _Sink | None = None) -> None:
        self._on_stdout, self._on_stderr = on_stdout, on_stderr
        loop = asyncio.get_running_loop()
        self._exited: asyncio.Future[None] = loop.create_future()
        self._drained: asyncio.Future[None] = loop.create_future()
        self._ending: asyncio.Future[None] = loop.create_future()
        self._stdin: asyncio.WriteTransport | None = None
        self._may_end_itself = False
        self._batch = Batch(self._put)
        self.write = self._batch.add

    async def start(
        self, command: str | list[str], environment: dict[str, str], cwd: str | None, *, stdin: bool
    ) -> None:
        """A string is a line for the system's shell. Raises OSError, or ValueError for text that cannot be passed."""
        loop = asyncio.get_running_loop()
        options: dict[str, Any] = {
            "env": environment,
            "cwd": cwd,
            "stdin": subprocess.PIPE if stdin else subprocess.DEVNULL,
            "stderr": subprocess.PIPE if self._on_stderr else subprocess.DEVNULL,
        }
        if sys.platform == "win32":
            from .windows_command import PERCENT, batch_line, find_program, is_batch_file

            options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW | _SUSPENDED
            if not isinstance(command, str):
                command = [find_program(command[0], environment.get("PATH", ""), cwd), *command[1:]]
                if is_batch_file(command[0]):
                    command, options["env"] = batch_line(command), environment | PERCENT
        else:
            options["start_new_session"] = True
        if isinstance(command, str):
            await loop.subprocess_shell(lambda: self, command, **options)
        else:
            await loop.subprocess_exec(lambda: self, *command, **options)

    @property
    def running(self) -> bool:
        return not self._ending.done()

    @property
    def exit_code(self) -> int | None:
        return self._transport.get_returncode()

    def _put(self, data: bytes) -> None:
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(data)

    def begin_stop(self) -> None:
        _settle(self._ending)

    async def stop(self) -> None:
        """The stop goes on if the caller is cancelled."""
        self.begin_stop()
        await asyncio.wait([self.ended])

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport | None, self._transport.get_pipe_transport(0))
        self.pid = self._transport.get_pid()
        self.ended = asyncio.create_task(self._supervise(ProcessGroup(self.pid)))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self._may_end_itself = True
            self._on_stdout(data)
        elif self._on_stderr:
            self._on_stderr(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2 and self._stdin:
            self._may_end_itself = True
            _settle(self._ending)

    def process_exited(self) -> None:
        _settle(self._exited)
        _settle(self._ending)

    def connection_lost(self, exc: Exception | None) -> None:
        _settle(self._drained)

    async def _supervise(self, group: ProcessGroup) -> None:
        try:
            await asyncio.wait([self._ending])
            if self._stdin:
                self._batch.flush()
                self._stdin.close()
                await asyncio.wait([self._exited], timeout=GRACE_SECONDS if self._may_end_itself else 0)
            group.terminate()
            for _ in range(int(GRACE_SECONDS / _POLL_SECONDS)):
                if self._exited.done() and not group.has_members():
                    break
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            group.kill()
            try:
                # Bounded, since a daemon that left the group may still hold the pipes.
                await asyncio.wait([self._drained], timeout=GRACE_SECONDS)
            finally:
                self._transport.close()


def _settle(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class StderrTail:
    """What a server says on stderr, without the secrets that it was given."""

    def __init__(self, mask: Masker) -> None:
        self.echo_as: str | None = None
        """If set, each line is passed to our own stderr under this name."""
        self.scrubbed: Callable[[str], str] = str
        """Takes out the other credentials, from what is shown."""
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._kept = self._unfinished = ""

    def feed(self, data: bytes) -> None:
        """Text is masked before it is cut, and the end is held back, so that no cut can leave half a secret."""
        text = self._unfinished + self._decoder.decode(data)
        lines, newline, self._unfinished = text.rpartition("\n")
        self._keep(self._mask(lines + newline))
        if len(self._unfinished) > _KEPT_CHARACTERS + self._mask.longest:
            text = self._mask(self._unfinished)
            cut = max(0, len(text) - self._mask.longest)
            self._keep(text[:cut])
            self._unfinished = text[cut:]

    def flush(self) -> None:
        self._keep(self._mask(self._unfinished))
        self._unfinished = ""

    def telling_end(self) -> str:
        """Without colours and stack frames, which would push out the line that gives the reason."""
        text = self._mask(re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", self._kept + self._unfinished))
        text = self.scrubbed(text) if text else text
        lines = [line.rstrip() for line in text.splitlines() if line.strip() and not re.match(r"\s+at ", line)]
        return "\n".join(lines[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]

    def _keep(self, text: str) -> None:
        self._kept = (self._kept + text)[-_KEPT_CHARACTERS:]
        if self.echo_as and text:
            sys.stderr.write("".join(f"[{self.echo_as}] {line}\n" for line in self.scrubbed(text).splitlines()))
            sys.stderr.flush()
