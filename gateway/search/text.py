"""Ranked search over tools or skills.

SQLite's FTS5 stems and indexes the words. The score is BM25F, worked out here, because FTS5's own `bm25` knows one
length for a whole entry: a tool with long parameter descriptions would lose even where its name matches.
"""

import math
import re
import sqlite3
import threading
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, filterfalse

_FIELD_WEIGHTS = {"name": 4.0, "grp": 2.0, "description": 1.0, "details": 0.3, "examples": 1.0}
_SATURATION = 1.2
_LENGTH_EFFECT = 0.75
"""With the above, BM25's customary k1 and b."""

_MAX_FIELD_LENGTH = 20_000
MAX_QUERY_LENGTH = 4_000
_MIN_PREFIX_LENGTH = 4
_MAX_COMPLETIONS = 4
_COMPLETION_WEIGHT = 0.5
_COMMON = 200
"""A stem that occurs this often is scored with the index, so that no search pays much for a word that is new to it."""

_Scores = tuple[Sequence[int], Sequence[float]]
"""The entries that have a stem, and what it is worth in each."""

_TABLES = f"""
PRAGMA temp_store = MEMORY;
CREATE VIRTUAL TABLE entries USING fts5({", ".join(_FIELD_WEIGHTS)}, content='', tokenize='porter ascii');
CREATE VIRTUAL TABLE stems USING fts5vocab(entries, row);
CREATE VIRTUAL TABLE occurrences USING fts5vocab(entries, instance);
CREATE VIRTUAL TABLE asked USING fts5(words, content='', tokenize='porter ascii');
CREATE VIRTUAL TABLE asked_stems USING fts5vocab(asked, row);
"""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
"""Scripts that put no space between words, or glue particles to them: Thai, Lao, kana, Han and Hangul."""
_RUN = re.compile(f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WITHOUT_DECOMPOSITION = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_MAX_WORD_LENGTH = 200

_STOP_WORDS = """
a about after also am an and any are as at be been being both but by can could did do does each for from had has
have he her here him his how i if in into is it its just may me might must my no nor not of on or our please s shall
she should so some such t than that the their them then there these they this those to too us very was we were what
when where which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def words(text: str, *, single_characters: bool = False) -> list[str]:
    """`GitHub` gives `git`, `hub` and `github`. Unspaced scripts give overlapping pairs of characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found: list[str] = []
    for unspaced, word in _RUN.findall(text):
        if unspaced:
            found += [unspaced[start : start + 2] for start in range(len(unspaced) - 1)]
            if single_characters or len(unspaced) == 1:
                found += unspaced
            continue
        word = word[:_MAX_WORD_LENGTH]
        if not word.islower() and len(parts := _HUMP.split(word)) > 1:
            found += map(_folded, parts)
        found.append(_folded(word))
    return found


def _folded(word: str) -> str:
    if word.isascii():
        return word.lower()
    folded = word.casefold().translate(_WITHOUT_DECOMPOSITION)
    # The stemmer works on bytes, and could cut a character in two where it undoes a doubled consonant.
    return folded if folded.isascii() else f"{folded}0"


@dataclass(frozen=True)
class Entry:
    name: str
    group: str = ""
    description: str = ""
    details: str = ""
    examples: tuple[str, ...] = ()
    """Queries that should find it."""


class Index:
    """Built once, and safe to search from any thread. A query is only ever words, never FTS5's query language."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = tuple(entries)
        self._by_name: dict[str, list[int]] = {}
        for position, entry in enumerate(self.entries):
            for name in (entry.name, f"{entry.group}__{entry.name}"):
                self._by_name.setdefault(name.casefold(), []).append(position)
        rows = [_fields(entry) for entry in self.entries]
        self._occurrence_weights = {
            field: _weights_by_length(weight, [_length(row[column]) for row in rows])
            for column, (field, weight) in enumerate(_FIELD_WEIGHTS.items())
        }
        self._positions = list(range(len(self.entries)))
        self._scores: dict[str, _Scores] = {}
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.executescript(_TABLES)
        with self._database:
            self._database.executemany(
                f"INSERT INTO entries(rowid, {', '.join(_FIELD_WEIGHTS)}) VALUES (?, ?, ?, ?, ?, ?)",
                ((position, *map(" ".join, row)) for position, row in enumerate(rows)),
            )
        self._stems: dict[str, int] = dict(self._database.execute("SELECT term, cnt FROM stems"))
        for stem, occurrences in self._stems.items():
            if occurrences >= _COMMON and stem not in STOP_WORDS:
                self._scores_for(stem)

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    def search(self, query: str, *, group: str | None = None, limit: int | None = None, offset: int = 0) -> list[int]:
        """The positions of the entries that match, best first; equals keep their order.

        An entry whose `name` or `group__name` is the whole query comes before all others.
        """
        totals = self.scores(query)
        found = list(compress(self._positions, totals))
        found.sort(key=totals.__getitem__, reverse=True)
        found = self.named_first(query, found)
        if group is not None:
            found = [position for position in found if self.entries[position].group == group]
        start = max(offset, 0)
        return found[start : None if limit is None else start + max(limit, 0)]

    def scores(self, query: str) -> list[float]:
        """One for each entry; 0 where no word matches."""
        totals = [0.0] * len(self.entries)
        with self._lock:
            for stem, importance in self._stems_of(query):
                for position, score in zip(*self._scores_for(stem), strict=True):
                    totals[position] += importance * score
        return totals

    def plain_scores(self, query: str) -> list[float]:
        """Like `scores`, but by FTS5's own `bm25`, which hybrid search blends. It completes no words."""
        totals = [0.0] * len(self.entries)
        if any_word := " OR ".join(f'"{word}"' for word in dict.fromkeys(_telling_words(query))):
            weights = ", ".join(map(str, _FIELD_WEIGHTS.values()))
            ranking = f"SELECT rowid, -bm25(entries, {weights}) FROM entries WHERE entries MATCH ?"
            with self._lock:
                for position, score in self._database.execute(ranking, (any_word,)):
                    totals[position] = score
        return totals

    def named_first(self, query: str, found: list[int]) -> list[int]:
        """Puts in front the entries that the query names, and of those first the ones that it spells exactly."""
        query = query[:MAX_QUERY_LENGTH].strip()
        if not (named := self._by_name.get(query.casefold())):
            return found
        wanted = set(named)
        front = list(dict.fromkeys([*filter(wanted.__contains__, found), *named]))
        front.sort(key=lambda position: self.entries[position].name != query)
        return [*front, *filterfalse(wanted.__contains__, found)]

    def _stems_of(self, query: str) -> list[tuple[str, float]]:
        """A repeated word counts for more, and one that no entry has is taken as the start of a longer one."""
        telling = _telling_words(query)
        try:
            self._database.execute("INSERT INTO asked(rowid, words) VALUES (0, ?)", (" ".join(telling),))
            counted: list[tuple[str, int]] = self._database.execute("SELECT term, cnt FROM asked_stems").fetchall()
        finally:
            self._database.rollback()
        stems: list[tuple[str, float]] = []
        for stem, repeats in counted:
            if stem in self._stems:
                stems.append((stem, _saturated(repeats)))
            elif len(stem) >= _MIN_PREFIX_LENGTH and stem.isalpha():
                longer = "SELECT term FROM stems WHERE term > ? AND term < ? LIMIT ?"
                rows = self._database.execute(longer, (stem, f"{stem}\U0010ffff", _MAX_COMPLETIONS))
                stems += [(completion, _COMPLETION_WEIGHT) for (completion,) in rows]
        return stems

    def _scores_for(self, stem: str) -> _Scores:
        """Kept once worked out."""
        if stem not in self._scores:
            frequencies: defaultdict[int, float] = defaultdict(float)
            occurrences = self._database.execute("SELECT doc, col FROM occurrences WHERE term = ?", (stem,))
            for (position, field), times in Counter[tuple[int, str]](occurrences).items():
                frequencies[position] += times * self._occurrence_weights[field][position]
            rarity = math.log(1 + (len(self.entries) - len(frequencies) + 0.5) / (len(frequencies) + 0.5))
            scores = array("d", [rarity * _saturated(each) for each in frequencies.values()])
            self._scores[stem] = array("i", frequencies), scores
        return self._scores[stem]


def _telling_words(query: str) -> list[str]:
    asked = words(query[:MAX_QUERY_LENGTH])
    return [word for word in asked if word not in STOP_WORDS] or asked


def _fields(entry: Entry) -> list[list[str]]:
    texts = (entry.name, entry.group, entry.description, entry.details, " ".join(entry.examples))
    return [words(text[:_MAX_FIELD_LENGTH], single_characters=True) for text in texts]


def _length(found: list[str]) -> int:
    """Stop words and single characters are there for the rare query that has nothing else, and dilute nothing."""
    return sum(len(word) > 1 and word not in STOP_WORDS for word in found)


def _weights_by_length(weight: float, lengths: list[int]) -> list[float]:
    """What one occurrence in this field is worth, for each entry: less where the field is longer than is usual."""
    filled = [length for length in lengths if length]
    usual = sum(filled) / len(filled) if filled else 1
    return [weight / (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length / usual) for length in lengths]


def _saturated(frequency: float) -> float:
    return frequency * (_SATURATION + 1) / (frequency + _SATURATION)
