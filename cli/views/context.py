"""Context costs for people, built from their JSON reports."""

from collections.abc import Iterator, Mapping, Sequence

from ...compiler.report.shapes import ContextReport
from ...compiler.report.wording import some_names
from .terminal import Json, Row, aligned, count, line, note, print_table

_LISTINGS = {
    "native": "every definition, as its server lists it",
    "names": "`agentform tool list`",
    "slim": "`agentform tool list --slim`",
    "gateway": "all servers behind the gateway, before any search",
}


def context_rows(context: ContextReport) -> Iterator[Row]:
    yield ("Context", "bold"), (f"  (tool definitions, in {unit(context)})", "dim")
    agents = context["agents"]
    cells = [
        (each["agent"], "unknown" if each["before"] is None else f"{each['before']:,}", "->", f"{each['after']:,}")
        for each in agents
    ]
    for each, row in zip(agents, aligned(cells, numbers=True), strict=True):
        change = 0 if each["before"] is None else each["after"] - each["before"]
        yield "  ", " ".join(row), (f"  ({change:+,})" if change else "", "yellow" if change > 0 else "green")
    if unpinned := {name for each in agents for name in each["unpinned"]}:
        yield "  ", (f"Not pinned, so not counted: {some_names(unpinned)}. `agentform lock` pins servers.", "dim")
    yield ()


def unit(report: Mapping[str, object]) -> str:
    return f"{report['encoding']} tokens" if report["exact"] else "estimated tokens"


def print_context(report: Json) -> None:
    servers, skills, native = report["servers"], report["skills"], report["listings"]["native"]
    if servers or skills["count"]:
        tools = count(sum(each["tools"] for each in servers), "tool")
        line(f"{tools} of {count(len(servers), 'server')}, and {count(skills['count'], 'skill')}, in {unit(report)}.")
    elif not report["unknown"]:
        note("The manifest has no servers or skills to count.")
    if servers:
        listings = report["listings"].items()
        rows = [(name, f"{tokens:,}", f"{tokens / native:.1%}" if native else "-") for name, tokens in listings]
        _section(("LISTING", "TOKENS", "OF NATIVE"), rows, list(_LISTINGS.values()))
    if skills["count"]:
        rows = [(key, f"{skills[key]:,}") for key in ("listed", "loaded")]
        _section(("SKILLS", "TOKENS"), rows, ["names and descriptions", "every SKILL.md; each is read on use"])
    if servers:
        rows = [(each["agent"], f"{each['tokens']:,}") for each in report["agents"]]
        _section(("AGENT", "TOKENS"), rows, ["tool definitions, as the manifest routes them"])
        rows = [(each["server"], f"{each['tokens']:,}", f"{each['tools']:,}") for each in servers]
        remarks = ["not pinned: as it last listed them" * (each["source"] == "cache") for each in servers]
        _section(("SERVER", "NATIVE", "TOOLS"), rows, remarks)
    if report["unknown"]:
        note(f"Not pinned, so not counted: {some_names(report['unknown'])}. `agentform lock` pins servers.")
    if report["hint"] and (servers or skills["count"]):
        note(report["hint"])


def _section(headings: tuple[str, ...], rows: Sequence[Sequence[str]], remarks: list[str]) -> None:
    line()
    print_table([headings, *rows], numbers=True, remarks=remarks)
