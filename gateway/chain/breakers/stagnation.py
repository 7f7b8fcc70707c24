"""Counts results that bring nothing new: in a row from one tool, and as repeats among other calls."""

from collections import deque
from dataclasses import dataclass, replace

from ...core.service import Json
from .call_history import Answer, Attempt
from .stuck_text import Sample, is_clean, is_receipt, is_stuck

MAX_TOOLS = 64
_RECENT = 40
"""The results among which a call counts as a repeat."""
_MORE_FOR_WEAK_SIGNS = 2
"""Ordinary work also repeats a call or meets one answer a few times, so those counts need this many over `repeats`."""
_EMBEDDED_TEXT = 4_000
"""More than the model reads."""


@dataclass(slots=True)
class _Trail:
    last: Sample
    at: float
    text_before_last: str = ""
    run: int = 1
    """How many results, up to the last, were alike."""
    equal: int = 1
    """How many were the very same."""


class StagnationWatch:
    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = {}
        self._recent: deque[bytes] = deque(maxlen=_RECENT)
        self._ended: deque[float] = deque(maxlen=_RECENT)
        self._repeats_in_a_row = 0

    def to_compare(self, attempt: Attempt, answer: Answer, now: float, settings: Json | None) -> tuple[str, str] | None:
        """For the `embedding` detector: the tool's result before last, and this one."""
        trail = self._trails.get(attempt.tool)
        if not (settings and settings["detector"] == "embedding" and trail and trail.text_before_last):
            return None
        text = Sample.of(attempt, answer).text[:_EMBEDDED_TEXT]
        return (trail.text_before_last, text) if text and now - trail.at < settings["reset_after"] else None

    def observe(self, sample: Sample, started: float, now: float, settings: Json, score: float | None) -> str | None:
        """What to tell the model, if this result is one too many."""
        follows_itself = bool(self._recent) and self._recent[-1].startswith(sample.call)
        times = self._times_seen(sample, started, now, settings["reset_after"])
        # A key that is pressed again, with something new seen in between, is doing its work.
        is_working = times > 1 and not follows_itself and self._repeats_in_a_row == 1 and is_receipt(sample)
        trail = self._followed(sample, started, now, settings, score)
        if is_working:
            trail.run = trail.equal = 1
        if trail.run >= settings["repeats"]:
            return f"The last {trail.run} results of {sample.tool} show no progress."
        many = settings["repeats"] + _MORE_FOR_WEAK_SIGNS
        if max(self._repeats_in_a_row, times, trail.equal) < many or is_clean(sample):
            return None
        if self._repeats_in_a_row >= many:
            return f"Each of the last {self._repeats_in_a_row} calls repeated an earlier one, with the same result."
        if is_receipt(sample):
            return None
        if times >= many:
            return f"{sample.tool} has now given this result to these arguments {times} times."
        return f"The last {trail.equal} calls of {sample.tool} all got the same answer."

    def forget_texts(self) -> None:
        """Before it is stored, since they may hold secrets. Results then count as alike only if they are equal."""
        for trail in self._trails.values():
            trail.last = replace(trail.last, arguments="", program=None, text="", is_whole=False)
            trail.text_before_last = ""

    def _times_seen(self, sample: Sample, started: float, now: float, reset_after: float) -> int:
        """This call with this result, since the call last gave another one."""
        while self._ended and started - self._ended[0] >= reset_after:
            self._ended.popleft()
            self._recent.popleft()
        pair, times = sample.call + sample.fingerprint, 1
        if pair in self._recent:
            for earlier in reversed(self._recent):
                if earlier != pair and earlier.startswith(sample.call):
                    break
                times += earlier == pair
        self._recent.append(pair)
        self._ended.append(now)
        self._repeats_in_a_row = self._repeats_in_a_row + 1 if times > 1 else 0
        return times

    def _followed(self, sample: Sample, started: float, now: float, settings: Json, score: float | None) -> _Trail:
        trail = self._trails.pop(sample.tool, None)
        if trail is None or started - trail.at >= settings["reset_after"]:
            trail = _Trail(sample, now)
        else:
            previous = trail.last
            trail.last, trail.at, trail.text_before_last = sample, now, previous.text[:_EMBEDDED_TEXT]
            trail.equal = trail.equal + 1 if previous.fingerprint == sample.fingerprint else 1
            if score is None:
                trail.run = trail.run + 1 if is_stuck(previous, sample) else 1
            else:
                trail.run = max(trail.run + 1, 3) if score >= settings["similarity"] else 1
        self._trails[sample.tool] = trail
        if len(self._trails) > MAX_TOOLS:
            del self._trails[next(iter(self._trails))]
        return trail
