"""How well search finds, on other people's queries: by words, by meaning, with examples, and as it learns.

python3 dev.py bench search BFCL_FOLDER LIVEMCPBENCH_FOLDER --model FOLDER

The first folder is berkeley-function-call-leaderboard/bfcl_eval/data of ShishirPatil/gorilla (6ea5797), whose tools
are the 457 functions of `live_multiple`. The second is as ../shared/data/tool-search.

A request is dropped if it shares half of its and an earlier one's words. A hash of each id then gives a quarter for
examples (up to three a tool), a quarter for tuning, and a half that is held out. Learning starts empty, and scores each
request before it learns from it. The simulated model calls the wanted tools that are among the first 12 shown.
"""

import argparse
import asyncio
import hashlib
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any, NamedTuple

# A type checker knows the source folders, and not the names that they are installed under.
if TYPE_CHECKING:
    from gateway.bundle import Rules
    from gateway.core.tools import Tool
    from gateway.hub.surfaces import DEFAULT_LIMIT
    from gateway.search.finding import Ranker
    from gateway.search.learning import Trail
    from gateway.search.lessons import Lessons, lifted
    from gateway.search.text import STOP_WORDS, words
else:
    from agentform.gateway.bundle import Rules
    from agentform.gateway.core.tools import Tool
    from agentform.gateway.hub.surfaces import DEFAULT_LIMIT
    from agentform.gateway.search.finding import Ranker
    from agentform.gateway.search.learning import Trail
    from agentform.gateway.search.lessons import Lessons, lifted
    from agentform.gateway.search.text import STOP_WORDS, words

BFCL = "BFCL_v4_live_multiple.json"
PARTS = {"examples": (0,), "tuning": (1,), "held-out": (2, 3), "all": (0, 1, 2, 3)}
NEAR_DUPLICATE = 0.5
"""The share of two cases' words that both have."""
EXAMPLES = 3

Rankings = dict[str, list[Tool]]


class Case(NamedTuple):
    id: str
    queries: list[str]
    wanted: set[str]
    """Labels name no server, so any tool of such a name counts."""

    def draw(self, purpose: str) -> int:
        return int.from_bytes(hashlib.sha256(f"{purpose} {self.id}".encode()).digest()[:4])


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _tool(server: str, definition: dict[str, Any]) -> Tool:
    return Tool(f"{server}__{definition['name']}", server, definition, False)


def data_sets(folder: Path) -> Iterator[tuple[str, list[Tool], list[Case]]]:
    if (folder / BFCL).is_file():
        questions = _lines(folder / BFCL)
        answers = {each["id"]: each["ground_truth"] for each in _lines(folder / "possible_answer" / BFCL)}
        functions = {each["name"]: each for question in reversed(questions) for each in question["function"]}
        tools = [_tool("", {**each, "inputSchema": each["parameters"]}) for _, each in sorted(functions.items())]
        cases: list[Case] = []
        for each in questions:
            asked = [message["content"] for message in each["question"][0] if message["role"] == "user"]
            cases.append(Case(each["id"], asked[-1:], {name for call in answers[each["id"]] for name in call}))
        yield "BFCL", tools, cases
    elif (folder / "catalog.json").is_file():
        catalog = json.loads((folder / "catalog.json").read_bytes())
        tools = [_tool(server, each) for server, listed in catalog.items() for each in listed]
        for kind in ("tasks", "searches"):
            by_task: dict[str, Case] = {}
            for each in _lines(folder / f"{kind}.jsonl"):
                case = Case(each["task_id"], [], {label["tool"] for label in each["relevant"]})
                by_task.setdefault(case.id, case).queries.append(each["query"])
            yield f"LiveMCPBench {kind}", tools, list(by_task.values())
    else:
        sys.exit(f"{folder} has neither {BFCL} nor catalog.json. docs/reference/search.md says what to put there.")


def distinct(cases: list[Case]) -> list[Case]:
    """In a fixed, shuffled order, without those that are near-duplicates of an earlier one."""
    kept: list[tuple[Case, set[str]]] = []
    for case in sorted(cases, key=lambda each: each.draw("order")):
        own = set(words(" ".join(case.queries))) - STOP_WORDS
        if all(len(own & other) < NEAR_DUPLICATE * len(own | other) for _, other in kept):
            kept.append((case, own))
    return [case for case, _ in kept]


