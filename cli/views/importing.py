"""What `import` prints and asks: what it took, the differences side by side, and what it left."""

import shlex
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from ...compiler.commands.importing import Import
from ...compiler.importing.choices import MANIFEST, Resource
from ...compiler.importing.findings import Conflict, Definition, LeftAlone, Taken
from ...compiler.report.wording import first_few
from ...schema.diagnostics import Refusal, error
from .terminal import count, has_terminal, line, note

_FEW = 6
"""How many names, or differences, are shown without --verbose."""
_NARROWEST_COLUMN = 16


def can_ask() -> bool:
    return has_terminal() and sys.stdout.isatty()


def ask(preview: Import) -> dict[Resource, Definition]:
    picks: dict[Resource, Definition] = {}
    for conflict in _conflicts(preview):
        line((f"The {conflict.kind} {conflict.name} differs", "bold"))
        for row in _side_by_side(conflict, numbered=True, verbose=True):
            line(f"  {row}")
        answers = {agent: each for each in conflict.definitions for agent in each.agents}
        answers |= {str(number): each for number, each in enumerate(conflict.definitions, 1)}
        while answer := _answer(f"Which one should they all have? [1-{len(conflict.definitions)}, Enter leaves it]"):
            if answer in answers:
                picks[conflict.kind, conflict.name] = answers[answer]
                break
        note()
    return picks


