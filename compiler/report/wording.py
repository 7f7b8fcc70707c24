"""Phrases that diagnostics and the views of a plan share."""

from collections.abc import Iterable, Mapping, Sequence

_MOST_NAMES = 12


def some_names(names: Iterable[str]) -> str:
    return first_few(sorted(names), _MOST_NAMES)


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def profile_note(report: Mapping[str, object]) -> str:
    named = [f"{key} {report[key]}" for key in ("profile", "system") if report.get(key)]
    return f" ({', '.join(named)})" if named else ""
