"""Saying an equal change once: across the places that get it, and across the names that it is made to."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..terminal import Row, Span

_FEWEST_FOLDED = 3
_MOST_NAMES = 8
_WIDTH = 100


@dataclass(frozen=True)
class Change:
    mark: tuple[str, str]
    """The sign, and its colour."""
    name: str
    what: str = ""
    note: Span = ""
    details: tuple[Row, ...] = ()
    common: tuple[Row, ...] | None = None
    """The details as shown for several places at once, if that is different."""
    likeness: Hashable = None
    """Changes that agree in this are one, whatever their details. By default the details must agree."""
    is_routine: bool = False
    """Nothing of the user's is at stake, so a long list of such names may be cut."""

    @property
    def shared_details(self) -> tuple[Row, ...]:
        return self.details if self.common is None else self.common

    @property
    def key(self) -> Hashable:
        return self.mark, self.name, self.what, self.note, self.likeness or self.shared_details

    def rows(self, width: int = 0) -> Iterator[Row]:
        sign, colour = self.mark
        yield "  ", (f"{sign} {self.name:<{width}}", colour), f"  {self.what}" if self.what else "", self.note
        yield from self.details


@dataclass(frozen=True, eq=False)
class Place:
    """A file or a folder."""

    shown: str
    about: str
    agents: Sequence[str]
    changes: Sequence[Change]

    @property
    def heading(self) -> Row:
        return (self.shown, "bold"), (f"  ({self.about})" if self.about else "", "dim")


def folded_rows(places: Sequence[Place]) -> Iterator[Row]:
    for section in _sections(places):
        yield from (place.heading for place in section)
        found: dict[Hashable, dict[Place, Change]] = {}
        for place in section:
            for change in place.changes:
                found.setdefault(change.key, {})[place] = change
        merged = [_merged(each, section) for each in found.values()]
        order = {name: index for index, name in enumerate(dict.fromkeys(change.name for change in merged))}
        yield from change_rows(sorted(merged, key=lambda change: order[change.name]))
        yield ()


def _sections(places: Sequence[Place]) -> list[list[Place]]:
    """Places that have a change in common stand under one heading."""
    sections: list[tuple[set[Hashable], list[Place]]] = []
    for place in places:
        keys = {change.key for change in place.changes}
        joined = [each for each in sections if each[0] & keys]
        sections = [each for each in sections if each not in joined]
        sections.append((keys.union(*(each[0] for each in joined)), [p for each in joined for p in each[1]] + [place]))
    ordered = [sorted(members, key=places.index) for _, members in sections]
    return sorted(ordered, key=lambda members: places.index(members[0]))


def _merged(changes: dict[Place, Change], section: list[Place]) -> Change:
    first = next(iter(changes.values()))
    details = first.details if len(section) == 1 else first.shared_details
    if first.likeness and len(changes) > 1:
        having: dict[Row, list[Place]] = {}
        for place, change in changes.items():
            for row in change.shared_details:
                having.setdefault(row, []).append(place)
        details = tuple(
            row if len(some) == len(changes) else (*row, (f"  ({_labels(some, section)})", "dim"))
            for row, some in having.items()
        )
    elif len(changes) == 1:
        details = first.details
    only = f"({_labels(list(changes), section)})" if len(changes) < len(section) else ""
    return replace(first, what="  ".join(filter(None, (first.what, only))), details=details)


def _labels(some: list[Place], section: list[Place]) -> str:
    """By their agents, if those tell the places apart."""
    agents = [agent for place in section for agent in place.agents]
    if len(set(agents)) == len(agents) and all(place.agents for place in section):
        return ", ".join(agent for place in some for agent in place.agents)
    return ", ".join(place.shown for place in some)


def change_rows(changes: Sequence[Change]) -> Iterator[Row]:
    alike: dict[Change, list[Change]] = {}
    for change in changes:
        alike.setdefault(_for_any_name(change), []).append(change)
    folded = {group[0]: (pattern, group) for pattern, group in alike.items() if len(group) >= _FEWEST_FOLDED}
    alone = {change for group in alike.values() if len(group) < _FEWEST_FOLDED for change in group}
    width = max((len(change.name) for change in alone if change.what), default=0)
    for change in changes:
        if change in alone:
            yield from change.rows(width if change.what else 0)
        elif change in folded:
            pattern, group = folded[change]
            names = [each.name for each in group]
            if change.is_routine and len(names) > _MOST_NAMES + 1:
                names = [*names[: _MOST_NAMES - 1], f"{names[_MOST_NAMES - 1]} and {len(names) - _MOST_NAMES} more"]
            yield from _rows(pattern, names)


def _for_any_name(change: Change) -> Change:
    """With `*` for its name in the paths that it shows."""
    names = (change.name, change.name.removesuffix(".md"))

    def starred(text: str) -> str:
        return re.sub(r"(?<=/)[^/\s]+(?![^/\s]|\S*/[^/\s]*/)", lambda part: "*" if part[0] in names else part[0], text)

    details = tuple(
        tuple(span if isinstance(span, str) else (starred(span[0]), span[1]) for span in row) for row in change.details
    )
    return replace(change, name="", what=starred(change.what), details=details, common=None, likeness=None)


def _rows(change: Change, names: list[str]) -> Iterator[Row]:
    sign, colour = change.mark
    text = names[0]
    for name in names[1:]:
        if len(text) + len(name) > _WIDTH:
            yield "  ", (f"{sign} {text},", colour)
            text = name
        else:
            text += f", {name}"
    yield from replace(change, name=text).rows()
