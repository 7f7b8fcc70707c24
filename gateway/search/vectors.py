"""Vectors kept on disk by the digest of their text, in one private file that all gateways share."""

import asyncio
import contextlib
import hashlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .database import opened, today
from .embeddings import DIMENSIONS, Embedder

if TYPE_CHECKING:
    from .embeddings import Vectors

MAX_VECTORS = 20_000
_VECTOR_BYTES = 4 * DIMENSIONS
_SAVED_AT_A_TIME = 64
"""A process that ends early leaves most of its work to the next."""
_TABLES = """
CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, day_used INTEGER, vector BLOB);
CREATE INDEX IF NOT EXISTS by_use ON vectors (day_used);
"""


async def cached_vectors(embedder: Embedder, texts: Sequence[str], store: Path | None) -> "Vectors":
    """A row for each text. Only those that the store lacks are embedded. Raises EmbeddingsUnavailable."""
    model = (await embedder.model()).digest
    import numpy

    digests = [hashlib.sha256(model + text.encode(errors="replace")).digest() for text in texts]
    text_of = dict(zip(digests, texts, strict=True))
    known = await asyncio.to_thread(load, store, list(text_of)) if store else {}
    new = [digest for digest in text_of if digest not in known]
    for start in range(0, len(new), _SAVED_AT_A_TIME):
        part = new[start : start + _SAVED_AT_A_TIME]
        rows = await embedder.embed([text_of[digest] for digest in part])
        fresh = {digest: row.astype("<f4").tobytes() for digest, row in zip(part, rows, strict=True)}
        known |= fresh
        if store:
            await asyncio.to_thread(save, store, fresh)
    return numpy.frombuffer(b"".join(known[digest] for digest in digests), "<f4").reshape(-1, DIMENSIONS)


def load(store: Path, digests: list[bytes]) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    with contextlib.suppress(OSError, sqlite3.Error), opened(store, _TABLES) as database:
        whole = "SELECT vector FROM vectors WHERE digest = ? AND typeof(vector) = 'blob' AND length(vector) = ?"
        for digest in digests:
            if row := database.execute(whole, (digest, _VECTOR_BYTES)).fetchone():
                found[digest] = row[0]
        day = today()
        used = [(day, digest, day) for digest in found]
        database.executemany("UPDATE vectors SET day_used = ? WHERE digest = ? AND day_used < ?", used)
    return found


def save(store: Path, vectors: dict[bytes, bytes]) -> None:
    """Those unused for longest make room. A cache that cannot be written must not fail a search."""
    with contextlib.suppress(OSError, sqlite3.Error), opened(store, _TABLES) as database:
        rows = [(digest, today(), vector) for digest, vector in vectors.items()]
        database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        surplus = "SELECT rowid FROM vectors ORDER BY day_used DESC, rowid DESC LIMIT -1 OFFSET ?"
        database.execute(f"DELETE FROM vectors WHERE rowid IN ({surplus})", (MAX_VECTORS,))
