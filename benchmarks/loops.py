"""How many loops the default breakers mention in recorded agent runs, and how many good runs they disturb.

python3 dev.py bench loops FOLDER

FOLDER holds clones of princeton-nlp/intercode (c3e46d8) and noahshinn/reflexion (218cf0e). The manual's figures leave
out ic_bash_multiturn_gpt-3.5_10_turns_fs_2.json. A hash of the task's text splits the runs in two, one part for tuning.

An evident loop is one call and result five times, or five repeats in a row. A failed streak is one answer to five
different calls in a row, in a run that failed. Each counts only if a breaker speaks at one of its own calls, by the
time that it is complete. The records hold no times or annotations, so calls are put 5 s apart.
"""

import argparse
import hashlib
import json
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

# A type checker knows the source folders, and not the names that they are installed under.
if TYPE_CHECKING:
    from gateway.bundle import DEFAULT_BREAKERS
    from gateway.chain.breakers.call_history import Answer, Attempt
    from gateway.chain.breakers.decisions import Breakers, Settings
else:
    from agentform.gateway.bundle import DEFAULT_BREAKERS
    from agentform.gateway.chain.breakers.call_history import Answer, Attempt
    from agentform.gateway.chain.breakers.decisions import Breakers, Settings

EVIDENT = 5
SECONDS_A_CALL = 5
"""The records hold no times."""
LOOPS, STREAKS, GOOD = "Evident loops", "Failed streaks of one answer", "Successful runs without a loop"
TARGETS = {LOOPS: (0.95, 1), STREAKS: (0.8, 1), GOOD: (0, 0.015)}


class Step(NamedTuple):
    tool: str
    given: str
    answer: str
    is_error: bool = False


class Run(NamedTuple):
    source: str
    task: str
    steps: tuple[Step, ...]
    succeeded: bool

    @property
    def part(self) -> str:
        """By task, so that no model's try at a task is tuned on while another's is measured."""
        return ("tuning", "held-out")[hashlib.sha256(self.task.strip().encode()).digest()[0] % 2]


def intercode(folder: Path) -> Iterator[Run]:
    for kind in ("bash", "sql"):
        for path in sorted(folder.glob(f"**/data/results/{kind}/*/*.json")):
            logs = json.loads(path.read_bytes())
            for log in logs.get("logs", logs).values():
                # The people's own runs have another form, and are no agent's.
                if history := log.get("turn_history"):
                    turns = zip(history["actions"], history["observations"], history["valid_action"], strict=False)
                    steps = tuple(
                        Step(kind, re.sub(r"(?s)^execute\[(.*)\]$", r"\1", str(action)), str(seen), not is_valid)
                        for action, seen, is_valid in turns
                        if not str(action).startswith("submit")
                    )
                    yield Run(f"InterCode {kind}", log["query"], steps, log["summary"]["max_reward"] == 1)


def reflexion(folder: Path) -> Iterator[Run]:
    turn = re.compile(
        r"^Action \d+: (Search|Lookup)\[(.*)\]\nObservation \d+: ((?s:.*?))(?=^Thought |^Correct a)", re.M
    )
    for path in sorted(folder.glob("**/hotpotqa_runs/root/ReAct/*/100_questions*.txt")):
        for text in path.read_text("utf-8").split("\nQuestion: ")[1:]:
            steps = tuple(Step(tool.lower(), given, seen.strip()) for tool, given, seen in turn.findall(text))
            yield Run("Reflexion", text.partition("\n")[0], steps, "Answer is CORRECT" in text)


def first_loop(steps: tuple[Step, ...]) -> list[int]:
    """The places of one call and result five times, or of five repeats in a row, whichever is complete first."""
    in_a_row = 0
    for place, step in enumerate(steps):
        same = [earlier for earlier in range(place + 1) if steps[earlier] == step]
        in_a_row = in_a_row + 1 if len(same) > 1 else 0
        if len(same) == EVIDENT or in_a_row == EVIDENT:
            return sorted({*same, *range(place + 1 - in_a_row, place + 1)})
    return []


def first_streak(steps: tuple[Step, ...]) -> list[int]:
    """The places of calls in a row that got one answer, up to the fifth different call."""
    start = 0
    for place, step in enumerate(steps):
        start = start if step.answer == steps[start].answer else place
        if len(set(steps[start : place + 1])) == EVIDENT:
            return list(range(start, place + 1))
    return []


def heard_at(steps: tuple[Step, ...]) -> set[int]:
    """The places of stops and notices. No tool has annotations, and the recorded agent goes on regardless."""
    breakers, settings, heard = Breakers(), Settings(**DEFAULT_BREAKERS), set[int]()
    for place, step in enumerate(steps):
        arguments = {"command" if step.tool == "bash" else "query": step.given}
        attempt, now = Attempt.of(f"recorded/{step.tool}", {}, arguments), place * SECONDS_A_CALL
        answer = Answer.of({"content": [{"type": "text", "text": step.answer}], "isError": step.is_error})
        if breakers.before(attempt, settings, now) or breakers.after(attempt, answer, settings, now):
            heard.add(place)
    return heard


def judged(run: Run) -> Iterator[tuple[str, bool]]:
    """A loop counts as mentioned only at one of its own calls, and no later than the one that makes it evident."""
    heard = heard_at(run.steps)
    if loop := first_loop(run.steps):
        yield LOOPS, not heard.isdisjoint(loop)
    elif run.succeeded:
        yield GOOD, bool(heard)
    if not run.succeeded and (streak := first_streak(run.steps)):
        yield STREAKS, not heard.isdisjoint(streak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds clones of princeton-nlp/intercode and noahshinn/reflexion")
    parser.add_argument("--part", choices=["tuning", "held-out"], default="held-out")
    given = parser.parse_args()
    # Later trials print a solved task's run again, which must not count twice.
    every = dict.fromkeys([*intercode(given.folder), *reflexion(given.folder)])
    if not (runs := [run for run in every if run.steps and run.part == given.part]):
        parser.error(f"{given.folder} holds no recorded runs; docs/reference/breakers.md says which it needs")
    started = time.process_time()
    counts = Counter(
        (kind, source, is_heard) for run in runs for kind, is_heard in judged(run) for source in ("All", run.source)
    )
    seconds, calls = time.process_time() - started, sum(len(run.steps) for run in runs)
    print(f"{given.part}: {len(runs)} runs of {len({run.task for run in runs})} tasks, {calls} calls")
    print(f"CPU a call, with the replay's own: {seconds / calls * 1000:.2f} ms")
    is_met = True
    for kind, (least, most) in TARGETS.items():
        print(f"{kind} that heard from a breaker (target: {least:.1%} to {most:.1%})")
        for source in sorted({source for each, source, _ in counts if each == kind}):
            heard, total = counts[kind, source, True], counts[kind, source, True] + counts[kind, source, False]
            print(f"  {source:16}{heard:6} of {total:<6}{heard / total:7.1%}")
            is_met &= source != "All" or least <= heard / total <= most
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
