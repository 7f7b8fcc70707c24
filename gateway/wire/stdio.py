"""This process's stdin and stdout as a message transport.

Pipes and sockets are served by the event loop. Files, terminals and everything on Windows cannot be, and get threads.
"""

import asyncio
import os
import select
import stat
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from ..core.service import Json
from .batch import Batch
from .frames import FrameReader, encode

MAX_BACKLOG_BYTES = 32 * 1024 * 1024
"""With more than this unread by the client, no more input is taken and no progress or log message is sent."""

_CHUNK = 64 * 1024
_EXPENDABLE = ("notifications/progress", "notifications/message", "notifications/resources/updated")


def claim_standard_streams() -> tuple[int, int]:
    """Move both to private descriptors, so that no stray print or child can touch the messages."""
    null = os.open(os.devnull, os.O_RDWR)
    while null <= 2:  # A standard stream was closed, and this has taken its place.
        null = os.open(os.devnull, os.O_RDWR)
    source, sink = os.dup(0), os.dup(1)
    os.dup2(null, 0)
    os.dup2(2, 1)
    os.close(null)
    return source, sink


def _is_pollable(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


class StdioInput:
    def __init__(self, descriptor: int, on_message: Callable[[object], None]) -> None:
        self._descriptor, self._on_message = descriptor, on_message
        self._loop = asyncio.get_running_loop()
        self._frames = FrameReader()
        self.ended = asyncio.Event()
        self._is_polled = _is_pollable(descriptor)
        self._may_read = threading.Event()
        self._is_paused, self._is_reading = True, False
        if not self._is_polled:
            threading.Thread(target=self._read_in_thread, daemon=True).start()

    def set_paused(self, paused: bool) -> None:
        paused = paused or self.ended.is_set()
        if paused == self._is_paused:
            return
        self._is_paused = paused
        if not self._is_polled:
            self._ask_thread_to_read()
        elif paused:
            self._loop.remove_reader(self._descriptor)
        else:
            self._loop.add_reader(self._descriptor, self._read_ready)

    def stop(self) -> None:
        self.ended.set()
        self.set_paused(True)

    def _read(self) -> bytes | None:
        try:
            return os.read(self._descriptor, _CHUNK)
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def _read_ready(self) -> None:
        if (data := self._read()) is not None:
            self._take(data)

    def _take(self, data: bytes) -> None:
        # The last line may lack its line break.
        for message in self._frames.feed(data or b"\n"):
            self._on_message(message)
        if not data:
            self.stop()

    def _ask_thread_to_read(self) -> None:
        if not self._is_paused and not self._is_reading:
            self._is_reading = True
            self._may_read.set()

    def _read_in_thread(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while self._may_read.wait():
                self._may_read.clear()
                while (data := self._read()) is None:
                    select.select([self._descriptor], [], [])
                self._loop.call_soon_threadsafe(self._take_from_thread, data)

    def _take_from_thread(self, data: bytes) -> None:
        self._is_reading = False
        if not self.ended.is_set():
            self._take(data)
            self._ask_thread_to_read()


class StdioOutput:
    def __init__(self, descriptor: int, on_congestion: Callable[[bool], None]) -> None:
        self._descriptor, self._on_congestion = descriptor, on_congestion
        self._loop = asyncio.get_running_loop()
        self._batch = Batch(self._put)
        self._backlog: deque[memoryview] = deque()
        self._backlog_bytes = 0
        self._moved = asyncio.Event()
        self.broken = asyncio.Event()
        self._is_polled = _is_pollable(descriptor)
        self._may_write = threading.Event()
        self._was_blocking = False
        if sys.platform != "win32" and self._is_polled:
            self._was_blocking = os.get_blocking(descriptor)
            os.set_blocking(descriptor, False)
        else:
            threading.Thread(target=self._write_in_thread, daemon=True).start()

    def send(self, message: Json | list[Json]) -> None:
        if (
            self._backlog_bytes <= MAX_BACKLOG_BYTES
            or isinstance(message, list)
            or message.get("method") not in _EXPENDABLE
        ):
            self._batch.add(encode(message))

    def _put(self, data: bytes) -> None:
        if self.broken.is_set():
            return
        written = 0
        if not self._backlog and self._is_polled:
            if (written := self._write(data)) is None:
                self._break()
                return
            if written == len(data):
                return
            self._loop.add_writer(self._descriptor, self._write_ready)
        self._backlog.append(memoryview(data)[written:])
        self._backlog_bytes += len(data) - written
        if len(self._backlog) == 1:
            self._may_write.set()
        if self._backlog_bytes > MAX_BACKLOG_BYTES:
            self._on_congestion(True)

    async def flush(self, patience: float) -> None:
        """Gives up on a client that has read nothing for that long."""
        self._batch.flush()
        with suppress(TimeoutError):
            while self._backlog and not self.broken.is_set():
                self._moved.clear()
                await asyncio.wait_for(self._moved.wait(), patience)

    async def watch_for_hangup(self) -> None:
        """Notices that the client is gone even while there is nothing to write to it."""
        if sys.platform != "win32" and self._is_polled:
            poller = select.poll()
            poller.register(self._descriptor, select.POLLERR | select.POLLHUP)
            while not poller.poll(0):
                await asyncio.sleep(0.1)
            self._break()

    def close(self) -> None:
        self._batch.flush()
        self._break()
        if sys.platform != "win32" and self._was_blocking:
            # The mode belongs to the pipe, which the process that started us may go on using.
            os.set_blocking(self._descriptor, True)

    def _write(self, data: bytes | memoryview) -> int | None:
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            return 0
        except OSError:
            return None

    def _write_ready(self) -> None:
        self._advance(self._write(self._backlog[0]))

    def _write_in_thread(self) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            while self._may_write.wait():
                self._may_write.clear()
                while (written := self._write(self._backlog[0][:_CHUNK])) == 0 and sys.platform != "win32":
                    select.select([], [self._descriptor], [])
                self._loop.call_soon_threadsafe(self._advance, written)

    def _advance(self, written: int | None) -> None:
        if written is None:
            return self._break()
        if rest := self._backlog.popleft()[written:]:
            self._backlog.appendleft(rest)
        self._backlog_bytes -= written
        self._moved.set()
        self._on_congestion(self._backlog_bytes > MAX_BACKLOG_BYTES)
        if self._backlog:
            self._may_write.set()
        elif self._is_polled:
            self._loop.remove_writer(self._descriptor)
        return None

    def _break(self) -> None:
        self.broken.set()
        self._moved.set()
        if self._is_polled:
            self._loop.remove_writer(self._descriptor)