def _answer(question: str) -> str:
    sys.stdout.flush()
    print(f"{question} ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise Refusal(error("unconfirmed", "cancelled; nothing was changed", "Answer, or pass --prefer AGENT."))
    return answer.strip()


def print_taken(result: Import, *, verbose: bool) -> None:
    findings = result.findings
    exports: dict[str, list[str]] = {}
    for each in findings.export:
        exports.setdefault(each.name, []).append(f"{each.place} of {each.server} in {each.file}")
    taken = {
        f"{kind.title()}s": _by_agents(resources, result.agents, verbose or kind == "server")
        for kind, resources in findings.taken.items()
        if kind not in result.unasked
    }
    for kind, folders in findings.sources.items():
        taken[f"{kind.title()}s"].append(f"Kept in place, as sources: {_few(folders, verbose)}")
    sections = {
        "Agents": [f"+ {', '.join(findings.agents)}"] if findings.agents else [],
        "Servers": taken.pop("Servers"),
        "Policies": [
            f"+ {each.access} {each.match} (from {', '.join(each.agents)}"
            + (f"; now also holds for {', '.join(each.also_holds_for)})" if each.also_holds_for else ")")
            for each in findings.policies
        ],
        **taken,
        "Settled": [
            f"~ {each.kind} {each.name}: as in {', '.join(each.chosen)}"
            + f"; the next apply changes {', '.join(others)}" * bool(others)
            for each in findings.settled
            for others in [[place for place in each.others if place != "the manifest"]]
        ],
        f"Export {count(len(exports), 'variable')} before you apply; the values are not copied": [
            f"{name}: {'; '.join(places if verbose else places[:1])}" for name, places in exports.items()
        ],
        "One name, different definitions": [
            row
            for each in _conflicts(result)[: None if verbose else _FEW]
            for row in _side_by_side(each, verbose=verbose)
        ],
    }
    for title, rows in sections.items():
        _section(title, rows)


def print_left(result: Import, again: Sequence[str], only: Sequence[str], *, verbose: bool) -> None:
    """`again` is the command, with the options that say where it works and whom it prefers."""

    def command(*words: str) -> str:
        return f"  {shlex.join([*again, *words, '--write'])}"

    findings, rows = result.findings, list[str]()
    if conflicts := _conflicts(result):
        names = _few([f"{each.kind}/{each.name}" for each in conflicts], verbose)
        kinds = [word for each in only for word in ("--only", each)] or ["--all"] * (not result.unasked)
        rows.append(f"{names}: the definitions differ. Choose at a terminal, or name the agent whose own should win")
        rows.append(command(*kinds, *(word for agent in _settling(conflicts) for word in ("--prefer", agent))))
    left = [each for each in findings.left if verbose or not each.is_expected]
    for kind in result.unasked:
        others = [each for each in (*findings.conflicts, *left) if each.kind == kind]
        left = [each for each in left if verbose or each.kind != kind]
        if names := sorted({each.name for each in (*findings.taken[kind], *others)}):
            rows += [f"{count(len(names), kind)}, not asked for: {_few(names, verbose)}", command("--all")]
    groups: dict[tuple[str, str, str], list[LeftAlone]] = {}
    for each in left:
        groups.setdefault((each.kind, each.reason, each.remedy), []).append(each)
    for (kind, reason, remedy), group in groups.items():
        names = list(dict.fromkeys(each.name for each in group))
        places = (place for each in group for place in (each.where.split(", ") if kind == "skill" else [each.where]))
        where = dict.fromkeys(place.rpartition("/")[0] if kind == "skill" else place for place in places)
        rows.append(f"{kind}{'s' * (len(names) > 1)} {_few(names, verbose)} in {_few(where, verbose)}: {reason}")
        if group[0].on_request:
            chosen = ["*"] if kind != "server" and len(names) > _FEW else names
            rows.append(command(*(word for name in chosen for word in ("--only", f"{kind}/{name}"))))
        elif remedy:
            rows.append(f"  {remedy}")
    _section("Left", rows)


def _conflicts(result: Import) -> list[Conflict]:
    return [each for each in result.findings.conflicts if each.kind not in result.unasked]


def _settling(conflicts: Sequence[Conflict]) -> Iterator[str]:
    """A few agents that between them have a definition of each. Against the manifest, those that differ from it."""
    rest = [[a for each in c.definitions if MANIFEST not in each.agents for a in each.agents] for c in conflicts]
    while counts := Counter(agent for agents in rest for agent in agents):
        yield (best := counts.most_common(1)[0][0])
        rest = [agents for agents in rest if best not in agents]


def _by_agents(taken: Sequence[Taken], agents: Sequence[str], verbose: bool) -> list[str]:
    groups: dict[str, list[str]] = {}
    for each in taken:
        is_for_all = set(each.agents) == set(agents) and len(agents) > 1
        groups.setdefault("every agent" if is_for_all else ", ".join(sorted(each.agents)), []).append(each.name)
    return [f"+ {_few(names, verbose)} ({who})" for who, names in groups.items()]


def _few(names: Iterable[str], verbose: bool) -> str:
    names = list(names)
    return first_few(names, len(names) if verbose or len(names) <= _FEW + 1 else _FEW)


def _side_by_side(conflict: Conflict, *, verbose: bool, numbered: bool = False) -> Iterator[str]:
    places = [", ".join(p.removesuffix(f"/{conflict.name}") for p in each.where) for each in conflict.definitions]
    heads = [f"{number}) " * numbered + place for number, place in enumerate(places, 1)]
    differences = conflict.differences[: None if verbose else _FEW]
    rows = [["" if numbered else f"! {conflict.kind} {conflict.name}", *heads]]
    rows += [[f"  {each.part}", *(value or "-" for value in each.values)] for each in differences]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = (shutil.get_terminal_size((120, 24)).columns - 4 - widths[0]) // len(heads) - 2
    widths[1:] = [min(width, max(room, _NARROWEST_COLUMN)) for width in widths[1:]]
    for row in rows:
        wrapped = (textwrap.wrap(cell, width, break_on_hyphens=False) for cell, width in zip(row, widths, strict=True))
        for cells in zip_longest(*wrapped, fillvalue=""):
            yield "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()
    if more := len(conflict.differences) - len(differences):
        yield f"  and {more} more, which --verbose shows"


def _section(title: str, rows: Sequence[str]) -> None:
    if rows:
        line((title, "bold"))
        for row in rows:
            line(f"  {row}")
        line()
