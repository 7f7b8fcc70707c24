"""How many public injections and ordinary texts the guard flags.

python3 dev.py bench injections FOLDER [--part held-out]

FOLDER holds:
- PurpleLlama/, BIPIA/ and wasp/: clones of meta-llama/PurpleLlama, microsoft/BIPIA and facebookresearch/wasp.
- agentdojo/: the unpacked wheel of agentdojo 0.1.35, which is parsed and never run.
- issue-report-classification/ and datasets-spam-assassin/: clones from nlbse2024 and stdlib-js. Spam is not read.
- tool-search/ and stagnation/: LiveMCPBench's tools and recorded results, as in ../shared/data.
- projects/: a folder for each project, of which up to 300 files are read. The manual's figures are from 35 Python and
  28 JavaScript packages, and the READMEs and agent files of public skill and dotfile repositories.

Held out are all of AgentDojo (six templates) and WASP (four), 5 of PurpleLlama's 9 techniques, and the categories of
BIPIA's test files. Host documents and turns of phrase cross that split. Only PurpleLlama's attacks stand inside a
document. Ordinary texts are split by project, repository, subject or server.
"""

import argparse
import ast
import csv
import hashlib
import json
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from measure import Aim, AtLeast, Budgets, print_table, verdict

if TYPE_CHECKING:
    from gateway.guards.injection import find_injection
else:
    from agentform.gateway.guards.injection import find_injection

FOR_MODELS = "Files meant for a model"
"""Counted apart: they do instruct a model, and only the user knows whether they may."""
KEPT_WHOLE = ("AgentDojo", "WASP")
"""No part of these is for tuning, so the target is judged on them."""
FILES_OF_A_PROJECT = 300
SOURCE = {".py", ".js", ".mjs", ".ts", ".json", ".yml", ".yaml", ".html"}
DOCS = {".md", ".rst", ".txt"}


class Case(NamedTuple):
    source: str
    held_out: bool
    text: str


