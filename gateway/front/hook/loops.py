"""The gateway's breakers, for an agent's own tools. Between calls, a conversation's counts wait in a private file."""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from ...chain.breakers.call_history import Answer, Attempt
from ...chain.breakers.decisions import Breakers, Settings
from ...chain.breakers.progress import note_edit
from ...chain.breakers.stuck_text import without_noise
from ...core.private_files import make_private_folder
from .events import Event, Json
from .verdicts import Verdict

FOLDER, PAUSED = "conversations", ".paused"
_KEPT_SECONDS = 86_400
_RECENT_EDITS = 8


class _Conversation:
    def __init__(self) -> None:
        self.breakers = Breakers(can_mark_repeats=False)
        self.edits: list[bytes] = []
        self.stopped: bytes | None = None
        """A call that only reads, whose result was judged. A hook cannot hide a result, so its next run is stopped."""


def watch(event: Event, section: Json, manifest: str, verdict: Verdict) -> None:
    cache, settings, now = (
        Path(section["cache"]),
        Settings(*map(section["breakers"].get, Settings._fields)),
        time.time(),
    )
    arguments = {key: value for key, value in event.input.items() if key not in ("description", "instruction")}
    attempt, paused = Attempt.of(event.tool, {}, arguments), False
    name = hashlib.sha256(
        repr((manifest, event.agent, event.session, event.payload.get("agent_id"))).encode()
    ).hexdigest()
    with _opened(cache, file := cache / FOLDER / name[:32]) as conversation:
        if conversation.breakers.paused and not file.with_suffix(PAUSED).exists():
            conversation.breakers = Breakers(can_mark_repeats=False)
        if event.name == "before_tool":
            if conversation.stopped == attempt.call:
                attempt = attempt._replace(definition={"annotations": {"readOnlyHint": False}})
            if found := conversation.breakers.before(attempt, settings, now):
                verdict.blocks.append(found.message)
        else:
            result = re.sub(noise, "", event.result) if (noise := event.dialect.get("noise")) else event.result
            answer = Answer.of({"content": [{"text": without_noise(result)}], "isError": event.failed})
            found = conversation.breakers.after(attempt, answer, settings, now)
            conversation.stopped = attempt.call if found and found.stops else None
            if (
                (event.subject == "edit" or event.patched)
                and not event.failed
                and attempt.call not in conversation.edits
            ):
                conversation.edits = [*conversation.edits[-_RECENT_EDITS:], attempt.call]
                conversation.breakers, found = Breakers(can_mark_repeats=False), None
                note_edit(cache, manifest)
            verdict.context += [found.message] if found else []
        paused = conversation.breakers.paused is not None
        conversation.breakers.stagnation.forget_texts()
    if paused:
        file.with_suffix(PAUSED).write_text(manifest, encoding="utf-8")
    if found:
        _count_trip(cache, manifest, event, found.breaker)


def resume(cache: Path, manifest: str | None) -> int:
    """How many conversations were paused."""
    marks = [
        mark for mark in (cache / FOLDER).glob(f"*{PAUSED}") if manifest in (None, mark.read_text(encoding="utf-8"))
    ]
    for mark in marks:
        mark.unlink(missing_ok=True)
    return len(marks)


@contextlib.contextmanager
def _opened(cache: Path, path: Path) -> Generator[_Conversation]:
    if not path.exists():
        make_private_folder(cache, path.parent)
        for old in path.parent.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
    with open(os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b") as file:
        _lock(file)
        try:
            conversation: _Conversation = pickle.load(file)
        except Exception:  # It is new, or was cut short, or another version wrote it.
            conversation = _Conversation()
        yield conversation
        file.seek(0)
        pickle.dump(conversation, file)
        file.truncate()


def _lock(file: BinaryIO) -> None:
    """Until the file is closed. filelock takes longer to import than all the rest of a call."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
    else:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX)


def _count_trip(cache: Path, manifest: str, event: Event, breaker: str) -> None:
    from ...monitoring.usage import add_usage
    from ...monitoring.usage_counts import OWN_TOOLS, Counts

    (counts := Counts()).count("blocked", 0, breaker, 0)
    add_usage(cache, {(manifest, f"({event.agent})", event.tool, OWN_TOOLS): counts})