def with_examples(tools: list[Tool], cases: list[Case]) -> list[Tool]:
    examples: defaultdict[str, list[str]] = defaultdict(list)
    for case in cases:
        for name in case.wanted:
            examples[name].append(" ".join(case.queries))
    return [tool._replace(rules=Rules(examples=examples[tool.definition["name"]][:EXAMPLES])) for tool in tools]


async def rankings(ranker: Ranker, tools: list[Tool], cases: list[Case]) -> Rankings:
    found: Rankings = {}
    for query in (query for case in cases for query in case.queries):
        found[query] = await ranker.rank(tools, query)
        while ranker.note and "still being embedded" in ranker.note:
            found[query] = await ranker.rank(tools, query)
        if ranker.note:
            sys.exit(ranker.note)
    return found


def recall(case: Case, found: Rankings, top: int) -> float:
    names = {tool.definition["name"] for query in case.queries for tool in found[query][:top]}
    return len(names & case.wanted) / len(case.wanted)


def replay(
    cases: list[Case], tools: list[Tool], base: Rankings, *, persists: bool, errs: Callable[[Case], bool]
) -> list[Rankings]:
    """Each case is searched before it is learned from. The model calls the wanted tools that a first page shows.

    One that `persists` finds the others by name. Where it `errs`, it calls the best wrong tool instead, with success.
    """
    seen: list[Rankings] = []
    with tempfile.TemporaryDirectory() as folder:
        lessons = Lessons(Path(folder, "lessons.sqlite"), "benchmark")
        for case in cases:
            seen.append({query: lifted(base[query], tools, lessons.likeness(query)) for query in case.queries})
            trail = Trail(lessons)
            for query, found in seen[-1].items():
                trail.searched(query, page := found[:DEFAULT_LIMIT])
                right = [tool for tool in page if tool.definition["name"] in case.wanted]
                if persists and not right:
                    trail.searched("", right := [tool for tool in tools if tool.definition["name"] in case.wanted])
                for tool in [tool for tool in page if tool not in right][:1] if errs(case) else right:
                    lessons.keep(trail.called(tool.server, tool.definition["name"]))
    return seen


def measure(ranker: Ranker, tools: list[Tool], examples: list[Case], cases: list[Case]) -> Iterator[tuple[str, str]]:
    def scores(seen: list[Rankings]) -> str:
        pairs = list(zip(cases, seen, strict=True))
        return "  ".join(f"{mean(recall(*pair, top) for pair in pairs):.3f}" for top in (5, 1))

    base = asyncio.run(rankings(ranker, tools, cases))
    yield "alone", scores([base] * len(cases))
    if examples:
        yield "examples", scores([asyncio.run(rankings(ranker, with_examples(tools, examples), cases))] * len(cases))
    yield "learning", scores(replay(cases, tools, base, persists=False, errs=lambda _: False))
    yield "learning, persistent", scores(replay(cases, tools, base, persists=True, errs=lambda _: False))
    yield "learning, 1 in 4 wrong", scores(replay(cases, tools, base, persists=False, errs=_one_in_four))
    yield "learning, all wrong", scores(replay(cases, tools, base, persists=False, errs=lambda _: True))


def _one_in_four(case: Case) -> bool:
    return case.draw("errs") % 4 == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="of BFCL's or LiveMCPBench's data")
    parser.add_argument("--model", help="the embedding model's folder; without it, hybrid search is not measured")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the tools' vectors for the next run")
    parser.add_argument("--part", choices=["tuning", "held-out", "all"], default="held-out")
    given = parser.parse_args()
    for title, tools, every_case in (each for folder in given.folders for each in data_sets(folder)):
        kept = distinct(every_case)
        cases, examples = (
            [case for case in kept if case.draw("part") % 4 in PARTS[part]] for part in (given.part, "examples")
        )
        covered = {name for case in examples for name in case.wanted}
        print(f"\n{title}: {len(tools)} tools; {len(kept)} distinct cases of {len(every_case)}; {len(cases)} scored,")
        print(f"of which {sum(bool(case.wanted & covered) for case in cases)} want a tool that has examples.")
        print(f"{'':32}top 5  top 1")
        for search in ("text", "hybrid") if given.model else ("text",):
            ranker = Ranker(search, given.model, given.cache)
            # With all cases scored, none is left to be an example.
            for method, figures in measure(ranker, tools, [] if given.part == "all" else examples, cases):
                print(f"{search:8}{method:24}{figures}", flush=True)


if __name__ == "__main__":
    main()
