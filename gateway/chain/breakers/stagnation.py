"""Counts each tool's run of results that bring nothing new."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from ...core.service import Json
from .stuck_text import Sample, is_stuck

MAX_TOOLS = 64
_EMBEDDED_TEXT = 4_000
"""More than the model reads."""
_EMBEDDING_PATIENCE = 10


@dataclass(slots=True)
class _Trail:
    last: Sample
    at: float
    text_before_last: str = ""
    run: int = 1
    """How many results, up to the last, were alike."""


class StagnationWatch:
    def __init__(self, on_similarity: Callable[[str, float], None]) -> None:
        self._on_similarity = on_similarity
        self._trails: dict[str, _Trail] = {}

    def forget(self) -> None:
        self._trails.clear()

    async def observe(
        self, sample: Sample, started: float, now: float, settings: Json, model: str | None
    ) -> tuple[int, float | None]:
        """The length of the run that this result belongs to, and its similarity if one was measured."""
        trail = self._trails.pop(sample.tool, None)
        if trail is None or started - trail.at >= settings["reset_after"]:
            self._trails[sample.tool] = _Trail(sample, now)
            if len(self._trails) > MAX_TOOLS:
                del self._trails[next(iter(self._trails))]
            return 1, None
        # The trail moves on before anything is awaited, so that concurrent results each see their own predecessors.
        self._trails[sample.tool] = trail
        previous, two_back = trail.last, trail.text_before_last
        trail.last, trail.at, trail.text_before_last = sample, now, previous.text[:_EMBEDDED_TEXT]
        score = None
        if settings["detector"] == "embedding" and model and two_back and sample.text:
            score = await _similarity(model, two_back, sample.text[:_EMBEDDED_TEXT])
        if score is None:
            trail.run = trail.run + 1 if is_stuck(previous, sample) else 1
        else:
            self._on_similarity(sample.tool, score)
            trail.run = max(trail.run + 1, 3) if score >= settings["similarity"] else 1
        return trail.run, score


async def _similarity(model: str, old: str, new: str) -> float | None:
    """None if the model is missing, broken or too slow: advice is not worth a failed call."""
    try:
        from ...search.embeddings import embedder

        return await asyncio.wait_for(embedder(model).similarity(old, new), _EMBEDDING_PATIENCE)
    except Exception:
        return None
