"""Context costs for people, built from their JSON reports."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .terminal import Span

Report = dict[str, Any]

_MOST_NAMES = 12


def context_rows(context: Report) -> Iterator[tuple[Span, ...]]:
    yield ("Context", "bold"), (f"  (tool definitions, in {unit(context)})", "dim")
    agents = context["agents"]
    cells = [
        (each["agent"], "unknown" if each["before"] is None else f"{each['before']:,}", "->", f"{each['after']:,}")
        for each in agents
    ]
    for each, text in zip(agents, aligned(cells, gap=" "), strict=True):
        change = 0 if each["before"] is None else each["after"] - each["before"]
        yield "  ", text, (f"  ({change:+,})" if change else "", "yellow" if change > 0 else "green")
    if unpinned := {name for each in agents for name in each["unpinned"]}:
        yield "  ", (f"Not pinned, so not counted: {some_names(unpinned)}. `agentform lock` pins servers.", "dim")
    yield ()


def unit(report: Report) -> str:
    return f"{report['encoding']} tokens" if report["exact"] else "estimated tokens"


def aligned(rows: Sequence[Sequence[str]], gap: str = "  ") -> list[str]:
    """Names to the left, and numbers to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])]) for name, *numbers in rows]


def some_names(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:_MOST_NAMES]) + (f" and {len(listed) - _MOST_NAMES} more" * (len(listed) > _MOST_NAMES))
