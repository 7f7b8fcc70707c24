"""Long loops say how far they are, to whoever listens. By default nobody does."""

from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

Listener = Callable[[str, int, int], None]
"""Takes what is being done, how many are done, and of how many. All are done when a loop ends, in any way."""

LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)

Item = TypeVar("Item")


def tracked(doing: str, items: Collection[Item]) -> Iterator[Item]:
    if (listen := LISTENER.get()) is None:
        yield from items
        return
    try:
        for done, item in enumerate(items):
            listen(doing, done, len(items))
            yield item
    finally:
        listen(doing, len(items), len(items))
