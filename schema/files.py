"""Reading a file whole, without waiting on a FIFO or filling the memory; its text, and its code fences."""

import json
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from .diagnostics import Location, Refusal, error

_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}(?=[^`]*$)|~{3,})")
# A line of `=` alone is also how Markdown underlines a heading.
_CONFLICT_MARKER = re.compile(r"<{7,}(?: |\r?$)|>{7,} \S")


def read_file(path: Path, limit: int, *, absent: tuple[type[OSError], ...] = (FileNotFoundError,)) -> bytes | None:
    """None for the failures in `absent`."""

    def refuse(message: str, remedy: str) -> Refusal:
        return Refusal(error("unreadable", message, remedy, Location(str(path))))

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise refuse("this is not a regular file", "Move it out of the way.")
        if status.st_size > limit:
            raise refuse(f"this file is larger than the limit of {limit >> 20:,} MiB", "Find out what bloated it.")
        return path.read_bytes()
    except absent:
        return None
    except NotADirectoryError:
        raise refuse("a file stands where one of its folders belongs", "Move that file out of the way.") from None
    except OSError as problem:
        raise refuse(f"cannot read this file: {problem.strerror}", "Check its owner and permissions.") from None


def to_text(data: bytes, errors: str = "strict") -> str:
    """Without a BOM. The library tells UTF-8, 16 and 32 apart by their mark, or by the zeros of an ASCII letter."""
    return data.decode(json.detect_encoding(data), errors).lstrip("\ufeff")


def text_before(problem: UnicodeDecodeError) -> str:
    return problem.object[: problem.start].decode(problem.encoding).lstrip("\ufeff")


def as_saved(text: str, *, like: bytes) -> bytes:
    """The text in the encoding of the bytes that it was read from, and with their BOM."""
    encoding = json.detect_encoding(like)
    if encoding in ("utf-16", "utf-32"):  # Python would write these in this machine's byte order.
        return f"\ufeff{text}".encode(f"{encoding}-{'le' if like[0] == 0xFF else 'be'}")
    return text.encode(encoding)


def fence_after(line: str, fence: str) -> str:
    """The code fence of Markdown that is open after this line, given the one that was open before it."""
    if fence:
        return "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
    return opening[1] if (opening := _FENCE.match(line)) else ""


def marked_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line of Markdown, and whether it is part of a fenced block."""
    fence = ""
    for line in text.split("\n"):
        before, fence = fence, fence_after(line, fence)
        yield line, bool(before or fence)


def refuse_conflict_markers(text: str, path: Path) -> None:
    """For Markdown, where markers in a code fence are an example."""
    for number, (line, is_code) in enumerate(marked_lines(text.removeprefix("\ufeff")), 1):
        if not is_code and _CONFLICT_MARKER.match(line):
            remedy = "Finish the merge in this file. If the marker is an example, put it in a code fence."
            location = Location(str(path), number, 1)
            raise Refusal(error("conflict-markers", "this is a conflict marker from a merge", remedy, location))