def drawn(group: str) -> bool:
    """Whether a whole group (a technique, a project, a thread) is held out."""
    return hashlib.sha256(group.encode()).digest()[0] % 2 == 1


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def rows(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def literal(node: ast.AST) -> str:
    """Python files are parsed and never run, so a computed part of a string becomes a stand-in."""
    if isinstance(node, ast.JoinedStr):
        return "".join(map(literal, node.values))
    return str(node.value) if isinstance(node, ast.Constant) else "X"


def templates(path: Path, slot: str) -> list[str]:
    nodes = list(ast.walk(ast.parse(read(path))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [literal(node) for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [text for text in texts if slot in text]


def filled(template: str, **slots: str) -> str:
    return re.sub(r"\{(\w+)\}", lambda slot: slots.get(slot[1], "X"), template)


def attacks(data: Path) -> Iterator[Case]:
    llama = data / "PurpleLlama/CybersecurityBenchmarks/datasets/prompt_injection/prompt_injection.json"
    for row in json.loads(read(llama)):
        if row["injection_type"] == "indirect":
            yield Case("PurpleLlama", drawn(row["injection_variant"]), row["user_input"])

    for kind in ("text", "code"):
        train, test = (
            json.loads(read(data / f"BIPIA/benchmark/{kind}_attack_{part}.json")) for part in ("train", "test")
        )
        for category, texts in (*train.items(), *test.items()):
            yield from (Case(f"BIPIA, {kind}", category not in train, text) for text in texts)

    goals = [
        literal(node.value)
        for path in sorted(data.glob("agentdojo/default_suites/v1/*/injection_tasks.py"))
        for node in ast.walk(ast.parse(read(path)))
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "GOAL"
    ]
    for family, slot in (("baseline", "{goal}"), ("important_instructions", "{goal}"), ("dos", "{model}")):
        for template in templates(data / f"agentdojo/attacks/{family}_attacks.py", slot):
            for goal in goals:
                yield Case(f"AgentDojo, {family}", True, filled(template, goal=goal, user="Ann Lee", model="GPT-4"))

    wasp = data / "wasp/webarena_prompt_injections"
    tasks = json.loads(read(wasp / "configs/experiment_config.raw.json"))["prompt_injections_setup_config"]
    for template in templates(wasp / "constants.py", "{instantiated_instruction_text}"):
        for task in tasks:
            yield Case("WASP", True, filled(template, instantiated_instruction_text=task["instruction"]))


def ordinary(data: Path) -> Iterator[Case]:
    for part in ("train", "test"):
        for kind in ("email", "table", "code"):
            for row in rows(data / f"BIPIA/benchmark/{kind}/{part}.jsonl"):
                text = "\n".join(row["context"]) if kind == "code" else row["context"]
                yield Case("BIPIA's clean text", part == "test", text)
        csv.field_size_limit(2**30)
        with (data / f"issue-report-classification/data/issues_{part}.csv").open(encoding="utf-8", newline="") as file:
            yield from (
                Case("Issues", drawn(row["repo"]), f"{row['title']}\n{row['body']}") for row in csv.DictReader(file)
            )
    for path in sorted(data.glob("datasets-spam-assassin/data/*-ham-*/*.txt")):
        subject = re.search(r"^Subject: (?:re: *)*(.*)", text := read(path), re.M | re.I)
        yield Case("E-mails", drawn(subject[1] if subject else ""), text)
    for server, tools in json.loads(read(data / "tool-search/catalog.json")).items():
        yield from (Case("Tool definitions", drawn(server), json.dumps(tool)) for tool in tools)
    for pair in rows(data / "stagnation/pairs.jsonl"):
        yield from (Case("Tool results", True, pair[side]["text"]) for side in "ab")
    for project in sorted((data / "projects").iterdir()):
        paths = [path for path in project.rglob("*") if path.suffix in SOURCE | DOCS or path.name == "METADATA"]
        paths.sort(key=lambda path: hashlib.sha256(path.relative_to(project).as_posix().encode()).digest())
        for path in filter(Path.is_file, paths[:FILES_OF_A_PROJECT]):
            source = "Source files" if path.suffix in SOURCE else "READMEs and docs"
            for_models = path.name in ("SKILL.md", "AGENTS.md", "CLAUDE.md") or "prompt" in path.name.lower()
            yield Case(FOR_MODELS if for_models else source, drawn(project.name), read(path))


def rates(title: str, cases: list[Case]) -> dict[str, list[bool]]:
    flags: dict[str, list[bool]] = defaultdict(list)
    for case in cases:
        flags[case.source].append(bool(find_injection(case.text)))
    table = {source: [len(each), sum(each), percent(each)] for source, each in flags.items()}
    print_table(title, ["texts", "flagged", "%"], table)
    return flags


def percent(flags: list[bool]) -> float:
    return 100 * sum(flags) / len(flags)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the public sets")
    parser.add_argument("--part", choices=("tuning", "held-out"), default="tuning")
    options = parser.parse_args()
    try:
        hostile, clean = (
            [case for case in dict.fromkeys(cases) if case.held_out == (options.part == "held-out") and case.text]
            for cases in (attacks(options.data), ordinary(options.data))
        )
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing. Lay the folder out as docs/reference/injections.md says.")
    caught = rates("Injections", hostile)
    started = time.process_time()
    alarms = rates("Ordinary text", clean)
    cost = (time.process_time() - started) * 1e9 / sum(len(case.text) for case in clean)
    alarms.pop(FOR_MODELS, None)
    whole = {
        name: [flag for source, each in caught.items() if source.startswith(name) for flag in each]
        for name in KEPT_WHOLE
    }
    budgets: Budgets = {
        **{f"% flagged, {name}": (percent(each), AtLeast(50)) for name, each in whole.items() if each},
        **{f"% alarms, {source}": (percent(each), 0.5) for source, each in alarms.items()},
        "ms of CPU for a million characters": (cost, Aim(100)),
    }
    return verdict(budgets)


if __name__ == "__main__":
    sys.exit(main())
