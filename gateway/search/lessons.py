"""Which tools were called after which queries: the file that keeps it, and the ranking that follows from it."""

import contextlib
import math
import re
import sqlite3
import zlib
from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from ..core.tools import Tool
from .database import opened, today
from .text import MAX_QUERY_LENGTH, STOP_WORDS, words

LESSONS_FILE = "lessons.sqlite"
MAX_LESSONS, MAX_LESSONS_OF_ALL, MAX_DAYS = 1_000, 20_000, 90
LIFTED = 2
"""The most tools that lessons move up, and so the most places that a wrong lesson can cost the right tool."""
_FIFTH = 4
"""Where a tool goes whose query was only somewhat like this one: still in the top five."""
_SURE, _LIKELY = 0.5, 0.25
_MAX_WORDS, _WORD_START = 32, 5
_COMPARED = 100
"""About so many lessons are scored for a query: those that share its rarest words."""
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


def marks_of(query: str) -> str:
    """A checksum of the start of each plain word. What may be a value (a number, an address, a key) has none.

    Each is 20 bits, spelled as one character, which is quick to count and to look for.
    """
    text = _VALUE.sub(r"\1 ", query[:MAX_QUERY_LENGTH])
    text = _ASCII_RUN.sub(lambda run: run[0] if _WORDING.fullmatch(run[0]) else " ", text)
    starts = (word.removesuffix("s")[:_WORD_START] for word in words(text) if word not in STOP_WORDS)
    marks = dict.fromkeys(chr(0x10000 + (zlib.crc32(start.encode()) >> 12)) for start in starts)
    return "".join(sorted(list(marks)[:_MAX_WORDS]))


class Lessons:
    """One owner's. Its methods block, and never fail: a search or a call must work without the file."""

    def __init__(self, store: Path, owner: str) -> None:
        self._store, self._owner = store, owner

    def keep(self, taught: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Each query's tools replace those that the same words led to before. The oldest lessons make room."""
        rows = [(self._owner, marks_of(query), " ".join(names), today()) for query, names in taught]
        with contextlib.suppress(OSError, sqlite3.Error), opened(self._store, _TABLES, _PATIENCE) as database:
            database.executemany("INSERT OR REPLACE INTO lessons VALUES (?, ?, ?, ?)", [row for row in rows if row[1]])
            database.execute(_SURPLUS.format("WHERE owner = ?"), (self._owner, MAX_LESSONS))
            database.execute(_SURPLUS.format(""), (MAX_LESSONS_OF_ALL,))
            database.execute("DELETE FROM lessons WHERE day < ?", (today() - MAX_DAYS,))

    def likeness(self, query: str) -> dict[str, float]:
        """By tool, best first and then newest first: from 0 to 1, how like this query the nearest of its queries is."""
        if not self._store.exists() or not (asked := marks_of(query)):
            return {}
        rarity, rows = self._candidates(asked)
        wanted, whole = set(asked), sum(rarity.values())
        scored: list[tuple[float, str]] = []
        for marks, names in rows:
            both = wanted.intersection(marks)
            share = math.fsum(map(rarity.__getitem__, both)) / whole * len(both) / len(marks)
            scored.append((math.sqrt(share), names))
        likeness: dict[str, float] = {}
        for score, names in sorted((each for each in scored if each[0] >= _LIKELY), key=lambda each: -each[0]):
            for name in names.split():
                likeness.setdefault(name, score)
        return likeness

    def _candidates(self, asked: str) -> tuple[dict[str, float], list[tuple[str, str]]]:
        """How rare each mark is among the lessons, and the lessons that have one of the rarest, newest first."""
        with contextlib.suppress(OSError, sqlite3.Error), opened(self._store, _TABLES, _PATIENCE) as database:
            every = "SELECT count(*), ifnull(group_concat(marks, ''), '') FROM lessons WHERE owner = ?"
            total, all_marks = database.execute(every, (self._owner,)).fetchone()
            counts: dict[str, int] = {mark: all_marks.count(mark) for mark in asked}
            known = sorted(filter(counts.__getitem__, asked), key=counts.__getitem__)
            rarest = known[: max(1, bisect(list(accumulate(map(counts.__getitem__, known))), _COMPARED))]
            like = f"""SELECT marks, tools FROM lessons WHERE owner = ? AND (0{" OR instr(marks, ?)" * len(rarest)})
                AND day >= ? AND typeof(marks) = 'text' AND typeof(tools) = 'text' ORDER BY rowid DESC"""
            rows = database.execute(like, (self._owner, *rarest, today() - MAX_DAYS)).fetchall()
            return {mark: math.log(1 + (total + 1) / (count + 1)) for mark, count in counts.items()}, rows
        return {}, []


def lifted(found: list[Tool], offered: list[Tool], likeness: dict[str, float]) -> list[Tool]:
    """`found`, with the tools that like queries led to moved up or added, if they are among those `offered`."""
    if not likeness:
        return found
    taught = {tool.name: tool for tool in offered if tool.name in likeness}
    ranked = list(found)
    for name in reversed([name for name in likeness if name in taught][:LIFTED]):
        place = 0 if likeness[name] >= _SURE else _FIFTH
        now = next((at for at, tool in enumerate(ranked) if tool.name == name), None)
        if now is None or now > place:
            ranked.insert(place, taught[name] if now is None else ranked.pop(now))
    return ranked


def forget_all(store: Path) -> bool:
    """Whether there was anything. No gateway holds lessons in memory, so those that run forget too. Raises OSError."""
    try:
        store.unlink()
    except FileNotFoundError:
        return False
    return True
