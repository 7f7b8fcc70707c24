"""The table of `status`, and the report of `verify`."""

from collections import Counter
from collections.abc import Sequence

from .terminal import Json, Span, aligned, clipped, count, line, note

_STYLES = {
    "ok": "green",
    "pending": "yellow",
    "drifted": "magenta",
    "conflict": "red",
    "cannot": "red",
    "unmanaged": "dim",
}
_NAMES_WIDTH, _SCREEN = 34, 110


def print_status(report: Json, remarks: int, *, verbose: bool) -> None:
    agents: list[str] = report["agents"]
    groups: dict[object, tuple[str, list[str], Json]] = {}
    for each in report["resources"]:
        # One agent's settings are all on one line, and so are resources that stand alike everywhere.
        likeness = each["name"] if verbose else repr(each["agents"]) * (each["kind"] != "settings")
        _, names, cells = groups.setdefault((each["kind"], likeness), (each["kind"], [], {}))
        names.append(each["name"])
        cells.update(
            {agent: cell for agent, cell in each["agents"].items() if agent not in cells or cell["state"] != "ok"}
        )
    rows = list(groups.values())
    labels = [
        ["", ""],
        *([kind * (n == 0 or rows[n - 1][0] != kind), _names(names)] for n, (kind, names, _) in enumerate(rows)),
    ]
    for some in _fitting(agents) if rows else ():
        words = [some, *([_word(cells.get(agent)) for agent in some] for _, _, cells in rows)]
        heading, *table = aligned([[*label, *cells] for label, cells in zip(labels, words, strict=True)])
        line(("  ".join(heading).rstrip(), "bold"))
        for (kind, name, *texts), (_, _, cells) in zip(table, rows, strict=True):
            texts[-1] = texts[-1].rstrip()
            styles = (_STYLES[cells[agent]["state"]] if agent in cells else "dim" for agent in some)
            line(
                (kind, "bold"), f"  {name}", *((f"  {text}", style) for text, style in zip(texts, styles, strict=True))
            )
        line()
    states = Counter(cell["state"] for each in report["resources"] for cell in each["agents"].values())
    if not report["in_sync"]:
        note(("Not in sync.", "yellow"), " `agentform plan` shows what `apply` would change.")
    elif states["cannot"] or remarks:
        note(
            ("Applied", "green"),
            f", with {count(remarks, 'warning')} that `agentform plan` explains." if remarks else ".",
        )
    else:
        note(
            ("In sync.", "green"),
            " `agentform verify` asks the agents themselves." if rows else " The manifest holds nothing yet.",
        )
    if states["unmanaged"]:
        note("`agentform import --all` shows how to take what is unmanaged.")


def _word(cell: Json | None) -> str:
    return "-" if cell is None else cell["route"] if cell["state"] == "ok" else cell["state"]


def _names(names: Sequence[str]) -> str:
    if len(joined := ", ".join(names)) <= _NAMES_WIDTH or len(names) == 1:
        return clipped(joined, 2 * _NAMES_WIDTH)
    return f"{clipped(names[0], _NAMES_WIDTH - 12)} and {len(names) - 1} more"


def _fitting(agents: Sequence[str]) -> list[list[str]]:
    """Many agents make several tables."""
    tables: list[list[str]] = [[]]
    for agent in agents:
        if sum(max(len(each), 7) + 2 for each in (*tables[-1], agent)) > _SCREEN - _NAMES_WIDTH - 14:
            tables.append([])
        tables[-1].append(agent)
    return [each for each in tables if each]


def print_verification(report: Json, *, verbose: bool) -> None:
    width = max(len(each["agent"]) for each in report["agents"])
    for each in report["agents"]:
        name: Span = (f"{each['agent']:<{width}}  ", "bold")
        if each["state"] != "asked":
            line(name, (f"{each['state']}: {each['reason']}", "red" if each["state"] == "failed" else "dim"))
            continue
        counts = Counter(row["verdict"] for row in each["resources"])
        said = ", ".join(
            f"{counts[key]} {key}" for key in ("loaded", "missing", "not checkable") if counts[key] or key == "loaded"
        )
        size = (
            f"  (its first request is about {each['request']['estimated_tokens']:,} tokens)" if each["request"] else ""
        )
        line(name, (said, "red" if counts["missing"] else "green"), (size, "dim"))
        for row in (row for row in each["resources"] if verbose or row["verdict"] == "missing"):
            line(
                f"  {row['verdict']}: {row['kind']}/{row['name']}",
                (f". {row['reason']}" if row["reason"] else "", "dim"),
            )
            if row["remedy"]:
                line(f"    {row['remedy']}")
    if report["summary"]["not_checkable"] and not verbose:
        note(("--verbose names what cannot be checked.", "dim"))
