"""Output that nobody reads any more, as after `| head`, is dropped, so that the exit code stays the command's own."""

import errno
import io
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_READER_GONE = errno.EINVAL if sys.platform == "win32" else errno.EPIPE


class _Pipe(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError as problem:
            if problem.errno not in (errno.EPIPE, _READER_GONE):
                raise
            return memoryview(data).nbytes


def outlast_readers() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            buffer = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
            at_once = stream.line_buffering or stream.write_through
            setattr(sys, name, io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=at_once))
