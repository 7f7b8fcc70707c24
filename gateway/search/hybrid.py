"""Hybrid search: the text score, plus how near an entry's meaning is to the query's."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from .embeddings import DOWNLOAD_REMEDY, EmbeddingsUnavailable, embedder
from .text import Entry, Index, words
from .vectors import cached_vectors

if TYPE_CHECKING:
    from .embeddings import Vectors

WAIT_SECONDS = 20.0
"""For the vectors of a new catalog; well within the time that agents allow a call."""
_TEXT_WEIGHT = 0.5
_MIN_COSINE = 0.25
"""Every entry has some cosine. Below this, one that shares no word with the query is no match."""
_STILL_EMBEDDING = "The tools are still being embedded, so this search matched words only."


class Hybrid:
    def __init__(self, model: str | None, cache: Path | None) -> None:
        self._model = model
        self._store = None if cache is None else cache / "vectors.sqlite"
        self._embedding: tuple[Index, asyncio.Task[Vectors | EmbeddingsUnavailable]] | None = None

    async def search(self, index: Index, query: str) -> tuple[list[int], str | None]:
        """Positions, best first. Where the model cannot help, those of the text search, and a note that says why."""
        try:
            if self._model is None:
                raise EmbeddingsUnavailable("no model was applied", DOWNLOAD_REMEDY)
            vectors = await self._vectors_of(index, self._model)
            if vectors is None:
                return index.search(query), _STILL_EMBEDDING
            asked = await embedder(self._model).embed([query])
        except EmbeddingsUnavailable as problem:
            return index.search(query), f"This search matched words only. {problem}"
        return await asyncio.to_thread(_ranked, index, query, vectors, asked[0]), None

    async def _vectors_of(self, index: Index, model: str) -> "Vectors | None":
        """The work outlives a search that gives up on it, and a failure is tried again by the next."""
        if self._embedding is None or self._embedding[0] is not index:
            if self._embedding:
                self._embedding[1].cancel()
            self._embedding = index, asyncio.create_task(self._embed(index, model))
        task = self._embedding[1]
        if not task.done():
            await asyncio.wait([task], timeout=WAIT_SECONDS)
        if not task.done() or task.cancelled():
            return None
        if isinstance(result := task.result(), EmbeddingsUnavailable):
            if self._embedding and self._embedding[1] is task:
                self._embedding = None
            raise result
        return result

    async def _embed(self, index: Index, model: str) -> "Vectors | EmbeddingsUnavailable":
        """A failure is returned, since nobody may be waiting to catch it."""
        texts = await asyncio.to_thread(lambda: [_meaning(entry) for entry in index.entries])
        try:
            return await cached_vectors(embedder(model), texts, self._store)
        except EmbeddingsUnavailable as problem:
            return problem


def _meaning(entry: Entry) -> str:
    """Examples come before the description, whose end the model may not read."""
    title = f"{' '.join(words(entry.group))} {' '.join(words(entry.name))}:"
    return " ".join((title, *entry.examples, entry.description))


def _ranked(index: Index, query: str, vectors: "Vectors", asked: "Vectors") -> list[int]:
    text_scores = index.plain_scores(query)
    if not any(text_scores):  # Then its words may be the starts of longer ones.
        text_scores = index.scores(query)
    return index.named_first(query, _blended(text_scores, vectors @ asked))


def _blended(text_scores: list[float], cosines: "Vectors") -> list[int]:
    """Each score is first scaled to run from 0 to 1."""
    import numpy

    if not text_scores:
        return []
    text = numpy.array(text_scores)
    nearness = (cosines - cosines.min()) / (float(cosines.max() - cosines.min()) or 1)
    order = numpy.argsort(-(nearness + _TEXT_WEIGHT * text / (text.max() or 1)), kind="stable")
    return order[((text > 0) | (cosines >= _MIN_COSINE))[order]].tolist()
