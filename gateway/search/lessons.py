"""Which tools were called after which queries: the file that keeps it, and the ranking that follows from it."""

import contextlib
import json
import math
import re
import sqlite3
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ..core.service import is_array
from ..core.tools import Tool
from .database import opened, today
from .text import MAX_QUERY_LENGTH, STOP_WORDS, words

LESSONS_FILE = "lessons.sqlite"
MAX_LESSONS, MAX_LESSONS_OF_ALL, MAX_DAYS = 1_000, 20_000, 90
LIFTED = 2
"""The most tools that lessons move up, and so the most places that a wrong lesson can cost the right tool."""
_SECOND_RANK = 3
"""Where a tool goes whose query was only somewhat like this one: still in the top five."""
_SURE, _LIKELY = 0.5, 0.2
_MAX_WORDS, _WORD_START = 32, 5
_PATIENCE = 0.5
# No call should wait for the disk. What a power cut damages is learned again.
_TABLES = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS lessons (owner TEXT, marks TEXT, tools TEXT, day INTEGER, UNIQUE (owner, marks));
"""
_SURPLUS = "DELETE FROM lessons WHERE rowid IN (SELECT rowid FROM lessons {} ORDER BY rowid DESC LIMIT -1 OFFSET ?)"
_VALUE = re.compile(
    r"(?i)\b(pass(?:word|wd|phrase|code)?|pwd|pin|secret|token|key)\b[\s:=]*+(?:is\s++)?(?:\"[^\"]*+\"|'[^']*+'|[!-~]++)"
)
_ASCII_RUN = re.compile(r"[!-~]+")
_WORDING = re.compile(r"""["'(\[]*+(?:[A-Za-z]{1,24}+(?:[-_/.'](?=[A-Za-z]))?+(?![A-Za-z])){1,5}+["')\].,;:!?]*+""")


def marks_of(query: str) -> list[str]:
    """A short checksum of the start of each plain word. What may be a value (a number, an address, a key) has none."""
    text = _VALUE.sub(r"\1 ", query[:MAX_QUERY_LENGTH])
    text = _ASCII_RUN.sub(lambda run: run[0] if _WORDING.fullmatch(run[0]) else " ", text)
    starts = (word.removesuffix("s")[:_WORD_START] for word in words(text) if word not in STOP_WORDS)
    return sorted(f"{zlib.crc32(start.encode()) >> 8:06x}" for start in list(dict.fromkeys(starts))[:_MAX_WORDS])


class Lessons:
    """One owner's. Its methods block, and never fail: a search or a call must work without the file."""

    def __init__(self, store: Path, owner: str) -> None:
        self._store, self._owner = store, owner

    def keep(self, taught: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Each query's tools replace those that the same words led to before. The oldest lessons make room."""
        rows = [(self._owner, " ".join(marks_of(query)), json.dumps(names), today()) for query, names in taught]
        with contextlib.suppress(OSError, sqlite3.Error), opened(self._store, _TABLES, _PATIENCE) as database:
            database.executemany("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?)", [row for row in rows if row[1]])
            database.execute(_SURPLUS.format("WHERE owner = ?"), (self._owner, MAX_LESSONS))
            database.execute(_SURPLUS.format(""), (MAX_LESSONS_OF_ALL,))
            database.execute("DELETE FROM lessons WHERE day < ?", (today() - MAX_DAYS,))

    def likeness(self, query: str) -> dict[str, float]:
        """By tool, best first and then newest first: from 0 to 1, how like this query the nearest of its queries is."""
        if not self._store.exists() or not (asked := marks_of(query)):
            return {}
        total, rows = self._sharing_a_word(asked)
        wanted = set(asked)
        shared = [wanted.intersection(marks.split()) for marks, _ in rows]
        counts = Counter(chain.from_iterable(shared))
        rarity = {mark: math.log(1 + (total + 1) / (counts[mark] + 1)) for mark in asked}
        whole = sum(rarity.values())
        scored = [
            (math.sqrt(sum(map(rarity.__getitem__, both)) / whole * len(both) / (marks.count(" ") + 1)), names)
            for both, (marks, names) in zip(shared, rows, strict=True)
        ]
        likeness: dict[str, float] = {}
        for score, names in sorted((each for each in scored if each[0] >= _LIKELY), key=lambda each: -each[0])[:50]:
            with contextlib.suppress(ValueError):
                for name in listed if is_array(listed := json.loads(names)) else ():
                    likeness.setdefault(str(name), score)
        return likeness

    def _sharing_a_word(self, asked: list[str]) -> tuple[int, list[tuple[str, str]]]:
        """How many lessons there are, and those that have one of these marks, newest first."""
        with contextlib.suppress(OSError, sqlite3.Error), opened(self._store, _TABLES, _PATIENCE) as database:
            (total,) = database.execute("SELECT count(*) FROM lessons WHERE owner = ?", (self._owner,)).fetchone()
            any_mark = " OR ".join(["instr(marks, ?)"] * len(asked))
            like = f"""SELECT marks, tools FROM lessons WHERE owner = ? AND ({any_mark}) AND day >= ?
                AND typeof(marks) = 'text' AND typeof(tools) = 'text' ORDER BY rowid DESC"""
            return total, database.execute(like, (self._owner, *asked, today() - MAX_DAYS)).fetchall()
        return 0, []


def lifted(found: list[Tool], offered: list[Tool], likeness: dict[str, float]) -> list[Tool]:
    """`found`, with the tools that like queries led to moved up or added, if they are among those `offered`."""
    if not likeness:
        return found
    taught = {tool.name: tool for tool in offered if tool.name in likeness}
    for name in reversed([name for name in likeness if name in taught][:LIFTED]):
        place = 0 if likeness[name] >= _SURE else _SECOND_RANK
        if all(tool.name != name for tool in found[:place]):
            found = [tool for tool in found if tool.name != name]
            found.insert(place, taught[name])
    return found


def forget_all(store: Path) -> bool:
    """Whether there was anything. No gateway holds lessons in memory, so those that run forget too. Raises OSError."""
    try:
        store.unlink()
    except FileNotFoundError:
        return False
    return True
