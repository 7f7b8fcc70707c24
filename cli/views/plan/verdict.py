"""The verdict of `check`, for the terminal and for a comment alike. Only a whole comparison is called "In sync"."""

from collections.abc import Iterator

from ..context import some_names
from ..terminal import count
from .rows import Report, Row, profile_note, shortfall, summary

_MOST_GROUPS = 6


def fails(report: Report) -> bool:
    return any(colour == "red" for _, colour, _ in verdicts(report))


def verdicts(report: Report) -> Iterator[tuple[str, str, str]]:
    """Each as a title, its colour, and the rest of its line."""
    verdict, unmanaged, profile = report["verdict"], report["unmanaged"], profile_note(report)
    missed = f"; {text}" if (text := shortfall(report)) else ""
    over_budget = report.get("budget") and report["budget"]["exceeded"]
    if verdict == "out-of-sync":
        cause = summary(report) if report["has_changes"] else "an apply is unfinished"
        yield f"Out of sync{profile}:", "red", f"{cause}{missed}."
    if unmanaged and report["unmanaged_policy"] == "fail":
        found = count(len({(each["kind"], each["name"]) for each in unmanaged}), "entry", "entries")
        remedy = "Run `agentform import`, or remove what should not be there"
        yield "Unmanaged:", "red", f"no manifest owns {found} (`unmanaged: fail`){missed}. {remedy}."
    if over_budget:
        yield "Over budget:", "red", f"tool definitions take more context than the manifest allows{missed}."
    elif verdict == "nothing-compared":
        yield f"Nothing compared{profile}:", "yellow", f"{text or 'the manifest gives the agents nothing'}."
    elif verdict == "partial":
        yield "No drift", "yellow", f"in {_compared(report)}{profile}{missed}."
    elif verdict == "in-sync":
        yield "In sync.", "green", f"Compared {_compared(report)}{profile}."


def _compared(report: Report) -> str:
    numbers = {"file": report["compared"], "skill folder": report["compared_skills"]}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def unmanaged_rows(report: Report, *, verbose: bool) -> Iterator[Row]:
    """One line for all that the same agents have."""
    agents: dict[tuple[str, str], set[str]] = {}
    for each in report["unmanaged"]:
        agents.setdefault((each["kind"], each["name"]), set()).update(each["agents"])
    groups: dict[tuple[str, str], list[str]] = {}
    for (kind, name), ids in sorted(agents.items()):
        groups.setdefault((kind, ", ".join(sorted(ids))), []).append(name)
    if not groups:
        return
    yield ("Unmanaged", "bold"), ("  (no manifest owns these; `agentform import` takes them in)", "dim")
    shown = list(groups.items())[: None if verbose else _MOST_GROUPS]
    for (kind, ids), names in shown:
        listed = ", ".join(names) if verbose else some_names(names)
        yield "  ", (f"? {count(len(names), kind)}", "cyan"), f": {listed}", (f"  ({ids})", "dim")
    if left := len(agents) - sum(len(names) for _, names in shown):
        yield "  ", (f"... and {left} more; --verbose lists all", "dim")
    yield ()
