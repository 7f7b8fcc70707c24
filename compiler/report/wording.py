"""Phrases that diagnostics and the views of a plan share."""

from collections.abc import Iterable, Mapping

_MOST_NAMES = 12


def some_names(names: Iterable[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:_MOST_NAMES]) + (f" and {len(listed) - _MOST_NAMES} more" * (len(listed) > _MOST_NAMES))


def profile_note(report: Mapping[str, object]) -> str:
    named = [f"{key} {report[key]}" for key in ("profile", "system") if report.get(key)]
    return f" ({', '.join(named)})" if named else ""
