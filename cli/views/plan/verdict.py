"""What a plan comes to, for the terminal and for a comment alike. Only a whole comparison is called "In sync"."""

from collections.abc import Iterator, Mapping

from ....compiler.report.shapes import Report, SkippedReport
from ....compiler.report.wording import profile_note, some_names
from ..terminal import Row, count, line

_MOST_GROUPS = 6


def not_compared(report: Report) -> list[SkippedReport]:
    """The rest of what was skipped has been said as warnings."""
    warned = {each["message"] for each in report["diagnostics"]}
    return [each for each in report["skipped"] if each["reason"] not in warned]


def shortfall(report: Report) -> str:
    """What a verdict must own up to, if anything."""
    paths = len(not_compared(report))
    warnings = len(report["skipped"]) - paths
    parts = {
        f"{count(paths, 'path')} not compared": paths,
        f"{count(warnings, 'warning')} of what an agent does not get": warnings,
    }
    return "; ".join(text for text, number in parts.items() if number)


def summary(numbers: Mapping[str, int], *, done: bool = False) -> str:
    words = ("added", "changed", "removed") if done else ("to add", "to change", "to remove")
    counts = [f"{numbers[action]} {word}" for action, word in zip(("create", "update", "delete"), words, strict=True)]
    places = [count(numbers[f"{kind}s"], kind) for kind in ("file", "folder") if numbers[f"{kind}s"]]
    places += ["the gateway's settings"] * bool(numbers["bundles"])
    *others, last = places or ["0 files"]
    text = f"{', '.join(counts)}, in {' and '.join(filter(None, (', '.join(others), last)))}"
    extras = {
        "adopt": "adopted" if done else "to adopt",
        "release": "released" if done else "to release",
        "drift": "had drifted" if done else "drifted",
        "conflict": "in conflict",
        "lock": "in the lock",
    }
    return "; ".join([text, *(f"{numbers[key]} {word}" for key, word in extras.items() if numbers[key])])


def print_no_changes(report: Report, *, is_bare: bool, done: bool = False) -> None:
    reason = "The manifest gives the agents nothing" if is_bare else "The agents' files match the manifest"
    if report["command"] == "destroy":
        reason = "This manifest owns nothing"
    reason += profile_note(report) + (f"; {missed}" if (missed := shortfall(report)) else "")
    if not report["renews_launcher"]:
        line(("No changes.", "green"), f" {reason}.")
    elif done:
        line(("Rewrote the launcher:", "green"), " the agents' entries now start this installation of agentform.")
    else:
        line(f"{reason}. Apply would only rewrite the launcher, so that it starts this installation of agentform.")


def fails(report: Report) -> bool:
    return any(colour == "red" for _, colour, _ in verdicts(report))


def verdicts(report: Report) -> Iterator[tuple[str, str, str]]:
    """Each as a title, its colour, and the rest of its line."""
    verdict, unmanaged, profile = report["verdict"], report["unmanaged"], profile_note(report)
    missed = f"; {text}" if (text := shortfall(report)) else ""
    over_budget = (budget := report.get("budget")) and budget["exceeded"]
    if verdict == "out-of-sync":
        cause = summary(report["summary"]) if report["has_changes"] else "an apply is unfinished"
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
