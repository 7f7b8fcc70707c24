"""What is counted about calls. Counts can be added up, so any number of gateways can share them."""

import time
from bisect import bisect_left

from ..core.service import Json

Key = tuple[str, str, str, str]
"""Manifest, server, tool and way of calling."""

MAX_ROWS = 2000
MAX_NAME = 128
OTHER = "(other)"
DEFINITIONS = "definitions"
"""In place of a way, in the row that has no calls: the tool definitions that gateways kept from models."""
OWN_TOOLS = "hook"
"""The way of the rows that count trips on an agent's own tools."""
BOUNDS_MS = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000)
"""The upper ends of the latency buckets. One more bucket takes the rest."""
CHARACTERS_PER_TOKEN = 4

_SUMS = ("calls", "errors", "refused", "trips", "characters_saved", "microseconds")
_PEAKS = ("slowest", "last_used")


def savings(characters: int) -> Json:
    return {"characters_saved": characters, "estimated_tokens_saved": round(characters / CHARACTERS_PER_TOKEN)}


class Counts:
    __slots__ = (*_SUMS, *_PEAKS, "histogram")

    def __init__(self) -> None:
        self.calls = self.errors = self.refused = self.trips = self.characters_saved = self.microseconds = 0
        self.slowest = self.last_used = 0
        self.histogram = [0] * (len(BOUNDS_MS) + 1)

    def count(self, outcome: str, seconds: float, trip: str | None, characters_saved: int) -> None:
        self.calls += 1
        self.errors += outcome == "error"
        self.trips += bool(trip)
        self.characters_saved += characters_saved
        self.last_used = int(time.time())
        if outcome in ("refused", "blocked"):
            self.refused += 1  # Its time says nothing about the server.
            return
        microseconds = int(seconds * 1e6)
        self.microseconds += microseconds
        self.slowest = max(self.slowest, microseconds)
        self.histogram[bisect_left(BOUNDS_MS, seconds * 1000)] += 1

    def merge(self, other: "Counts") -> None:
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in _PEAKS:
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        self.histogram = [mine + theirs for mine, theirs in zip(self.histogram, other.histogram, strict=True)]

    def packed(self) -> list[int]:
        return [*(getattr(self, name) for name in (*_SUMS, *_PEAKS)), *self.histogram]

    @classmethod
    def unpacked(cls, numbers: list[int]) -> "Counts":
        """Raises ValueError for anything that `packed` did not give."""
        counts, names = cls(), (*_SUMS, *_PEAKS)
        if len(numbers) != len(names) + len(counts.histogram) or any(type(each) is not int for each in numbers):
            raise ValueError("not a row of counts")
        for name, number in zip(names, numbers, strict=False):
            setattr(counts, name, number)
        counts.histogram = numbers[len(names) :]
        return counts

    def summary(self) -> Json:
        timed = sum(self.histogram)
        return {
            "calls": self.calls,
            "errors": self.errors,
            "refused": self.refused,
            "trips": self.trips,
            "mean_ms": round(self.microseconds / timed / 1000, 1) if timed else None,
            "p95_ms_at_most": self._percentile_bound(0.95) if timed else None,
            "max_ms": round(self.slowest / 1000, 1) if timed else None,
            **savings(self.characters_saved),
        }

    def _percentile_bound(self, share: float) -> float:
        remaining, slowest = share * sum(self.histogram), round(self.slowest / 1000, 1)
        for bound, calls in zip(BOUNDS_MS, self.histogram, strict=False):
            if (remaining := remaining - calls) <= 0:
                return min(bound, slowest)
        return slowest
